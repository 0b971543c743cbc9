#include "core/jobs/compare/comparison.h"

#include "core/base/text.h"

#include <math.h>

enum {
    FEWEST_PAIRS = 3,
    ENOUGH_PAIRS = 10,
    PILOT_PAIRS = 6,
    MANY_PAIRS = 2000, /* a comparison that is decided by now ends early */
};

/* These runs warm the caches and size the experiment; their times are not used. */
static bool warm_up(Comparison *result, bool layouts, GError **error)
{
    Bench *bench = result->experiment->bench;
    Program programs[2] = {result->sides[0].as_built.program, result->sides[1].as_built.program};
    Outcome outcomes[2];
    if (!bench_choose_pairing(bench, programs, 2, outcomes, error) ||
        !bench_check(bench, &programs[0], &outcomes[0], false, error) ||
        !bench_check(bench, &programs[1], &outcomes[1], false, error))
        return false;
    bench_foresee(bench, (outcomes[0].seconds + outcomes[1].seconds) / 2, 2 * ENOUGH_PAIRS);
    if (layouts && bench->state.timeout == 0) /* one limit must suit the copies of both */
        bench->state.timeout = 5 + 20 * MAX(outcomes[0].seconds, outcomes[1].seconds);
    for (int side = 0; side < 2 && !bench->state.interrupted; side++)
        fresh_files_choose(&result->sides[side].as_built, bench);
    Outcome again[2];
    if (!experiment_time_pair(result->experiment, result->as_built, again)) {
        if (bench->state.interrupted)
            return *error ? false : fail(error, "interrupted");
        g_clear_error(error);
        for (int side = 0; side < 2; side++)
            fresh_files_check(&result->sides[side].as_built, bench);
        if (!experiment_time_pair(result->experiment, result->as_built, again))
            return false;
    }
    candidate_forget(result->as_built);
    return bench_look_for_fixed_time(bench, &programs[0], &outcomes[0], &again[0], error) &&
           bench_look_for_fixed_time(bench, &programs[1], &outcomes[1], &again[1], error);
}

static bool has_placements(const Comparison *result)
{
    return result->placements[0].candidate && !result->hot.obstacle;
}

static void time_round(Comparison *result, unsigned round)
{
    const Bench *bench = result->experiment->bench;
    Outcome outcomes[2];
    if (!experiment_time_pair(result->experiment, result->as_built, outcomes))
        return;
    for (int side = 0; side < 2; side++)
        array_push(result->sides[side].figures, double,
                   bench_has_metric(bench) ? outcomes[side].metric
                                           : bench_cost(bench, &outcomes[side]));
    for (unsigned i = 0; i < PLACEMENTS_PER_ROUND && has_placements(result); i++)
        placements_time(result, round * PLACEMENTS_PER_ROUND + i);
}

/*
 * Tells the user if the noise needs a larger budget. It changes no run, so it cannot bias the
 * result.
 */
static void foresee_noise(const Comparison *result, double pairs)
{
    const Bench *bench = result->experiment->bench;
    Interval pilot = interval_of(result->as_built->gains);
    double deviation = interval_error(&pilot) * sqrt(pilot.pairs),
           wanted =
               bench->options.precision > 0 ? bench->options.precision : bench->options.threshold;
    double reach = 2 * deviation / sqrt(MAX(pairs, 1));
    if (wanted > 0 && reach > wanted && pairs > pilot.pairs &&
        (bench->options.precision > 0 ? !bench->options.is_budget_open
                                      : fabs(log(pilot.speedup)) < 1.5 * reach))
        bench_tell(bench,
                   "with this noise the interval will be about %.1f%% each way; --budget %.0f "
                   "would bring it to %g%%",
                   100 * reach, ceil(bench->state.budget * pow(reach / wanted, 2)), 100 * wanted);
}

/*
 * Times pairs until the budget ends, since stopping on a good result would bias the interval. The
 * only early stop is after MANY_PAIRS.
 */
static void time_rounds(Comparison *result, bool layouts)
{
    Experiment *experiment = result->experiment;
    const Bench *bench = experiment->bench;
    double round_seconds = 0;
    for (unsigned round = 0; !experiment->error && !bench->state.interrupted; round++) {
        double before = bench_elapsed(bench),
               rounds_left = (bench->state.budget - before) / round_seconds;
        if (round >= FEWEST_PAIRS &&
            !(bench->options.precision > 0
                  ? experiment_seeks_precision(experiment, result->as_built)
                  : rounds_left >= 1))
            break;
        if (round == PILOT_PAIRS)
            foresee_noise(result, round + floor(rounds_left));
        if (round == MANY_PAIRS && bench->options.precision <= 0) {
            comparison_judge(result, layouts);
            if (result->gate.is_decided)
                break;
        }
        time_round(result, round);
        double seconds = bench_elapsed(bench) - before;
        round_seconds = round ? round_seconds + (seconds - round_seconds) / 4 : seconds;
    }
}

