#include "probes/record/burst.h"

#include "probes/host/host.h"

#include <errno.h>

enum {
    SHORT_RUNS_TO_TRUST = 3,
    LATE_STARTS_TO_STOP = 2,
    STOPS_PER_BURST = 6, /* so many stopped bursts cost as much as a whole one */
};

#define HIT_SHADOW (50 * MICROSECOND)

/*
 * Chooses a second breakpoint on the loop's entry, which shows whether a burst saw only the first
 * iterations. A short loop needs none. If that keeps happening, the guard stops the burst at once.
 */
static LoopGuard guard_for(const ThreadBranch *at)
{
    const HotBranch *branch = at->branch;
    if (!branch->loop_entry || (!branch->late_starts && branch->short_runs >= SHORT_RUNS_TO_TRUST))
        return (LoopGuard){0};
    return (LoopGuard){at->address - branch->offset + branch->loop_entry,
                       branch->late_starts >= LATE_STARTS_TO_STOP && !branch->short_runs};
}

unsigned burst_registers(const ThreadBranch *at)
{
    return guard_for(at).address ? 2 : 1;
}

void burst_disarm(Burst *burst)
{
    if (burst->slot >= 0)
        calls_bpf_detach(burst->calls, burst->slot);
    breakpoint_remove(&burst->breakpoint);
    g_byte_array_unref(burst->held);
}

int burst_arm(Burst *burst)
{
    burst->slot = -1;
    burst->held = g_byte_array_sized_new(1024);
    const ThreadBranch *at = &burst->at;
    CallsBpf *calls = at->branch->kind == WATCH_TARGET ? burst->calls : NULL;
    bool armed = breakpoint_open(&burst->breakpoint, at->branch->kind, at->tid, at->address,
                                 burst->limit, guard_for(at));
    if (armed && calls) {
        burst->slot = calls_bpf_attach(calls, burst->breakpoint.fd, at->branch->operand);
        armed = burst->slot >= 0;
    }
    int refusal = armed && breakpoint_enable(&burst->breakpoint, burst->limit) ? 0 : errno;
    if (refusal)
        burst_disarm(burst);
    burst->began = host_clock(CLOCK_MONOTONIC);
    return refusal;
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
        CallCapture capture = calls_bpf_capture(burst->calls, burst->slot, burst->hits);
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
 * A burst that is armed while the thread is outside the loop starts with the first iterations. If
 * it also ends before the loop is entered again, it would bias the rate, so it is dropped.
 */
unsigned burst_write(const Burst *burst, Writer *writer, unsigned event)
{
    HotBranch *branch = burst->at.branch;
    branch->short_runs += burst->entries == GUARD_HITS;
    if (burst->began_at_entry &&
        (is_stopped(burst) || (burst->entries < GUARD_HITS && burst->hits >= burst->limit))) {
        branch->late_starts++;
        branch->bursts -= is_stopped(burst) && branch->late_starts % STOPS_PER_BURST;
        return 0;
    }
    if (burst->is_cut_short && burst->began_at_entry && burst->entries < GUARD_HITS)
        return 0;
    const uint8_t *end = burst->held->data + burst->held->len;
    for (const uint8_t *at = burst->held->data; at < end; at = record_from(at).body.end)
        writer_add(writer, event, record_from(at));
    return burst->hits;
}

static void take_hit(void *context, Record record)
{
    Burst *burst = context;
    struct perf_event_attr attr = breakpoint_attr(burst->at.branch->kind);
    Sample hit;
    if (record.type != PERF_RECORD_SAMPLE || !sample_parse(&attr, record, &hit) || !hit.registers)
        return;
    burst->last_hit = hit.time;
    if (hit.ip != burst->at.address) {
        burst->began_at_entry |= !burst->hits;
        burst->entries++;
    } else {
        hold(burst, record, &hit);
        burst->hits++;
    }

    GArray *shadows = burst->shadows;
    HitShadow *last = shadows->len ? array_at(shadows, HitShadow, shadows->len - 1) : NULL;
    if (last && last->tid == burst->at.tid && last->address == hit.ip && hit.time <= last->to)
        last->to = hit.time + HIT_SHADOW;
    else
        array_push(shadows, HitShadow, burst->at.tid, hit.ip, hit.time, hit.time + HIT_SHADOW);
}

bool burst_drain(Burst *burst)
{
    ring_drain(&burst->breakpoint.ring, take_hit, burst);
    return burst->hits >= burst->limit || is_stopped(burst);
}
