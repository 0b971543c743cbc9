/*
 * A burst is a breakpoint on one thread, which the kernel switches off after 16 to 48 hits. One in
 * 24 is twelve times as long, to see whole runs of a loop. Bursts are shared out by the heat of the
 * branches, and paid for from the budget at a cost that we measure on ourselves. --calls gives
 * dispatch sites half of the budget and whatever conditional branches leave, in bursts twice as
 * long. A report discards a burst that saw only a loop's first iterations, and time samples that a
 * hit delayed.
 */
#include "probes/record/burst_scheduler.h"

#include "core/recording/event_plan.h"
#include "probes/host/host.h"
#include "probes/host/process.h"
#include "probes/record/drag.h"
#include "probes/record/perf.h"

#include <errno.h>

enum {
    DEBUG_REGISTERS = 4,
    /* Hits per burst. Short bursts sample many moments, and a few long ones measure trip counts. */
    SHORT_BURST = 32,
    CALL_BURST = 64, /* long enough to fill a cache of 16 and then test it */
    LONG_BURST = 384,
    LONG_BURST_EVERY = 24,
    FIRST_LONG_BURST = 4,
    /* From about this many bursts on, a branch's rate is known well and others gain more. */
    ENOUGH_BURSTS = 16,
    VAIN_WAIT_PENALTY = 8,
    RECENT_SAMPLES = 64,
    STACK_WORDS = 8,
};

G_STATIC_ASSERT(LONG_BURST * 3 / 2 <= MOST_CALL_HITS && DEBUG_REGISTERS - CALL_SLOTS <= 0);

#define PASS_INTERVAL (8 * MILLISECOND)
#define IDLE_INTERVAL (24 * MILLISECOND)
#define STALE_AFTER (25 * MILLISECOND)
#define SAVINGS_SPAN (200 * MILLISECOND)

/*
 * A hit's cost is measured on a tiny function. In the target it also evicts cache and BTB entries.
 */
#define HIT_COST_MARGIN 1.2

typedef struct {
    Sample sample; /* its pointers are stale */
    uint64_t stack[STACK_WORDS];
} RecentSample;

struct BurstScheduler {
    RecordingHeader *header;
    Writer *writer;
    BurstOptions options;
    unsigned first_event;
    HotBranches *hot;
    GRand *random;
    GArray *active; /* Burst */
    GArray *shadows;
    double overhead; /* in nanoseconds */

    RecentSample recent[RECENT_SAMPLES]; /* a random choice of this pass's */
    unsigned seen;                       /* time samples in this pass */
    uint64_t last_pass, next_pass;
    Drag drag;

    /* A token bucket, in nanoseconds. A burst is paid in advance, and unused hits are refunded. */
    double sample_period, balance;
    double calls_lead; /* how much more of it dispatch sites have had than conditional branches */
    double hit_cost;   /* 0 until measured; NAN if breakpoints do not fire */
};

BurstScheduler *scheduler_new(RecordingHeader *header, Writer *writer, BurstOptions options)
{
    static const char *const names[] = {"breakpoint-conditional", "breakpoint-indirect"};
    BurstScheduler *bursts = g_new(BurstScheduler, 1);
    *bursts = (BurstScheduler){.header = header,
                               .writer = writer,
                               .first_event = header->events->len,
                               .options = options,
                               .hot = hot_branches_new(options.favour_calls),
                               .random = g_rand_new(),
                               .active = array_new(Burst),
                               .shadows = array_new(HitShadow),
                               .last_pass = host_clock(CLOCK_MONOTONIC),
                               .sample_period = (double)SECOND / options.frequency};
    for (WatchKind kind = 0; kind < WATCH_KINDS; kind++) {
        struct perf_event_attr attr = breakpoint_attr(kind);
        if (kind == WATCH_TARGET && options.calls)
            attr.sample_type |= PERF_SAMPLE_RAW;
        header_add_event(header, &attr, names[kind])->role = ROLE_BREAKPOINT;
    }
    return bursts;
}

void scheduler_free(BurstScheduler *bursts)
{
    if (!bursts)
        return;
    array_each (Burst, burst, bursts->active)
        burst_disarm(burst);
    g_array_unref(bursts->active);
    hot_branches_free(bursts->hot);
    g_rand_free(bursts->random);
    g_array_unref(bursts->shadows);
    g_free(bursts);
}

