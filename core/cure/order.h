/* The layout cure: a whole module's blocks and functions in the order in which they run. */
#pragma once

#include "core/cure/cure.h"

enum {
    ENTRY_ALIGNMENT = 16 /* of a function that has no offset of its own */
};

/* Marks a block of an order as a clone, which only the block before it leads to. */
static const uint32_t CLONED_BLOCK = UINT32_C(1) << 31;

typedef struct {
    uint64_t entry;
    /* uint32_t: where each block that ran starts, from the entry. The rest are cold. */
    GArray *blocks;
    int offset;   /* of the entry modulo 64, or -1 for any */
    GArray *pads; /* Pad, by address */

    /* From the profile; 0 in an order that was read from a file. */
    double instructions;
    double fewer_taken;         /* branches, in this order */
    double pointer_calls;       /* the times that it was entered other than by a direct branch */
    unsigned pointer_alignment; /* that its entry needs for pointers to follow it */
} FunctionOrder;

/* Whether one more jump in each call through a pointer would be felt: one in 1,000 instructions. */
static inline bool function_order_minds_entry_jump(const FunctionOrder *function)
{
    return 1000 * function->pointer_calls > function->instructions;
}

/* False if the entry at that offset would cost such a jump, which no model or sweep sees. */
static inline bool function_order_may_start_at(const FunctionOrder *function, unsigned offset)
{
    return offset % MAX(function->pointer_alignment, 1) == 0 ||
           !function_order_minds_entry_jump(function);
}

typedef struct ModuleOrder {
    GArray *functions;    /* FunctionOrder, as they are to lie */
    bool binds_own_calls; /* a library calls its own functions directly, past any interposition */
    double instructions;  /* that the module executed; 0 in an order that was read from a file */
    GHashTable *left_out; /* a set: entries of functions that lose more than they gain by moving */
} ModuleOrder;

ModuleOrder *module_order_new(void);
void module_order_free(ModuleOrder *order);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ModuleOrder, module_order_free)

/* Appends a function that has no blocks yet. */
FunctionOrder *module_order_add(ModuleOrder *order, uint64_t entry);

/* From the module's counts or branch stacks. It has no functions if there are none of either. */
ModuleOrder *module_order_plan(Module *module, bool may_clone);

/* In block_order.c. The numbers of the blocks that ran, from the entry on. Thread-safe. */
GArray *blocks_in_order(const Code *code, const uint64_t *executions, const GArray *flow);

/*
 * In tail_clones.c. Adds clones to that order, as numbers with CLONED_BLOCK, where they save
 * `byte_price` taken branches for each byte. Returns how many they are estimated to save.
 */
double clone_tails(const Code *code, const uint64_t *executions, const GArray *flow,
                   double byte_price, GArray *order);

/* Not the entry, and none with a call: each call keeps one return address. */
bool block_may_be_cloned(const Code *code, const Block *block);

/* What ran of one function. */
typedef struct {
    uint64_t entry;
    double instructions, bytes;
} ExecutedFunction;

/* In function_order.c. `functions` are by entry. Gives their numbers as they should lie. */
GArray *functions_in_order(Module *module, GArray *functions);

/* As text, for a trial file: LEB128 numbers in base64. The second gives NULL for what it cannot
 * read. */
char *module_order_encode(const ModuleOrder *order);
ModuleOrder *module_order_decode(const char *text);
