/*
 * Keeps count of the branches that lie ahead of time samples. The bytes come from the mapped files,
 * so the target is neither stopped nor read.
 */
#pragma once

#include "core/binary/calls/call_operand.h"
#include "probes/record/breakpoint.h"

typedef struct {
    uint64_t offset; /* in its file */
    WatchKind kind;
    CallOperand operand; /* for WATCH_TARGET */
    double heat;         /* the time samples that led here, less for each branch in between */
    unsigned bursts;     /* how often it has been watched */
    unsigned vain_waits; /* bursts in a row that were cut short without a hit */
    uint64_t loop_entry; /* see lookahead_loop_entry */
    unsigned short_runs, late_starts; /* of the bursts that were guarded at that entry */
} HotBranch;

/* A branch in a thread that was just seen near it. */
typedef struct {
    HotBranch *branch;
    pid_t tid;
    uint64_t address;
} ThreadBranch;

typedef struct HotBranches HotBranches;

/* `with_calls` adds the calls that only symbols reveal: look-ups, thunks and global pointers. */
HotBranches *hot_branches_new(bool with_calls);
void hot_branches_free(HotBranches *hot);

/*
 * Adds heat to the branches ahead of an address in a sample's thread, and appends them to an array
 * of ThreadBranch. False if the address is not in a file's code.
 */
bool hot_branches_visit(HotBranches *hot, const Sample *sample, uint64_t from, bool only_dispatch,
                        GArray *candidates);

/* Call when a process has mapped a file or ended. */
void hot_branches_forget_process(HotBranches *hot, uint32_t pid);
