/* Counts the modules that matter, lays them out afresh, and times that against the original. */
#include "core/jobs/count/count.h"
#include "core/jobs/try/try.h"
#include "core/profile/runs.h"

static const double LEAST_SHARE = 0.02;

/* Code this large has gained from a new layout even where it fits the caches, by fewer taken
 * branches. */
static const double FEWEST_LINES = 100;

enum {
    FEWEST_PAIRS = 4, /* even past the budget: fewer could prove nothing */
    USUAL_PAIRS = 16,
    MOST_PAIRS = 200
};

bool trials_want_layout(const Study *study)
{
    if (study->scope.symbol)
        return false;
    return study->counting.has_counts || study->footprint.fit == FIT_BEYOND ||
           (study->profile->total.samples >= FEW_SAMPLES &&
            study->footprint.lines.holding[1] >= FEWEST_LINES);
}

static bool has_runs(const Profile *profile)
{
    pointers_each (Module, module, profile->modules)
        if (module->runs->len)
            return true;
    return false;
}

static bool add_counts(TrialReport *result, Reference *reference, GError **error)
{
    Profile *profile = result->study->profile;
    bench_tell(reference->bench, "counting its branches, to reorder its code");
    Counts *counts = count_run(reference, profile, &(CountRequest){false, LEAST_SHARE},
                               result->experiment->warnings, error);
    if (!counts)
        return false;
    GPtrArray *modules = g_ptr_array_new();
    pointers_each (ModuleCounts, counted, counts->modules) {
        Module *found = NULL;
        pointers_each (Module, module, profile->modules)
            found = !found && g_str_equal(module->path, counted->path) ? module : found;
        g_ptr_array_add(modules, found);
    }
    profile_add_counts(profile, counts, modules);
    profile_apply_counts(profile);
    warn(result->experiment->warnings, "trained-on-timed-input",
         "The layout was made for the very run that timed it, and other inputs may gain less. To "
         "train on another, pass its 'record --count' with -i.");
    return true;
}

static GPtrArray *plan_layouts(const TrialReport *result, Reference *reference)
{
    const Study *study = result->study;
    GPtrArray *cures = g_ptr_array_new();
    pointers_each (Module, module, study->profile->modules) {
        if (!module->runs->len || !module->image ||
            !(profile_share(study->profile, module->time) >= LEAST_SHARE) ||
            (study->scope.module && !module_matches(module, study->scope.module)))
            continue;
        const char *name = module->name;
        if (cures->len && result->options.one_module) {
            warn(result->experiment->warnings, "one-module",
                 "--save keeps one file, so %s was left as it is; --save-dir keeps several.", name);
            continue;
        }
        g_autoptr(GError) refusal = NULL;
        Survey *survey = reference_survey(reference, module, &refusal);
        if (!survey) {
            warn(result->experiment->warnings, "not-laid-out", "%s cannot be reordered: %s.", name,
                 refusal->message);
            continue;
        }
        Cure *cure = cure_set_add(result->cures, study_new_layout(study, module));
        rewrite_plan_layout(survey, cure, study->scope.cpus, result->options.binds_own_calls);
        g_ptr_array_add(cures, cure);
    }
    return cures;
}

bool trials_time_layouts(TrialReport *result, Reference *reference, double part, GError **error)
{
    Experiment *experiment = result->experiment;
    Bench *bench = reference->bench;
    if (!has_runs(result->study->profile) && !add_counts(result, reference, error))
        return false;
    g_autoptr(GPtrArray) cures =
        bench->state.interrupted ? g_ptr_array_new() : plan_layouts(result, reference);
    if (!cures->len)
        return true;
    Variant *variant = variant_new(reference, (Cure **)cures->pdata, cures->len);
    Candidate *candidate = result->layout =
        experiment_add(experiment, variant_original_of(variant), variant);
    pointers_each (Cure, cure, cures) {
        Trial *trial = g_new(Trial, 1);
        *trial = (Trial){
            .kind = TRIAL_LAYOUT, .cure = cure, .swept = NO_INTERVAL, .candidate = candidate};
        g_ptr_array_add(result->trials, trial);
    }
    if (experiment_admit(experiment, candidate)) {
        bench_make_room(bench, USUAL_PAIRS * experiment->pair_seconds / part);
        bench_tell(bench, "timing the new layout");
        experiment_confirm(
            experiment, candidate,
            (unsigned)CLAMP(part * experiment_pairs_left(experiment), FEWEST_PAIRS, MOST_PAIRS));
    }
    return true;
}
