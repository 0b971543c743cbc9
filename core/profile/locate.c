/*
 * A file is decoded only if it is provably the one that ran, by build-id or else by inode and
 * change time. It is sought at the recorded path, in --binary-dir, then in the build-id caches.
 */
#include "core/profile/locate.h"

#include "core/base/files.h"
#include "core/base/text.h"
#include "core/binary/elf/cache.h"

#include <fts.h>
#include <math.h>
#include <sys/auxv.h>
#include <sys/utsname.h>

BuildId mapping_build_id(const Recording *recording, const Mapping *mapping)
{
    const BuildId *listed = g_hash_table_lookup(recording->header->build_ids, mapping->path);
    /*
     * The header lists one build-id for each path. In our own recordings a mapping without an id
     * had none, so the list is used only for perf's.
     */
    return mapping->build_id.size || !listed || recording->header->format ? mapping->build_id
                                                                          : *listed;
}

/* The vDSO has no file, but under the same kernel ours is the same code. */
static Image *open_own_vdso(GError **error)
{
    const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);
    auto_fd int fd = file_open_scratch(error);
    if (fd < 0)
        return NULL;
    if (!header ||
        !file_write_at(fd, header, header->e_shoff + (size_t)header->e_shnum * header->e_shentsize,
                       0))
        return fail_null(error, "this process has no vDSO to compare with");
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    return image_open(path, error);
}

static Image *locate_vdso(const Recording *recording, const Mapping *mapping, const BuildId *wanted,
                          GError **error)
{
    g_autoptr(Image) image = open_own_vdso(error);
    struct utsname system;
    if (!image || uname(&system) != 0)
        return NULL;
    bool same = wanted->size ? build_id_equal(wanted, &image->build_id)
                             : g_strcmp0(recording->header->os_release, system.release) == 0;
    if (!same || mapping->start <= UINT32_MAX)
        return fail_null(error, "it belongs to another kernel or to a 32-bit process");
    return g_steal_pointer(&image);
}

static bool is_unchanged(const Recording *recording, const Mapping *mapping, const Image *image)
{
    const RecordingHeader *header = recording->header;
    double changed =
        (double)image->status.st_ctim.tv_sec + (double)image->status.st_ctim.tv_nsec / 1e9;
    double ended = isnan(header->started + header->seconds)
                       ? recording->modified
                       : MIN(recording->modified, header->started + header->seconds);
    return mapping->inode == image->status.st_ino && changed <= ended;
}

/*
 * Opens the file if it is the one that ran. `vouched` accepts a file without a build-id because the
 * user named it.
 */
static Image *open_if_same(const Recording *recording, const Mapping *mapping, const char *path,
                           bool vouched, GError **error)
{
    BuildId wanted = mapping_build_id(recording, mapping);
    g_autoptr(Image) image = image_open(path, error);
    if (!image)
        return NULL;
    if (wanted.size && !build_id_equal(&wanted, &image->build_id))
        return fail_null(
            error, "%s has been rebuilt or replaced since the recording (its build-id differs)",
            path);
    if (!wanted.size && !vouched && !is_unchanged(recording, mapping, image))
        return fail_null(
            error, "the recording has no build-id for %s, and the file here may be another one",
            path);
    return g_steal_pointer(&image);
}

static void add_cache_paths(GPtrArray *paths, const char *root, const char *hex)
{
    g_autofree char *entry = g_strdup_printf("%s/.build-id/%.2s/%s", root, hex, hex + 2);
    g_ptr_array_add(paths, g_build_filename(entry, "elf", NULL));
    g_ptr_array_add(paths, g_build_filename(entry, "vdso", NULL));
    g_ptr_array_add(paths, g_steal_pointer(&entry));
}

