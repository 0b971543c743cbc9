#include "probes/bursts.h"

#include "probes/host.h"
#include "probes/perf.h"
#include "probes/sites.h"

#include <errno.h>

enum {
    DEBUG_REGISTERS = 4,
    /* Many short bursts see many moments; a few long ones see whole runs of a loop. */
    SHORT_BURST = 32,
    CALL_BURST = 64, /* long enough to fill a cache of 16 and then test it */
    LONG_BURST = 384,
    LONG_BURST_EVERY = 24,
    FIRST_LONG_BURST = 4,
    /* From about this many bursts on, a branch's rate is known well and others gain more. */
    ENOUGH_BURSTS = 16,
    CALL_FAVOUR = 16, /* as if a dispatch site were this much hotter */
    SHORT_RUNS_TO_TRUST = 3,
    LATE_STARTS_TO_STOP = 2,
    STOPS_PER_BURST = 6, /* what a burst that is stopped at once costs, roughly */
    RECENT_SAMPLES = 64,
    STACK_WORDS = 8,
};

G_STATIC_ASSERT(LONG_BURST * 3 / 2 <= MOST_CALL_HITS && DEBUG_REGISTERS - CALL_SLOTS <= 0);

#define PASS_INTERVAL (8 * MILLISECOND)
#define IDLE_INTERVAL (24 * MILLISECOND)
#define STALE_AFTER (25 * MILLISECOND)
#define SAVINGS_SPAN (200 * MILLISECOND)
#define HIT_SHADOW (50 * MICROSECOND)

/* In the target a hit also evicts cache lines and predictions, which the trial on ourselves lacks.
 */
#define HIT_COST_MARGIN 1.2

typedef struct {
    Bursts *bursts;
    Candidate at;
    Breakpoint breakpoint;
    int slot; /* of the BPF program, or -1 */
    unsigned hits, limit;
    uint64_t began;

    bool began_at_entry;
    unsigned entries;
    GByteArray *held; /* its records, until it is known whether they are fair */
} Burst;

typedef struct {
    Sample sample; /* its pointers are stale */
    uint64_t stack[STACK_WORDS];
} Recent;

/* A stretch of time in which a thread was busy with hits at one address. */
typedef struct {
    pid_t tid;
    uint64_t address, from, to;
} Shadow;

struct Bursts {
    RecordingHeader *header;
    Writer *writer;
    BurstOptions options;
    unsigned first_event;
    Sites *sites;
    GRand *random;
    GArray *active; /* Burst */
    GArray *shadows;
    uint64_t hits[WATCH_KINDS];
    bool given_up;

    Recent recent[RECENT_SAMPLES]; /* a random choice of this pass's */
    unsigned seen;                 /* time samples in this pass */
    uint64_t last_pass;

    /* A token bucket, in nanoseconds. A burst is paid in advance, and unused hits are refunded. */
    double sample_period, balance;
    double hit_cost; /* 0 until measured */
};

Bursts *bursts_new(RecordingHeader *header, Writer *writer, BurstOptions options)
{
    Bursts *bursts = g_new(Bursts, 1);
    *bursts = (Bursts){.header = header,
                       .writer = writer,
                       .first_event = header->events->len,
                       .options = options,
                       .sites = sites_new(options.favour_calls),
                       .random = g_rand_new(),
                       .active = array_new(Burst),
                       .shadows = array_new(Shadow),
                       .last_pass = host_clock(CLOCK_MONOTONIC),
                       .sample_period = (double)SECOND / options.frequency};
    for (WatchKind kind = 0; kind < WATCH_KINDS; kind++) {
        struct perf_event_attr attr = breakpoint_attr(kind);
        if (kind == WATCH_TARGET && options.calls)
            attr.sample_type |= PERF_SAMPLE_RAW;
        header_add_event(header, &attr, breakpoint_name(kind))->role = ROLE_BREAKPOINT;
    }
    return bursts;
}

static void disarm(Burst *burst)
{
    if (burst->slot >= 0)
        calls_detach(burst->bursts->options.calls, burst->slot);
    breakpoint_remove(&burst->breakpoint);
    g_byte_array_unref(burst->held);
}

void bursts_free(Bursts *bursts)
{
    if (!bursts)
        return;
    array_each (Burst, burst, bursts->active)
        disarm(burst);
    g_array_unref(bursts->active);
    sites_free(bursts->sites);
    g_rand_free(bursts->random);
    g_array_unref(bursts->shadows);
    g_free(bursts);
}

