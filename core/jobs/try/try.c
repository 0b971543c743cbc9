/* Times what is proposed against the original, and ranks it. */
#include "core/jobs/try/try.h"

/*
 * Parts of the remaining budget: for the builds and for a layout, when other trials follow; and for
 * timing the winners together.
 */
static const double BUILD_PART = 0.5, LAYOUT_PART = 0.5, TOGETHER_PART = 0.25;

static void time_functions(const TrialReport *result, Reference *reference)
{
    Experiment *experiment = result->experiment;
    g_autoptr(GPtrArray) candidates = g_ptr_array_new(), functions = g_ptr_array_new();
    bool may_combine = result->layout;
    pointers_each (Trial, trial, result->trials) {
        if (!trial_is_of_function(trial))
            continue;
        Variant *variant = variant_new(reference, &trial->cure, 1);
        trial->candidate = experiment_add(experiment, variant_original_of(variant), variant);
        unsigned number;
        if (!g_ptr_array_find_with_equal_func(functions, &trial->cure->location, location_equal,
                                              &number)) {
            number = functions->len;
            g_ptr_array_add(functions, &trial->cure->location);
        }
        /* A bypass goes with any offset, so it has a group of its own beside its function's. */
        trial->candidate->group = 2 * (number + 1) + (trial->kind == TRIAL_BYPASS);
        g_ptr_array_add(candidates, trial->candidate);
        may_combine |= trial->candidate->group != ((Candidate *)candidates->pdata[0])->group;
    }
    const Bench *bench = experiment->bench;
    experiment->reserve =
        may_combine ? TOGETHER_PART * MAX(bench->state.budget - bench_elapsed(bench), 0) : 0;
    experiment_decide(experiment, candidates);
}

static const char *why_undecided(const Trial *trial, double threshold)
{
    const Interval *interval = &trial->candidate->interval;
    return interval->doubt      ? "the interval may hide a difference, as a warning explains"
           : interval->high < 1 ? "it looks slower, though perhaps by less than --threshold"
           : interval->high <= 1 + threshold ? "it gains too little to matter, if anything"
           : interval->low > 1 && interval->speedup < 1 + threshold
               ? "it looks faster, but by less than --threshold"
           : interval->low > 1 ? "it looks faster, but that needs a 99% interval above 1"
                               : "the interval is too wide to tell";
}

static void judge(Trial *trial, const Experiment *experiment)
{
    const Candidate *candidate = trial->candidate;
    const Interval *interval = &candidate->interval;
    if (candidate->verdict == VERDICT_NOT_TRIED) {
        const char *refusal = candidate_refusal(candidate);
        trial->reason = refusal ? refusal
                        : warnings_find(experiment->warnings, "copy-limit")
                            ? "the copies had reached their limit of 2 GiB"
                            : "there was no time left for it";
    } else if (candidate->verdict != VERDICT_FASTER && interval->high < trial->swept.low) {
        trial->reason = "the copy gains less than the sweep did; it pays for moving the function, "
                        "which a change to the source would not";
    } else if (candidate->verdict == VERDICT_INCONCLUSIVE) {
        trial->reason = why_undecided(trial, experiment->bench->options.threshold);
    }
    /* The cure keeps the sweep's gain unless whole runs confirmed it, since a few runs say less. */
    if (!isnan(interval->low) &&
        (candidate->verdict == VERDICT_FASTER || isnan(trial->swept.low))) {
        trial->cure->gain = (Gain){interval->low, interval->high, BASIS_TIMED};
        trial->cure->speedup = interval->speedup;
    }
}

/*
 * The sort key of a trial. A winner that source can give leads, unless another is clearly faster.
 */
static double merit_of(const Trial *trial)
{
    const Candidate *candidate = trial->candidate;
    if (candidate->verdict == VERDICT_FASTER && trial_is_of_function(trial) &&
        trial->cure->source.reproducible)
        return candidate->interval.high;
    return candidate->interval.pairs ? candidate->interval.speedup : 0;
}

static int winners_first(const void *left, const void *right)
{
    const Trial *one = *(Trial *const *)left, *other = *(Trial *const *)right;
    const Candidate *a = one->candidate, *b = other->candidate;
    if ((a->verdict == VERDICT_FASTER) != (b->verdict == VERDICT_FASTER))
        return a->verdict == VERDICT_FASTER ? -1 : 1;
    if (a->verdict != VERDICT_FASTER && a->group / 2 != b->group / 2)
        return COMPARE(a->group, b->group);
    return COMPARE(merit_of(other), merit_of(one));
}

