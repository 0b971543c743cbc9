#include "core/profile/jit_code.h"

#include "core/base/text.h"
#include "core/binary/elf/cache.h"
#include "core/binary/jit/jit_image.h"

/* One dump of one process. All below `is_read` is NULL if it could not be read. */
typedef struct {
    const Mapping *marker; /* of the dump, or of the first file that was injected from it */
    char *path;
    bool is_injected, is_read, has_warned_of_clock;
    JitDump *dump;
    Spaces *history;        /* its code, each with its place in the dump for a file offset */
    GPtrArray *generations; /* for each, an array of JitCode */
    Module **modules;       /* for each, once it has been sampled */
} Source;

struct JitSources {
    Profile *profile;
    const Recording *recording;
    const BinarySearch *search;
    bool is_monotonic;
    GHashTable *by_pid; /* an array of Source */
};

char *jit_dump_key(uint32_t pid, uint64_t inode)
{
    return g_strdup_printf("%u:%" PRIu64, pid, inode);
}

bool path_is_injected(const char *path)
{
    const char *name = text_basename(path);
    if (!g_str_has_prefix(name, "jitted-"))
        return false;
    const char *numbers = name + strlen("jitted-");
    return g_str_equal(numbers + strspn(numbers, "0123456789-"), ".so");
}

static char *dump_beside(const char *injected)
{
    const char *name = text_basename(injected), *pid = name + strlen("jitted-");
    return g_strdup_printf("%.*sjit-%.*s.dump", (int)(name - injected), injected,
                           (int)strcspn(pid, "-"), pid);
}

static void add_source(GArray *own, const Mapping *marker, bool is_injected)
{
    g_autofree char *path = is_injected ? dump_beside(marker->path) : g_strdup(marker->path);
    array_each (Source, known, own)
        if (is_injected && g_str_equal(known->path, path))
            return;
    array_push(own, Source, .marker = marker, .path = g_steal_pointer(&path),
               .is_injected = is_injected);
}

static void source_clear(void *data)
{
    Source *source = data;
    g_free(source->path);
    g_clear_pointer(&source->dump, jitdump_unref);
    g_clear_pointer(&source->generations, g_ptr_array_unref);
    spaces_free(source->history);
    g_free((void *)source->modules);
}

JitSources *jit_sources_new(Profile *profile, const Recording *recording,
                            const BinarySearch *search)
{
    g_autoptr(GHashTable) by_pid =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    g_autoptr(GPtrArray) mappings = spaces_mappings(recording->spaces);
    pointers_each (Mapping, mapping, mappings) {
        bool is_injected = path_is_injected(mapping->path);
        if (!is_injected && !path_is_jitdump(mapping->path))
            continue;
        GArray *own = g_hash_table_lookup(by_pid, KEY(mapping->pid));
        if (!own) {
            g_hash_table_insert(by_pid, KEY(mapping->pid), own = array_new(Source));
            g_array_set_clear_func(own, source_clear);
        }
        add_source(own, mapping, is_injected);
    }
    if (!g_hash_table_size(by_pid))
        return NULL;
    JitSources *sources = g_new(JitSources, 1);
    *sources = (JitSources){profile, recording, search, true, g_steal_pointer(&by_pid)};
    pointers_each (RecordedEvent, event, recording->header->events)
        sources->is_monotonic &= event->attr.use_clockid &&
                                 event->attr.clockid == CLOCK_MONOTONIC &&
                                 (event->attr.sample_type & PERF_SAMPLE_TIME);
    return sources;
}

void jit_sources_free(JitSources *sources)
{
    if (sources)
        g_hash_table_unref(sources->by_pid);
    g_free(sources);
}

static JitDump *open_kept(const RecordingHeader *header, const Mapping *marker)
{
    g_autofree char *key = jit_dump_key(marker->pid, marker->inode);
    const char *digest = json_get_text(header->jit_dumps, key);
    g_autofree char *path = digest ? cache_path_of_digest(digest) : NULL;
    return path ? jitdump_open(path, NULL) : NULL;
}

/* Prefers the longer copy of a dump, since a runtime may flush it only after the recording ends. */
static JitDump *prefer_longer(JitDump *kept, const char *path)
{
    size_t size = g_bytes_get_size(kept->file);
    struct stat status;
    g_autoptr(JitDump) later =
        stat(path, &status) == 0 && (size_t)status.st_size > size ? jitdump_open(path, NULL) : NULL;
    if (!later || g_bytes_get_size(later->file) < size ||
        memcmp(g_bytes_get_data(later->file, NULL), g_bytes_get_data(kept->file, NULL), size) != 0)
        return kept;
    jitdump_unref(kept);
    return g_steal_pointer(&later);
}

