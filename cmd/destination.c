#include "cmd/destination.h"

#include "core/base/files.h"
#include "core/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <linux/magic.h>
#include <sys/resource.h>
#include <sys/vfs.h>
#include <sys/xattr.h>

enum {
    MOST_LINKS = 40
};

typedef enum {
    USE_INPUT,
    USE_ARGUMENT,
    USE_OUTPUT,
    USE_DEFAULT_OUTPUT
} UseKind;

typedef struct {
    UseKind kind;
    char *path;
    const char *option; /* of an output */
} Use;

/* All that this process reads and writes: lists of Use, by the identity of the file. */
static GHashTable *uses;

/* A link in /proc, such as /dev/stdout leads to, stands for an open file and not for a name. */
static bool is_descriptor(const char *path)
{
    g_autofree char *directory = g_path_get_dirname(path);
    struct statfs system;
    return statfs(directory, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

char *destination_target(Destination destination)
{
    char *path = g_strdup(destination.path);
    for (int links = 0; links < MOST_LINKS && !is_descriptor(path); links++) {
        g_autofree char *next = g_file_read_link(path, NULL), *directory = g_path_get_dirname(path);
        if (!next)
            break;
        g_free(path);
        path = *next == '/' ? g_strdup(next) : g_build_filename(directory, next, NULL);
    }
    return path;
}

/* The same for all names of a file, even one that is yet to be made. NULL if it keeps no data. */
static char *identity_of(const char *path)
{
    g_autofree char *target = destination_target((Destination){.path = path}),
                    *directory = g_path_get_dirname(target);
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists ? !S_ISREG(status.st_mode) : stat(directory, &status) != 0)
        return NULL;
    return g_strdup_printf("%lu %lu %s", status.st_dev, status.st_ino,
                           exists ? "" : text_basename(target));
}

static bool check_pair(const Use *a, const Use *b, GError **error)
{
    const Use *output = a->kind > b->kind ? a : b, *other = output == a ? b : a;
    if (output->kind < USE_OUTPUT ||
        (output->kind == USE_DEFAULT_OUTPUT && other->kind == USE_ARGUMENT))
        return true;
    if (other->kind >= USE_OUTPUT)
        return g_str_equal(output->option, other->option) ||
               fail(error, "%s and %s would both write %s; give them different files",
                    other->option, output->option, other->path);
    return fail(error, "%s would overwrite %s, which is %s; choose another name", output->option,
                other->path, other->kind == USE_INPUT ? "an input" : "an argument of the command");
}

static bool add_use(UseKind kind, const char *path, const char *option, GError **error)
{
    g_autofree char *identity = path ? identity_of(path) : NULL;
    if (!identity)
        return true;
    if (!uses)
        uses = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Use use = {kind, (char *)path, option};
    GSList *known = g_hash_table_lookup(uses, identity);
    for (const GSList *each = known; each; each = each->next)
        if (!check_pair(each->data, &use, error))
            return false;
    use.path = g_strdup(path);
    g_hash_table_insert(uses, g_steal_pointer(&identity),
                        g_slist_prepend(known, g_memdup2(&use, sizeof(use))));
    return true;
}

static bool spare(UseKind kind, const char *path, GError **error)
{
    return !path || access(path, F_OK) != 0 || add_use(kind, path, NULL, error);
}

bool destination_spare(const char *path, GError **error)
{
    return spare(USE_INPUT, g_strcmp0(path, "-") == 0 ? "/dev/stdin" : path, error);
}

bool destination_spare_each(char *const *paths, GError **error)
{
    for (; paths && *paths; paths++)
        if (!destination_spare(*paths, error))
            return false;
    return true;
}

bool destination_spare_command(char *const *words, GError **error)
{
    if (!words || !*words)
        return true;
    g_autofree char *program = g_find_program_in_path(*words);
    if (!destination_spare(program, error) || !destination_spare("-", error))
        return false;
    for (; *words; words++) {
        const char *equals = strchr(*words, '=');
        if (!spare(USE_ARGUMENT, *words, error) ||
            !spare(USE_ARGUMENT, equals ? equals + 1 : NULL, error))
            return false;
    }
    return true;
}

bool destination_spare_mapped(const Profile *profile, GError **error)
{
    g_autoptr(GHashTable) paths = g_hash_table_new(g_str_hash, g_str_equal);
    pointers_each (Module, module, profile->modules)
        if (module->image)
            g_hash_table_add(paths, module->image->path);
    pointers_each (Recording, recording, profile->recordings) {
        g_autoptr(GPtrArray) mappings = spaces_mappings(recording->spaces);
        pointers_each (Mapping, mapping, mappings)
            g_hash_table_add(paths, (char *)mapping->path);
    }
    table_each (char, path, paths)
        if (!destination_spare(path, error))
            return false;
    return true;
}

static bool refuse(Destination destination, const char *why, GError **error)
{
    return fail(error, "cannot write %s: %s; choose another place with %s", destination.path, why,
                destination.option);
}

/* Naming source, a program or a recording is an easy slip. The last two need not be inputs. */
static bool check_content(Destination destination, GError **error)
{
    if (file_is_source(destination.path))
        return fail(error, "%s would overwrite %s, which is an input; choose another name",
                    destination.option, destination.path);
    struct stat status;
    char start[9] = "";
    auto_fd int fd = file_open_regular(destination.path, &status, NULL);
    if (fd < 0 || read(fd, start, 8) != 8)
        return true;
    bool is_binary = g_str_has_prefix(start, ELFMAG) || g_str_equal(start, "!<arch>\n");
    Content found = is_binary                        ? CONTENT_BINARY
                    : g_str_equal(start, "PERFILE2") ? CONTENT_RECORDING
                                                     : destination.content;
    return found == destination.content ||
           fail(error, "%s would replace %s, which is a %s; choose another name",
                destination.option, destination.path, is_binary ? "binary" : "recording");
}

/* A file that is mounted, as into a container, or lies in a closed folder, can only be refilled. */
static bool can_replace(const char *target)
{
    g_autofree char *directory = g_path_get_dirname(target);
    struct statx status;
    if (statx(AT_FDCWD, target, 0, STATX_TYPE, &status) == 0 &&
        (!S_ISREG(status.stx_mode) || (status.stx_attributes & STATX_ATTR_MOUNT_ROOT))) {
        errno = EBUSY;
        return false;
    }
    return !is_descriptor(target) && access(directory, W_OK | X_OK) == 0;
}

static bool check_place(Destination destination, GError **error)
{
    const char *path = destination.path;
    bool is_result = destination.content == CONTENT_RESULT;
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (!exists && (errno != ENOENT || !*path))
        return refuse(destination, g_strerror(errno), error);
    g_autofree char *target = destination_target(destination);
    bool is_stream = is_descriptor(target) || g_str_equal(path, "-") ||
                     (exists && (S_ISCHR(status.st_mode) || S_ISFIFO(status.st_mode)));
    if (is_stream ? !is_result : exists && !S_ISREG(status.st_mode))
        return refuse(destination, "it is not a regular file", error);
    /* Such a link usually leads to the installed library. */
    if (destination.content == CONTENT_BINARY && !g_str_equal(target, path))
        return refuse(destination, "it is a symbolic link", error);
    if (exists && is_result ? access(path, W_OK) != 0 : !can_replace(target))
        return refuse(destination, g_strerror(errno), error);
    return true;
}

bool destination_claim(Destination destination, GError **error)
{
    if (!destination.path)
        return true;
    /* What goes to an open file is added to it, so several outputs can share one. */
    g_autofree char *target = destination_target(destination);
    return add_use(destination.is_default ? USE_DEFAULT_OUTPUT : USE_OUTPUT,
                   is_descriptor(target) ? NULL : destination.path, destination.option, error) &&
           check_place(destination, error) && check_content(destination, error);
}

bool destination_claim_old(Destination destination, GError **error)
{
    g_autofree char *target = destination_target(destination),
                    *old = g_strconcat(target, ".old", NULL);
    if (!g_file_test(target, G_FILE_TEST_IS_REGULAR))
        return true;
    destination.path = old;
    struct stat status;
    if (lstat(old, &status) == 0 && !S_ISREG(status.st_mode))
        (void)refuse(destination, "it is not a regular file", error);
    else if (destination_claim(destination, error))
        return true;
    g_prefix_error(error, "cannot keep the earlier %s: ", target);
    return false;
}

/* `mode` is exact; without one, a new file gets the usual. */
static bool replace(Destination destination, const void *bytes, size_t size, const mode_t *mode,
                    GError **error)
{
    g_autofree char *target = destination_target(destination);
    g_autoptr(GError) cause = NULL;
    if (!g_file_set_contents_full(target, bytes, (gssize)size, G_FILE_SET_CONTENTS_CONSISTENT,
                                  mode ? (int)(*mode & 0777) : 0666, &cause))
        return refuse(destination, cause->message, error);
    if (mode) /* past the umask; a file system without modes refuses, which does no harm */
        chmod(target, *mode & 0777);
    return true;
}

bool destination_write(Destination destination, const GString *bytes, GError **error)
{
    if (!check_place(destination, error) || !check_content(destination, error))
        return false;
    g_autofree char *target = destination_target(destination);
    struct stat old;
    if (can_replace(target))
        return replace(destination, bytes->str, bytes->len,
                       stat(target, &old) == 0 ? &old.st_mode : NULL, error);
    /* Refilling a file destroys what it held, so a write that must fail is not begun. */
    struct rlimit limit;
    if (g_file_test(target, G_FILE_TEST_IS_REGULAR) && getrlimit(RLIMIT_FSIZE, &limit) == 0 &&
        bytes->len > limit.rlim_cur)
        return refuse(destination, g_strerror(EFBIG), error);
    g_autoptr(FILE) file = fopen(target, is_descriptor(target) ? "ae" : "we");
    return (file && fwrite(bytes->str, 1, bytes->len, file) == bytes->len && fflush(file) == 0) ||
           errno == EPIPE || refuse(destination, g_strerror(errno), error);
}

/* The kernel keeps these two up itself, from a file's bytes. */
static bool describes_content(const char *attribute)
{
    return g_str_equal(attribute, "security.ima") || g_str_equal(attribute, "security.evm");
}

static bool copy_attributes(const char *model, int fd, GError **error)
{
    g_autofree char *names = g_malloc(XATTR_LIST_MAX), *value = g_malloc(XATTR_SIZE_MAX);
    ssize_t length = listxattr(model, names, XATTR_LIST_MAX);
    for (const char *name = names; length > 0 && name < names + length; name += strlen(name) + 1) {
        ssize_t size = getxattr(model, name, value, XATTR_SIZE_MAX);
        if (!describes_content(name) &&
            (size < 0 || fsetxattr(fd, name, value, (size_t)size, 0) != 0))
            return fail(error, "it cannot be given the extended attribute %s of %s: %s", name,
                        model, g_strerror(errno));
    }
    return true;
}

/* The page cache holds a file in huge pages only if it is written in one piece, from resident
 * memory. */
static bool fill_like(int fd, const char *source, const char *model, GError **error)
{
    g_autofree char *bytes = NULL;
    size_t size;
    struct stat status;
    if (!g_file_get_contents(source, &bytes, &size, error))
        return false;
    if (!file_write_at(fd, bytes, size, 0) || stat(model, &status) != 0)
        return fail(error, "%s", g_strerror(errno));
    /* Only a member may give it the group. Another group gets no more than everyone does. */
    if (fchown(fd, (uid_t)-1, status.st_gid) != 0)
        status.st_mode &= ~(mode_t)S_IRWXG | (status.st_mode & S_IRWXO) << 3;
    if (!copy_attributes(model, fd, error))
        return false;
    fchmod(fd, status.st_mode & 0777); /* a file system without modes refuses, which does no harm */
    return fsync(fd) == 0 || fail(error, "%s", g_strerror(errno));
}

bool destination_write_like(Destination destination, const char *source, const char *model,
                            GError **error)
{
    if (!destination_claim(destination, error))
        return false;
    g_autofree char *directory = g_path_get_dirname(destination.path),
                    *unfinished = g_build_filename(directory, ".uopscope-XXXXXX", NULL);
    g_autoptr(GError) cause = NULL;
    auto_fd int fd = g_mkstemp_full(unfinished, O_WRONLY | O_CLOEXEC, 0600);
    if (fd >= 0 && fill_like(fd, source, model, &cause) &&
        rename(unfinished, destination.path) == 0)
        return true;
    (void)refuse(destination, cause ? cause->message : g_strerror(errno), error);
    if (fd >= 0)
        unlink(unfinished);
    return false;
}
