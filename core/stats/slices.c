/*
 * Each slice is compared with the 15 around it, and a placement's cost is the 20% trimmed mean of
 * those log ratios. If the trimmed slices recur in both runs or at neighbouring offsets, the plain
 * mean is used instead, without slices over three times as long as their neighbours.
 */
#include "core/stats/slices.h"

#include "core/stats/interval.h"

#include <math.h>

enum {
    NEIGHBOURS = 16, /* slices that are taken to meet the same state of the machine */
    FEWEST_NEIGHBOURS = 6,
    FEWEST_SLICES = 2, /* of each placement, in each half */
    REFINEMENTS = 5,
    WEIGHT_STEPS = 4,
    SHORTEST_PART = 8, /* of the median; shorter slices were still finding their length */
    LONGEST_MULTIPLE = 3
};

/* A correlation that 65 unrelated values reach about once in 1,000 times. */
static const double BEYOND_CHANCE = 0.38;

double slices_median_cycles(const GArray *slices)
{
    g_autoptr(GArray) cycles = array_new(double);
    array_each (Slice, slice, slices)
        if (slice->cycles && slice->ticks)
            array_push(cycles, double, slice->cycles);
    return median_of(cycles);
}

double slices_cycles(const GArray *slices)
{
    double median = slices_median_cycles(slices), sum = 0;
    array_each (Slice, slice, slices)
        sum += slice->cycles <= LONGEST_MULTIPLE * median ? slice->cycles : median;
    return isnan(median) ? 0 : sum;
}

/* NAN for a slice that says nothing. */
static double *log_costs(const GArray *slices, unsigned length, unsigned placements)
{
    double *logs = g_new(double, length), least = slices_median_cycles(slices) / SHORTEST_PART;
    for (unsigned i = 0; i < length; i++) {
        const Slice *slice = i < slices->len ? array_at(slices, Slice, i) : NULL;
        logs[i] = slice && slice->ticks && slice->cycles > least && slice->placement < placements
                      ? log((double)slice->cycles / slice->ticks)
                      : NAN;
    }
    return logs;
}

/* What is left of each slice's cost once its placement's and its neighbours' are taken off. */
static void find_residuals(const GArray *slices, const double *logs, unsigned length,
                           const double *costs, double *residuals)
{
    g_autoptr(GArray) near = array_new(double);
    for (unsigned first = 0; first < length; first += NEIGHBOURS) {
        unsigned after = MIN(first + NEIGHBOURS, length);
        g_array_set_size(near, 0);
        for (unsigned i = first; i < after; i++) {
            residuals[i] =
                isnan(logs[i]) ? NAN : logs[i] - costs[array_at(slices, Slice, i)->placement];
            if (!isnan(logs[i]))
                g_array_append_val(near, residuals[i]);
        }
        double centre = near->len >= FEWEST_NEIGHBOURS ? trimmed_mean_of(near) : NAN;
        for (unsigned i = first; i < after; i++)
            residuals[i] -= centre;
    }
}

static double less_its_pair(double own, double pair, double weight)
{
    return isnan(pair) ? own : own - weight * pair;
}

/* Near 1 if both halves did the same work and that is what varies; 0 if only the machine does. */
static double weight_of_pairs(double *const residuals[2], unsigned length)
{
    g_autoptr(GArray) sizes = array_new(double);
    double best = 0, least = INFINITY;
    for (int step = 0; step <= WEIGHT_STEPS; step++) {
        double weight = (double)step / WEIGHT_STEPS;
        g_array_set_size(sizes, 0);
        for (unsigned i = 0; i < length; i++)
            if (!isnan(residuals[0][i]))
                array_push(sizes, double,
                           fabs(less_its_pair(residuals[0][i], residuals[1][i], weight)));
        double spread = median_of(sizes);
        if (spread < least) {
            least = spread;
            best = weight;
        }
    }
    return best;
}

