#include "probes/record/execs.h"

enum {
    NAME_BYTES = 16,
    MOST_NAMED = 3
};

/* The times of a process's latest exec, mapping and exit. */
typedef struct {
    uint64_t exec, map, exit;
    char name[NAME_BYTES];
} History;

GHashTable *execs_new(void)
{
    return g_hash_table_new_full(NULL, NULL, NULL, g_free);
}

void execs_follow(GHashTable *execs, Record record, uint64_t time)
{
    bool is_exec = record.type == PERF_RECORD_COMM && (record.misc & PERF_RECORD_MISC_COMM_EXEC);
    if (!is_exec && record.type != PERF_RECORD_MMAP2 && record.type != PERF_RECORD_EXIT)
        return;
    uint32_t pid = (uint32_t)cursor_u64(&record.body);
    History *history = g_hash_table_lookup(execs, KEY(pid));
    if (!history)
        g_hash_table_insert(execs, KEY(pid), history = g_new0(History, 1));
    uint64_t *latest = is_exec                           ? &history->exec
                       : record.type == PERF_RECORD_EXIT ? &history->exit
                                                         : &history->map;
    if (is_exec && time > *latest)
        g_strlcpy(history->name, cursor_string(&record.body), sizeof(history->name));
    *latest = MAX(*latest, time);
}

const char *execs_latest(GHashTable *execs, uint32_t pid)
{
    const History *history = g_hash_table_lookup(execs, KEY(pid));
    return history && history->exec ? history->name : NULL;
}

/*
 * The kernel drops our events at the exec of a privileged program, which looks like an exit before
 * any mapping.
 */
void execs_warn_of_privileged(GHashTable *execs, GPtrArray *warnings)
{
    unsigned before = warnings->len;
    table_each (History, history, execs)
        if (history->map < history->exec && history->exec <= history->exit &&
            warnings->len - before < MOST_NAMED)
            warn(warnings, "privileged-program",
                 "%s was not sampled: the kernel stops profiling at a program that is set-user-ID "
                 "or set-group-ID, has file capabilities or is unreadable. Use a plain copy of it, "
                 "or run uopscope as its owner.",
                 history->name);
}
