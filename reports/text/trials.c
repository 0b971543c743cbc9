/* The result of try. */
#include "core/jobs/try/try.h"
#include "reports/formats.h"
#include "reports/text/report.h"
#include "reports/text/timing.h"
#include "reports/trial_summary.h"

enum {
    MOST_PLOTS = 2
};

static void put_verdict(Page *page, const TrialReport *result)
{
    const Trial *best = result->best;
    g_autofree char *summary = trials_summary(result);
    page_topic(page, "verdict");
    page_paragraph(page, best ? STYLE_GOOD : STYLE_PLAIN, "Verdict   ", "%s", summary);
    pointers_each (Trial, trial, result->trials) {
        g_autofree char *also = best && trial->candidate->verdict == VERDICT_FASTER &&
                                        trial->candidate != best->candidate &&
                                        (trial->kind != TRIAL_LAYOUT ||
                                         trial->cure == trial->candidate->variant->cures->pdata[0])
                                    ? trial_winner_phrase(trial)
                                    : NULL;
        if (also)
            page_paragraph(page, STYLE_GOOD, "          ", "%s", also);
    }
    g_autofree char *together =
        result->kept && result->kept != result->layout && result->kept->variant->cures->len > 1
            ? interval_phrase(&result->kept->interval)
            : NULL;
    if (together)
        page_paragraph(page, STYLE_GOOD, "Together  ",
                       "%s against the original, over %u pairs of runs.", together,
                       result->kept->interval.pairs);
    page_topic(page, "next");
    if (result->kept && result->trial_file && !result->saved)
        page_paragraph(page, STYLE_PLAIN, "Next      ",
                       "uopscope apply --trial %s -o OUTPUT BINARY   (writes the faster copy)",
                       result->trial_file);
    if (best && result->trial_file)
        page_paragraph(page, STYLE_PLAIN,
                       result->kept && !result->saved ? "          " : "Next      ",
                       "uopscope fix --trial %s   (gives the change for the source or build)",
                       result->trial_file);
    if (result->saved)
        page_paragraph(
            page, STYLE_PLAIN, "Saved     ", "%s%s", result->saved,
            result->options.one_module ? "" : "; name it in LD_LIBRARY_PATH for the libraries");
}

static Table *table_of_trials(const char *first_title)
{
    return TABLE(first_title, ">speed-up", ">95% low", ">high", ">pairs", ">in new code",
                 "buildable", "verdict");
}

static void add_row(Table *table, const Trial *trial)
{
    g_autofree char *layout = trial_layout_phrase(trial);
    table_cell(table, "%s", layout);
    table_interval(table, &trial->candidate->interval);
    table_number(table, 0,
                 trial->candidate->interval.pairs ? (double)trial->candidate->interval.pairs : NAN);
    table_percent(table, trial->candidate->variant->moved_share);
    table_cell(table, "%s",
               trial->kind == TRIAL_BUILD         ? "yes"
               : trial->kind == TRIAL_LAYOUT      ? "-"
               : trial->cure->source.reproducible ? "yes"
                                                  : "no");
    table_cell(table, "%s",
               trial_is_unconfirmed(trial) ? "not confirmed"
                                           : verdict_name(trial->candidate->verdict));
}

static bool is_of(const Trial *trial, const Trial *first)
{
    return trial_is_of_function(trial) &&
           location_equal(&trial->cure->location, &first->cure->location);
}

static void put_function(Page *page, const TrialReport *result, const Trial *first)
{
    const Cure *function = first->cure;
    g_autofree char *name = trial_function_phrase(first);
    page_heading(page, "%s in %s, %.1f%% of the sampled time", name,
                 function->location.module->name, 100 * function->share);
    Table *table = NULL;
    pointers_each (Trial, trial, result->trials) {
        if (!is_of(trial, first) || trial->candidate->verdict == VERDICT_NOT_TRIED)
            continue;
        table = table ? table : table_of_trials("change");
        add_row(table, trial);
    }
    if (table)
        page_table(page, table);
    g_autoptr(GHashTable) said = g_hash_table_new(g_str_hash, g_str_equal);
    pointers_each (Trial, trial, result->trials) {
        bool is_untried = trial->candidate->verdict == VERDICT_NOT_TRIED;
        if (is_of(trial, first) && trial->reason && (is_untried || !isnan(trial->swept.low)) &&
            g_hash_table_add(said, (char *)trial->reason))
            page_paragraph(page, STYLE_WARNING,
                           is_untried ? "  not tried: " : "  not confirmed: ", "%s", trial->reason);
    }
}

static void put_layout(Page *page, const TrialReport *result)
{
    const Trial *any = NULL;
    double share = 0;
    pointers_each (Trial, trial, result->trials)
        if (trial->kind == TRIAL_LAYOUT) {
            any = trial;
            share += trial->cure->share;
        }
    if (!any)
        return;
    g_autofree char *modules = trial_modules_phrase(result->layout);
    page_heading(page, "%s, %.1f%% of the sampled time", modules, 100 * share);
    Table *table = table_of_trials("change");
    add_row(table, any);
    page_table(page, table);
    if (any->candidate->verdict == VERDICT_NOT_TRIED)
        page_paragraph(page, STYLE_WARNING, "  not tried: ", "%s", any->reason);
    else if (any->reason)
        page_paragraph(page, STYLE_DIM, "  ", "No verdict: %s.", any->reason);
    if (result->layout->variant->moved_share < 0.9 && any->candidate->interval.pairs)
        page_paragraph(page, STYLE_DIM, "  ",
                       "The rest of its time was in code that was left in place, because it cannot "
                       "move, would lose by moving, or did not run in training.");
}

static void put_builds(Page *page, const TrialReport *result)
{
    Table *table = NULL;
    pointers_each (Trial, trial, result->trials) {
        if (trial->kind != TRIAL_BUILD)
            continue;
        if (!table)
            table = table_of_trials("flags");
        add_row(table, trial);
    }
    if (!table)
        return;
    page_heading(page, "Builds, each against the same build without its flags");
    page_table(page, table);
    pointers_each (Trial, trial, result->trials)
        if (trial->kind == TRIAL_BUILD && trial->candidate->verdict == VERDICT_NOT_TRIED)
            page_paragraph(page, STYLE_WARNING, "  not tried: ", "%s: %s", trial_flags(trial),
                           trial->reason);
}

void trials_text(Page *page, const void *data)
{
    const TrialReport *result = data;
    page_paragraph(page, STYLE_PLAIN, "Command   ", "%.200s", result->command);
    put_method(page, &result->experiment->method);
    put_verdict(page, result);
    put_benchmarks(page, result->benchmarks, &result->experiment->method, ">before", ">after");
    page_topic(page, "programs");
    put_builds(page, result);
    put_layout(page, result);
    page_topic(page, "rows");
    g_autoptr(GHashTable) shown = g_hash_table_new(location_hash, location_equal);
    pointers_each (Trial, trial, result->trials)
        if (trial_is_of_function(trial) && g_hash_table_add(shown, &trial->cure->location))
            put_function(page, result, trial);
    put_sweeps(page, result->study, result->sweeps, UINT_MAX, MOST_PLOTS);
    page_warnings(page, result->experiment->warnings);
}
