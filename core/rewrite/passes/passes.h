/* Each pass changes one thing about a function's IR. A kind of copy is a list of them. */
#pragma once

#include "core/cure/order.h"
#include "core/ir/encode.h"
#include "core/rewrite/survey/survey.h"

/* Returns why the function must stay where it is, or no obstacle. Each is thread-safe. */
typedef Obstacle PassFunction(IrFunction *function, const Survey *survey, const void *argument);

typedef struct {
    PassFunction *run;
    const void *argument;
} Pass;

enum {
    MOST_PASSES = 12
};

/* Up to the first that is empty. */
typedef struct {
    Pass list[MOST_PASSES];
} Passes;

static inline void passes_add(Passes *passes, PassFunction *run, const void *argument)
{
    Pass *free_place = passes->list;
    while (free_place->run)
        free_place++;
    *free_place = (Pass){run, argument};
}

/* Runs them until one finds an obstacle. */
Obstacle passes_run(const Passes *passes, IrFunction *function, const Survey *survey);

Passes passes_for_layout(const FunctionOrder *order, const ModuleOrder *module);

/* Drops what only suited the old layout: nops, long jumps, and jumps to the next block. */
PassFunction pass_shrink;

/* FunctionOrder: puts the blocks that ran in its order, and the rest in a cold part. */
PassFunction pass_order;

/* FunctionOrder: adds its clones, unless the binary has debug information. It goes after all that
 * changes instructions. */
PassFunction pass_clone;

/* Inverts each conditional jump whose target lies next. It goes after all that adds blocks. */
PassFunction pass_straighten;

/* GArray of Pad: adds those nops. */
PassFunction pass_pad;

/* Cure: puts the entry at its offset, in the same line of its page as before. */
PassFunction pass_shift;

/* Give it new jump tables. The required pass fails if a hot jump would still reach old code. */
PassFunction pass_tables_required, pass_tables;

/* GArray of addresses: the same, where the hot blocks are those that hold them. */
PassFunction pass_tables_in_hot_blocks;

/* SweptFunction: adds its placements. The keys of their ways in are as below. */
PassFunction pass_sweep;

/* The site MOST_SITES stands for a placement's first instruction. */
static inline uint64_t way_in_key(unsigned site, unsigned placement)
{
    return (uint64_t)site << 8 | placement;
}

static inline unsigned way_in_site(uint64_t key)
{
    return (unsigned)(key >> 8);
}

static inline unsigned way_in_placement(uint64_t key)
{
    return key & 0xff;
}

/* Computed jumps look the new label up as they run. It goes after the probes. */
PassFunction pass_translate;

/* Send hot PLT calls through the GOT. The required pass fails if no call can go that way. */
PassFunction pass_bypass_required, pass_bypass;

/* Hot calls to the library's own functions go straight there. */
PassFunction pass_bind_own_calls;

/* bool, whether increments are locked: counts each run, and the targets of indirect branches. */
PassFunction pass_count;

/* Notes each run in the path. */
PassFunction pass_trace;
