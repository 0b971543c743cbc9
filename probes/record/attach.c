#include "probes/record/attach.h"

#include "probes/host/process.h"

/*
 * Scans for new threads are limited. A target may never stop starting them, but later ones inherit
 * the events.
 */
enum {
    MOST_SCANS = 8,
    WATCH_MICROSECONDS = 200000 /* twenty of the ticks in which /proc counts */
};

char *attach_describe(const Attachment *attachment, GError **error)
{
    const char *kind = attachment->threads_only ? "thread" : "process";
    g_autoptr(GString) text = g_string_new(NULL);
    array_each (pid_t, id, attachment->ids) {
        g_autofree char *name = process_thread_name(*id);
        pid_t pid = process_of(*id);
        if (!name || !pid)
            return fail_null(error, "there is no %s %d; find its id with 'ps -e%s'", kind, *id,
                             attachment->threads_only ? "T" : "");
        if (!attachment->threads_only && pid != *id)
            return fail_null(error, "%d is a thread of process %d; use -t %d or -p %d", *id, pid,
                             *id, pid);
        if (!process_is_alive(*id, !attachment->threads_only))
            return fail_null(error, "%s %d (%s) has already exited; choose one that is running",
                             kind, *id, name);
        g_string_append_printf(text, "%s%s %d (%s)", text->len ? ", " : "", kind, *id, name);
    }
    return g_strdup(text->str);
}

void attach_note_execs(const Attachment *attachment, const RecordSink *sink)
{
    GString *text = g_string_new(sink->header->target);
    array_each (pid_t, id, attachment->ids) {
        const char *name = execs_latest(sink->execs, (uint32_t)*id);
        g_autofree char *before = g_strdup_printf(" %d (", *id),
                        *after = name ? g_strdup_printf("%s%s, formerly ", before, name) : NULL,
                        *same = name ? g_strdup_printf("%s%s)", before, name) : NULL;
        if (name && !strstr(text->str, same))
            g_string_replace(text, before, after, 1);
    }
    g_free(sink->header->target);
    sink->header->target = g_string_free(text, FALSE);
}

typedef struct {
    pid_t tid;
    ProcessTimes times;
    double recent; /* user seconds while we watched */
} Thread;

static GArray *threads_not_open(const Attachment *attachment, const Sampler *sampler)
{
    GArray *threads = array_new(Thread);
    g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
    array_each (pid_t, id, attachment->ids) {
        g_autoptr(GArray) tids = attachment->threads_only
                                     ? g_array_append_val(array_new(pid_t), *id)
                                     : process_threads(*id);
        array_each (pid_t, tid, tids)
            if (!sampler_has_thread(sampler, *tid) && g_hash_table_add(listed, KEY(*tid)))
                array_push(threads, Thread, .tid = *tid);
    }
    return threads;
}

static int busiest_first(const void *left, const void *right)
{
    const Thread *a = left, *b = right;
    return a->recent != b->recent ? COMPARE(b->recent, a->recent)
                                  : COMPARE(b->times.own.user, a->times.own.user);
}

static void keep_busiest(GArray *threads, unsigned count)
{
    array_each (Thread, thread, threads)
        process_times(thread->tid, false, &thread->times);
    g_usleep(WATCH_MICROSECONDS);
    array_each (Thread, thread, threads) {
        double before = thread->times.own.user;
        process_times(thread->tid, false, &thread->times);
        thread->recent = thread->times.own.user - before;
    }
    g_array_sort(threads, busiest_first);
    g_array_set_size(threads, count);
}

/* A thread may start another before its own events are open, so one scan can miss some. */
static bool open_threads(const Attachment *attachment, Sampler *sampler, GPtrArray *warnings,
                         GError **error)
{
    unsigned opened = 0, omitted = 0;
    for (int scan = 0; scan < MOST_SCANS && !omitted; scan++) {
        g_autoptr(GArray) threads = threads_not_open(attachment, sampler);
        if (!threads->len)
            break;
        unsigned room = sampler_room(sampler);
        room = MAX(room, opened ? 0 : 1);
        if (threads->len > room) {
            omitted = threads->len - room;
            keep_busiest(threads, room);
        }
        array_each (Thread, thread, threads)
            if (!sampler_add_thread(sampler, thread->tid, error))
                return false;
        opened += threads->len;
    }
    if (omitted)
        warn(warnings, "threads-omitted",
             "only the busiest %u of %u threads are recorded, because of the limit of %d file "
             "descriptors; raise 'ulimit -Hn' to record all",
             opened, opened + omitted, getdtablesize());
    return true;
}

bool attach_open(const Attachment *attachment, Sampler *sampler, RecordSink *sink, GError **error)
{
    if (!open_threads(attachment, sampler, sink->header->warnings, error))
        return false;
    /* The maps are read after tracking is on, so that no mapping is missed. */
    g_autoptr(GHashTable) described = g_hash_table_new(NULL, NULL);
    array_each (pid_t, id, attachment->ids) {
        pid_t pid = process_of(*id);
        if (pid && g_hash_table_add(described, KEY(pid)))
            sink_describe_process(sink, pid);
    }
    return true;
}

bool attach_any_alive(const Attachment *attachment)
{
    array_each (pid_t, id, attachment->ids)
        if (process_is_alive(*id, !attachment->threads_only))
            return true;
    return false;
}
