/* From a function's IR to bytes that can lie anywhere, with what must be filled in once they do. */
#pragma once

#include "core/binary/elf/origins.h"
#include "core/binary/unwind/exception_table.h"
#include "core/rewrite/passes/passes.h"

/* One of a part's instructions, which may be a jump or a nop that an edge or a pad became. */
typedef struct {
    IrInsn insn;
    uint32_t offset;
    const IrEdge *edge; /* or NULL */
    bool is_near;       /* a jump within its part, which needs no fixup */
    unsigned block;
} ListedInsn;

/* Where a block lies. The part is -1 if it was dropped. */
typedef struct {
    int part;
    uint32_t offset;
} BlockPlace;

/* In listing.c. The part's instructions with their final sizes. Fills its blocks' places. */
GArray *emit_listing(const IrFunction *function, unsigned part, BlockPlace *places);

/* 32 bits of new code that must lead to a target. */
typedef struct {
    IrTarget target;
    uint64_t base;  /* what they are counted from: an address, or else an offset in the fragment */
    uint32_t field; /* an offset in the fragment */
    bool has_base;
} Fixup;

/* Calls in a fragment from which an exception goes to one place. */
typedef struct {
    uint32_t start, end;
    uint64_t action, old_landing; /* each may be 0 */
    BlockPlace landing;
} NewCallSite;

/* A stretch of a fragment that came from one unwind entry. */
typedef struct {
    const FrameEntry *frame;
    uint32_t start, end;
    GByteArray *rules;
    GArray *call_sites; /* NewCallSite; NULL without an exception table */
} FrameSpan;

/* The code of one part. */
typedef struct {
    GByteArray *bytes;
    GArray *fixups, *spans, *origins;
    IrPart form; /* its alignment and offset; without its blocks */
    uint64_t address;
} Fragment;

/* An instruction of the old code that is overwritten by a jump to its moved copy. */
typedef struct {
    uint64_t address;
    uint64_t hop;   /* padding that holds the long jump, if this one is short; or 0 */
    uint64_t needs; /* a function that must cross at its entry for this one to be safe, or 0 */
    bool is_at_entry;
} Crossing;

typedef enum {
    CROSS_ANYWHERE,   /* on each path, as early as it can */
    CROSS_FROM_ENTRY, /* by way of padding, or just after it, if need be */
    CROSS_AT_ENTRY,   /* or not at all, so that no old code runs unseen */
} CrossingRule;

/* In crossings.c. By address. */
GArray *crossings_find(const Survey *survey, const Code *code, CrossingRule rule);

/* One function to move: the request, and then the result. */
typedef struct {
    uint64_t entry;
    const Symbol *symbol;
    Passes passes;
    CrossingRule crossing_rule;
    bool may_move_pointers;
    void *owner; /* for the maker of the copy */

    Obstacle obstacle; /* if there is one, nothing below is set */
    GArray *fragments; /* Fragment; the first starts with the entry */
    BlockPlace *places;
    GArray *crossings;
    GArray *labels, *ways_in; /* Label, by origin */
    GArray *tables;           /* IrTable */
    GArray *counters, *notes; /* Probe; a note's site is an offset in the first fragment */

    /* Filled as the copy is put together. */
    unsigned first_counter;
    uint64_t *table_addresses;
    bool moves_pointers; /* pointers to it get the new address */
} NewFunction;

static inline Fragment *new_function_fragment(const NewFunction *function, unsigned part)
{
    return array_at(function->fragments, Fragment, part);
}

static inline uint64_t new_function_address(const NewFunction *function, BlockPlace place)
{
    return new_function_fragment(function, (unsigned)place.part)->address + place.offset;
}

static inline bool new_function_crosses_at_entry(const NewFunction *function)
{
    return function->crossings->len && array_at(function->crossings, Crossing, 0)->is_at_entry;
}

/* Lifts the function, finds its crossings and runs its passes. NULL if it has an obstacle. */
IrFunction *emit_prepare(const Survey *survey, const Code *code, NewFunction *result);

/* The same, and then fills in the result. Thread-safe. */
void emit_function(const Survey *survey, NewFunction *result);
void new_function_clear(void *data);

/* In frame_spans.c. Adds the unwind rules and call sites for a listing to its fragment. */
Obstacle emit_spans(const Survey *survey, const Code *code, const GArray *listing,
                    Fragment *fragment);