/* The sizes to explain: those of the whole, unless only one benchmark's code differs. */
static const Sizes *telling_sizes(const Comparison *result)
{
    const Sizes *telling = result->placement_count ? &result->sizes : NULL;
    array_each (Sizes, sizes, result->benchmark_sizes)
        if (telling && sizes->code_verdict >= VERDICT_FASTER &&
            sizes->code_verdict > telling->code_verdict)
            telling = sizes;
    return telling;
}

static void conclude_layouts(Comparison *result)
{
    if (!result->placement_count && !result->hot.obstacle)
        result->hot.obstacle =
            g_strdup(result->experiment->bench->results.has_fixed_time
                         ? "A command runs for a fixed time."
                         : "It was interrupted before other alignments were timed.");
    placements_conclude(result);
    evidence_gather(&result->evidence, &result->hot, telling_sizes(result));
}

static void conclude(Comparison *result, bool layouts)
{
    const Experiment *experiment = result->experiment;
    const Bench *bench = experiment->bench;
    const Candidate *as_built = result->as_built;
    result->placement_count *= result->placement_count >= FEWEST_PLACEMENTS;
    comparison_judge(result, layouts);
    for (int side = 0; side < 2; side++)
        result->sides[side].cost = median_of(result->sides[side].figures);
    if (!bench->state.interrupted && !bench->results.has_fixed_time &&
        as_built->gains->len < ENOUGH_PAIRS)
        warn(experiment->warnings, "small-budget",
             "A pair of runs takes %.2g s, so only %u pairs fitted the budget. Shorten the "
             "commands, or raise --budget.",
             experiment->pair_seconds, as_built->gains->len);
    if (!bench_has_metric(bench) && !bench->options.has_server &&
        MAX(result->sides[0].cost, result->sides[1].cost) < 0.003)
        warn(experiment->warnings, "mostly-start-up",
             "Both commands end within 3 ms, so this mostly compares how they start. Give them "
             "more work, or use --metric.");
}

Comparison *comparison_run(Bench *bench, const Program programs[2], bool layouts, GError **error)
{
    Experiment *experiment = experiment_new(bench, 0);
    g_autoptr(Comparison) result = g_new(Comparison, 1);
    *result = (Comparison){.experiment = experiment, .benchmark_sizes = array_new(Sizes)};
    for (int side = 0; side < 2; side++)
        result->sides[side] = (Side){.command = program_phrase(&programs[side]),
                                     .as_built.program = programs[side],
                                     .figures = array_new(double),
                                     .spread = NAN};
    result->as_built =
        experiment_add(experiment, &result->sides[0].as_built, &result->sides[1].as_built);
    if (warm_up(result, layouts, &experiment->error) && !bench->results.has_fixed_time &&
        (!layouts || placements_prepare(result, &experiment->error)))
        time_rounds(result, layouts);
    if (!result->as_built->gains->len &&
        !bench->results.has_fixed_time) { /* even after Ctrl-C, there is nothing to report */
        if (experiment->error)
            g_propagate_error(error, g_steal_pointer(&experiment->error));
        else
            (void)fail(error, "interrupted");
        return NULL;
    }
    conclude(result, layouts);
    if (!experiment_finish(experiment, error))
        return NULL;
    if (layouts)
        conclude_layouts(result);
    return g_steal_pointer(&result);
}

void comparison_free(Comparison *comparison)
{
    if (!comparison)
        return;
    experiment_free(comparison->experiment);
    for (Side *side = comparison->sides; side < comparison->sides + 2; side++) {
        g_free(side->command);
        g_array_unref(side->figures);
        g_clear_pointer(&side->as_built.program.stand_ins, g_array_unref);
    }
    for (unsigned i = 0; i < 2 * PLACEMENTS; i++)
        g_clear_pointer(&comparison->placements[i / 2].costs[i % 2], g_array_unref);
    evidence_clear(&comparison->evidence);
    hot_code_clear(&comparison->hot);
    g_array_unref(comparison->benchmark_sizes);
    g_clear_pointer(&comparison->benchmarks, g_array_unref);
    g_free(comparison);
}