static bool refine(const GArray *slices, const double *own, const double *pairs, double weight,
                   unsigned placements, double *costs)
{
    g_autoptr(GPtrArray) errors = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    while (errors->len < placements)
        g_ptr_array_add(errors, array_new(double));
    for (unsigned i = 0; i < slices->len; i++)
        if (!isnan(own[i]))
            array_push(errors->pdata[array_at(slices, Slice, i)->placement], double,
                       less_its_pair(own[i], pairs[i], weight));
    for (unsigned placement = 0; placement < placements; placement++) {
        if (((GArray *)errors->pdata[placement])->len < FEWEST_SLICES)
            return false;
        costs[placement] += trimmed_mean_of(errors->pdata[placement]);
    }
    return true;
}

/* By how much each placement's plain mean, weighted by time, exceeds its trimmed one. */
static GArray *find_excesses(const GArray *slices, const double *own, const double *pairs,
                             double weight, unsigned placements)
{
    g_autofree double *expected = g_new0(double, placements), *taken = g_new0(double, placements);
    for (unsigned i = 0; i < slices->len; i++) {
        const Slice *slice = array_at(slices, Slice, i);
        double error = less_its_pair(own[i], pairs[i], weight);
        if (!(fmax(fabs(own[i]), fabs(error)) < log(LONGEST_MULTIPLE)))
            continue;
        expected[slice->placement] += slice->cycles / exp(own[i]);
        taken[slice->placement] += slice->cycles / exp(own[i] - error);
    }
    GArray *excesses = array_new(double);
    for (unsigned i = 0; i < placements; i++)
        array_push(excesses, double, expected[i] > 0 ? log(taken[i] / expected[i]) : 0);
    return excesses;
}

/* Of each value in the first with the one that is `lag` further on in the second. */
static double correlation_of(const GArray *first, const GArray *second, unsigned lag)
{
    double first_mean = mean_of(first), second_mean = mean_of(second), sum = 0;
    for (unsigned i = 0; i < first->len; i++)
        sum += (g_array_index(first, double, i) - first_mean) *
               (g_array_index(second, double, (i + lag) % second->len) - second_mean);
    return sum / (first->len - 1) / sqrt(variance_of(first) * variance_of(second));
}

/*
 * A placement may cost only now and then, as while another thread shares the core, and trimming
 * would hide that. Such a cost recurs in both halves or at neighbouring offsets; noise does not.
 */
static void restore_trimmed_costs(const GArray *const halves[2], double *const residuals[2],
                                  double weight, unsigned placements, double *const costs[2])
{
    g_autoptr(GArray)
        first = find_excesses(halves[0], residuals[0], residuals[1], weight, placements),
        second = find_excesses(halves[1], residuals[1], residuals[0], weight, placements);
    if (!(correlation_of(first, second, 0) > BEYOND_CHANCE ||
          correlation_of(first, first, 1) > BEYOND_CHANCE ||
          correlation_of(second, second, 1) > BEYOND_CHANCE))
        return;
    for (unsigned i = 0; i < placements; i++) {
        costs[0][i] += g_array_index(first, double, i);
        costs[1][i] += g_array_index(second, double, i);
    }
}

bool slices_estimate(const GArray *const halves[2], unsigned placements, double *const costs[2])
{
    unsigned length = MAX(MAX(halves[0]->len, halves[1]->len), 1);
    g_autofree double *first = log_costs(halves[0], length, placements),
                      *second = log_costs(halves[1], length, placements),
                      *room = g_new(double, 2 * (size_t)length);
    const double *logs[] = {first, second};
    double *const residuals[] = {room, room + length};
    for (int half = 0; half < 2; half++) {
        memset(costs[half], 0, placements * sizeof(double));
        find_residuals(halves[half], logs[half], length, costs[half], residuals[half]);
    }
    double weight = 0;
    for (int round = 0; round < REFINEMENTS; round++) {
        weight = round ? weight_of_pairs(residuals, length) : 0;
        for (int half = 0; half < 2; half++) {
            if (!refine(halves[half], residuals[half], residuals[!half], weight, placements,
                        costs[half]))
                return false;
            find_residuals(halves[half], logs[half], length, costs[half], residuals[half]);
        }
    }
    restore_trimmed_costs(halves, residuals, weight, placements, costs);
    return true;
}
