/*
 * Each ring is 256 KiB, or less if locked memory is short. An attached thread takes one descriptor
 * for each event and CPU.
 */
#include "probes/record/sampler.h"

#include "probes/host/descriptors.h"
#include "probes/host/host.h"
#include "probes/record/perf.h"
#include "probes/record/ring.h"

#include <errno.h>
#include <poll.h>
#include <sys/ioctl.h>

enum {
    /* Half of the locked memory that any user gets per CPU; the rest is for breakpoints. */
    LARGEST_RING = 256 * 1024,
    SMALLEST_RING = 2 * RING_PAGE
};

/* One event on one thread and CPU, with the copies that its descendants inherit. */
typedef struct Counter {
    int fd;
    unsigned event, slot; /* `slot` is its place among its thread's counters */
    pid_t tid;
    const struct Counter *tracking; /* on the same thread and CPU */
    uint64_t running_before;        /* of a tracking counter, when sampling began */
    uint64_t exited;                /* in a thread's first counter: when it did, or 0 */
    bool has_sampled;
    bool redundant; /* its thread turned out to have inherited the same event */
} Counter;

typedef struct {
    int number;
    int owner; /* an idle event on ourselves, so that the ring outlives any thread of the target */
    Ring ring;
} Cpu;

struct Sampler {
    RecordSink *sink;
    unsigned event_count;
    bool track_on_exec;
    GArray *cpus;             /* Cpu */
    bool *wanted;             /* by slot: whether that CPU's PMU has that event */
    GPtrArray *threads;       /* for each, a Counter for every slot */
    GPtrArray *counters;      /* those of them that are open */
    GHashTable *by_tid;       /* a thread's entry in `threads` */
    GHashTable *by_id;        /* the kernel's id to its Counter */
    uint64_t counter_samples; /* those that a hardware counter's interrupt took */
};

static RecordedEvent *event_at(const Sampler *sampler, unsigned index)
{
    return header_event(sampler->sink->header, index);
}

static unsigned slot_count(const Sampler *sampler)
{
    return sampler->cpus->len * sampler->event_count;
}

static void close_rings(Sampler *sampler)
{
    array_each (Cpu, cpu, sampler->cpus) {
        ring_unmap(&cpu->ring);
        fd_close(&cpu->owner);
    }
}

static bool open_rings_of(Sampler *sampler, size_t size)
{
    struct perf_event_attr attr = perf_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    array_each (Cpu, cpu, sampler->cpus) {
        cpu->owner = perf_open(&attr, 0, cpu->number, -1);
        if (cpu->owner < 0 || !ring_map(&cpu->ring, cpu->owner, size))
            return false;
    }
    return true;
}

static bool open_rings(Sampler *sampler, GError **error)
{
    for (size_t size = LARGEST_RING; !open_rings_of(sampler, size); size /= 2) {
        if (errno != EPERM && errno != ENOMEM)
            return fail(error, "cannot set up the sample buffers: %s; see 'uopscope doctor'",
                        g_strerror(errno));
        if (size == SMALLEST_RING)
            return fail(error,
                        "cannot lock memory for the sample buffers (kernel.perf_event_mlock_kb is "
                        "%.0f); end other profilers, or raise that or 'ulimit -l'",
                        host_setting("perf_event_mlock_kb"));
        close_rings(sampler);
    }
    return true;
}

static bool leads(const Sampler *sampler, unsigned event)
{
    unsigned group = event_at(sampler, event)->group;
    return !group || event_at(sampler, event - 1)->group != group;
}

static void add_event(Sampler *sampler, const PlannedEvent *planned, SamplerOptions options)
{
    unsigned index = sampler->sink->header->events->len;
    g_autofree char *name = event_form_name(planned, planned->chosen);
    RecordedEvent *event = header_add_event(sampler->sink->header, &planned->chosen->attr, name);
    event->role = planned->chosen->role;
    event->cpu = planned->cpu;
    event->group = planned->group;
    if (!sampler->sink->header->first_stored &&
        (event->role == ROLE_CYCLES || event->role == ROLE_TIMER))
        sampler->sink->header->first_stored = index;
    event->attr.inherit = options.inherit;
    if (leads(sampler, index))
        event->attr.enable_on_exec =
            index == TRACKING_EVENT ? options.track_on_exec : options.sample_on_exec;
    else
        event->attr.disabled = 0; /* it starts and stops with its leader */

    g_autoptr(GArray) served = host_cpus(planned->pmu);
    for (unsigned i = 0; i < sampler->cpus->len; i++)
        array_each (int, number, served)
            if (*number == array_at(sampler->cpus, Cpu, i)->number)
                sampler->wanted[i * sampler->event_count + index] = true;
}