/*
 * Interrupts are off while the kernel handles a hit. A timer that expires meanwhile fires on the
 * return to the watched instruction, and would charge our time to it.
 */
static bool is_in_shadow(BurstScheduler *bursts, const Sample *sample)
{
    array_each (Burst, burst, bursts->active)
        if (burst->at.address == sample->ip || burst->breakpoint.guard.address == sample->ip)
            burst_drain(burst);
    array_each (HitShadow, shadow, bursts->shadows)
        if (shadow->address == sample->ip && shadow->tid == (pid_t)sample->tid &&
            sample->time >= shadow->from && sample->time <= shadow->to)
            return true;
    return false;
}

static unsigned random_below(BurstScheduler *bursts, uint64_t limit)
{
    return (unsigned)g_rand_int_range(bursts->random, 0, (int32_t)limit);
}

/*
 * A random value from 0.5 to 1.5 times `mean`, so that bursts cannot alias with the target's
 * patterns.
 */
static unsigned random_around(BurstScheduler *bursts, uint64_t mean)
{
    return (unsigned)(mean / 2) + random_below(bursts, mean + 1);
}

/*
 * Pays for a burst. `calls_lead` is clamped, so that a phase with only one kind of branch does not
 * starve that kind later.
 */
static void charge(BurstScheduler *bursts, WatchKind kind, double cost)
{
    double most = SAVINGS_SPAN * bursts->options.budget;
    bursts->balance -= cost;
    bursts->calls_lead += kind == WATCH_TARGET ? cost : -cost;
    bursts->calls_lead = CLAMP(bursts->calls_lead, -most, most);
}

static void charge_for_drag(BurstScheduler *bursts, const Sample *sample)
{
    array_each (Burst, burst, bursts->active) {
        double wasted = bursts->sample_period * drag_wasted_part(&bursts->drag, burst, sample);
        if (wasted > 0) {
            burst->is_cut_short |= !burst_drain(burst);
            bursts->overhead += wasted;
            charge(bursts, burst->at.branch->kind, wasted);
            return;
        }
    }
}

bool scheduler_admit(BurstScheduler *bursts, const Sample *sample)
{
    if (is_in_shadow(bursts, sample))
        return false;
    charge_for_drag(bursts, sample);
    /* Reservoir sampling, which bounds a pass's work however many threads are busy. */
    unsigned place = bursts->seen++;
    if (place >= RECENT_SAMPLES)
        place = random_below(bursts, bursts->seen);
    if (place >= RECENT_SAMPLES)
        return true;
    RecentSample *recent = &bursts->recent[place];
    *recent = (RecentSample){.sample = *sample};
    for (size_t i = 0; i < MIN(STACK_WORDS, cursor_left(&sample->stack) / sizeof(uint64_t)); i++)
        recent->stack[i] = load_u64(sample->stack.at, i);
    return true;
}

void scheduler_forget_process(BurstScheduler *bursts, uint32_t pid)
{
    hot_branches_forget_process(bursts->hot, pid);
}

static void end_burst(BurstScheduler *bursts, unsigned index)
{
    Burst *burst = array_at(bursts->active, Burst, index);
    uint64_t before = host_clock(CLOCK_THREAD_CPUTIME_ID);
    burst_drain(burst);
    unsigned event_index = bursts->first_event + burst->at.branch->kind;
    RecordedEvent *event = header_event(bursts->header, event_index);
    unsigned written = burst_write(burst, bursts->writer, event_index);
    if (written) /* else it stays unknown: 0 would read as an event that failed to count */
        event->count = fmax(event->count, 0) + written;
    HotBranch *branch = burst->at.branch;
    branch->vain_waits = burst->hits ? 0 : branch->vain_waits + burst->is_cut_short;
    burst_disarm(burst);
    /* Setting the breakpoint and removing it each interrupt the target as a hit does. */
    bursts->overhead += (burst->hits + burst->entries + 2) * bursts->hit_cost;
    charge(bursts, burst->at.branch->kind,
           (double)(host_clock(CLOCK_THREAD_CPUTIME_ID) - before) -
               ((double)burst->limit - burst->hits - burst->entries) * bursts->hit_cost);
    g_array_remove_index_fast(bursts->active, index);
}

/*
 * Whether the branch or its long loop has a burst already. That burst's hits would hold the thread
 * in the loop's first iterations while a second is armed.
 */
