/* Execute breakpoints on one thread, which the kernel switches off after a set number of hits. */
#pragma once

#include "probes/record/ring.h"

typedef enum {
    WATCH_CONDITION, /* records the flags and CX */
    WATCH_TARGET,    /* an indirect jump or call: records all general registers */
    WATCH_KINDS
} WatchKind;

/* The event that a kind's hits are recorded under. */
struct perf_event_attr breakpoint_attr(WatchKind kind);

enum {
    GUARD_HITS = 2
};

/* A second breakpoint that starts with the first. Its first GUARD_HITS hits go to the same ring. */
typedef struct {
    uint64_t address; /* 0 for none */
    bool stops;       /* instead, its first hit switches both off */
} LoopGuard;

typedef struct {
    int fd, guard_fd;
    LoopGuard guard;
    Ring ring; /* has room for all the hits */
} Breakpoint;

/*
 * Two steps, so that a caller can attach something in between. After a failure, errno says why and
 * the breakpoint must still be removed. ENOSPC means that the four debug registers are taken.
 */
bool breakpoint_open(Breakpoint *breakpoint, WatchKind kind, pid_t tid, uint64_t address,
                     unsigned hits, LoopGuard guard);
bool breakpoint_enable(Breakpoint *breakpoint, unsigned hits);

void breakpoint_remove(Breakpoint *breakpoint);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Breakpoint, breakpoint_remove)

/* 0 if this machine offers breakpoints, else the errno. */
int breakpoint_refusal(void);

/* Measures on ourselves how many nanoseconds a hit takes. NAN if breakpoints do not fire. */
double breakpoint_hit_cost(void);

/* Measures on ourselves whether a breakpoint slows the other code in its cache line. */
bool breakpoint_slows_its_line(void);
