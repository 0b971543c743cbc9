/* What an average iteration (a trip) of a loop demands of the core, wherever the loop lies. */
#pragma once

#include "core/model/heat.h"

struct Trip {
    int loop;      /* inner loops that seldom repeat count as part of it */
    double weight; /* of its hottest block */
    double uops;
    double distinct_uops;    /* the same, with an inner loop's counted once */
    double jumps;            /* taken branches, each of which starts a new fetch */
    double fewest_crossings; /* of 64-byte boundaries, at the best offset */
    double back_end;         /* cycles that dependencies and the execution units need */
    double surprises;        /* branches that go their rarer way */
    double cycles;           /* what it really took; NAN unless it was counted and sampled */
    double repeats;          /* each time that the loop is entered; NAN if unknown */
    double calls;
    bool has_profile;
};

/* Gives each instruction in a loop its trip. `trips` has room for each loop, with its `repeats`. */
void trips_estimate(const Code *code, const Observation *observed, InsnHeat *heat, Trip *trips);

/* In back_end.c. */
double back_end_cycles(const Code *code, const InsnHeat *heat, const Trip *trip);

/* With more uops a trip, the queues between front end and back end hide a lost fetch cycle. */
enum {
    LARGE_TRIP_UOPS = 96
};

/* A loop's trip. Its weight is 0 if the loop is cold, or counts as part of its parent. */
static inline const Trip *heat_trip(const Code *code, const InsnHeat *heat, int loop)
{
    return (const Trip *)(heat + code->insns->len) + loop;
}