static bool is_watched(BurstScheduler *bursts, const HotBranch *branch)
{
    array_each (Burst, burst, bursts->active)
        if (burst->at.branch == branch ||
            (burst->breakpoint.guard.address &&
             burst->at.branch->loop_entry == branch->loop_entry && !branch->short_runs))
            return true;
    return false;
}

static bool is_favoured(const BurstScheduler *bursts, const HotBranch *branch)
{
    return bursts->options.favour_calls && branch->kind == WATCH_TARGET;
}

/* With --calls, each kind gets half of the budget, and what the other leaves. */
static bool has_turn(const BurstScheduler *bursts, const HotBranch *branch)
{
    return bursts->options.favour_calls &&
           (branch->kind == WATCH_TARGET) == (bursts->calls_lead <= 0);
}

/*
 * Picks the branch with the most heat for the bursts that it has had. After ENOUGH_BURSTS, its
 * claim falls faster, and so it does if waiting for it only slows the target.
 */
static const ThreadBranch *best_candidate(BurstScheduler *bursts, GArray *candidates)
{
    const ThreadBranch *best = NULL;
    double best_claim = 0;
    unsigned ties = 0;
    array_each (ThreadBranch, candidate, candidates) {
        const HotBranch *branch = candidate->branch;
        double claim = branch->heat / (branch->bursts + 1) / (branch->bursts + ENOUGH_BURSTS) /
                       (1 + VAIN_WAIT_PENALTY * branch->vain_waits);
        int precedence = best ? has_turn(bursts, branch) - has_turn(bursts, best->branch) : 1;
        precedence = precedence ? precedence : COMPARE(claim, best_claim);
        if (precedence < 0 || is_watched(bursts, branch) ||
            (branch->kind == WATCH_CONDITION && !bursts->options.conditions))
            continue;
        ties = precedence > 0 ? 1 : ties + 1;
        best_claim = claim;
        if (random_below(bursts, ties) == 0) /* the threads that share a branch take turns */
            best = candidate;
    }
    return best;
}

static void note_refusal(BurstScheduler *bursts, pid_t tid, int refusal)
{
    if (refusal == ESRCH)
        return;
    array_each (Burst, burst, bursts->active)
        if (refusal != ENOSPC || burst->at.tid == tid)
            return; /* our own bursts hold what was lacking */
    if (refusal == ENOSPC)
        warn(bursts->header->warnings, "breakpoints-held",
             "a debugger or another profiler holds the debug registers of the target, so some "
             "branches were not watched");
    else
        warn(bursts->header->warnings, "no-breakpoints",
             "a breakpoint on the target was refused (%s), so some branches were not watched",
             event_refusal(refusal));
}

static unsigned free_registers(const BurstScheduler *bursts)
{
    unsigned free = DEBUG_REGISTERS;
    array_each (Burst, burst, bursts->active)
        free -= burst->breakpoint.guard.address ? 2 : 1;
    return free;
}

/*
 * Setting and removing a breakpoint interrupt the target while we wait, so the CPU time that they
 * take us is an upper bound on what they cost it.
 */
static bool begin_burst(BurstScheduler *bursts, const ThreadBranch *at)
{
    if (process_is_traced(at->tid)) {
        warn(bursts->header->warnings, "breakpoints-held",
             "a debugger or tracer is attached to the target, so the debug registers were left to "
             "it and some branches were not watched");
        return false;
    }
    bool is_long = at->branch->bursts % LONG_BURST_EVERY == FIRST_LONG_BURST;
    unsigned usual = is_favoured(bursts, at->branch) ? CALL_BURST : SHORT_BURST;
    Burst burst = {.at = *at,
                   .limit = random_around(bursts, is_long ? LONG_BURST : usual),
                   .calls = bursts->options.calls,
                   .shadows = bursts->shadows};
    uint64_t before = host_clock(CLOCK_THREAD_CPUTIME_ID);
    int refusal = burst_arm(&burst);
    charge(bursts, at->branch->kind, (double)(host_clock(CLOCK_THREAD_CPUTIME_ID) - before));
    at->branch->bursts++;
    if (refusal) {
        note_refusal(bursts, at->tid, refusal);
        return false;
    }
    charge(bursts, at->branch->kind, burst.limit * bursts->hit_cost);
    burst.patience = drag_patience(&bursts->drag, &burst);
    burst.next_check = burst.patience ? burst.began + burst.patience : UINT64_MAX;
    g_array_append_val(bursts->active, burst);
    return true;
}

