#include "core/stats/placements.h"

#include <math.h>

enum {
    POSITION_BITS = 6
};

unsigned placement_position(unsigned index)
{
    unsigned position = 0;
    for (unsigned bit = 0; bit < POSITION_BITS; bit++)
        position = position << 1 | (index >> bit & 1);
    return position;
}

/*
 * The mean is not trimmed: a slow placement is no spoiled run, but as likely as any other. Offsets
 * are sampled evenly, so the error follows from how neighbours differ, and not from the whole
 * spread (Wolter, Introduction to Variance Estimation, chapter 8).
 */
Interval interval_over_placements(GArray *const *gains, unsigned count)
{
    g_autoptr(GArray) means = array_new(double), in_order = array_new(double);
    double weights = 0, squares = 0;
    for (unsigned position = 0; position < 1U << POSITION_BITS; position++) {
        const GArray *own =
            placement_position(position) < count ? gains[placement_position(position)] : NULL;
        if (!own || !own->len)
            continue;
        array_push(means, double, mean_of(own));
        g_array_append_vals(in_order, own->data, own->len);
        weights += 1.0 / own->len;
    }
    unsigned pairs = in_order->len;
    if (!pairs)
        return NO_INTERVAL;
    const double *gain = array_at(in_order, double, 0);
    for (unsigned i = 0; i < pairs; i++)
        squares += pow(gain[i] - gain[(i + 1) % pairs], 2);
    return interval_around(mean_of(means), sqrt(squares / (2 * pairs) * weights) / means->len,
                           2 * (pairs - 1) / 3, pairs);
}

double spread_of(const Interval *placements, unsigned count)
{
    g_autoptr(GArray) costs = array_new(double);
    double noise = 0, least = INFINITY, most = -INFINITY;
    unsigned freedom = 0;
    for (const Interval *placement = placements; placement < placements + count; placement++) {
        array_push(costs, double, log(placement->speedup));
        least = MIN(least, log(placement->speedup));
        most = MAX(most, log(placement->speedup));
        noise += pow(interval_error(placement), 2) / count;
        freedom += placement->freedom;
    }
    if (!is_significant(most - least, sqrt(2 * noise), freedom, count * (count - 1) / 2))
        return NAN;
    return exp((most - least) * sqrt(MAX(1 - noise / variance_of(costs), 0))) - 1;
}