/* BPF cannot add to a sample, so its capture is put where the kernel would have put raw data. */
static void hold(const Burst *burst, Record record, const Sample *hit)
{
    GByteArray *held = burst->held;
    unsigned start = held->len;
    const uint8_t *registers =
        hit->registers - sizeof(uint64_t); /* they follow their ABI's number */
    struct perf_event_header header = {record.type, record.misc, 0};
    g_byte_array_set_size(held, start + sizeof(header));
    g_byte_array_append(held, record.body.at, (unsigned)(registers - record.body.at));
    if (burst->slot >= 0) {
        CallCapture capture = calls_capture(burst->bursts->options.calls, burst->slot, burst->hits);
        bytes_put(held, sizeof(capture) + 4, 4); /* the size includes the padding */
        g_byte_array_append(held, (const uint8_t *)&capture, sizeof(capture));
        bytes_pad(held, 8);
    }
    g_byte_array_append(held, registers, (unsigned)(record.body.end - registers));
    header.size = (uint16_t)(held->len - start);
    memcpy(held->data + start, &header, sizeof(header));
}

static bool is_stopped(const Burst *burst)
{
    return burst->breakpoint.guard.stops && burst->entries;
}

/*
 * A burst that is set while the thread is elsewhere begins with a loop's first trips. If it also
 * ends before the loop is entered again, it has seen only those, and would make them stand for all.
 */
static void write_if_fair(const Burst *burst)
{
    Bursts *bursts = burst->bursts;
    Site *site = burst->at.site;
    site->short_runs += burst->entries == GUARD_HITS;
    if (burst->began_at_entry &&
        (is_stopped(burst) || (burst->entries < GUARD_HITS && burst->hits >= burst->limit))) {
        site->late_starts++;
        site->bursts -= is_stopped(burst) && site->late_starts % STOPS_PER_BURST;
        return;
    }
    const uint8_t *end = burst->held->data + burst->held->len;
    for (const uint8_t *at = burst->held->data; at < end; at = record_from(at).body.end)
        writer_add(bursts->writer, bursts->first_event + site->kind, record_from(at));
    bursts->hits[site->kind] += burst->hits;
}

static void take_hit(void *context, Record record)
{
    Burst *burst = context;
    Bursts *bursts = burst->bursts;
    struct perf_event_attr attr = breakpoint_attr(burst->at.site->kind);
    Sample hit;
    if (record.type != PERF_RECORD_SAMPLE || !sample_parse(&attr, record, &hit) || !hit.registers)
        return;
    if (hit.ip != burst->at.address) {
        burst->began_at_entry |= !burst->hits;
        burst->entries++;
        return;
    }
    hold(burst, record, &hit);
    burst->hits++;

    GArray *shadows = bursts->shadows;
    Shadow *last = shadows->len ? array_at(shadows, Shadow, shadows->len - 1) : NULL;
    if (last && last->tid == burst->at.tid && last->address == hit.ip && hit.time <= last->to)
        last->to = hit.time + HIT_SHADOW;
    else
        array_push(shadows, Shadow, burst->at.tid, hit.ip, hit.time, hit.time + HIT_SHADOW);
}

/*
 * Interrupts are off while the kernel handles a hit. A timer that expires meanwhile fires on the
 * return to the watched instruction, and would charge our time to it.
 */
static bool is_in_shadow(Bursts *bursts, const Sample *sample)
{
    array_each (Burst, burst, bursts->active)
        if (burst->at.address == sample->ip)
            ring_drain(&burst->breakpoint.ring, take_hit, burst);
    array_each (Shadow, shadow, bursts->shadows)
        if (shadow->address == sample->ip && shadow->tid == (pid_t)sample->tid &&
            sample->time >= shadow->from && sample->time <= shadow->to)
            return true;
    return false;
}

static unsigned random_below(Bursts *bursts, uint64_t limit)
{
    return (unsigned)g_rand_int_range(bursts->random, 0, (int32_t)limit);
}

/* Within half of `mean` either way, so that nothing keeps step with a pattern in the target. */
static unsigned random_around(Bursts *bursts, uint64_t mean)
{
    return (unsigned)(mean / 2) + random_below(bursts, mean + 1);
}

