/* The mean gain over the 64 offsets of a line, from pairs that were timed at some of them. */
#pragma once

#include "core/stats/interval.h"

/* The bits of the index reversed, so that any 2^n from the first on are spread evenly. */
unsigned placement_position(unsigned index);

/*
 * `gains` has an array for each of the first `count` placements, as interval_of takes them. A
 * placement counts once however often it was timed, because more runs cannot average its luck away.
 */
Interval interval_over_placements(GArray *const *gains, unsigned count);

/* The slowest over the fastest, less 1 and less what noise adds. NAN if noise could be all of it.
 */
double spread_of(const Interval *placements, unsigned count);
