/*
 * How much each instruction of a function matters. A weight is the worth of one uop slot there:
 * with samples, as a share of the program's time; without, as executions per call at ten trips a
 * loop.
 */
#pragma once

#include "core/binary/decode/code.h"

typedef struct Trip Trip;

typedef struct {
    double weight;
    double fall_in; /* the part of it that arrives from the instruction before, as a pad's would */
    double share;   /* of time, as sampled; NAN without samples */
    unsigned region_uops; /* in one pass through its innermost loop, or else its function */
    const Trip *trip;     /* of its loop; NULL if that is cold, or too little is known */
} InsnHeat;

/* What a profile knows of one instruction. */
typedef struct {
    double share;
    uint64_t samples;
    double taken_rate; /* NAN if unknown */
    double executions; /* NAN unless they were counted */
    double cycles;     /* that all those took, by the samples; 0 if unknown */
} Observation;

/*
 * Returns the heat of each instruction. `observed` is by instruction, or NULL. The caller frees it.
 */
InsnHeat *heat_estimate(const Code *code, const Observation *observed);