Sampler *sampler_new(const EventPlan *plan, SamplerOptions options, RecordSink *sink,
                     GError **error)
{
    Sampler *sampler = g_new(Sampler, 1);
    *sampler = (Sampler){.sink = sink,
                         .track_on_exec = options.track_on_exec,
                         .cpus = array_new(Cpu),
                         .threads = g_ptr_array_new_with_free_func(g_free),
                         .counters = g_ptr_array_new(),
                         .by_tid = g_hash_table_new(NULL, NULL),
                         .by_id = g_hash_table_new(NULL, NULL)};
    g_autoptr(GArray) online = host_cpus(NULL);
    array_each (int, number, online)
        array_push(sampler->cpus, Cpu, .number = *number, .owner = -1);
    pointers_each (PlannedEvent, event, plan->events)
        sampler->event_count += event->chosen != NULL;
    sampler->wanted = g_new0(bool, slot_count(sampler));
    pointers_each (PlannedEvent, event, plan->events)
        if (event->chosen)
            add_event(sampler, event, options);
    if (!open_rings(sampler, error))
        g_clear_pointer(&sampler, sampler_free);
    return sampler;
}

void sampler_free(Sampler *sampler)
{
    if (!sampler)
        return;
    pointers_each (Counter, counter, sampler->counters)
        fd_close(&counter->fd);
    close_rings(sampler);
    g_array_unref(sampler->cpus);
    g_ptr_array_unref(sampler->counters);
    g_ptr_array_unref(sampler->threads);
    g_hash_table_unref(sampler->by_tid);
    g_hash_table_unref(sampler->by_id);
    g_free(sampler->wanted);
    g_free(sampler);
}

static bool fail_to_open(const Sampler *sampler, const Counter *counter, GError **error)
{
    if (errno == EACCES || errno == EPERM)
        return fail(error,
                    "not allowed to profile %d: it belongs to another user, or has changed its "
                    "privileges; run uopscope as that user or as root",
                    counter->tid);
    if (errno == EMFILE || errno == ENFILE)
        return fail(
            error,
            "out of file descriptors, of which each thread takes up to %u; raise 'ulimit -Hn'",
            slot_count(sampler));
    return fail(error, "cannot open %s on thread %d: %s; see 'uopscope doctor'",
                event_at(sampler, counter->event)->name, counter->tid, g_strerror(errno));
}

static bool open_counter(Sampler *sampler, Counter *counter, int leader)
{
    const Cpu *cpu = array_at(sampler->cpus, Cpu, counter->slot / sampler->event_count);
    counter->fd =
        perf_open(&event_at(sampler, counter->event)->attr, counter->tid, cpu->number, leader);
    if (counter->fd < 0)
        return false;
    g_ptr_array_add(sampler->counters, counter);
    uint64_t id;
    if (ioctl(counter->fd, PERF_EVENT_IOC_SET_OUTPUT, cpu->owner) != 0 ||
        ioctl(counter->fd, PERF_EVENT_IOC_ID, &id) != 0)
        return false;
    g_hash_table_insert(sampler->by_id, KEY(id), counter);
    if (counter->event == TRACKING_EVENT && !sampler->track_on_exec)
        ioctl(counter->fd, PERF_EVENT_IOC_ENABLE, 0);
    return true;
}

bool sampler_add_thread(Sampler *sampler, pid_t tid, GError **error)
{
    Counter *row = g_new(Counter, slot_count(sampler));
    for (unsigned slot = 0; slot < slot_count(sampler); slot++) {
        unsigned event = slot % sampler->event_count;
        row[slot] = (Counter){
            .fd = -1, .event = event, .slot = slot, .tid = tid, .tracking = &row[slot - event]};
    }
    g_ptr_array_add(sampler->threads, row);
    g_hash_table_insert(sampler->by_tid, KEY(tid), row);

    int leader = -1;
    for (Counter *counter = row; counter < row + slot_count(sampler); counter++) {
        if (!sampler->wanted[counter->slot])
            continue;
        bool is_leader = leads(sampler, counter->event);
        if (!open_counter(sampler, counter, is_leader ? -1 : leader))
            return errno == ESRCH || fail_to_open(sampler, counter, error);
        if (is_leader)
            leader = counter->fd;
    }
    return true;
}

bool sampler_has_thread(const Sampler *sampler, pid_t tid)
{
    return g_hash_table_contains(sampler->by_tid, KEY(tid));
}

unsigned sampler_room(const Sampler *sampler)
{
    unsigned each = 0;
    for (unsigned slot = 0; slot < slot_count(sampler); slot++)
        each += sampler->wanted[slot];
    return descriptors_for_events() / MAX(each, 1);
}

void sampler_start(Sampler *sampler)
{
    pointers_each (Counter, counter, sampler->counters) {
        PerfTotal total;
        if (!leads(sampler, counter->event))
            continue;
        if (counter->event != TRACKING_EVENT)
            ioctl(counter->fd, PERF_EVENT_IOC_ENABLE, 0);
        else if (perf_read(counter->fd, &total))
            counter->running_before = total.running;
    }
    /*
     * The kernel's inherit_event reads the forking thread's state before it takes the lock that
     * enabling holds, so a thread born meanwhile can join the family late, and disabled.
     */
    pointers_each (Counter, counter, sampler->counters)
        if (leads(sampler, counter->event) &&
            !(counter->event == TRACKING_EVENT && sampler->track_on_exec))
            ioctl(counter->fd, PERF_EVENT_IOC_ENABLE, 0);
}

