#include "core/profile/profile.h"

#include "core/base/text.h"
#include "core/binary/debug/source.h"
#include "core/profile/jit_map.h"
#include "core/profile/reading.h"

#include <math.h>

const char *basis_name(Basis basis)
{
    return (const char *[]){"measured", "sampled", "traced",   "modelled",
                            "timed",    "counted", "simulated"}[basis];
}

Profile *profile_new(void)
{
    Profile *profile = g_new(Profile, 1);
    *profile = (Profile){
        .recordings = g_ptr_array_new_with_free_func((GDestroyNotify)recording_free),
        .modules = g_ptr_array_new_with_free_func((GDestroyNotify)module_free),
        .warnings = warnings_new(),
        .time_basis = BASIS_SAMPLED,
        .paths = array_new(Path),
        .caller_samples = caller_samples_new(),
        .module_by_identity = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    return profile;
}

void profile_free(Profile *profile)
{
    if (!profile)
        return;
    g_hash_table_unref(profile->module_by_identity);
    g_hash_table_unref(profile->caller_samples);
    g_array_unref(profile->paths);
    g_ptr_array_unref(profile->warnings);
    g_ptr_array_unref(profile->modules);
    g_ptr_array_unref(profile->recordings);
    g_free(profile);
}

Module *profile_add_module(Profile *profile, const char *identity, Module *module)
{
    g_ptr_array_add(profile->modules, module);
    g_hash_table_insert(profile->module_by_identity, g_strdup(identity), module);
    return module;
}

static Module *pseudo_module(Profile *profile, const char *name, ModuleKind kind)
{
    Module *module = g_hash_table_lookup(profile->module_by_identity, name);
    return module ? module : profile_add_module(profile, name, module_new(name, kind, NULL));
}

char *reading_identity_of(const Reading *reading, const Mapping *mapping)
{
    BuildId id = mapping_build_id(reading->recording, mapping);
    return id.size ? build_id_key(&id)
                   : g_strdup_printf("%s %" PRIu64 " %u", mapping->path, mapping->inode,
                                     reading->profile->recordings->len);
}

static Module *module_for(Reading *reading, const Mapping *mapping)
{
    Profile *profile = reading->profile;
    BuildId id = mapping_build_id(reading->recording, mapping);
    if ((!id.size && path_is_anonymous(mapping->path)) || path_is_injected(mapping->path)) {
        g_autofree char *name = jit_module_name(mapping->pid);
        bool is_new = !g_hash_table_contains(profile->module_by_identity, name);
        Module *module = pseudo_module(profile, name, MODULE_ANONYMOUS);
        if (is_new && reading->search)
            jit_map_read(module, reading->recording->header, mapping->pid);
        return module;
    }
    g_autofree char *identity = reading_identity_of(reading, mapping);
    Module *module = g_hash_table_lookup(profile->module_by_identity, identity);
    if (module)
        return module;
    g_autoptr(GError) absence = NULL;
    Image *image = reading_take_opened(reading, identity, mapping);
    if (!image)
        image = locate_image(reading->recording, mapping, reading->search, &reading->supplied,
                             &absence);
    module = module_new(mapping->path, MODULE_FILE, image);
    if (absence) {
        module->absence = g_strdup(absence->message);
        module->absence_code =
            absence->domain == UOPSCOPE_ERROR ? (ErrorCode)absence->code : ERROR_FAILED;
        module->build_id = id;
    }
    return profile_add_module(profile, identity, module);
}

Module *reading_module_of(Reading *reading, Mapping *mapping)
{
    if (!mapping->owner)
        mapping->owner = module_for(reading, mapping);
    return mapping->owner;
}

void profile_add_mapped(Profile *profile, const BinarySearch *search)
{
    Reading reading = {.profile = profile,
                       .recording = profile->recordings->pdata[profile->recordings->len - 1],
                       .search = search};
    g_autoptr(GPtrArray) mappings = spaces_mappings(reading.recording->spaces);
    pointers_each (Mapping, mapping, mappings)
        reading_module_of(&reading, mapping);
    g_clear_pointer(&reading.supplied, g_hash_table_unref);
}

Location reading_locate(Reading *reading, const Sample *sample, uint64_t address)
{
    Mapping *mapping = spaces_find(reading->recording->spaces, sample->pid, sample->time, address);
    if (mapping) {
        Location found = {reading_module_of(reading, mapping), address};
        /*
         * Mapping a file replaces older generated code there, but .NET's dump also describes code
         * in files.
         */
        uint64_t since = found.module->kind == MODULE_FILE ? mapping->time : 0;
        Module *generated = reading->jit && !found.module->image
                                ? jit_sources_module_at(reading->jit, sample, address, since)
                                : NULL;
        if (generated)
            return (Location){generated, address};
        if (found.module->kind == MODULE_FILE)
            found.address = address - mapping->start + mapping->file_offset;
        if (!found.module->image ||
            image_address_of(found.module->image, found.address, &found.address))
            return found;
    }
    bool in_kernel = address >> 63;
    return (Location){pseudo_module(reading->profile, in_kernel ? "[kernel]" : "[unknown]",
                                    in_kernel ? MODULE_KERNEL : MODULE_UNMAPPED),
                      address};
}

/* An IBS fetch sample is a capability word, the fetch control register and the fetch address. */
static bool is_op_cache_miss(const Sample *sample, uint64_t *address)
{
    enum {
        HAS_ZEN4_EXTENSIONS = 11,
        FETCH_VALID = 49,
        OP_CACHE_MISS = 60
    };
    Cursor raw = sample->raw;
    uint32_t capabilities = cursor_u32(&raw);
    uint64_t control = cursor_u64(&raw);
    *address = cursor_u64(&raw);
    return !raw.failed && (capabilities >> HAS_ZEN4_EXTENSIONS & control >> FETCH_VALID &
                           control >> OP_CACHE_MISS & 1);
}

static void add_sample(void *context, const RecordedEvent *event, const Sample *sample)
{
    Reading *reading = context;
    const EventUse *use = g_hash_table_lookup(reading->uses, event);
    if (event->role == ROLE_BREAKPOINT)
        reading_add_hit(reading, sample);
    if (use->has_branch_trace)
        reading_add_branch_stack(reading, event, sample);
    uint64_t address = sample->ip;
    if ((!use->is_time && use->measure < 0) ||
        (event->role == ROLE_IBS_FETCH && !is_op_cache_miss(sample, &address)))
        return;

    Location location = reading_locate(reading, sample, address);
    /* Kernel and unmapped addresses get no advice, so each of those modules has a single site. */
    Site *site =
        module_site(location.module, location.module->kind >= MODULE_KERNEL ? 0 : location.address);
    if (use->measure >= 0) {
        site->tally.events[use->measure] += (double)sample->period * use->scale;
        site->tally.readings[use->measure]++;
    }
    if (use->is_time) {
        /* The time is rounded, so that its sums do not depend on the order of the samples. */
        double time =
            round(use->fixed_time > 0 ? use->fixed_time : (double)sample->period * use->scale);
        site->tally.samples++;
        site->tally.time += time;
        Tally *so_far = &reading->profile->time_so_far;
        reading->profile->periods_vary |= time * (double)so_far->samples != so_far->time;
        so_far->samples++;
        so_far->time += time;
        if (site->stub)
            reading_add_caller(reading, event, sample, location, *site, time);
    }
}

static bool has_counters(const Recording *recording)
{
    pointers_each (RecordedEvent, event, recording->header->events)
        if (event->role != ROLE_TIMER && event->role != ROLE_TRACKING &&
            event->role != ROLE_BREAKPOINT)
            return true;
    return false;
}

static bool check_mergeable(Profile *profile, const Recording *recording, GError **error)
{
    if (!recording->header->events->len) /* counts hold for any CPU */
        return true;
    const CpuModel *cpu =
        recording->header->cpu_id ? cpu_model_for(cpu_id_parse(recording->header->cpu_id)) : NULL;
    if (recording == profile->recordings->pdata[0])
        profile->cpu = cpu;
    pointers_each (Recording, other, profile->recordings) {
        const CpuModel *other_cpu = cpu_model_for(cpu_id_parse(other->header->cpu_id));
        bool same = cpu && cpu->events
                        ? cpu == other_cpu
                        : g_strcmp0(other->header->cpu_id, recording->header->cpu_id) == 0;
        if (same || !other->header->events->len)
            continue;
        if (has_counters(recording) || has_counters(other))
            return fail(error,
                        "%s and %s come from different CPU models (%s and %s), whose counters "
                        "cannot be added; report them one at a time",
                        other->path, recording->path, other_cpu->name, cpu ? cpu->name : "unknown");
        warn(profile->warnings, "mixed-cpus",
             "The recordings come from different CPU models; their timer samples are added, and "
             "the first one's CPU is the default for advice.");
    }
    return true;
}

bool profile_read(Profile *profile, const char *path, const BinarySearch *search, GError **error)
{
    Recording *recording = recording_open(path, error);
    if (!recording)
        return false;
    g_ptr_array_add(profile->recordings, recording);
    if (!check_mergeable(profile, recording, error))
        return false;
    g_autoptr(GHashTable) uses = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    Reading reading = {.profile = profile, .recording = recording, .search = search, .uses = uses};
    reading.jit = search ? jit_sources_new(profile, recording, search) : NULL;
    G_GNUC_UNUSED g_autoptr(GHashTable) opened = reading.opened =
        search && search->reads_ahead ? reading_open_hot(&reading) : NULL;
    reading_assign_events(&reading);
    bool read = recording_read_samples(recording, add_sample, &reading, error);
    fd_close(&recording->fd); /* there may be more recordings than descriptors */
    reading_count_not_taken(&reading);
    reading_take_counts(&reading);
    reading_review_events(&reading);
    jit_sources_free(reading.jit);
    for (int i = 0; i < OPEN_BURSTS; i++)
        g_free(reading.bursts[i].replay);
    g_clear_pointer(&reading.supplied, g_hash_table_unref);
    return read;
}

Module *profile_add_image(Profile *profile, Image *image)
{
    pointers_each (Module, module, profile->modules) {
        const Image *known = module->image;
        if (known && (image->build_id.size ? build_id_equal(&known->build_id, &image->build_id)
                                           : known->status.st_ino == image->status.st_ino &&
                                                 known->status.st_dev == image->status.st_dev)) {
            image_free(image);
            return module;
        }
    }
    g_autofree char *path = realpath(image->path, NULL);
    Module *module = module_new(path ? path : image->path, MODULE_FILE, image);
    g_ptr_array_add(profile->modules, module);
    return module;
}

static int hottest_first(const void *a, const void *b)
{
    return COMPARE((*(Module *const *)b)->time, (*(Module *const *)a)->time);
}

/* Only the hottest address is asked about, since debug information is slow to read. */
static void warn_of_debug_files(const Profile *profile, const Module *module, GPtrArray *warnings)
{
    if (!module->image || !(profile_share(profile, module->time) >= 0.1))
        return;
    const Site *hottest = array_at(module->sites, Site, 0);
    array_each (Site, site, module->sites)
        if (site->tally.time > hottest->tally.time)
            hottest = site;
    g_autofree char *unread = image_unread_debug_file(module->image, hottest->address);
    if (unread)
        warn(warnings, "partial-debug-info",
             "Inlined functions of %s may be missing: part of its debug information is in %s.",
             text_basename(module->path), unread);
}

void profile_warn_of_debug_files(const Profile *profile, GPtrArray *warnings)
{
    pointers_each (Module, module, profile->modules)
        warn_of_debug_files(profile, module, warnings);
}

void profile_finish(Profile *profile)
{
    pointers_each (Module, module, profile->modules) {
        module_finish(module);
        Tally tally = module_tally(module, 0, UINT64_MAX);
        module->samples = tally.samples;
        module->time = tally.time;
        tally_add(&profile->total, &tally);
    }
    profile_apply_counts(profile);
    g_ptr_array_sort(profile->modules, hottest_first);
}

double profile_share(const Profile *profile, double time)
{
    return profile->total.time > 0 ? time / profile->total.time : NAN;
}
