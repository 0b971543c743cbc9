/* The relaxation of jumps, for the planner and the rewriter alike: each grows until all reach. */
#pragma once

#include "core/binary/decode/insn.h"

/* A jump with an 8-bit offset. `at` and `target` are indexes of instructions. */
typedef struct {
    unsigned at, target;
    uint8_t length, long_length; /* `long_length` is 0 if the jump may not grow */
    bool skips_lock;
} ShortJump;

typedef struct {
    unsigned count;      /* of instructions */
    uint8_t *lengths;    /* by instruction; those of jumps grow */
    const uint8_t *pads; /* bytes before each instruction and any label on it; or NULL */
    const ShortJump *jumps;
    unsigned jump_count;
    uint32_t *offsets; /* filled: where each instruction starts, and then where the last ends */
} Relaxation;

/* False if a jump can neither reach nor grow. Lowers `first_grown` to the first that grew. */
bool relax_jumps(const Relaxation *run, unsigned *first_grown);

/* The length of a short jump once it has a 32-bit offset; 0 if it has no such form. */
unsigned insn_grown_length(const Insn *insn);