bool bursts_admit(Bursts *bursts, const Sample *sample)
{
    if (is_in_shadow(bursts, sample))
        return false;
    /* Reservoir sampling, which bounds a pass's work however many threads are busy. */
    unsigned place = bursts->seen++;
    if (place >= RECENT_SAMPLES)
        place = random_below(bursts, bursts->seen);
    if (place >= RECENT_SAMPLES)
        return true;
    Recent *recent = &bursts->recent[place];
    *recent = (Recent){.sample = *sample};
    for (size_t i = 0; i < MIN(STACK_WORDS, cursor_left(&sample->stack) / sizeof(uint64_t)); i++)
        recent->stack[i] = load_u64(sample->stack.at, i);
    return true;
}

void bursts_forget_process(Bursts *bursts, uint32_t pid)
{
    sites_forget_process(bursts->sites, pid);
}

static void end_burst(Bursts *bursts, unsigned index)
{
    Burst *burst = array_at(bursts->active, Burst, index);
    uint64_t before = host_clock(CLOCK_THREAD_CPUTIME_ID);
    ring_drain(&burst->breakpoint.ring, take_hit, burst);
    write_if_fair(burst);
    disarm(burst);
    bursts->balance += ((double)burst->limit - burst->hits - burst->entries) * bursts->hit_cost -
                       (double)(host_clock(CLOCK_THREAD_CPUTIME_ID) - before);
    g_array_remove_index_fast(bursts->active, index);
}

/* Another burst in the same long loop would hold the thread in its first trips while we arm. */
static bool is_watched(Bursts *bursts, const Site *site)
{
    array_each (Burst, burst, bursts->active)
        if (burst->at.site == site ||
            (burst->breakpoint.guard.address && burst->at.site->loop_entry == site->loop_entry &&
             !site->short_runs))
            return true;
    return false;
}

static bool is_favoured(const Bursts *bursts, const Site *site)
{
    return bursts->options.favour_calls && site->kind == WATCH_TARGET;
}

/* Shares out bursts as seats by votes: in proportion to heat, and less so once there are enough. */
static const Candidate *best_candidate(Bursts *bursts, GArray *candidates)
{
    const Candidate *best = NULL;
    double best_claim = 0;
    unsigned ties = 0;
    array_each (Candidate, candidate, candidates) {
        const Site *site = candidate->site;
        double claim = site->heat / (site->bursts + 1) / (site->bursts + ENOUGH_BURSTS);
        claim *= is_favoured(bursts, site) ? CALL_FAVOUR : 1;
        if (claim < best_claim || is_watched(bursts, site) ||
            (site->kind == WATCH_CONDITION && !bursts->options.conditions))
            continue;
        ties = claim > best_claim ? 1 : ties + 1;
        best_claim = claim;
        if (random_below(bursts, ties) == 0) /* the threads that share a site take turns */
            best = candidate;
    }
    return best;
}

static void note_refusal(Bursts *bursts, pid_t tid, int refusal)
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
             perf_refusal(refusal));
}

/* A short loop needs no guard. In a long one, a burst that would be unfair is best stopped at once.
 */
static Guard guard_for(const Candidate *at)
{
    const Site *site = at->site;
    if (!site->loop_entry || (!site->late_starts && site->short_runs >= SHORT_RUNS_TO_TRUST))
        return (Guard){0};
    return (Guard){at->address - site->offset + site->loop_entry,
                   site->late_starts >= LATE_STARTS_TO_STOP && !site->short_runs};
}

static unsigned free_registers(const Bursts *bursts)
{
    unsigned free = DEBUG_REGISTERS;
    array_each (Burst, burst, bursts->active)
        free -= burst->breakpoint.guard.address ? 2 : 1;
    return free;
}

/* Returns 0, or the errno. */
static int arm(Burst *burst)
{
    const Candidate *at = &burst->at;
    Calls *calls = at->site->kind == WATCH_TARGET ? burst->bursts->options.calls : NULL;
    int refusal = breakpoint_open(&burst->breakpoint, at->site->kind, at->tid, at->address,
                                  burst->limit, guard_for(at));
    if (!refusal && calls) {
        burst->slot = calls_attach(calls, burst->breakpoint.fd, at->site->operand);
        refusal = burst->slot < 0 ? errno : 0;
    }
    if (!refusal)
        refusal = breakpoint_enable(&burst->breakpoint, burst->limit);
    if (refusal)
        disarm(burst);
    return refusal;
}