/*
 * An event's own "time enabled" also grows while its thread runs on other CPUs, so it cannot show
 * multiplexing. The tracking event on the same CPU needs no counter, so its running time is the
 * baseline.
 */
static void total_up(Sampler *sampler, unsigned index)
{
    uint64_t count = 0, running = 0, possible = 0;
    pointers_each (Counter, counter, sampler->counters) {
        PerfTotal own, tracking;
        if (counter->event != index || counter->redundant ||
            !perf_read(counter->tracking->fd, &tracking))
            continue;
        if (!perf_read(counter->fd, &own)) { /* as for a pinned event that once found no counter */
            warn(sampler->sink->header->warnings, "counter-taken",
                 "another tool took the counter of %s, so part of the run has no samples",
                 event_at(sampler, index)->name);
            continue;
        }
        count += own.count;
        running += own.running;
        possible += tracking.running - counter->tracking->running_before;
    }
    if (!possible)
        return; /* the target never ran where this event could count */
    RecordedEvent *event = event_at(sampler, index);
    event->count = (double)count;
    event->running = MIN((double)running / (double)possible, 1);
    event_warn_if_silent(event, sampler->sink->header->warnings);
}

void sampler_stop(Sampler *sampler)
{
    pointers_each (Counter, counter, sampler->counters)
        if (leads(sampler, counter->event))
            ioctl(counter->fd, PERF_EVENT_IOC_DISABLE, 0);
    for (unsigned event = TRACKING_EVENT + 1; event < sampler->event_count; event++)
        total_up(sampler, event);
}

void sampler_usage(const Sampler *sampler, CpuUsage *usage)
{
    pointers_each (Counter, counter, sampler->counters) {
        PerfTotal total;
        if (counter->event == TRACKING_EVENT && !counter->redundant &&
            perf_read(counter->fd, &total))
            usage->total += (double)(total.running - counter->running_before) / SECOND;
    }
    double each = perf_interrupt_cost() / SECOND;
    usage->user_only_overhead += (double)sampler->counter_samples * each;
    /* The timer also fires in the kernel, where it leaves no sample. */
    pointers_each (RecordedEvent, event, sampler->sink->header->events)
        if (event->role == ROLE_TIMER)
            usage->timer_overhead += usage->total * (double)event->attr.sample_freq * each;
}

void sampler_wait(Sampler *sampler, int other_fd, uint64_t timeout)
{
    g_autoptr(GArray) fds = array_new(struct pollfd);
    array_push(fds, struct pollfd, .fd = other_fd, .events = POLLIN);
    array_each (Cpu, cpu, sampler->cpus)
        array_push(fds, struct pollfd, .fd = cpu->owner, .events = POLLIN);
    ppoll(array_at(fds, struct pollfd, 0), fds->len,
          &(struct timespec){(time_t)(timeout / SECOND), (long)(timeout % SECOND)}, NULL);
}

/*
 * A thread born during an attach may both inherit an event and be given its own. The first sample
 * of the inherited one shows that, and the thread's own is ignored from then on.
 */
static bool is_duplicate(Sampler *sampler, Counter *counter, pid_t tid, uint64_t time)
{
    if (counter->redundant)
        return true;
    counter->has_sampled = true;
    Counter *row = tid == counter->tid ? NULL : g_hash_table_lookup(sampler->by_tid, KEY(tid));
    /*
     * After a thread's exit its tid may be reused, but another ring may still hold its last
     * samples.
     */
    if (!row || (row->exited && time > row->exited) || row[counter->slot].redundant)
        return false;
    row[counter->slot].redundant = true;
    row[counter->slot - counter->event].redundant = true; /* its tracking counter */
    return row[counter->slot].has_sampled;
}

static void take_record(void *context, Record record)
{
    Sampler *sampler = context;
    const struct perf_event_attr *layout = &event_at(sampler, TRACKING_EVENT)->attr;
    Counter *counter = g_hash_table_lookup(sampler->by_id, KEY(record_event_id(layout, record)));
    if (!counter)
        return;
    if (record.type == PERF_RECORD_SAMPLE) {
        Cursor body = record.body;
        sampler->counter_samples +=
            event_at(sampler, counter->event)->attr.type != PERF_TYPE_SOFTWARE;
        cursor_take(&body, 5, sizeof(uint32_t)); /* the id, the address and the pid */
        pid_t tid = (pid_t)cursor_u32(&body);
        if (is_duplicate(sampler, counter, tid, cursor_u64(&body)))
            return;
    } else if (record.type == PERF_RECORD_EXIT) {
        Counter *row = g_hash_table_lookup(sampler->by_tid, KEY(task_record_parse(record).tid));
        if (row && !row->exited)
            row->exited = record_time(layout, record);
    }
    sink_take(sampler->sink, counter->event, record);
}

void sampler_drain(Sampler *sampler)
{
    array_each (Cpu, cpu, sampler->cpus)
        ring_drain(&cpu->ring, take_record, sampler);
}
