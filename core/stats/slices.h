/* From the timed slices of a sweep to the cost of each placement. docs/trials.md has the method. */
#pragma once

#include "core/base/base.h"

/* Some ticks of a function's work, in one placement. It has 0 cycles if it never ended. */
typedef struct {
    uint32_t cycles, ticks, placement, unused;
} Slice;

/*
 * Fills `costs[half][placement]` with the logarithm of the time per tick, but for a constant in
 * each half. The errors of the two are independent. Slices at one index may be of the same work,
 * which is then allowed for. False if a placement has too few.
 */
bool slices_estimate(const GArray *const halves[2], unsigned placements, double *const costs[2]);

/* The cycles in them, without what seems to be a wait or other work. */
double slices_cycles(const GArray *slices);

/* Of those that ended; NAN if none did. */
double slices_median_cycles(const GArray *slices);
