#include "core/binary/elf/cache.h"

#include "core/base/files.h"

#include <errno.h>
#include <fcntl.h>

enum {
    DEFAULT_MEGABYTES = 1024
};

bool cache_limit(uint64_t *limit, GError **error)
{
    const char *text = g_getenv("UOPSCOPE_CACHE_MB");
    guint64 megabytes = DEFAULT_MEGABYTES;
    if (text && *text && !g_ascii_string_to_unsigned(text, 10, 0, UINT32_MAX, &megabytes, NULL))
        return fail(error, "UOPSCOPE_CACHE_MB needs a whole number, or 0 for no cache, not '%s'",
                    text);
    *limit = megabytes << 20;
    return true;
}

static char *path_of(const char *name)
{
    return g_build_filename(g_get_user_cache_dir(), "uopscope", "binaries", name, NULL);
}

char *cache_path(const BuildId *id)
{
    g_autofree char *hex = build_id_key(id);
    return path_of(hex);
}

char *cache_path_of_digest(const char *digest)
{
    return *digest && !digest[strspn(digest, "0123456789abcdef")] ? path_of(digest) : NULL;
}

typedef struct {
    uint64_t added, size;
    char *path;
} Entry;

static void entry_clear(void *entry)
{
    g_free(((Entry *)entry)->path);
}

/* Temporary files that killed recorders left count toward the limit, and are evicted by age too. */
static void shrink_to(const char *directory, uint64_t limit)
{
    g_autoptr(GArray) entries = array_new(Entry);
    g_array_set_clear_func(entries, entry_clear);
    g_autoptr(GDir) listing = g_dir_open(directory, 0, NULL);
    uint64_t total = 0;
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(directory, name, NULL);
        struct stat status;
        if (lstat(path, &status) != 0 || !S_ISREG(status.st_mode))
            continue;
        uint64_t added =
            (uint64_t)status.st_ctim.tv_sec * 1000000000 + (uint64_t)status.st_ctim.tv_nsec;
        array_push(entries, Entry, added, (uint64_t)status.st_size, g_steal_pointer(&path));
        total += (uint64_t)status.st_size;
    }
    g_array_sort(entries, compare_leading_u64);
    array_each (Entry, entry, entries)
        if (total > limit && unlink(entry->path) == 0)
            total -= entry->size;
}

static bool holds(const char *path, const Image *image)
{
    g_autoptr(Image) copy = image_open(path, NULL);
    /* Stripping keeps the build-id, so the larger file is the more useful. */
    return copy && build_id_equal(&copy->build_id, &image->build_id) && copy->size >= image->size;
}

/* Gives the copy the binary's mtime, for comparing with source files, and marks it as just used. */
static void stamp(const char *path, const Image *image)
{
    utimensat(AT_FDCWD, path, (struct timespec[]){{0, UTIME_NOW}, image->status.st_mtim}, 0);
}

static bool copy_to(const Image *image, const char *path, GError **error)
{
    g_autofree char *draft = g_strconcat(path, ".XXXXXX", NULL);
    auto_fd int fd = g_mkstemp_full(draft, O_RDWR | O_CLOEXEC, 0600);
    bool written = fd >= 0 && file_write_at(fd, image->bytes, image->size, 0);
    /*
     * The image is a mapping of its file, so its bytes change if the file is overwritten in place.
     */
    bool overwritten = written ? !holds(draft, image) : errno == EFAULT;
    if (written && !overwritten && rename(draft, path) == 0) {
        stamp(path, image);
        return true;
    }
    int cause = errno;
    if (fd >= 0)
        unlink(draft);
    return overwritten ? fail(error, "it was overwritten during the recording")
                       : fail(error, "cannot write %s: %s", path, g_strerror(cause));
}

static bool make_room(const char *directory, uint64_t most_left, GError **error)
{
    if (g_mkdir_with_parents(directory, 0700) != 0)
        return fail(error, "cannot create %s: %s", directory, g_strerror(errno));
    shrink_to(directory, most_left);
    return true;
}

bool cache_add(const Image *image, uint64_t limit, GError **error)
{
    g_autofree char *path = cache_path(&image->build_id);
    g_autofree char *directory = g_path_get_dirname(path);
    if (holds(path, image)) {
        stamp(path, image);
        shrink_to(directory, limit);
        return true;
    }
    return make_room(directory, limit - image->size, error) && copy_to(image, path, error);
}

char *cache_add_bytes(GBytes *bytes, uint64_t limit, GError **error)
{
    size_t size;
    const char *data = g_bytes_get_data(bytes, &size);
    g_autofree char *digest = g_compute_checksum_for_bytes(G_CHECKSUM_SHA1, bytes),
                    *path = path_of(digest), *directory = g_path_get_dirname(path);
    bool is_kept =
        make_room(directory, limit - size, error) &&
        g_file_set_contents_full(path, data, (gssize)size,
                                 G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_ONLY_EXISTING,
                                 0600, error);
    return is_kept ? g_steal_pointer(&digest) : NULL;
}
