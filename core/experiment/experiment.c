#include "core/experiment/experiment.h"

#include <math.h>

static void candidate_free(void *candidate)
{
    g_array_unref(((Candidate *)candidate)->gains);
    g_ptr_array_unref(((Candidate *)candidate)->figures);
    g_free(candidate);
}

Experiment *experiment_new(Bench *bench, double pair_seconds)
{
    Experiment *experiment = g_new(Experiment, 1);
    *experiment = (Experiment){.bench = bench,
                               .candidates = g_ptr_array_new_with_free_func(candidate_free),
                               .pair_seconds = pair_seconds,
                               .warnings = warnings_new()};
    return experiment;
}

void experiment_free(Experiment *experiment)
{
    if (!experiment)
        return;
    g_ptr_array_unref(experiment->candidates);
    g_ptr_array_unref(experiment->warnings);
    g_clear_error(&experiment->error);
    g_free(experiment);
}

Candidate *experiment_add(Experiment *experiment, Variant *baseline, Variant *variant)
{
    Candidate *candidate = g_new(Candidate, 1);
    *candidate = (Candidate){baseline, variant, array_new(double),
                             g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref),
                             .interval = NO_INTERVAL};
    g_ptr_array_add(experiment->candidates, candidate);
    return candidate;
}

bool experiment_admit(Experiment *experiment, Candidate *candidate)
{
    return !experiment->error && variant_build(candidate->baseline, &experiment->error) &&
           !candidate_refusal(candidate) && variant_build(candidate->variant, &experiment->error) &&
           !candidate_refusal(candidate);
}

static bool run_pair(Experiment *experiment, Candidate *candidate, Outcome outcomes[2])
{
    Bench *bench = experiment->bench;
    GError **error = &experiment->error;
    double before = bench_elapsed(bench);
    if (*error || bench->state.interrupted || candidate_refusal(candidate) ||
        !variant_freshen(candidate->baseline, bench, error) ||
        !variant_freshen(candidate->variant, bench, error))
        return false;
    Program programs[2] = {candidate->baseline->program, candidate->variant->program};
    if (!bench->operations->run_pair(bench, programs, outcomes, error))
        return false;
    double seconds = bench_elapsed(bench) - before, *estimate = &experiment->pair_seconds;
    *estimate = *estimate > 0 ? *estimate + (seconds - *estimate) / 4 : seconds;
    return true;
}

bool experiment_time_pair(Experiment *experiment, Candidate *candidate, Outcome outcomes[2])
{
    Bench *bench = experiment->bench;
    GError **error = &experiment->error;
    int excuses = 0;
    do {
        if (!run_pair(experiment, candidate, outcomes))
            return false;
    } while (excuses++ < MOST_EXCUSES &&
             (variant_is_excused(candidate->baseline, bench, &outcomes[0], true) ||
              variant_is_excused(candidate->variant, bench, &outcomes[1], true)));
    if (!variant_check(candidate->baseline, bench, &outcomes[0], error) ||
        !variant_check(candidate->variant, bench, &outcomes[1], error) ||
        candidate_refusal(candidate))
        return false;
    return candidate_add_pair(candidate, bench, outcomes, error);
}

void candidate_forget(Candidate *candidate)
{
    g_array_set_size(candidate->gains, 0);
    g_ptr_array_set_size(candidate->figures, 0);
}

bool experiment_seeks_precision(Experiment *experiment, const Candidate *candidate)
{
    enum {
        FEWEST_PAIRS = 10 /* fewer could agree by chance, and stop it too soon */
    };
    Bench *bench = experiment->bench;
    Interval whole = interval_of(candidate->gains);
    double reach = whole.high / whole.speedup - 1, pairs = whole.pairs;
    g_autoptr(GArray) rows = candidate_benchmarks(candidate, bench);
    array_each (BenchmarkRow, row, rows)
        reach = fmax(reach, row->interval.high / row->interval.speedup - 1);
    if (pairs >= FEWEST_PAIRS && reach <= bench->options.precision)
        return false;
    double more = pairs < FEWEST_PAIRS ? FEWEST_PAIRS - pairs
                                       : 1 + pairs * (pow(reach / bench->options.precision, 2) - 1);
    double seconds = more * experiment->pair_seconds + experiment->reserve;
    if (experiment_pairs_left(experiment) < 1)
        bench_make_room(bench, seconds);
    if (experiment_pairs_left(experiment) >= 1)
        return true;
    if (!bench->state.interrupted && !experiment->error)
        warn(experiment->warnings, "precision-not-reached",
             "The budget ran out before %s was within %g%%; about --budget %.0f would reach that.",
             rows->len > 1 ? "every benchmark's interval" : "the interval",
             100 * bench->options.precision, ceil(bench_elapsed(bench) + seconds));
    return false;
}

void experiment_confirm(Experiment *experiment, Candidate *candidate, unsigned pairs)
{
    const Bench *bench = experiment->bench;
    Outcome outcomes[2];
    g_autoptr(GArray) searched = g_array_copy(candidate->gains);
    candidate_forget(candidate);
    while ((bench->options.precision > 0 ? experiment_seeks_precision(experiment, candidate)
                                         : pairs--) &&
           experiment_pairs_left(experiment) >= 0 &&
           experiment_time_pair(experiment, candidate, outcomes))
        continue;
    if (candidate_refusal(candidate))
        return;
    Interval interval = interval_of(candidate->gains);
    Verdict verdict = verdict_of(interval, bench->options.threshold);
    /* A confirmation that was cut short proves nothing, so the earlier pairs are put back. */
    if (verdict == VERDICT_INCONCLUSIVE &&
        (searched->len ? bench->state.interrupted || interval.pairs < 2 : !interval.pairs)) {
        g_array_append_vals(candidate->gains, searched->data, searched->len);
        return;
    }
    candidate->confirmed = true;
    candidate_judge(candidate, bench, interval);
}

double experiment_pairs_left(const Experiment *experiment)
{
    const Bench *bench = experiment->bench;
    return experiment->error || bench->state.interrupted || !bench_has_time(bench, 0)
               ? -1
               : MAX(bench->state.budget - experiment->reserve - bench_elapsed(bench), 0) /
                     experiment->pair_seconds;
}

bool experiment_finish(Experiment *experiment, GError **error)
{
    const Bench *bench = experiment->bench;
    if (experiment->error && !bench->state.interrupted) {
        g_propagate_error(error, g_steal_pointer(&experiment->error));
        return false;
    }
    experiment->method = bench_method(bench);
    warnings_add_all(experiment->warnings, bench->results.warnings);
    pointers_each (Candidate, candidate, experiment->candidates)
        candidate_warn(candidate, bench, experiment->warnings);
    if (bench->state.interrupted)
        warn(experiment->warnings, "interrupted",
             "The timing was interrupted, so its figures rest on fewer runs.");
    return true;
}
