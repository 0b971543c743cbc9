/* The result of compare. */
#include "core/jobs/compare/comparison.h"
#include "core/base/duration.h"
#include "core/profile/symbolize.h"
#include "reports/formats.h"
#include "reports/text/timing.h"

static void put_side(Page *page, const Comparison *result, int index)
{
    const Side *side = &result->sides[index];
    g_autofree char *label = g_strdup_printf("%-10c", 'A' + index),
                    *cost = result->experiment->method.figure == TIMED_BY_METRIC
                                ? g_strdup_printf("%.4g, in the command's own unit", side->cost)
                                : seconds_phrase(side->cost);
    if (isnan(side->cost) || result->benchmarks->len)
        page_paragraph(page, STYLE_PLAIN, label, "%.200s", side->command);
    else
        page_paragraph(page, STYLE_PLAIN, label, "%.200s (median %s)", side->command, cost);
}

static void put_verdict(Page *page, const Comparison *result)
{
    g_autofree char *gain = interval_phrase(&result->as_built->interval);
    Verdict verdict = result->as_built->verdict;
    if (!result->as_built->interval.pairs)
        page_paragraph(page, STYLE_WARNING, "Verdict   ",
                       "None, since a command runs for a fixed time.");
    else if (verdict == VERDICT_FASTER || verdict == VERDICT_SLOWER)
        page_paragraph(page, verdict == VERDICT_FASTER ? STYLE_GOOD : STYLE_BAD, "Verdict   ",
                       "B is %s: it runs at %s the speed of A, over %u pairs of runs.",
                       verdict_name(verdict), gain, result->as_built->interval.pairs);
    else if (verdict == VERDICT_NO_DIFFERENCE)
        page_paragraph(
            page, STYLE_GOOD, "Verdict   ",
            "No difference beyond %g%%: B runs at %s the speed of A, over %u pairs of runs.",
            100 * result->experiment->method.threshold, gain, result->as_built->interval.pairs);
    else
        page_paragraph(page, STYLE_WARNING, "Verdict   ",
                       "Inconclusive: B runs at %s the speed of A, over %u pairs of runs. %s", gain,
                       result->as_built->interval.pairs,
                       result->as_built->interval.doubt
                           ? "That may hide a difference, for the reason below."
                           : "A larger --budget narrows that.");
    unsigned counts[VERDICT_SLOWER + 1] = {0};
    array_each (BenchmarkRow, row, result->benchmarks)
        counts[row->verdict]++;
    if (result->benchmarks->len > 1)
        page_paragraph(page, counts[VERDICT_SLOWER] ? STYLE_BAD : STYLE_PLAIN, "          ",
                       "That is the geometric mean of %u benchmarks. Alone, B is slower in %u and "
                       "faster in %u.",
                       result->benchmarks->len - counts[VERDICT_NOT_TRIED], counts[VERDICT_SLOWER],
                       counts[VERDICT_FASTER]);
}

static void put_size(Page *page, const char *label, const Interval *size, Verdict verdict,
                     const char *meaning)
{
    g_autofree char *gain = interval_phrase(size);
    page_paragraph(page,
                   verdict == VERDICT_SLOWER         ? STYLE_BAD
                   : verdict == VERDICT_INCONCLUSIVE ? STYLE_WARNING
                                                     : STYLE_PLAIN,
                   label, "%s, %s: %s.", gain, verdict_name(verdict), meaning);
}

static void put_sizes(Page *page, const Comparison *result)
{
    const Sizes *sizes = &result->sizes;
    g_autofree char *meaning =
        g_strdup_printf("B against A, averaged over %u code alignments", result->placement_count);
    put_size(page, "Code      ", &sizes->code, sizes->code_verdict, meaning);
    put_size(page, "Layout    ", &sizes->layout, sizes->layout_verdict,
             "the part that is due to where the code was placed");
}

static void put_bound(Page *page, const Gate *gate)
{
    const char *in = gate->benchmark ? " in " : "", *name = gate->benchmark ? gate->benchmark : "";
    if (isnan(gate->most_loss))
        page_paragraph(page, STYLE_WARNING, "Undecided ",
                       "A regression of any size%s%s cannot be ruled out.", in, name);
    else
        page_paragraph(page, STYLE_WARNING, "Undecided ",
                       "A regression of up to %.1f%%%s%s cannot be ruled out.",
                       ceil(1000 * gate->most_loss) / 10, in, name);
}

static void put_moved(Page *page, const Comparison *result, int side)
{
    const HotCode *hot = &result->hot;
    g_autoptr(GPtrArray) modules = hot_code_modules(hot, side);
    g_autoptr(GString) text = g_string_new(NULL);
    pointers_each (Module, module, modules)
        g_string_append_printf(text, "%s%s", text->len ? ", " : "", module->name);
    g_string_append_printf(text, ", with %.0f%% of the time.", 100 * hot_code_share(hot, side));
    if (!isnan(result->sides[side].spread))
        g_string_append_printf(text, " Its slowest alignment takes %.0f%% longer than its fastest.",
                               100 * result->sides[side].spread);
    page_paragraph(page, STYLE_PLAIN, side ? "          " : "Varied    ", "%c: %u function%s of %s",
                   'A' + side, hot->moving[side]->len, plural(hot->moving[side]->len), text->str);
}

