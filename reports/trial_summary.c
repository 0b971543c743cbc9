#include "reports/trial_summary.h"

#include "core/profile/symbolize.h"
#include "reports/verdict.h"

char *trial_layout_phrase(const Trial *trial)
{
    g_autofree char *brief =
        trial_flags(trial) ? g_strdup(trial_flags(trial)) : cure_brief(trial->cure);
    return g_strconcat(brief,
                       trial->kind == TRIAL_PLAN ? " (the model's choice)"
                       : trial->plan             ? " (alternative)"
                                                 : "",
                       NULL);
}

/* By its definition: the position of its first instruction may be in something inlined. */
char *trial_function_phrase(const Trial *trial)
{
    const CureSource *source = &trial->cure->source;
    g_autofree char *position = position_phrase(source->file, source->line);
    return source->line > 0
               ? g_strdup_printf("%s at %s", symbolize(trial->cure->location)->name, position)
               : location_phrase(trial->cure->location);
}

char *trial_modules_phrase(const Candidate *layout)
{
    GString *names = g_string_new(NULL);
    const GPtrArray *cures = layout->variant->cures;
    for (unsigned i = 0; i < cures->len; i++)
        g_string_append_printf(names, "%s%s",
                               !i                   ? ""
                               : i + 1 < cures->len ? ", "
                                                    : " and ",
                               ((Cure *)cures->pdata[i])->location.module->name);
    return g_string_free(names, FALSE);
}

static char *layout_winner_phrase(const Candidate *layout)
{
    g_autofree char *gain = interval_phrase(&layout->interval),
                    *modules = trial_modules_phrase(layout);
    return g_strdup_printf("Faster: %s with the code of %s reordered. Timed against the original "
                           "over %u pairs of runs.",
                           gain, modules, layout->interval.pairs);
}

char *trial_winner_phrase(const Trial *trial)
{
    if (trial->kind == TRIAL_LAYOUT)
        return layout_winner_phrase(trial->candidate);
    if (trial->kind == TRIAL_BUILD) {
        g_autofree char *gain = interval_phrase(&trial->candidate->interval);
        return g_strdup_printf(
            "Faster: %s when built with %s. Timed against the same build without "
            "that, over %u pairs of runs.",
            gain, trial_flags(trial), trial->candidate->interval.pairs);
    }
    g_autofree char *name = trial_function_phrase(trial), *brief = cure_brief(trial->cure),
                    *gain = interval_phrase(&trial->candidate->interval);
    g_autofree char *plan = trial->plan ? cure_brief(trial->plan) : NULL;
    g_autofree char *layout =
        plan ? g_strdup_printf("%s (the model chose %s)", brief, plan) : trial_layout_phrase(trial);
    return g_strdup_printf("Faster: %s for %s, %s. Confirmed over %u more pairs of runs%s.", gain,
                           name, layout, trial->candidate->interval.pairs,
                           trial->cure->source.reproducible ? ""
                                                            : "; a compiler cannot reproduce it");
}

/* NULL if no function was swept. */
static char *sweeps_phrase(const GArray *rows)
{
    Swept swept = sweep_rows_sum(rows);
    return swept.functions && isfinite(swept.bound) ? swept_bound_sentence(swept) : NULL;
}

char *trials_summary(const TrialReport *result)
{
    if (result->best)
        return trial_winner_phrase(result->best);
    if (result->experiment->bench->results.has_fixed_time)
        return g_strdup("Nothing was timed, since the command runs for a fixed time.");
    const Trial *leader = NULL;
    const Candidate *last_timed = NULL;
    unsigned timed = 0, unclear = 0, untried = 0;
    double most = 0;
    bool unbounded = false, plan_untried = false, has_swept_winner = false;
    pointers_each (Trial, trial, result->trials) {
        if (trial->kind == TRIAL_LAYOUT &&
            trial->cure != trial->candidate->variant->cures->pdata[0])
            continue;
        const Interval *interval = &trial->candidate->interval;
        if (trial_is_unconfirmed(trial) && interval->low > 1 &&
            (!leader || interval->low > leader->candidate->interval.low))
            leader = trial;
        last_timed = interval->pairs ? trial->candidate : last_timed;
        has_swept_winner |= !isnan(trial->swept.low);
        timed += interval->pairs > 0;
        untried += !interval->pairs;
        plan_untried |= trial->kind == TRIAL_PLAN && !interval->pairs;
        if (trial->candidate->verdict == VERDICT_INCONCLUSIVE &&
            !(interval->high <= 1 + result->experiment->method.threshold)) {
            unclear++;
            unbounded |= isnan(interval->high) || interval->pairs < 4;
            most = fmax(interval->high, most);
        }
    }
    g_autofree char *bound = sweeps_phrase(result->sweeps);
    if (!timed && bound && !has_swept_winner)
        return g_strconcat("The sweep found nothing faster. ", bound, NULL);
    if (!timed)
        return g_strdup_printf(
            "Nothing was timed%s.",
            result->trials->len || result->sweeps->len ||
                    warnings_find(result->experiment->warnings, "privileged-program")
                ? ", for the reasons below"
                : ": no function that can be moved holds 3% of the time");
    GString *text = g_string_new(NULL);
    const Candidate *named = timed == 1 ? last_timed : result->layout;
    g_autofree char *loss =
        named && named->verdict == VERDICT_SLOWER ? interval_phrase(&named->interval) : NULL;
    if (timed > 1)
        g_string_printf(text, "None of the %u layouts timed was shown to be faster.", timed);
    else if (loss)
        g_string_printf(text, "The one layout that was timed is slower: it runs at %s.", loss);
    else
        g_string_assign(text, "The one layout that was timed was not shown to be faster.");
    if (timed > 1 && loss)
        g_string_append_printf(text, " The reordered copy is slower: it runs at %s.", loss);
    if (leader) {
        g_autofree char *gain = interval_phrase(&leader->candidate->interval),
                        *name = trial_function_phrase(leader),
                        *layout = trial_layout_phrase(leader);
        g_string_append_printf(text, " The best, %s for %s, ran at %s, but is not confirmed.",
                               layout, name, gain);
    }
    if (unbounded)
        g_string_append(text, " There were too few runs to rule that out.");
    else if (unclear && timed == 1)
        g_string_append_printf(text, " A gain of up to %.1f%% is not ruled out.", 100 * (most - 1));
    else if (unclear)
        g_string_append_printf(text, " For %u of them, a gain of up to %.1f%% is not ruled out.",
                               unclear, 100 * (most - 1));
    if (untried)
        g_string_append_printf(text, " Not timed: %u more%s.", untried,
                               plan_untried ? ", among them the model's choice" : "");
    if (result->experiment->is_out_of_time ||
        (unclear && (result->layout || result->options.build)))
        g_string_append(text, " A larger --budget tells more.");
    return g_string_free(text, FALSE);
}