/*
 * Setting and removing a breakpoint interrupt the target while we wait, so the CPU time that they
 * take us is an upper bound on what they cost it.
 */
static bool begin_burst(Bursts *bursts, const Candidate *at)
{
    bool is_long = at->site->bursts % LONG_BURST_EVERY == FIRST_LONG_BURST;
    unsigned usual = is_favoured(bursts, at->site) ? CALL_BURST : SHORT_BURST;
    Burst burst = {.bursts = bursts,
                   .at = *at,
                   .slot = -1,

                   .held = g_byte_array_sized_new(1024),
                   .limit = random_around(bursts, is_long ? LONG_BURST : usual)};
    uint64_t before = host_clock(CLOCK_THREAD_CPUTIME_ID);
    int refusal = arm(&burst);
    bursts->balance -= (double)(host_clock(CLOCK_THREAD_CPUTIME_ID) - before);
    at->site->bursts++;
    if (refusal) {
        note_refusal(bursts, at->tid, refusal);
        return false;
    }
    bursts->balance -= burst.limit * bursts->hit_cost;
    burst.began = host_clock(CLOCK_MONOTONIC);
    g_array_append_val(bursts->active, burst);
    return true;
}

static void begin_bursts(Bursts *bursts)
{
    g_autoptr(GArray) candidates = array_new(Candidate);
    for (unsigned i = 0; i < MIN(bursts->seen, RECENT_SAMPLES); i++) {
        const Recent *recent = &bursts->recent[i];
        sites_visit(bursts->sites, &recent->sample, candidates);
        if (bursts->options.favour_calls)
            sites_visit_caller(bursts->sites, &recent->sample, recent->stack, STACK_WORDS,
                               candidates);
    }
    while (free_registers(bursts) && bursts->balance > 0) {
        const Candidate *at = best_candidate(bursts, candidates);
        if (!at || (guard_for(at).address && free_registers(bursts) < 2) ||
            !begin_burst(bursts, at))
            return;
    }
}

static void measure_hit_cost(Bursts *bursts)
{
    bursts->hit_cost = breakpoint_hit_cost() * HIT_COST_MARGIN;
    bursts->given_up = isnan(bursts->hit_cost);
    if (bursts->given_up)
        warn(bursts->header->warnings, "no-breakpoints",
             "breakpoints do not fire on this machine, so there are no taken rates or trip counts");
}

/* Busy threads earn no more than one does: a delay to any of them may hold up all. */
static void earn(Bursts *bursts, uint64_t elapsed)
{
    double ran = MIN(bursts->seen * bursts->sample_period, (double)elapsed + bursts->sample_period);
    double budget = bursts->options.budget;
    bursts->balance = MIN(bursts->balance + ran * budget, SAVINGS_SPAN * budget);
}

uint64_t bursts_advance(Bursts *bursts)
{
    uint64_t now = host_clock(CLOCK_MONOTONIC);
    /* All samples from before the previous pass have been seen. */
    for (unsigned i = bursts->shadows->len; i-- > 0;)
        if (array_at(bursts->shadows, Shadow, i)->to < bursts->last_pass)
            g_array_remove_index_fast(bursts->shadows, i);
    bool busy = bursts->seen || bursts->active->len;
    for (unsigned i = bursts->active->len; i-- > 0;) {
        Burst *burst = array_at(bursts->active, Burst, i);
        ring_drain(&burst->breakpoint.ring, take_hit, burst);
        if (burst->hits >= burst->limit || is_stopped(burst) || now - burst->began > STALE_AFTER)
            end_burst(bursts, i);
    }
    if (bursts->seen && bursts->hit_cost == 0)
        measure_hit_cost(bursts);
    if (bursts->seen && !bursts->given_up) {
        earn(bursts, now - bursts->last_pass);
        begin_bursts(bursts);
    }
    bursts->seen = 0;
    bursts->last_pass = now;
    return random_around(bursts, busy ? PASS_INTERVAL : IDLE_INTERVAL);
}

void bursts_stop(Bursts *bursts)
{
    while (bursts->active->len)
        end_burst(bursts, 0);
    for (WatchKind kind = 0; kind < WATCH_KINDS; kind++)
        if (bursts->hits[kind]) /* else 0 would read as an event that failed to count */
            header_event(bursts->header, bursts->first_event + kind)->count =
                (double)bursts->hits[kind];
}
