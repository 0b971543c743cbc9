/* The hot functions of two commands, in every module, and variants with all of them moved. */
#pragma once

#include "core/experiment/variant.h"
#include "core/jobs/diff/changes.h"

enum {
    PLACEMENTS = LINE_BYTES
};

typedef struct {
    const Version *version;
    unsigned rank;   /* of its FunctionChange, so both builds' versions get the same offsets */
    uint64_t anchor; /* the address that is put at those: its hottest loop, or else its entry */
} MovingFunction;

typedef struct {
    const FunctionChange *function;
    int side;
    char *reason;
} UnmovedFunction;

typedef struct {
    Reference references[2];
    Profile *profiles[2];
    Changes *changes;  /* NULL unless both were sampled */
    GArray *moving[2]; /* MovingFunction, hottest first */
    GArray *unmoved;   /* UnmovedFunction */
    GPtrArray *cures;
    unsigned phase; /* of the offsets */
    char *obstacle; /* a sentence on why placements cannot be timed, or NULL */
} HotCode;

/* Samples both commands. Fails only after Ctrl-C; all else sets `obstacle`. */
bool hot_code_find(HotCode *hot, Bench *bench, const Program programs[2], GError **error);
void hot_code_clear(HotCode *hot);

/*
 * Shows by a sampled run of each side that its copies work, and leaves out the functions and
 * modules that do not. Fails only if runs cannot be made.
 */
bool hot_code_check(HotCode *hot, Variant *first[2], GError **error);

/* Sets the obstacle, unless there is one. */
void hot_code_refuse(HotCode *hot, int side, const char *reason);

/* A variant that is not yet written. */
Variant *hot_code_placement(HotCode *hot, int side, unsigned index);

/* Of a function's entry in that placement, modulo 64. */
unsigned hot_code_offset(const HotCode *hot, const MovingFunction *function, unsigned index);

/* Of the functions that are moved. The caller frees the array of modules. */
double hot_code_share(const HotCode *hot, int side);
GPtrArray *hot_code_modules(const HotCode *hot, int side);

/*
 * Whether its alignment may still bias `code`: it was not moved, and the builds may place it
 * differently.
 */
static inline bool unmoved_matters(const UnmovedFunction *unmoved)
{
    return unmoved->function->change != CHANGE_SAME;
}
