#include "probes/record/event_probe.h"

#include "probes/host/host.h"
#include "probes/record/breakpoint.h"
#include "probes/record/perf.h"

#include <errno.h>
#include <sys/ioctl.h>

/*
 * Opens one form of an event on this thread. A member of a group starts and stops with its leader.
 */
static int open_form(const EventForm *form, int leader)
{
    struct perf_event_attr attr = form->attr;
    attr.disabled = leader < 0;
    return perf_open(&attr, 0, -1, leader);
}

/* Returns the descriptor of the first form that opens, or -1. */
static int choose_form(PlannedEvent *event, int leader)
{
    for (EventForm *form = event->forms; form < event->forms + event->form_count; form++) {
        int fd = open_form(form, leader);
        if (fd >= 0) {
            event->chosen = form;
            return fd;
        }
        form->refusal = errno;
    }
    return -1;
}

/*
 * Runs a little code that any working counter of cycles, uops, branches or mispredicts must count.
 */
static void exercise(void)
{
    volatile uint64_t state = 1;
    for (unsigned turn = 0; turn < 5000; turn++) {
        state = state * UINT64_C(6364136223846793005) + 1;
        if (state >> 63)
            state++;
    }
}

/*
 * The kernel checks a group against all the counters, though the NMI watchdog may hold one for
 * good, and some hypervisors accept every event and count none. Returns the refusal, or 0.
 */
static int try_out(const PlannedEvent *event, int fd, int leader)
{
    const uint64_t several_turns = 25 * MILLISECOND;
    PerfTotal total = {0};
    ioctl(leader, PERF_EVENT_IOC_ENABLE, 0);
    uint64_t end = host_clock(CLOCK_THREAD_CPUTIME_ID) + (event->pmu ? 0 : several_turns);
    while (perf_read(fd, &total) && !total.running && host_clock(CLOCK_THREAD_CPUTIME_ID) < end)
        continue;
    uint64_t running_before = total.running;
    exercise();
    perf_read(fd, &total);
    ioctl(leader, PERF_EVENT_IOC_DISABLE, 0);
    /* On a hybrid CPU we may be on the other kind of core, which proves nothing. */
    if (!total.running)
        return event->pmu ? 0 : REFUSAL_NO_COUNTER;
    return total.count || total.running == running_before ? 0 : REFUSAL_NO_COUNT;
}

static void give_up(PlannedEvent *event, int refusal)
{
    EventForm *form = event->forms + (event->chosen - event->forms);
    for (; form < event->forms + event->form_count; form++)
        form->refusal = refusal;
    event->chosen = NULL;
}

/* NULL if cycles can be sampled on every kind of core, else why not. */
static const char *try_cycles(EventPlan *plan)
{
    pointers_each (PlannedEvent, event, plan->events) {
        if (event->forms->role != ROLE_CYCLES)
            continue;
        auto_fd int fd = choose_form(event, -1);
        plan->has_pmu |= fd >= 0;
        int refusal = fd < 0 ? event_last_form(event)->refusal : try_out(event, fd, fd);
        if (fd >= 0 && refusal)
            give_up(event, refusal);
        if (refusal)
            return event_refusal(refusal);
    }
    return NULL;
}

/* Explains why not even the timer could be opened on ourselves, and what to do. */
static bool fail_unusable(int number, GError **error)
{
    double paranoid = host_setting("perf_event_paranoid");
    if (number == EACCES && paranoid > 2)
        return fail(error,
                    "not allowed to profile: kernel.perf_event_paranoid is %.0f; run 'sudo sysctl "
                    "kernel.perf_event_paranoid=2', or run uopscope as root",
                    paranoid);
    if (number == EACCES || number == EPERM || (number == ENOSYS && !isnan(paranoid)))
        return fail(error,
                    "not allowed to profile: a seccomp filter or a security module blocks "
                    "perf_event_open (%s); start a container with --cap-add PERFMON",
                    g_strerror(number));
    return fail(error,
                "cannot open a perf event: %s; recording needs Linux 4.4 or later with "
                "CONFIG_PERF_EVENTS, though 'uopscope lint' works without",
                g_strerror(number));
}

/* The software events come first: if they are refused, the reason is not the PMU. */
static bool choose_time_event(EventPlan *plan, GError **error)
{
    pointers_each (PlannedEvent, event, plan->events) {
        if (event->forms->role != ROLE_TRACKING && event->forms->role != ROLE_TIMER)
            continue;
        auto_fd int fd = choose_form(event, -1);
        if (fd < 0)
            return fail_unusable(event_last_form(event)->refusal, error);
    }
    if (plan->is_timer_only)
        return true;
    plan->cycles_failure = try_cycles(plan);
    pointers_each (PlannedEvent, event, plan->events)
        if (event->forms->role == (plan->cycles_failure ? ROLE_CYCLES : ROLE_TIMER))
            event->chosen = NULL;
    return true;
}

