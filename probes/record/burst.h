/* One burst of hits on one branch in one thread. Private to the scheduler. */
#pragma once

#include "core/recording/writer.h"
#include "probes/record/calls_bpf.h"
#include "probes/record/hot_branches.h"

/* A stretch of time in which a thread was busy with hits at one address. */
typedef struct {
    pid_t tid;
    uint64_t address, from, to;
} HitShadow;

typedef struct {
    ThreadBranch at;
    unsigned limit;
    CallsBpf *calls; /* may be NULL */
    GArray *shadows; /* to which its own are added */

    Breakpoint breakpoint;
    int slot; /* of the BPF program, or -1 */
    uint64_t began, last_hit;
    uint64_t patience; /* as drag_patience gives it */
    uint64_t next_check;
    bool is_cut_short; /* its patience ran out, or it was seen to waste time */
    unsigned hits, entries;
    bool began_at_entry;
    GByteArray *held; /* its records, until it is known whether they are fair */
} Burst;

/* The debug registers that a burst here would take now. */
unsigned burst_registers(const ThreadBranch *at);

/* Arms a burst whose `at`, `limit`, `calls` and `shadows` are set. Returns 0, or the errno. */
int burst_arm(Burst *burst);
void burst_disarm(Burst *burst);

/* Takes in the hits so far. True once the kernel has switched it off. */
bool burst_drain(Burst *burst);

/* Writes the hits unless they would mislead, and returns how many it wrote. */
unsigned burst_write(const Burst *burst, Writer *writer, unsigned event);
