/*
 * Times copies of both commands with their hot code placed alike.
 *
 * Both versions of a function get their hottest loop at the same offset. Two pairs of runs in three
 * go to these placements, spread evenly over the line however few fit the budget. A harness's own
 * functions are left out.
 */
#include "core/stats/placements.h"
#include "core/jobs/compare/comparison.h"
#include "core/profile/symbolize.h"

#include <math.h>

static const double NOTABLE_SHARE = 0.02;

enum {
    WANTED_PLACEMENTS = 16,
    RECENT_RUNS = 3
};

static double seconds_for(const Experiment *experiment, unsigned placements)
{
    return experiment->pair_seconds * (1 + placements + (double)placements / PLACEMENTS_PER_ROUND);
}

static void warn_of_unmoved(const Comparison *result)
{
    array_each (UnmovedFunction, unmoved, result->hot.unmoved)
        if (unmoved_matters(unmoved) && change_share(unmoved->function) >= NOTABLE_SHARE)
            warn(result->experiment->warnings, "not-moved",
                 "%s holds %.0f%% of the time and was not moved, so its luck counts as code: %s.",
                 symbolize_names(change_latest(unmoved->function)->location).name,
                 100 * change_share(unmoved->function), unmoved->reason);
}

bool placements_prepare(Comparison *result, GError **error)
{
    Experiment *experiment = result->experiment;
    HotCode *hot = &result->hot;
    Program programs[2];
    for (int side = 0; side < 2; side++) {
        const Program *given = &result->sides[side].as_built.program;
        programs[side] = (Program){given->words, NULL, given->server};
    }
    if (!hot_code_find(hot, experiment->bench, programs, error))
        return false;
    if (hot->obstacle)
        return true;
    bench_make_room(experiment->bench, seconds_for(experiment, WANTED_PLACEMENTS));
    if (!bench_has_time(experiment->bench, seconds_for(experiment, FEWEST_PLACEMENTS))) {
        hot->obstacle = g_strdup_printf(
            "A pair of runs takes %.2g s, so other alignments do not fit the budget. Shorten the "
            "commands, or use --budget %.0f or more.",
            experiment->pair_seconds,
            ceil(bench_elapsed(experiment->bench) + seconds_for(experiment, WANTED_PLACEMENTS)));
        return true;
    }
    Variant *first[2];
    if (!hot_code_check(hot, first, error))
        return false;
    if (!hot->obstacle) {
        result->placements[0].candidate = experiment_add(experiment, first[0], first[1]);
        warn_of_unmoved(result);
    }
    return true;
}

/* The machine drifts, so a placement is set against the latest runs of A as built. */
static double recent_cost(const Comparison *result)
{
    const GArray *figures = result->sides[0].figures;
    unsigned count = MIN(figures->len, RECENT_RUNS);
    g_autoptr(GArray) recent = g_array_append_vals(
        array_new(double), array_at(figures, double, figures->len - count), count);
    return bench_higher_is_better(result->experiment->bench) ? 1 / median_of(recent)
                                                             : median_of(recent);
}

/* Each pair's copies are written for it and removed after, as 128 large files would fill a disk. */
void placements_time(Comparison *result, unsigned turn)
{
    Experiment *experiment = result->experiment;
    HotCode *hot = &result->hot;
    unsigned index = turn % PLACEMENTS;
    Placement *placement = &result->placements[index];
    if (!placement->candidate)
        placement->candidate = experiment_add(experiment, hot_code_placement(hot, 0, index),
                                              hot_code_placement(hot, 1, index));
    Variant *variants[2] = {placement->candidate->baseline, placement->candidate->variant};
    Outcome outcomes[2];
    variant_write(variants[0]);
    variant_write(variants[1]);
    bool is_timed = experiment_time_pair(experiment, placement->candidate, outcomes);
    for (int side = 0; side < 2; side++) {
        variant_discard(variants[side]);
        if (variants[side]->refusal)
            hot_code_refuse(hot, side, variants[side]->refusal);
        if (is_timed && !placement->costs[side])
            placement->costs[side] = array_new(double);
        if (is_timed)
            array_push(placement->costs[side], double,
                       log(bench_cost(experiment->bench, &outcomes[side]) / recent_cost(result)));
    }
    result->placement_count =
        hot->obstacle ? 0 : MAX(result->placement_count, is_timed ? index + 1 : 0);
}

void placements_conclude(Comparison *result)
{
    for (int side = 0; side < 2; side++) {
        Interval costs[PLACEMENTS];
        for (unsigned i = 0; i < result->placement_count; i++) {
            Placement *placement = &result->placements[i];
            placement->candidate->interval = interval_of(placement->candidate->gains);
            costs[i] = placement->relative[side] = interval_of(placement->costs[side]);
        }
        result->sides[side].spread = spread_of(costs, result->placement_count);
    }
}