static GPtrArray *other_paths(const char *path, const BuildId *id, const BinarySearch *search)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *hex = build_id_hex(id);
    if (search->binary && (hex || g_str_equal(text_basename(search->binary), text_basename(path))))
        g_ptr_array_add(paths, g_strdup(search->binary));
    for (unsigned i = 0; search->copies && i < search->copies->len; i++)
        if (g_str_equal(text_basename(search->copies->pdata[i]), text_basename(path)))
            g_ptr_array_add(paths, g_strdup(search->copies->pdata[i]));
    for (char **directory = search->directories; directory && *directory; directory++) {
        g_ptr_array_add(paths, g_build_filename(*directory, path, NULL));
        g_ptr_array_add(paths, g_build_filename(*directory, text_basename(path), NULL));
        if (hex)
            add_cache_paths(paths, *directory, hex);
    }
    if (hex) {
        g_ptr_array_add(paths, cache_path(id));
        g_autofree char *home = g_build_filename(g_get_home_dir(), ".debug", NULL);
        add_cache_paths(paths, g_getenv("PERF_BUILDID_DIR") ? g_getenv("PERF_BUILDID_DIR") : home,
                        hex);
    }
    return paths;
}

typedef struct {
    size_t size;
    char path[];
} SuppliedFile;

/* Of files with one build-id the largest is kept, since the others are stripped. */
static void note_file(GHashTable *supplied, const char *path)
{
    g_autoptr(Image) image = image_open(path, NULL);
    if (!image || !image->build_id.size)
        return;
    g_autofree char *key = build_id_key(&image->build_id);
    const SuppliedFile *known = g_hash_table_lookup(supplied, key);
    if (known && known->size >= image->size)
        return;
    SuppliedFile *file = g_malloc(sizeof(*file) + strlen(path) + 1);
    file->size = image->size;
    memcpy(file->path, path, strlen(path) + 1);
    g_hash_table_insert(supplied, g_steal_pointer(&key), file);
}

/* All the binaries under the directories, whatever their names. */
static GHashTable *list_supplied(char **directories)
{
    GHashTable *supplied = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    FTS *walk = fts_open(directories, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_XDEV | FTS_NOCHDIR, NULL);
    for (const FTSENT *entry; walk && (entry = fts_read(walk));)
        if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL)
            note_file(supplied, entry->fts_path);
    if (walk)
        fts_close(walk);
    return supplied;
}

Image *locate_image(const Recording *recording, const Mapping *mapping, const BinarySearch *search,
                    GHashTable **supplied, GError **error)
{
    static const char deleted[] = " (deleted)";
    if (!search)
        return fail_null(error, "it was not looked for");
    g_autofree char *path = g_strdup(mapping->path);
    if (g_str_has_suffix(path, deleted))
        path[strlen(path) - strlen(deleted)] = '\0';
    BuildId id = mapping_build_id(recording, mapping);

    g_autoptr(GError) cause = NULL;
    Image *image = g_str_equal(path, "[vdso]")
                       ? locate_vdso(recording, mapping, &id, &cause)
                       : open_if_same(recording, mapping, path, false, &cause);
    g_autoptr(GPtrArray) paths = other_paths(path, &id, search);
    for (unsigned i = 0; !image && i < paths->len; i++)
        image = open_if_same(recording, mapping, paths->pdata[i], !search->needs_proof, NULL);
    if (image)
        return image;
    if (!id.size || !search->directories) {
        g_propagate_error(error, g_steal_pointer(&cause));
        return NULL;
    }
    if (!*supplied)
        *supplied = list_supplied(search->directories);
    g_autofree char *key = build_id_key(&id), *hex = build_id_hex(&id);
    const SuppliedFile *file = g_hash_table_lookup(*supplied, key);
    if (file)
        return open_if_same(recording, mapping, file->path, false, error);
    g_set_error(error, UOPSCOPE_ERROR, ERROR_NOT_SUPPLIED,
                "%s; and no file under --binary-dir has its build-id, %s",
                cause ? cause->message : "it is not here", hex);
    return NULL;
}
