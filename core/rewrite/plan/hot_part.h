/* The hot part of a reordered function, while its offset and pads are chosen. */
#pragma once

#include "core/cure/order.h"
#include "core/rewrite/emit/emit.h"

/* How often one instruction of a listing runs. */
typedef struct {
    double executions;
    double arrivals;   /* by falling through from the instruction before */
    double taken_rate; /* of a conditional jump; NAN for any other, or if too little was seen */
} ListedFlow;

typedef struct {
    const Module *module;
    double module_instructions;
    IrFunction *function;
    uint64_t *executions; /* by the original's instruction */

    /* Filled by hot_part_list. */
    GArray *listing;    /* ListedInsn */
    GArray *flow;       /* ListedFlow, one for each of those */
    BlockPlace *places; /* by block */
} HotPart;

/* Takes over the function. */
HotPart hot_part_begin(const Module *module, double module_instructions, IrFunction *function);
void hot_part_clear(HotPart *part);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(HotPart, hot_part_clear)

/* Lists the part with the pads that its blocks now have. */
void hot_part_list(HotPart *part);

/* In fit_lines.c. Sets the order's offset and pads, and gives the blocks those pads. */
void hot_part_fit_lines(HotPart *part, FunctionOrder *order);

/* In clear_hazards.c. Adds to those what the planner asks for on these CPUs. */
void hot_part_clear_hazards(HotPart *part, const GPtrArray *cpus, FunctionOrder *order);