static void close_descriptor(void *fd)
{
    fd_close(fd);
}

static GArray *descriptors_new(void)
{
    GArray *fds = array_new(int);
    g_array_set_clear_func(fds, close_descriptor);
    return fds;
}

/* Starts the cycle events, so that the other events are probed with only the remaining counters. */
static GArray *start_cycles(const EventPlan *plan)
{
    GArray *fds = descriptors_new();
    pointers_each (PlannedEvent, event, plan->events)
        if (event->chosen && event->chosen->role == ROLE_CYCLES)
            array_push(fds, int, open_form(event->chosen, -1));
    array_each (int, fd, fds)
        ioctl(*fd, PERF_EVENT_IOC_ENABLE, 0);
    return fds;
}

/*
 * Whether a count of zero proves the event broken. A uop source or a cache miss may rightly be
 * zero.
 */
static bool must_count(EventRole role)
{
    return role >= ROLE_BRANCHES && role <= ROLE_MISPREDICTS_PEBS;
}

static void choose_alone(PlannedEvent *event)
{
    auto_fd int fd = choose_form(event, -1);
    if (fd < 0 || event->chosen->role == ROLE_OTHER || event->chosen->role == ROLE_IBS_FETCH)
        return;
    int refusal = try_out(event, fd, fd);
    if (refusal == REFUSAL_NO_COUNTER || (refusal && must_count(event->chosen->role)))
        give_up(event, refusal);
}

/* Members that do not fit in the group are opened alone, and multiplexed. */
static void choose_group(const EventPlan *plan, unsigned group)
{
    g_autoptr(GArray) fds = descriptors_new();
    g_autoptr(GPtrArray) members = g_ptr_array_new();
    bool is_full = false, counts = false;
    pointers_each (PlannedEvent, event, plan->events) {
        if (event->group != group)
            continue;
        g_ptr_array_add(members, event);
        int leader = fds->len ? *array_at(fds, int, 0) : -1;
        auto_fd int fd = is_full ? -1 : choose_form(event, leader);
        int refusal = fd < 0 ? REFUSAL_NO_COUNTER : try_out(event, fd, leader < 0 ? fd : leader);
        counts |= !refusal;
        if (refusal != REFUSAL_NO_COUNTER) {
            array_push(fds, int, fd);
            fd = -1;
            continue;
        }
        is_full = true;
        fd_close(&fd);
        event->group = 0;
        event->chosen = NULL;
        event->forms->refusal = 0;
        choose_alone(event);
    }
    pointers_each (PlannedEvent, event, members)
        if (fds->len > 1 && !counts && event->chosen)
            give_up(event, REFUSAL_NO_COUNT);
}

static void choose_optional_events(EventPlan *plan)
{
    G_GNUC_UNUSED g_autoptr(GArray) cycles = start_cycles(plan);
    g_autoptr(GPtrArray) alone = g_ptr_array_new();
    pointers_each (PlannedEvent, event, plan->events)
        if (event_is_optional(plan, event) && !event->group)
            g_ptr_array_add(alone, event);
    unsigned latest = 0;
    pointers_each (PlannedEvent, event, plan->events)
        if (event_is_optional(plan, event) && event->group && event->group != latest)
            choose_group(plan, latest = event->group);
    pointers_each (PlannedEvent, event, alone) {
        choose_alone(event);
        plan->uses_branch_stacks |= event->chosen && form_has_stack(event->chosen);
    }
}

bool event_plan_is_crowded(const EventPlan *plan)
{
    G_GNUC_UNUSED g_autoptr(GArray) cycles = start_cycles(plan);
    g_autoptr(GArray) fds = descriptors_new();
    const PlannedEvent *first = NULL;
    pointers_each (PlannedEvent, event, plan->events) {
        if (!event->chosen || !event_is_optional(plan, event) || event->chosen->attr.exclusive ||
            event->chosen->role == ROLE_IBS_FETCH || (first && first->pmu != event->pmu))
            continue;
        int fd = open_form(event->chosen, first ? *array_at(fds, int, 0) : -1);
        if (fd < 0)
            return true;
        array_push(fds, int, fd);
        first = first ? first : event;
    }
    int leader = first ? *array_at(fds, int, 0) : -1;
    return first && try_out(first, leader, leader) == REFUSAL_NO_COUNTER;
}

bool event_plan_probe(EventPlan *plan, GError **error)
{
    if (!choose_time_event(plan, error))
        return false;
    choose_optional_events(plan);
    if ((plan->branches == BRANCHES_AUTO || plan->branches == BRANCHES_BREAKPOINT) &&
        !plan->uses_branch_stacks) {
        plan->breakpoint_refusal = breakpoint_refusal();
        plan->uses_breakpoints = !plan->breakpoint_refusal;
    }
    return true;
}
