#include "probes/record/jit_files.h"

#include "core/profile/jit_map.h"
#include "probes/host/descriptors.h"
#include "probes/host/process.h"

#include <fcntl.h>

typedef struct {
    pid_t pid, own_pid;
    int directory; /* -1 if its map is where a report looks */
} JitFile;

static void jit_file_free(void *file)
{
    fd_close(&((JitFile *)file)->directory);
    g_free(file);
}

GHashTable *jit_files_new(void)
{
    return g_hash_table_new_full(NULL, NULL, NULL, jit_file_free);
}

/*
 * Symbolic links in the target's /tmp are not followed, since they would resolve in our own root.
 */
void jit_files_note(GHashTable *files, pid_t pid)
{
    JitFile *file = g_hash_table_lookup(files, KEY(pid));
    if (file)
        return;
    g_autofree char *path = g_strdup_printf("/proc/%d/root/tmp", pid);
    file = g_new(JitFile, 1);
    *file = (JitFile){pid, process_own_pid(pid),
                      open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)};
    struct stat theirs, ours;
    if (!descriptors_can_keep(file->directory) ||
        (file->own_pid == pid && fstat(file->directory, &theirs) == 0 && stat("/tmp", &ours) == 0 &&
         theirs.st_dev == ours.st_dev && theirs.st_ino == ours.st_ino))
        fd_close(&file->directory);
    g_hash_table_insert(files, KEY(pid), file);
}

void jit_files_keep(GHashTable *files, const char *recording_path, RecordingHeader *header)
{
    g_autoptr(Profile) profile = NULL;
    table_each (JitFile, file, files) {
        g_autofree char *path =
            g_strdup_printf("/proc/self/fd/%d/perf-%d.map", file->directory, file->own_pid);
        auto_fd int held = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        struct stat status;
        if (held < 0 || fstat(held, &status) != 0 || !S_ISREG(status.st_mode))
            continue;
        if (!profile) {
            profile = profile_new();
            profile_read(profile, recording_path, NULL, NULL);
            profile_finish(profile);
        }
        g_autofree char *map = g_strdup_printf("/proc/self/fd/%d", held);
        jit_map_keep(header, profile, (uint32_t)file->pid, map);
    }
}

static void held_dump_clear(void *dump)
{
    fd_close(&((HeldDump *)dump)->fd);
}

GArray *jit_dumps_new(void)
{
    GArray *dumps = array_new(HeldDump);
    g_array_set_clear_func(dumps, held_dump_clear);
    return dumps;
}

void jit_files_hold_dump(GArray *dumps, const MapRecord *map)
{
    g_autofree char *path = process_mapped_file(map);
    int fd = path ? open(path, O_PATH | O_CLOEXEC) : -1;
    if (fd >= 0 && descriptors_can_keep(fd))
        array_push(dumps, HeldDump, map->pid, map->inode, fd);
    else
        fd_close(&fd);
}
