/* The state that the steps of a matching share. */
#pragma once

#include "core/match/matching.h"
#include "core/match/outline.h"

struct Matching {
    Module *modules[2];
    GArray *symbols[2];  /* Symbol */
    int *partners[2];    /* by a function's number: the other side's, or -1 */
    GArray *outlines[2]; /* NULL until names do not suffice */
    GArray *unfollowed;  /* unsigned: old functions with a partner whose calls are to be followed */
    bool has_compared_code;
};

static inline const Symbol *matching_symbol(const Matching *matching, int side, unsigned number)
{
    return array_at(matching->symbols[side], Symbol, number);
}

static inline const Outline *matching_outline(const Matching *matching, int side, unsigned number)
{
    return array_at(matching->outlines[side], Outline, number);
}

/* The number of the function that holds an address, or -1. */
int matching_number_at(const Matching *matching, int side, uint64_t address);

void matching_pair(Matching *matching, unsigned old, unsigned new);

/* In by_code.c. Needs the outlines. */
void matching_compare_code(Matching *matching);