static void begin_bursts(BurstScheduler *bursts)
{
    g_autoptr(GArray) candidates = array_new(ThreadBranch);
    for (unsigned i = 0; i < MIN(bursts->seen, RECENT_SAMPLES); i++) {
        const RecentSample *recent = &bursts->recent[i];
        const Sample *sample = &recent->sample;
        drag_note_sample(&bursts->drag, sample);
        hot_branches_visit(bursts->hot, sample, sample->ip, false, candidates);
        /* A loop that does little but call draws few samples, so try the nearest return address. */
        for (unsigned word = 0; bursts->options.favour_calls && word < STACK_WORDS; word++)
            if (hot_branches_visit(bursts->hot, sample, recent->stack[word], true, candidates))
                break;
    }
    while (free_registers(bursts) && bursts->balance > 0) {
        const ThreadBranch *at = best_candidate(bursts, candidates);
        if (!at || burst_registers(at) > free_registers(bursts) || !begin_burst(bursts, at))
            return;
    }
}

static void measure_costs(BurstScheduler *bursts)
{
    bursts->hit_cost = breakpoint_hit_cost() * HIT_COST_MARGIN;
    bursts->drag.is_real = breakpoint_slows_its_line();
    if (isnan(bursts->hit_cost))
        warn(bursts->header->warnings, "no-breakpoints",
             "breakpoints do not fire on this machine, so there are no taken rates or trip counts");
}

/*
 * Adds to the budget for the time that the target ran. Many busy threads earn no more than one,
 * since a delay to any of them may hold up all.
 */
static void earn(BurstScheduler *bursts, uint64_t elapsed)
{
    double ran = MIN(bursts->seen * bursts->sample_period, (double)elapsed + bursts->sample_period);
    double budget = bursts->options.budget;
    bursts->balance = MIN(bursts->balance + ran * budget, SAVINGS_SPAN * budget);
}

/* Cuts the burst short if its thread has run for too long without enough hits. */
static void check_patience(const BurstScheduler *bursts, Burst *burst, uint64_t now)
{
    PerfTotal total;
    double left = perf_read(burst->breakpoint.fd, &total)
                      ? (double)burst->patience - (double)total.running +
                            (burst->hits + burst->entries) * bursts->hit_cost
                      : 0;
    burst->is_cut_short = left <= 0;
    /* Checks thin out, so that a sleeping thread does not keep us awake. */
    burst->next_check = now + MAX((uint64_t)fmax(left, 0), (now - burst->began) / 2);
}

/* Spends what the samples since the last pass have earned. */
static void make_pass(BurstScheduler *bursts, uint64_t now)
{
    /* All samples from before the previous pass have been seen. */
    for (unsigned i = bursts->shadows->len; i-- > 0;)
        if (array_at(bursts->shadows, HitShadow, i)->to < bursts->last_pass)
            g_array_remove_index_fast(bursts->shadows, i);
    if (bursts->seen && bursts->hit_cost == 0)
        measure_costs(bursts);
    if (bursts->seen && !isnan(bursts->hit_cost)) {
        earn(bursts, now - bursts->last_pass);
        begin_bursts(bursts);
    }
    bool busy = bursts->seen || bursts->active->len;
    bursts->next_pass = now + random_around(bursts, busy ? PASS_INTERVAL : IDLE_INTERVAL);
    bursts->last_pass = now;
    bursts->seen = 0;
}

uint64_t scheduler_advance(BurstScheduler *bursts)
{
    uint64_t now = host_clock(CLOCK_MONOTONIC);
    for (unsigned i = bursts->active->len; i-- > 0;) {
        Burst *burst = array_at(bursts->active, Burst, i);
        bool is_over = burst_drain(burst) || now - burst->began > STALE_AFTER;
        if (!is_over && !burst->is_cut_short && now >= burst->next_check)
            check_patience(bursts, burst, now);
        if (is_over || burst->is_cut_short)
            end_burst(bursts, i);
    }
    if (now >= bursts->next_pass)
        make_pass(bursts, now);
    uint64_t due = bursts->next_pass;
    array_each (Burst, burst, bursts->active)
        due = MIN(due, burst->next_check);
    now = host_clock(CLOCK_MONOTONIC);
    return due > now ? due - now : 0;
}

double scheduler_stop(BurstScheduler *bursts)
{
    while (bursts->active->len)
        end_burst(bursts, 0);
    return bursts->overhead / SECOND;
}
