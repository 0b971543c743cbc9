#include "probes/record/breakpoint.h"

#include "core/cpu/cpu.h"
#include "probes/host/host.h"
#include "probes/record/perf.h"

#include <asm/perf_regs.h>
#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <sys/ioctl.h>

#define REGISTER(name) (UINT64_C(1) << PERF_REG_X86_##name)
#define REGISTERS(first, last) (2 * REGISTER(last) - REGISTER(first))

struct perf_event_attr breakpoint_attr(WatchKind kind)
{
    struct perf_event_attr attr = perf_attr(PERF_TYPE_BREAKPOINT, 0);
    attr.bp_type = HW_BREAKPOINT_X;
    attr.bp_len = sizeof(long);
    attr.sample_period = 1;
    attr.sample_type |= PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_REGS_USER;
    attr.sample_regs_user = kind == WATCH_CONDITION ? REGISTER(CX) | REGISTER(FLAGS)
                                                    : REGISTERS(AX, FLAGS) | REGISTERS(R8, R15);
    return attr;
}

static size_t ring_size_for(const struct perf_event_attr *attr, unsigned hits)
{
    /* The header, a word for each field, and the registers. */
    int words =
        1 + __builtin_popcountll(attr->sample_type) + __builtin_popcountll(attr->sample_regs_user);
    size_t size = RING_PAGE;
    while (size <= (size_t)words * sizeof(uint64_t) * hits)
        size *= 2;
    return size;
}

/* A group starts with its leader, and stops when the leader reaches its limit. */
static bool open_group(Breakpoint *breakpoint, struct perf_event_attr attr, pid_t tid)
{
    struct perf_event_attr guard = attr;
    guard.bp_addr = breakpoint->guard.address;
    if (breakpoint->guard.stops && (breakpoint->guard_fd = perf_open(&guard, tid, -1, -1)) < 0)
        return false;
    breakpoint->fd = perf_open(&attr, tid, -1, breakpoint->guard_fd);
    if (breakpoint->fd >= 0 && guard.bp_addr && !breakpoint->guard.stops)
        breakpoint->guard_fd = perf_open(&guard, tid, -1, breakpoint->fd);
    return breakpoint->fd >= 0 && (!guard.bp_addr || breakpoint->guard_fd >= 0);
}

bool breakpoint_open(Breakpoint *breakpoint, WatchKind kind, pid_t tid, uint64_t address,
                     unsigned hits, LoopGuard guard)
{
    struct perf_event_attr attr = breakpoint_attr(kind);
    attr.bp_addr = address;
    size_t size = ring_size_for(&attr, hits + GUARD_HITS);
    /* Nobody waits on this ring, and a wake-up would interrupt the target. */
    attr.watermark = 1;
    attr.wakeup_watermark = (uint32_t)size;
    *breakpoint = (Breakpoint){.fd = -1, .guard_fd = -1, .guard = guard};
    return open_group(breakpoint, attr, tid) && ring_map(&breakpoint->ring, breakpoint->fd, size) &&
           (!guard.address ||
            ioctl(breakpoint->guard_fd, PERF_EVENT_IOC_SET_OUTPUT, breakpoint->fd) == 0);
}

static bool allow_hits(int fd, unsigned hits)
{
    return fd < 0 || ioctl(fd, PERF_EVENT_IOC_REFRESH, hits) == 0;
}

bool breakpoint_enable(Breakpoint *breakpoint, unsigned hits)
{
    /* The group's leader is enabled last, since that starts both. */
    return breakpoint->guard.stops
               ? allow_hits(breakpoint->fd, hits) && allow_hits(breakpoint->guard_fd, 1)
               : allow_hits(breakpoint->guard_fd, GUARD_HITS) && allow_hits(breakpoint->fd, hits);
}

void breakpoint_remove(Breakpoint *breakpoint)
{
    /* A member that outlives its leader would start to run on its own. */
    if (!breakpoint->guard.stops)
        fd_close(&breakpoint->guard_fd);
    ring_unmap(&breakpoint->ring);
    fd_close(&breakpoint->fd);
    fd_close(&breakpoint->guard_fd);
}

enum {
    ROUNDS = 5
};

/* The loop follows the entry, in the same cache line. */
static __attribute__((noinline, aligned(LINE_BYTES))) void decoy(unsigned iterations)
{
    __asm__ volatile("nop; 1: nop; nop; nop; nop; dec %0; jnz 1b" : "+r"(iterations) : : "cc");
}

/* The nanoseconds that a call takes in the fastest round, since slower ones were interrupted. */
static double time_decoy(unsigned calls, unsigned iterations)
{
    void (*volatile call)(unsigned) = decoy;
    uint64_t fastest = UINT64_MAX;
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t start = host_clock(CLOCK_MONOTONIC);
        for (unsigned i = 0; i < calls; i++)
            call(iterations);
        uint64_t spent = host_clock(CLOCK_MONOTONIC) - start;
        fastest = MIN(fastest, spent);
    }
    return (double)fastest / calls;
}

static bool watch_decoy(Breakpoint *breakpoint, unsigned hits)
{
    return breakpoint_open(breakpoint, WATCH_CONDITION, 0, (uintptr_t)decoy, hits,
                           (LoopGuard){0}) &&
           breakpoint_enable(breakpoint, hits);
}

int breakpoint_refusal(void)
{
    g_auto(Breakpoint) breakpoint;
    return watch_decoy(&breakpoint, 1) ? 0 : errno;
}

double breakpoint_hit_cost(void)
{
    enum {
        HITS_PER_ROUND = 10
    };
    g_auto(Breakpoint) breakpoint;
    if (!watch_decoy(&breakpoint, ROUNDS * HITS_PER_ROUND))
        return NAN;
    double cost = time_decoy(HITS_PER_ROUND, 1);
    PerfTotal total;
    bool fired = perf_read(breakpoint.fd, &total) && total.count;
    return fired ? cost : NAN;
}

bool breakpoint_slows_its_line(void)
{
    enum {
        ITERATIONS = 40000
    };
    double unwatched = time_decoy(1, ITERATIONS);
    Breakpoint breakpoint;
    double watched =
        watch_decoy(&breakpoint, 4 * ROUNDS) ? time_decoy(1, ITERATIONS) - time_decoy(1, 1) : 0;
    breakpoint_remove(&breakpoint);
    /* A busy sibling thread alone can halve the speed. Zen 3 gives 5 to 7 times. */
    return watched > 2.3 * fmin(unwatched, time_decoy(1, ITERATIONS));
}
