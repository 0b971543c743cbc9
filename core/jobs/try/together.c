/* Times all the winners at once against the original, so that what is saved is what was timed. */
#include "core/jobs/try/try.h"

#include <math.h>

enum {
    FEWEST_PAIRS = 4,
    MOST_PAIRS = 10
};

/* The trials are sorted best first, so of two winners that conflict the better is kept. */
static GPtrArray *choose_winners(const TrialReport *result)
{
    GPtrArray *cures = g_ptr_array_new();
    pointers_each (Trial, trial, result->trials) {
        const Cure *best = cures->len ? cures->pdata[0] : trial->cure;
        if (trial->candidate->verdict == VERDICT_FASTER && trial->kind != TRIAL_BUILD &&
            (!result->options.one_module || trial->cure->location.module == best->location.module))
            cures_join(cures, trial->cure);
    }
    return cures;
}

void trials_time_together(TrialReport *result, Reference *reference)
{
    Experiment *experiment = result->experiment;
    g_autoptr(GPtrArray) cures = choose_winners(result);
    if (!cures->len)
        return;
    Candidate *layout = result->layout && result->layout->verdict == VERDICT_FASTER ? result->layout
                                                                                    : NULL,
              *together = NULL;
    result->kept = layout;
    if (layout && cures->len == layout->variant->cures->len)
        return;
    if (cures->len == 1) {
        pointers_each (Trial, trial, result->trials)
            result->kept = trial->cure == cures->pdata[0] ? trial->candidate : result->kept;
        return;
    }
    experiment->reserve = 0;
    if (experiment_pairs_left(experiment) >= 0) {
        Variant *variant = variant_new(reference, (Cure **)cures->pdata, cures->len);
        together = experiment_add(experiment, variant_original_of(variant), variant);
        if (experiment_admit(experiment, together))
            experiment_confirm(
                experiment, together,
                (unsigned)CLAMP(experiment_pairs_left(experiment), FEWEST_PAIRS, MOST_PAIRS));
    }
    /* Each won alone, which does not show that moving them all is worth it. */
    double speedup = together && together->interval.pairs > 1 ? together->interval.speedup : NAN;
    const Candidate *alone = layout;
    pointers_each (Trial, trial, result->trials)
        alone = !alone && trial->cure == cures->pdata[0] ? trial->candidate : alone;
    bool is_better =
        together && alone && together->interval.low > 1 && speedup >= alone->interval.speedup;
    result->kept = is_better ? together : alone;
}
