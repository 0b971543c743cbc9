/* The first lines of a report: its verdict, what to do next, and what it rests on. */
#include "reports/text/report.h"
#include "reports/verdict.h"

#include <math.h>

static char *cpu_names(const Study *study)
{
    GString *names = g_string_new(NULL);
    pointers_each (const CpuModel, cpu, study->scope.cpus)
        g_string_append_printf(names, "%s%s%s", names->len ? ", " : "", cpu->name,
                               cpu->core->calibration ? " as calibrated" : "");
    return g_string_free(names, FALSE);
}

static void put_verdict(Page *page, const Study *study)
{
    static const char *const openings[] = {[ASSESSED_UNKNOWN] = "Inconclusive. ",
                                           [ASSESSED_CURES] = "",
                                           [ASSESSED_CLEAR] = "No problem found. "};
    const Assessment *assessment = &study->assessment;
    page_topic(page, "verdict");
    if (study->check.summary) {
        page_paragraph(page, study->check.failed ? STYLE_BAD : STYLE_GOOD, "Check     ", "%s",
                       study->check.summary);
        return;
    }
    g_autofree char *reason = verdict_reason(study), *next_step = verdict_next_step(study);
    page_paragraph(page, assessment->verdict == ASSESSED_CLEAR ? STYLE_GOOD : STYLE_WARNING,
                   "Verdict   ", "%s%s", openings[assessment->verdict], reason);
    page_topic(page, "next");
    page_paragraph(page, STYLE_PLAIN, "Next      ", "%s", next_step);
}

static void put_profiled(Page *page, const Study *study)
{
    const Profile *profile = study->profile;
    const Recording *recording = profile->recordings->pdata[0];
    const RecordingHeader *header = recording->header;
    g_autoptr(GString) text = g_string_new(NULL);
    if (profile->recordings->len > 1)
        g_string_append_printf(text, "%u recordings", profile->recordings->len);
    else if (header->target)
        g_string_append_printf(text, "%.60s%s, %.1f s", header->target,
                               strlen(header->target) > 60 ? ".." : "",
                               recording_seconds(recording));
    else
        g_string_append(text, recording->path);
    size_t without_failures = text->len;
    pointers_each (const Recording, each, profile->recordings) {
        const char *which = profile->recordings->len > 1 ? each->path : NULL;
        if (each->header->signal)
            g_string_append_printf(text, ", killed by signal %d", each->header->signal);
        else if (each->header->exit_status > 0)
            g_string_append_printf(text, ", exit status %d", each->header->exit_status);
        else
            continue;
        if (which)
            g_string_append_printf(text, " in %s", which);
    }
    g_autofree char *cpus = cpu_names(study);
    page_paragraph(page, text->len > without_failures ? STYLE_WARNING : STYLE_PLAIN, "Profiled  ",
                   "%s; advice for %s", text->str, cpus);
}

static void put_time(Page *page, const Assessment *time)
{
    const struct {
        double share;
        const char *words;
    } parts[] = {{time->out_of_scope_share, "in code outside this report"},
                 {time->unreadable_share, "in code that could not be read"},
                 {time->kernel_share, "in the kernel"},
                 {time->waiting_share, "off the CPU"}};
    if (isnan(time->examined_share))
        return;
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        if (parts[i].share >= 0.005)
            g_string_append_printf(text, ", %.0f%% %s", 100 * parts[i].share, parts[i].words);
    page_paragraph(page, STYLE_PLAIN, "Time      ", "%.0f%% in analysed code%s%s",
                   100 * time->examined_share, text->str,
                   !isnan(time->waiting_share) ? ""
                   : isnan(time->kernel_share)
                       ? "; the recording does not show the kernel's time, or time off the CPU"
                       : "; the recording does not show time off the CPU");
    if (time->sampled_share < 0.95)
        page_paragraph(page, STYLE_PLAIN, "          ",
                       "Percentages below are of the samples, which cover %.0f%% of that time.",
                       100 * time->sampled_share);
}

/* Rounded to two digits, which is all that the estimate is good for. "+" marks a lower bound. */
static void append_holding(GString *text, const Spread *spread, unsigned part)
{
    double step = MAX(pow(10, floor(log10(spread->holding[part])) - 1), 1);
    g_string_append_printf(text, "%.0f%s", step * round(spread->holding[part] / step),
                           spread_is_lower_bound(spread, part) ? "+" : "");
}

static void put_spread(Page *page, const Spread *spread, const char *unit, const char *capacities)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (unsigned part = 0; part < FOOTPRINT_PARTS; part++) {
        g_string_append(text, part ? " / " : "");
        append_holding(text, spread, part);
    }
    page_paragraph(page, STYLE_PLAIN, "          ", "%s %s%s", text->str, unit, capacities);
}

static void put_footprint(Page *page, const Study *study)
{
    const Footprint *footprint = &study->footprint;
    const CpuCore *core = study_cpu(study)->core;
    if (study->profile->total.samples < FEW_SAMPLES)
        return;
    g_autoptr(GString) lines = g_string_new(NULL), pages = g_string_new(NULL);
    if (core->l1i_lines)
        g_string_printf(lines, "; the L1i holds %u", core->l1i_lines);
    if (core->uop_cache_ops)
        g_string_append_printf(lines, ", the uop cache about %.0f",
                               10 * round(footprint->uop_cache_lines / 10));
    if (core->itlb_pages)
        g_string_printf(pages, "; the iTLB holds %u", core->itlb_pages);
    page_paragraph(
        page, STYLE_PLAIN, "Footprint ",
        "The code that holds 50 / 90 / 99%% of the time, estimated from the samples%s:",
        spread_is_lower_bound(&footprint->lines, FOOTPRINT_PARTS - 1) ? " (+: likely more)" : "");
    put_spread(page, &footprint->lines, "64-byte cache lines", lines->str);
    put_spread(page, &footprint->pages, "pages", pages->str);
}

