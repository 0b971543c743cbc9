/* How much code holds a program's time, beside what the front end's caches can hold. */
#pragma once

#include "core/base/base.h"

enum {
    FOOTPRINT_PARTS = 3
};

/* The parts of the time that a footprint is given for. */
static const double FOOTPRINT_SHARES[FOOTPRINT_PARTS] = {0.5, 0.9, 0.99};

/* How the time is spread over one unit of code: 64-byte lines, or pages. */
typedef struct {
    double holding[FOOTPRINT_PARTS]; /* how many of the hottest hold each part of the time */
    /* The time in those that no sample hit. */
    double unseen_share;
    double share_beyond; /* the time outside the hottest `capacity` */
    unsigned seen;       /* how many were sampled */
} Spread;

/* Whether a figure is likely too low, because much of it rests on units that no sample hit. */
static inline bool spread_is_lower_bound(const Spread *spread, unsigned part)
{
    return 1 - FOOTPRINT_SHARES[part] < spread->unseen_share / 5;
}

typedef enum {
    FIT_UNKNOWN, /* too few samples, or capacities that are not known */
    FIT_WITHIN,
    FIT_BEYOND
} Fit;

/* Its figures are NAN without samples. */
typedef struct {
    Spread lines, pages;
    double uop_cache_lines; /* that cache's capacity in lines of this code; NAN if it has none */
    bool exceeds_uop_cache, exceeds_l1i, exceeds_itlb;
    Fit fit;
} Footprint;
