#include "probes/record/hot_branches.h"

#include "core/base/files.h"
#include "core/binary/decode/lookahead.h"
#include "probes/host/descriptors.h"
#include "probes/host/process.h"

#include <elf.h>
#include <math.h>

/*
 * The heat that passes each branch on the way. It is over a half, since most branches are biased.
 */
#define WEIGHT_PAST_BRANCH 0.75

enum {
    MOST_FILES = 256
};

typedef struct {
    int fd;
    GHashTable *branches; /* HotBranch by offset */
    GHashTable *ahead;    /* an array of BranchAhead by the offset of a sample */
    CallTargets *targets; /* may be NULL */
} CodeFile;

struct HotBranches {
    bool with_calls;
    GHashTable *files; /* by inode and path */
    GHashTable *maps;  /* an array of MapRecord by pid */
};

static void code_file_free(void *data)
{
    CodeFile *file = data;
    fd_close(&file->fd);
    g_hash_table_unref(file->branches);
    g_hash_table_unref(file->ahead);
    call_targets_free(file->targets);
    g_free(file);
}

HotBranches *hot_branches_new(bool with_calls)
{
    HotBranches *hot = g_new(HotBranches, 1);
    hot->with_calls = with_calls;
    hot->files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, code_file_free);
    hot->maps = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    return hot;
}

void hot_branches_free(HotBranches *hot)
{
    g_hash_table_unref(hot->maps);
    g_hash_table_unref(hot->files);
    g_free(hot);
}

void hot_branches_forget_process(HotBranches *hot, uint32_t pid)
{
    g_hash_table_remove(hot->maps, KEY(pid));
}

static const MapRecord *file_map_at(HotBranches *hot, uint32_t pid, uint64_t address)
{
    GArray *maps = g_hash_table_lookup(hot->maps, KEY(pid));
    if (!maps) {
        maps = process_maps((pid_t)pid);
        g_hash_table_insert(hot->maps, KEY(pid), maps);
    }
    const MapRecord *map = array_floor(maps, address);
    return map && address - map->start < map->length && process_maps_file(map) ? map : NULL;
}

/* 32-bit code would be decoded wrongly, so it is not watched. */
static int open_code(const char *path)
{
    struct stat status;
    unsigned char identity[EI_NIDENT];
    int fd = path ? file_open_regular(path, &status, NULL) : -1;
    if (!descriptors_can_keep(fd) || pread(fd, identity, EI_NIDENT, 0) != EI_NIDENT ||
        identity[EI_CLASS] != ELFCLASS64)
        fd_close(&fd);
    return fd;
}

static CodeFile *file_of(HotBranches *hot, const MapRecord *map)
{
    g_autofree char *key = g_strdup_printf("%" PRIu64 "%s", map->inode, map->path);
    CodeFile *file = g_hash_table_lookup(hot->files, key);
    if (file || g_hash_table_size(hot->files) == MOST_FILES)
        return file;
    g_autofree char *path = process_mapped_file(map);
    int fd = open_code(path);
    file = g_new(CodeFile, 1);
    *file = (CodeFile){fd, g_hash_table_new_full(NULL, NULL, NULL, g_free),
                       g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
                       fd >= 0 && hot->with_calls ? call_targets_new(path) : NULL};
    g_hash_table_insert(hot->files, g_steal_pointer(&key), file);
    return file;
}

static GArray *branches_ahead(CodeFile *file, uint64_t offset)
{
    GArray *ahead = g_hash_table_lookup(file->ahead, KEY(offset));
    if (!ahead) {
        ahead = lookahead_branches(file->fd, file->targets, offset);
        g_hash_table_insert(file->ahead, KEY(offset), ahead);
    }
    return ahead;
}

static HotBranch *hot_branch_for(CodeFile *file, const BranchAhead *ahead)
{
    HotBranch *branch = g_hash_table_lookup(file->branches, KEY(ahead->offset));
    if (!branch) {
        branch = g_new(HotBranch, 1);
        *branch = (HotBranch){.offset = ahead->offset,
                              .kind = ahead->dispatches ? WATCH_TARGET : WATCH_CONDITION,
                              .operand = ahead->operand,
                              .loop_entry = lookahead_loop_entry(file->fd, ahead->offset)};
        g_hash_table_insert(file->branches, KEY(ahead->offset), branch);
    }
    return branch;
}

bool hot_branches_visit(HotBranches *hot, const Sample *sample, uint64_t from, bool only_dispatch,
                        GArray *candidates)
{
    const MapRecord *map = file_map_at(hot, sample->pid, from);
    CodeFile *file = map ? file_of(hot, map) : NULL;
    if (!file)
        return false;
    uint64_t base = map->start - map->file_offset;
    GArray *found = branches_ahead(file, from - base);
    array_each (BranchAhead, ahead, found) {
        if (ahead->offset - map->file_offset >= map->length ||
            (only_dispatch && !ahead->dispatches))
            continue;
        HotBranch *branch = hot_branch_for(file, ahead);
        branch->heat += pow(WEIGHT_PAST_BRANCH, ahead->depth);
        array_push(candidates, ThreadBranch, branch, (pid_t)sample->tid, base + ahead->offset);
    }
    return true;
}