static JitDump *find_dump(const JitSources *sources, const Source *source, GError **error)
{
    JitDump *dump = open_kept(sources->recording->header, source->marker);
    if (dump)
        return prefer_longer(dump, source->path);
    for (char **each = sources->search->directories; !dump && each && *each; each++) {
        g_autofree char *path = g_build_filename(*each, text_basename(source->path), NULL);
        dump = jitdump_open(path, NULL);
    }
    struct stat status;
    if (!dump && !source->is_injected && stat(source->path, &status) == 0 &&
        status.st_ino != source->marker->inode)
        return fail_null(error, "%s has been replaced since the recording", source->path);
    return dump ? dump : jitdump_open(source->path, error);
}

static void read_source(const JitSources *sources, Source *source)
{
    source->is_read = true;
    g_autoptr(GError) error = NULL;
    JitDump *dump = source->dump = find_dump(sources, source, &error);
    if (!dump) {
        warn(sources->profile->warnings, "missing-jitdump",
             "A jitdump could not be read: %s. 'uopscope report --binary-dir DIR' can supply it.",
             error->message);
        return;
    }
    if (dump->damaged)
        warn(sources->profile->warnings, "damaged-jitdump",
             "%s is cut short or damaged at offset %zu. Code that was generated after that is "
             "unknown, or taken for what lay there before. A runtime may not write the end until "
             "it exits normally; report again then.",
             source->path, dump->damaged);
    if (dump->has_freed_names)
        warn(sources->profile->warnings, "jitdump-lines",
             "This version of node gives code that it inlined from another file the caller's file "
             "name, so the source shown for such code is wrong.");
    source->history = spaces_new();
    source->generations = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    for (unsigned i = 0; i < dump->code->len; i++) {
        JitCode *code = array_at(dump->code, JitCode, i);
        spaces_map(source->history, code->time,
                   &(MapRecord){.start = code->start,
                                .length = code->end - code->start,
                                .file_offset = i,
                                .path = ""});
        if (code->generation == source->generations->len)
            g_ptr_array_add(source->generations, g_ptr_array_new());
        g_ptr_array_add(source->generations->pdata[code->generation], code);
    }
    spaces_finish(source->history);
    source->modules = g_new0(Module *, source->generations->len);
}

static bool is_timed(const JitSources *sources, const Source *source)
{
    return sources->is_monotonic && !source->dump->uses_tsc;
}

static const JitCode *code_at(const JitSources *sources, Source *source, uint64_t time,
                              uint64_t address)
{
    bool timed = is_timed(sources, source);
    const Mapping *found = spaces_find(source->history, 0, timed ? time : UINT64_MAX, address);
    const JitCode *code = found ? array_at(source->dump->code, JitCode, found->file_offset) : NULL;
    if (!code || timed || !code->overlaps)
        return code;
    if (!source->has_warned_of_clock)
        warn(sources->profile->warnings, "jitdump-clock",
             "The recording and a jitdump have different clocks, so code at addresses that were "
             "reused is not examined. Record %s.",
             source->dump->uses_tsc ? "without JITDUMP_USE_ARCH_TIMESTAMP"
                                    : "with 'perf record -k mono' or 'uopscope record'");
    source->has_warned_of_clock = true;
    return NULL;
}

/* Two functions cannot share an address in a module, so each generation has its own. */
static Module *module_of(Profile *profile, Source *source, unsigned generation)
{
    if (source->modules[generation])
        return source->modules[generation];
    g_autofree char *name = NULL;
    for (unsigned number = generation + 1;
         !name || g_hash_table_contains(profile->module_by_identity, name); number++) {
        g_free(name);
        name = number == 1 ? g_strdup_printf("[jit %u]", source->marker->pid)
                           : g_strdup_printf("[jit %u #%u]", source->marker->pid, number);
    }
    Image *image =
        jit_image_new(source->path, source->dump, source->generations->pdata[generation]);
    return source->modules[generation] =
               profile_add_module(profile, name, module_new(name, MODULE_ANONYMOUS, image));
}

/* Whether a dump describes the sample's program. After an exec it describes another. */
static bool speaks_of(const JitSources *sources, const Source *source, const Sample *sample,
                      uint64_t address)
{
    const Mapping *found = spaces_find(sources->recording->spaces, sample->pid, sample->time,
                                       source->is_injected ? address : source->marker->start);
    /* `perf inject --jit` removes the dump's own mapping. */
    return source->is_injected ? found && path_is_injected(found->path) : found == source->marker;
}

Module *jit_sources_module_at(JitSources *sources, const Sample *sample, uint64_t address,
                              uint64_t since)
{
    GArray *own = g_hash_table_lookup(sources->by_pid, KEY(sample->pid));
    for (unsigned i = own ? own->len : 0; i-- > 0;) {
        Source *source = array_at(own, Source, i);
        if (!speaks_of(sources, source, sample, address))
            continue;
        if (!source->is_read)
            read_source(sources, source);
        const JitCode *code = source->dump ? code_at(sources, source, sample->time, address) : NULL;
        if (code && code->bytes &&
            (source->is_injected || !is_timed(sources, source) || code->time >= since))
            return module_of(sources->profile, source, code->generation);
    }
    return NULL;
}
