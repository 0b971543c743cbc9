/* Fits a start-up cost and an exponent to times at several sizes, and gives a verdict. */
#pragma once

#include "core/base/base.h"

enum {
    MOST_SIZES = 32
};

/* With its 95% interval. What is not known is NAN. */
typedef struct {
    double value, low, high;
} Estimate;

#define NO_ESTIMATE ((Estimate){__builtin_nan(""), __builtin_nan(""), __builtin_nan("")})

/* The trimmed mean of doubles, none of them negative. */
Estimate estimate_of(const GArray *values);

/* The mean time in a run, from the samples that `runs` runs gave together. */
Estimate estimate_of_samples(uint64_t samples, unsigned runs, double period);

typedef struct {
    double size;
    Estimate time;

    /* Filled by growth_fit, where the time stands clear of start-up. */
    double start_up; /* what is taken off the time before it is divided */
    Estimate per_element;
    double jump; /* per element, over the size before; NAN unless that is a clear rise */
} GrowthPoint;

typedef enum {
    GROWTH_INCONCLUSIVE,
    GROWTH_FLAT,
    GROWTH_SUBLINEAR,
    GROWTH_LINEAR,
    GROWTH_SUPERLINEAR,
    GROWTH_VERDICTS,
} GrowthVerdict;

const char *growth_verdict_name(GrowthVerdict verdict);

typedef enum {
    FIGURE_OF_COMMAND,  /* seconds, with the start of the process in them */
    FIGURE_OF_FUNCTION, /* seconds */
    FIGURE_OF_HARNESS,  /* in a unit that is not known */
} FigureKind;

typedef struct {
    GrowthVerdict verdict;
    Estimate exponent;
    double start_up;
    const char *doubt; /* why it is inconclusive, or NULL */
    uint32_t fitted; /* bit i is set if the exponent, or its bound, is the slope through point i */
} Growth;

static inline unsigned growth_fitted_sizes(const Growth *growth)
{
    return (unsigned)__builtin_popcount(growth->fitted);
}

/* Takes two or more points, by ascending size. */
Growth growth_fit(GrowthPoint *points, unsigned count, FigureKind kind);

/* The most time that each element beyond the first size can have cost. */
double growth_most_per_element(const GrowthPoint *first, const GrowthPoint *last);
