#include "probes/host/process.h"

#include "core/binary/elf/image.h"
#include "probes/host/host.h"

#include <sys/stat.h>

/* The number after `key`, or 0. A key starts with a newline, which a thread's name cannot forge. */
static long status_number(const char *status, const char *key)
{
    const char *line = status ? strstr(status, key) : NULL;
    return line ? strtol(line + strlen(key), NULL, 10) : 0;
}

pid_t process_of(pid_t tid)
{
    g_autofree char *status = host_read("/proc/%d/status", tid);
    return (pid_t)status_number(status, "\nTgid:");
}

bool process_is_alive(pid_t tid, bool whole_process)
{
    g_autofree char *status = host_read("/proc/%d/status", tid);
    return (status && !strstr(status, "\nState:\tZ") && !strstr(status, "\nState:\tX")) ||
           (whole_process && status_number(status, "\nThreads:") > 1);
}

bool process_is_traced(pid_t tid)
{
    g_autofree char *status = host_read("/proc/%d/status", tid);
    return status_number(status, "\nTracerPid:");
}

bool process_forgoes_privileges(pid_t pid)
{
    g_autofree char *status = host_read("/proc/%d/status", pid);
    return status_number(status, "\nNoNewPrivs:");
}

pid_t process_own_pid(pid_t pid)
{
    g_autofree char *status = host_read("/proc/%d/status", pid);
    char *rest = status ? strstr(status, "\nNSpid:") : NULL;
    long own = status ? pid : 0;
    for (rest = rest ? strchr(rest, ':') + 1 : NULL; rest && *rest == '\t';)
        own = strtol(rest + 1, &rest, 10);
    return (pid_t)own;
}

GArray *process_threads(pid_t pid)
{
    GArray *threads = array_new(pid_t);
    g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
    g_autoptr(GDir) directory = g_dir_open(path, 0, NULL);
    for (const char *name; directory && (name = g_dir_read_name(directory));)
        array_push(threads, pid_t, (pid_t)strtol(name, NULL, 10));
    return threads;
}

GArray *process_family(pid_t pid)
{
    GArray *family = g_array_append_val(array_new(pid_t), pid);
    /* A /proc of another namespace would name strangers. */
    g_autofree char *self = g_file_read_link("/proc/self", NULL);
    for (unsigned i = 0; self && strtol(self, NULL, 10) == getpid() && i < family->len; i++) {
        pid_t parent = g_array_index(family, pid_t, i);
        g_autoptr(GArray) threads = process_threads(parent);
        array_each (pid_t, thread, threads) {
            g_autofree char *children = host_read("/proc/%d/task/%d/children", parent, *thread);
            char *rest = children;
            for (long child; rest && (child = strtol(rest, &rest, 10)) > 0;)
                array_push(family, pid_t, (pid_t)child);
        }
    }
    return family;
}

char *process_thread_name(pid_t tid)
{
    return host_read("/proc/%d/comm", tid);
}

bool process_times(pid_t tid, bool whole_process, ProcessTimes *times)
{
    enum {
        FIELDS_FROM_NAME = 12
    };
    g_autofree char *text = whole_process ? host_read("/proc/%d/stat", tid)
                                          : host_read("/proc/%d/task/%d/stat", tid, tid);
    char *field = text ? strrchr(text, ')') : NULL;
    for (int i = 0; field && i < FIELDS_FROM_NAME; i++)
        field = strchr(field + 1, ' ');
    if (!field)
        return false;
    double seconds[4] = {0};
    for (int i = 0; i < (whole_process ? 4 : 2); i++)
        seconds[i] = g_ascii_strtod(field, &field) / (double)sysconf(_SC_CLK_TCK);
    *times = (ProcessTimes){{seconds[0], seconds[1]}, {seconds[2], seconds[3]}};
    return true;
}

static void map_clear(void *map)
{
    g_free((char *)((MapRecord *)map)->path);
}

/* A line is "start-end permissions offset device inode path". */
static void add_map(GArray *maps, pid_t pid, const char *line)
{
    g_auto(GStrv) fields = g_strsplit(line, " ", 6);
    if (g_strv_length(fields) < 6)
        return;
    char *dash;
    uint64_t start = g_ascii_strtoull(fields[0], &dash, 16);
    GString *path = g_string_new(*g_strchug(fields[5]) ? fields[5] : "//anon");
    g_string_replace(path, "\\012", "\n", 0);
    array_push(maps, MapRecord, .pid = (uint32_t)pid, .start = start,
               .length = g_ascii_strtoull(dash + 1, NULL, 16) - start,
               .file_offset = g_ascii_strtoull(fields[2], NULL, 16),
               .inode = g_ascii_strtoull(fields[4], NULL, 10), .executable = strchr(fields[1], 'x'),
               .path = g_string_free(path, FALSE));
}

