/*
 * The branches just ahead of a sample, from the bytes around it alone: a recorder has no time to
 * read symbols or decode whole functions. Offsets are in the file, which is read with pread because
 * a mapping would raise SIGBUS if it were overwritten meanwhile.
 */
#pragma once

#include "core/binary/calls/dispatch_operand.h"

typedef struct {
    uint64_t offset;
    unsigned depth;      /* the conditional branches on the way to it */
    bool dispatches;     /* else it is conditional */
    CallOperand operand; /* if it dispatches */
} BranchAhead;

/* An array of BranchAhead, nearest first. `targets` may be NULL. */
GArray *lookahead_branches(int fd, const CallTargets *targets, uint64_t offset);

/* An instruction that runs as the branch's loop is entered; 0 if there seems to be none. */
uint64_t lookahead_loop_entry(int fd, uint64_t branch);