static void put_brief_footprint(Page *page, const Study *study)
{
    enum {
        PART = 1 /* of FOOTPRINT_SHARES */
    };
    const CpuCore *core = study_cpu(study)->core;
    if (study->profile->total.samples < FEW_SAMPLES)
        return;
    g_autoptr(GString) text = g_string_new(NULL);
    append_holding(text, &study->footprint.lines, PART);
    g_string_append(text,
                    study->footprint.lines.holding[PART] < 1.5 ? " cache line" : " cache lines");
    if (core->l1i_lines)
        g_string_append_printf(text, " (L1i: %u)", core->l1i_lines);
    g_string_append(text, " on ");
    append_holding(text, &study->footprint.pages, PART);
    g_string_append(text, study->footprint.pages.holding[PART] < 1.5 ? " page" : " pages");
    if (core->itlb_pages)
        g_string_append_printf(text, " (iTLB: %u)", core->itlb_pages);
    page_paragraph(page, STYLE_PLAIN, "Footprint ", "%.0f%% of the time is in about %s",
                   100 * FOOTPRINT_SHARES[PART], text->str);
}

static void put_misses(Page *page, const View *view)
{
    g_autoptr(GString) text = g_string_new(NULL);
    array_each (Pressure, pressure, view->pressure)
        g_string_append_printf(text, "%s%s %.1f", text->len ? ", " : "",
                               structure_phrase(pressure->structure), pressure->misses_per_1000);
    if (text->len)
        page_paragraph(page, STYLE_PLAIN, "Misses    ", "per 1,000 instructions, simulated: %s",
                       text->str);
}

static void put_hot(Page *page, const View *view)
{
    enum {
        MOST_NAMED = 3
    };
    GArray *functions = view->lists[LIST_FUNCTIONS];
    g_autoptr(GString) text = g_string_new(NULL);
    for (unsigned i = 0; i < MIN(functions->len, MOST_NAMED); i++) {
        const Row *row = &array_at(functions, CodeRow, i)->row;
        if (row->share > 0)
            g_string_append_printf(text, "%s%.1f%% %s", i ? ", " : "", 100 * row->share,
                                   symbolize(row->location)->name);
    }
    page_topic(page, "hot");
    if (text->len)
        page_paragraph(page, STYLE_PLAIN, "Hot       ", "%s", text->str);
    page_topic(page, "opening");
}

static void put_samples(Page *page, const Study *study)
{
    const Profile *profile = study->profile;
    bool has_counters = profile->time_basis == BASIS_MEASURED;
    g_autofree char *unmeasured = g_strdup_printf(
        "no %s counters, so DSB/MITE use is %s", has_counters ? "uop" : "hardware",
        study->simulation && study_cpu(study)->core->uop_cache_sets               ? "simulated"
        : cpu_limits_ways(study_cpu(study)) && study->footprint.fit != FIT_BEYOND ? "modelled"
        : study_cpu(study)->core->uop_cache_sets ? "unknown (--count simulates it)"
                                                 : "unknown");
    if (profile_has_only_counts(profile)) {
        page_paragraph(page, STYLE_PLAIN, "Samples   ", "none: the file holds only counts");
        return;
    }
    page_paragraph(page, STYLE_PLAIN, "Samples   ", "%" PRIu64 " %s; %s", profile->total.samples,
                   has_counters ? "from the PMU" : "cpu-clock",
                   profile->counted[MEASURE_DSB] || profile->counted[MEASURE_MITE]
                       ? "DSB and MITE uops are measured"
                   : profile->counted[MEASURE_OP_CACHE_HITS] &&
                           profile->counted[MEASURE_OP_CACHE_MISSES]
                       ? "op cache misses are measured, as a share of fetches and not of uops"
                       : unmeasured);
}

static void put_counted(Page *page, const Study *study)
{
    const Counting *counting = &study->counting;
    g_autofree char *covered = isnan(counting->covered_share)
                                   ? g_strdup("")
                                   : g_strdup_printf(", in code that holds %.1f%% of the samples",
                                                     100 * counting->covered_share);
    if (counting->has_counts)
        page_paragraph(page, STYLE_PLAIN, "Counted   ",
                       "%s%" PRIu64 " instructions and %" PRIu64 " taken branches%s",
                       counting->is_exact ? "" : "at least ", study->profile->instructions,
                       study->profile->taken_branches, covered);
}

void put_opening(Page *page, const View *view)
{
    const Study *study = view->study;
    put_verdict(page, study);
    page_topic(page, "opening");
    if (study->scope.has_no_profile) {
        g_autofree char *cpus = cpu_names(study);
        page_paragraph(page, STYLE_PLAIN, "Analysed  ", "%u function%s of %s for %s",
                       study->functions_examined, plural(study->functions_examined),
                       study->scope.binary ? study->scope.binary->path : "the recording", cpus);
        page_paragraph(page, STYLE_PLAIN, "          ",
                       "Modelled and weighted by loop depth: this code may never run.");
        put_hot(page, view);
        return;
    }
    put_profiled(page, study);
    put_time(page, &study->assessment);
    if (view->options.is_summary) {
        put_brief_footprint(page, study);
    } else {
        put_footprint(page, study);
        put_hot(page, view);
    }
    put_samples(page, study);
    put_counted(page, study);
    if (view->options.is_summary)
        put_misses(page, view);
}
