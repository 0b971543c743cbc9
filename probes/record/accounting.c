#include "probes/record/accounting.h"

#include "probes/host/host.h"
#include "probes/host/process.h"

#define UPDATE_INTERVAL (50 * MILLISECOND)

/* The pause between readings, for each thread: a reading takes some microseconds. */
#define THREAD_INTERVAL MILLISECOND

enum {
    FEWEST_LOOKS = 8
};

typedef struct {
    pid_t id;
    ProcessTimes latest;
} Task;

/* The seconds that one thread has waited for a CPU. */
typedef struct {
    pid_t target; /* its process, or itself if only threads are followed */
    double at_start, latest;
} Queued;

struct Accounting {
    GArray *targets;
    bool threads_only;
    GHashTable *descendants; /* the pids of those that were born since tracking began, and live */
    GHashTable *queued;      /* Queued, by tid */
    uint64_t updated, threads_due;
    unsigned looks, ready_looks; /* readings; those with a runnable thread */
    bool is_any_ready;
    ProcessTimes at_start;
};

Accounting *accounting_new(const GArray *ids, bool threads_only)
{
    Accounting *accounting = g_new(Accounting, 1);
    *accounting = (Accounting){.targets = array_new(Task),
                               .threads_only = threads_only,
                               .descendants = g_hash_table_new(NULL, NULL),
                               .queued = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    array_each (pid_t, id, ids)
        array_push(accounting->targets, Task, .id = *id);
    return accounting;
}

void accounting_free(Accounting *accounting)
{
    if (!accounting)
        return;
    g_array_unref(accounting->targets);
    g_hash_table_unref(accounting->descendants);
    g_hash_table_unref(accounting->queued);
    g_free(accounting);
}

void accounting_follow(Accounting *accounting, Record record)
{
    TaskRecord task = task_record_parse(record);
    if (record.type == PERF_RECORD_FORK && task.pid != task.parent_pid && !accounting->threads_only)
        g_hash_table_add(accounting->descendants, KEY(task.pid));
    else if (record.type == PERF_RECORD_EXIT && task.tid == task.pid)
        g_hash_table_remove(accounting->descendants, KEY(task.pid));
}

/* Returns how many threads it read. */
static unsigned read_queued(Accounting *accounting, pid_t target)
{
    g_autoptr(GArray) threads = accounting->threads_only
                                    ? g_array_append_val(array_new(pid_t), target)
                                    : process_threads(target);
    array_each (pid_t, tid, threads) {
        Queued *queued = g_hash_table_lookup(accounting->queued, KEY(*tid));
        if (!queued)
            g_hash_table_insert(accounting->queued, KEY(*tid), queued = g_new0(Queued, 1));
        queued->target = target;
        queued->latest = fmax(queued->latest, process_queued_seconds(*tid));
        accounting->is_any_ready = accounting->is_any_ready || process_is_ready(*tid);
    }
    return threads->len;
}

static void read_threads(Accounting *accounting)
{
    unsigned count = 0;
    accounting->is_any_ready = false;
    array_each (Task, target, accounting->targets)
        count += read_queued(accounting, target->id);
    table_each (void, pid, accounting->descendants)
        count += read_queued(accounting, GPOINTER_TO_INT(pid));
    accounting->looks++;
    accounting->ready_looks += accounting->is_any_ready;
    accounting->threads_due = host_clock(CLOCK_MONOTONIC) + count * THREAD_INTERVAL;
}

/* A process's threads also queue behind one another, so only its longest wait counts. */
static double longest_waits(const Accounting *accounting)
{
    g_autoptr(GHashTable) longest = g_hash_table_new(NULL, NULL);
    table_each (Queued, thread, accounting->queued) {
        const Queued *known = g_hash_table_lookup(longest, KEY(thread->target));
        if (!known || thread->latest - thread->at_start > known->latest - known->at_start)
            g_hash_table_insert(longest, KEY(thread->target), thread);
    }
    double seconds = 0;
    table_each (Queued, thread, longest)
        seconds += thread->latest - thread->at_start;
    return seconds;
}

/*
 * Short-lived threads are missing from the summed waits, so the share of readings that found a
 * runnable thread gives a second estimate.
 */
double accounting_queued(const Accounting *accounting, double seconds, double cpu_seconds)
{
    double ready = accounting->looks < FEWEST_LOOKS
                       ? 0
                       : seconds * accounting->ready_looks / accounting->looks;
    return fmax(longest_waits(accounting), ready - cpu_seconds);
}

static void read_targets(Accounting *accounting)
{
    array_each (Task, target, accounting->targets)
        process_times(target->id, !accounting->threads_only, &target->latest);
    accounting->updated = host_clock(CLOCK_MONOTONIC);
}

static void add(BookedTime *sum, BookedTime part)
{
    sum->user += part.user;
    sum->kernel += part.kernel;
}

/* A descendant's time is booked to itself while it lives, and to its parent once it is reaped. */
static ProcessTimes sum_up(const Accounting *accounting)
{
    ProcessTimes sum = {0}, times;
    array_each (Task, target, accounting->targets) {
        add(&sum.own, target->latest.own);
        add(&sum.children, target->latest.children);
    }
    table_each (void, pid, accounting->descendants) {
        if (!process_times(GPOINTER_TO_INT(pid), true, &times))
            continue;
        add(&sum.children, times.own);
        add(&sum.children, times.children);
    }
    return sum;
}

void accounting_start(Accounting *accounting)
{
    read_targets(accounting);
    read_threads(accounting);
    table_each (Queued, thread, accounting->queued)
        thread->at_start = thread->latest;
    accounting->at_start = sum_up(accounting);
}

void accounting_update(Accounting *accounting)
{
    uint64_t now = host_clock(CLOCK_MONOTONIC);
    if (now - accounting->updated < UPDATE_INTERVAL)
        return;
    read_targets(accounting);
    if (now >= accounting->threads_due)
        read_threads(accounting);
}

static BookedTime since(BookedTime start, BookedTime now)
{
    return (BookedTime){fmax(now.user - start.user, 0), fmax(now.kernel - start.kernel, 0)};
}

ProcessTimes accounting_stop(Accounting *accounting, const BookedTime *reaped)
{
    if (reaped) { /* this figure includes its children's */
        ProcessTimes *command = &array_at(accounting->targets, Task, 0)->latest;
        command->children = since(command->own, *reaped);
    } else {
        read_targets(accounting);
        read_threads(accounting);
    }
    ProcessTimes now = sum_up(accounting);
    return (ProcessTimes){since(accounting->at_start.own, now.own),
                          since(accounting->at_start.children, now.children)};
}
