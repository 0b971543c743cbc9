#include "probes/attach.h"

#include "probes/process.h"

/* A target that starts threads without pause never settles, but by then all of them inherit. */
enum {
    MOST_SCANS = 8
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

/* A thread may start another before its own events are open, so one scan can miss some. */
static bool open_threads(const Attachment *attachment, pid_t id, Sampler *sampler, GError **error)
{
    if (attachment->threads_only)
        return sampler_has_thread(sampler, id) || sampler_add_thread(sampler, id, error);
    bool found_new = true;
    for (int scan = 0; scan < MOST_SCANS && found_new; scan++) {
        found_new = false;
        g_autoptr(GArray) threads = process_threads(id);
        array_each (pid_t, tid, threads) {
            if (sampler_has_thread(sampler, *tid))
                continue;
            if (!sampler_add_thread(sampler, *tid, error))
                return false;
            found_new = true;
        }
    }
    return true;
}

bool attach_open(const Attachment *attachment, Sampler *sampler, Journal *journal, GError **error)
{
    g_autoptr(GHashTable) described = g_hash_table_new(NULL, NULL);
    array_each (pid_t, id, attachment->ids) {
        if (!open_threads(attachment, *id, sampler, error))
            return false;
        /* Tracking is on by now, so no mapping falls between the two. */
        pid_t pid = process_of(*id);
        if (pid && g_hash_table_add(described, KEY(pid)))
            journal_describe_process(journal, pid);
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