static void list_cures(const TrialReport *result)
{
    pointers_each (Trial, trial, result->trials)
        g_ptr_array_add(result->listed, trial->cure);
    g_autoptr(GPtrArray) advised = cure_set_ranked(result->cures);
    pointers_each (Cure, cure, advised)
        if (cure->worth_trying && !g_ptr_array_find(result->listed, cure, NULL)) {
            cure_read_source(cure);
            g_ptr_array_add(result->listed, cure);
        }
}

static void conclude(TrialReport *result)
{
    const Experiment *experiment = result->experiment;
    const Bench *bench = experiment->bench;
    bool has_run = false;
    pointers_each (Trial, trial, result->trials) {
        has_run |= !candidate_refusal(trial->candidate);
        judge(trial, experiment);
    }
    g_ptr_array_sort(result->trials, winners_first);
    const Trial *first = result->trials->len ? result->trials->pdata[0] : NULL;
    result->best = first && first->candidate->verdict == VERDICT_FASTER ? first : NULL;
    list_cures(result);
    if (has_run && !bench->state.interrupted && !result->best &&
        bench->state.budget < 12 * experiment->pair_seconds)
        warn(experiment->warnings, "small-budget",
             "A pair of runs takes %.2g s, so few fit the budget. Shorten the command, or raise "
             "--budget.",
             experiment->pair_seconds);
}

TrialReport *trials_run(const Study *study, Reference *reference, const TryOptions *options,
                        GError **error)
{
    Bench *bench = reference->bench;
    bool wants_layout = !bench->results.has_fixed_time && trials_want_layout(study);
    g_autoptr(TrialReport) result = g_new(TrialReport, 1);
    *result = (TrialReport){
        .options = *options,
        .study = study,
        .experiment = experiment_new(reference->bench, 2 * reference->outcome.seconds + 0.005),
        .command = program_phrase(&reference->program),
        .trials = g_ptr_array_new_with_free_func(g_free),
        .cures = cure_set_copy(study->cures),
        .sweeps = g_array_copy(study->sweeps),
        .new_sweeps = g_ptr_array_new_with_free_func((GDestroyNotify)sweep_free),
        .listed = g_ptr_array_new()};
    array_each (SweepRow, row, result->sweeps) {
        row->advice = cure_set_find(result->cures, row->advice);
        row->bypass = cure_set_find(result->cures, row->bypass);
    }
    warnings_add_some(result->experiment->warnings, study->warnings,
                      (const char *[]){"missing-binary", "anonymous-code", "generated-code",
                                       "few-samples", "no-samples", "privileged-program",
                                       "empty-loop", NULL});
    Experiment *experiment = result->experiment;
    bool moves_functions =
        !bench->results.has_fixed_time && trials_want_functions(study, wants_layout);
    if (options->build && !bench->results.has_fixed_time &&
        !trials_time_builds(result, reference, moves_functions || wants_layout ? BUILD_PART : 1,
                            error))
        return NULL;
    if (wants_layout && !bench->state.interrupted &&
        !trials_time_layouts(result, reference, moves_functions ? LAYOUT_PART : 1, error))
        return NULL;
    if (moves_functions && !bench->state.interrupted &&
        !trials_propose(result, reference, wants_layout, error))
        return NULL;
    time_functions(result, reference);
    conclude(result);
    trials_time_together(result, reference);
    if (!experiment_finish(experiment, error))
        return NULL;
    result->benchmarks = candidate_benchmarks(result->kept   ? result->kept
                                              : result->best ? result->best->candidate
                                                             : result->layout,
                                              bench);
    return g_steal_pointer(&result);
}

void trial_report_free(TrialReport *result)
{
    if (!result)
        return;
    experiment_free(result->experiment);
    g_ptr_array_unref(result->trials);
    g_ptr_array_unref(result->listed);
    g_array_unref(result->sweeps);
    g_ptr_array_unref(result->new_sweeps);
    g_hash_table_unref(result->cures);
    g_clear_pointer(&result->benchmarks, g_array_unref);
    g_free(result->command);
    g_free(result);
}
