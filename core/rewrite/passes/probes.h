/*
 * What the passes that instrument a function share. Their unit is the run: instructions that all
 * execute once the first does. A call ends one, since it may return twice or never.
 */
#pragma once

#include "core/rewrite/passes/passes.h"

enum {
    RED_ZONE = 128
};

/* One of the original's instructions, and the block to which code goes that runs just before it. */
typedef struct {
    IrFunction *function;
    IrBlock *block;
    unsigned index;
    bool starts_run;
    unsigned run_last; /* these two are set only if it starts one */
    Probe run;
} ProbePoint;

typedef void ProbeFunction(const ProbePoint *point, void *context);

/* Calls `probe` for each of the original's instructions that a block still holds, in order. */
void probe_block(IrFunction *function, IrBlock *block, ProbeFunction *probe, void *context);

IrInsn *probe_add(const ProbePoint *point, IrInsn insn, unsigned depth);

/* Moves the stack pointer from one depth to another, and keeps the flags. */
void probe_move_stack(const ProbePoint *point, unsigned from, unsigned to);

/* Calls a routine of the runtime. With a note, the routine knows it by the return address. */
void probe_call(const ProbePoint *point, const uint8_t *routine, unsigned depth, const Probe *note);

/* Passes the red zone, and pushes the target of the indirect branch. False for a far branch. */
bool probe_push_target(const ProbePoint *point);

/* Whether the run may execute with no stack: a thread of musl unmaps its own, and then exits. */
bool probe_may_lack_stack(const ProbePoint *point);