/* Once the main thread has exited, only the others show the process's memory and root. */
static pid_t live_thread_of(pid_t pid)
{
    if (process_is_alive(pid, false))
        return pid;
    g_autoptr(GArray) threads = process_threads(pid);
    array_each (pid_t, tid, threads)
        if (process_is_alive(*tid, false))
            return *tid;
    return pid;
}

/* The part of a file that is still mapped tells where the rest of it was loaded. */
static bool take_file_of(MapRecord *anonymous, const MapRecord *neighbour)
{
    enum {
        PAGE = 4096
    };
    g_autofree char *path = process_mapped_file(neighbour);
    g_autoptr(Image) image = path ? image_open(path, NULL) : NULL;
    if (!image)
        return false;
    const Segment *known = NULL;
    array_each (Segment, segment, image->segments)
        if (!known && segment->executable == neighbour->executable &&
            neighbour->file_offset >= round_down(segment->offset, PAGE) &&
            neighbour->file_offset < segment->offset + segment->file_size)
            known = segment;
    if (!known)
        return false;
    uint64_t start = known->address + (neighbour->file_offset - known->offset) +
                     (anonymous->start - neighbour->start),
             end = start + anonymous->length;
    array_each (Segment, text, image->segments) {
        uint64_t offset = text->offset + (start - text->address);
        if (text->executable && offset <= INT64_MAX && start < text->address + text->file_size &&
            end > text->address && end < text->address + text->file_size + HUGE_PAGE) {
            g_free((char *)anonymous->path);
            anonymous->path = g_strdup(neighbour->path);
            anonymous->inode = neighbour->inode;
            anonymous->file_offset = offset;
            return true;
        }
    }
    return false;
}

static void match_remapped_text(GArray *maps)
{
    for (unsigned i = 0; i < maps->len; i++) {
        MapRecord *map = array_at(maps, MapRecord, i);
        if (map->executable && path_is_anonymous(map->path) &&
            map_fits_huge_pages(map->start, map->length) && !(i && take_file_of(map, map - 1)) &&
            i + 1 < maps->len)
            take_file_of(map, map + 1);
    }
}

GArray *process_maps(pid_t pid)
{
    GArray *maps = array_new(MapRecord);
    g_array_set_clear_func(maps, map_clear);
    g_autofree char *text = host_read("/proc/%d/maps", live_thread_of(pid));
    for (char *rest = text; rest;)
        add_map(maps, pid, strsep(&rest, "\n"));
    match_remapped_text(maps);
    for (unsigned i = maps->len; i-- > 0;)
        if (!array_at(maps, MapRecord, i)->executable)
            g_array_remove_index_fast(maps, i);
    g_array_sort(maps, compare_leading_u64);
    return maps;
}

bool process_maps_file(const MapRecord *map)
{
    return map->path[0] == '/' && map->path[1] != '/';
}

GStrv process_file_names(const MapRecord *map)
{
    pid_t tid = live_thread_of((pid_t)map->pid);
    /* The first needs privilege, and with "exe" reaches deleted files; the last outlives it. */
    char *names[] = {
        g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid, map->start,
                        map->start + map->length),
        g_strdup_printf("/proc/%d/root%s", tid, map->path),
        g_strdup_printf("/proc/%d/exe", tid),
        g_strdup(map->path),
        NULL,
    };
    return g_memdup2(names, sizeof(names));
}

char *process_mapped_file(const MapRecord *map)
{
    g_auto(GStrv) names = process_maps_file(map) ? process_file_names(map) : NULL;
    for (char **name = names; name && *name; name++) {
        struct stat status;
        if (stat(*name, &status) == 0 && S_ISREG(status.st_mode) && status.st_ino == map->inode)
            return g_strdup(*name);
    }
    return NULL;
}

bool process_is_ready(pid_t tid)
{
    g_autofree char *text = host_read("/proc/%d/task/%d/stat", tid, tid);
    const char *end_of_name = text ? strrchr(text, ')') : NULL;
    return end_of_name && g_str_has_prefix(end_of_name, ") R");
}

double process_queued_seconds(pid_t tid)
{
    g_autofree char *text = host_read("/proc/%d/schedstat", tid);
    const char *second = text ? strchr(text, ' ') : NULL;
    return second ? g_ascii_strtod(second, NULL) / SECOND : 0;
}
