#include "core/profile/hot_binaries.h"

#include "core/base/text.h"
#include "core/binary/elf/cache.h"
#include "core/profile/jit_code.h"
#include "core/profile/jit_map.h"

/* A binary with this share of the samples is cached. Default reports show nothing so cold. */
#define HOT_SHARE 0.001

static void warn_not_kept(GPtrArray *warnings, const char *path, const char *reason)
{
    warn(warnings, "not-cached", "no copy of %s was kept, so reports need that very file: %s",
         text_basename(path), reason);
}

static const char TOO_SMALL[] = "the cache is too small; raise UOPSCOPE_CACHE_MB";

/*
 * Caches a jitdump and returns the bytes that it took. If the file is no jitdump, the report warns.
 */
static uint64_t cache_dump(const HeldDump *held, uint64_t room, uint64_t limit,
                           RecordingHeader *header)
{
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", held->fd),
                    *key = jit_dump_key(held->pid, held->inode);
    g_autoptr(JitDump) dump = jitdump_open(path, NULL);
    if (!dump)
        return 0;
    size_t size = g_bytes_get_size(dump->file);
    g_autoptr(GError) error = NULL;
    g_autofree char *digest = size <= room ? cache_add_bytes(dump->file, limit, &error) : NULL;
    if (!digest) {
        warn_not_kept(header->warnings, "a jitdump", error ? error->message : TOO_SMALL);
        return 0;
    }
    if (!header->jit_dumps)
        header->jit_dumps = json_object();
    json_object_set_new(header->jit_dumps, key, json_text(digest));
    return size;
}

void hot_binaries_cache(const char *recording_path, GHashTable *images, const GArray *jit_dumps,
                        uint64_t limit, RecordingHeader *header)
{
    g_autoptr(Profile) profile = profile_new();
    /* Samples by module are all that is needed, so no file is searched for or decoded. */
    if (!profile_read(profile, recording_path, NULL, NULL))
        return;
    profile_finish(profile);

    /* The binaries must fit the cache together, or a colder one would evict a hotter one. */
    uint64_t room = limit;
    pointers_each (Module, module, profile->modules) {
        g_autofree char *key = build_id_hex(&module->build_id);
        const Image *image = key ? g_hash_table_lookup(images, key) : NULL;
        if (!image || !(profile_share(profile, module->time) >= HOT_SHARE))
            continue;
        g_autoptr(GError) error = NULL;
        if (image->size > room)
            warn_not_kept(header->warnings, module->path, TOO_SMALL);
        else if (!cache_add(image, limit, &error))
            warn_not_kept(header->warnings, module->path, error->message);
        else
            room -= image->size;
    }
    array_each (HeldDump, held, jit_dumps) {
        g_autofree char *name = jit_module_name(held->pid);
        const Module *module = g_hash_table_lookup(profile->module_by_identity, name);
        if (module && profile_share(profile, module->time) >= HOT_SHARE)
            room -= cache_dump(held, room, limit, header);
    }
}