enum {
    MOST_SHOWN = 5
};

static const char *label_of(const char *label, unsigned index)
{
    return index ? "          " : label;
}

static void put_rest(Page *page, unsigned count)
{
    if (count > MOST_SHOWN)
        page_paragraph(page, STYLE_DIM, "          ", "(%u more; --format json lists all)",
                       count - MOST_SHOWN);
}

static void put_moved_loops(Page *page, const GArray *loops)
{
    for (unsigned i = 0; i < MIN(loops->len, MOST_SHOWN); i++) {
        const MovedLoop *moved = array_at(loops, MovedLoop, i);
        const LoopPair *loop = moved->loop;
        g_autofree char *where = location_phrase(loop->location);
        page_paragraph(page, STYLE_PLAIN, label_of("Moved     ", i),
                       "The %u-byte loop in %s (%.0f%%): offset %u in A, %u in B.", loop->bytes,
                       where, 100 * loop->share, loop->offsets[0], loop->offsets[1]);
    }
    put_rest(page, loops->len);
    const MovedLoop *hottest = loops->len ? array_at(loops, MovedLoop, 0) : NULL;
    if (hottest && hottest->pin)
        page_paragraph(page, STYLE_PLAIN, "Pin       ", "%c's layout is the faster. %s",
                       'A' + hottest->better, hottest->pin->how);
}

static void put_evidence(Page *page, const CodeEvidence *evidence)
{
    for (unsigned i = 0; i < MIN(evidence->changed->len, MOST_SHOWN); i++) {
        const FunctionChange *function = evidence->changed->pdata[i];
        page_paragraph(page, STYLE_PLAIN, label_of("Changed   ", i), "%s (%.0f%%): %s",
                       symbolize_names(change_latest(function)->location).name,
                       100 * change_share(function), function->summary);
    }
    put_rest(page, evidence->changed->len);
    put_moved_loops(page, evidence->loops);
    for (unsigned i = 0; i < MIN(evidence->data->len, MOST_SHOWN); i++) {
        const MovedData *object = array_at(evidence->data, MovedData, i);
        page_paragraph(page, STYLE_PLAIN, label_of("Data      ", i),
                       "%s at %#" PRIx64 " in %s: offset %u in A, %u in B.",
                       object->name ? object->name : "An object", object->location.address,
                       object->location.module->name, object->offsets[0], object->offsets[1]);
    }
    put_rest(page, evidence->data->len);
}

static void put_benchmark_sizes(Page *page, const Comparison *result)
{
    page_heading(page, "Code and layout by benchmark");
    Table *table = TABLE("~benchmark", ">code", ">95% low", ">high", "verdict", ">layout",
                         ">95% low", ">high");
    for (unsigned i = 0; i < result->benchmarks->len; i++) {
        const Sizes *sizes = array_at(result->benchmark_sizes, Sizes, i);
        table_cell(table, "%s", array_at(result->benchmarks, BenchmarkRow, i)->name);
        table_interval(table, &sizes->code);
        table_cell(table, "%s", verdict_name(sizes->code_verdict));
        table_interval(table, &sizes->layout);
    }
    page_table(page, table);
}

void comparison_text(Page *page, const void *data)
{
    const Comparison *result = data;
    const CodeEvidence *evidence = &result->evidence;
    put_side(page, result, 0);
    put_side(page, result, 1);
    put_method(page, &result->experiment->method);
    page_topic(page, "verdict");
    put_verdict(page, result);
    if (result->placement_count)
        put_sizes(page, result);
    if (evidence->cause)
        page_paragraph(page, evidence->cause == CAUSE_UNKNOWN ? STYLE_WARNING : STYLE_BOLD,
                       "Cause     ", "%s. %s", cause_name(evidence->cause), evidence->reason);
    if (!result->gate.is_decided)
        put_bound(page, &result->gate);
    page_topic(page, "%s", evidence->cause ? "opening" : "next");
    if (evidence->cause)
        put_evidence(page, evidence);
    else if (result->as_built->verdict >= VERDICT_FASTER)
        page_paragraph(
            page, STYLE_DIM, "Next      ",
            "--layouts tells how much of that is the code, and how much only its alignment.");
    page_topic(page, "placements");
    for (int side = 0; side < 2 && result->placement_count; side++)
        put_moved(page, result, side);
    put_benchmarks(page, result->benchmarks, &result->experiment->method, ">A", ">B");
    if (result->benchmark_sizes->len)
        put_benchmark_sizes(page, result);
    page_warnings(page, result->experiment->warnings);
}
