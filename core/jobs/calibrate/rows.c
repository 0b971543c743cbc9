/* Sets what was timed beside the table, and says what reports will do about it. */
#include "core/jobs/calibrate/calibrate.h"

static char *levels_text(const unsigned *levels)
{
    GString *text = g_string_new(NULL);
    for (; *levels; levels++)
        g_string_append_printf(text, "%s%u", text->len ? ", " : "", *levels);
    return g_string_free(text, !text->len);
}

static void add_capacity(CalibrationReport *report, const char *name, const char *unit, Curve curve,
                         const unsigned *levels, unsigned nominal, unsigned used)
{
    array_push(report->rows, CalibrationRow, name, unit,
               report->curves[curve]->len ? levels_text(levels) : g_strdup("not measured"),
               nominal ? (double)nominal : NAN, used == nominal ? NULL : "the timed size is used");
    if (nominal && used != nominal)
        warn(report->warnings, "table-contradicted",
             "The %s was timed at %u %s, far from the table's %u. Please send us the JSON.", name,
             used, unit, nominal);
}

static char *penalty_text(const CalibrationReport *report, HazardKind kind)
{
    double alone = report->calibration->penalties[kind],
           shared = report->calibration->shared_penalties[kind];
    GString *text = g_string_new(NULL);
    if (!isnan(alone))
        g_string_printf(text, "%.2f +-%.2f", alone, report->margins[kind]);
    if (!isnan(shared))
        g_string_append_printf(text, "%sshared %.2f +-%.2f", text->len ? "; " : "", shared,
                               report->shared_margins[kind]);
    return g_string_free(text->len ? text : g_string_assign(text, "not measured"), FALSE);
}

static void say_what_is_missing(const CalibrationReport *report, GString *summary)
{
    unsigned capacities = 0, penalties = 0;
    for (Curve curve = 0; curve < CURVES; curve++)
        capacities += !report->curves[curve]->len;
    for (HazardKind kind = 0; kind < HAZARD_KINDS; kind++)
        penalties += isnan(report->calibration->penalties[kind]) ? 1U : 0U;
    if (capacities || penalties)
        g_string_append_printf(
            summary,
            " Another thread shared the core for %.0f%% of the time, so %u of %d "
            "capacities and %u of %d costs on a lone thread were not measured. "
            "The table's stand for those.",
            100 * (1 - report->quiet_share), capacities, CURVES, penalties, HAZARD_KINDS);
}

/* Returns whether the table has it, and timing does not. */
static bool add_penalty(CalibrationReport *report, HazardKind kind)
{
    const Calibration *calibration = report->calibration;
    double nominal = hazard_penalty(report->table->core, kind);
    bool is_raised = cpu_suffers(&calibration->model, kind);
    double alone = calibration->penalties[kind];
    bool needs_sibling = kind == HAZARD_LOOP_STRADDLE && alone < nominal / 2 &&
                         cpu_has(report->table, TRAIT_LINE_COST_HIDES);
    array_push(report->rows, CalibrationRow, hazard_name(kind), "cycles",
               penalty_text(report, kind), nominal,
               is_raised && needs_sibling     ? "raised, for a shared core"
               : is_raised == !isnan(nominal) ? NULL
               : is_raised                    ? "now raised"
                                              : "no longer raised");
    return !is_raised && !isnan(nominal);
}

void calibration_describe(CalibrationReport *report)
{
    const Calibration *calibration = report->calibration;
    const CpuCore *table = report->table->core, *used = &calibration->core;
    unsigned ops[] = {isnan(calibration->uop_cache_ops) ? 0 : (unsigned)calibration->uop_cache_ops,
                      0};
    add_capacity(report, "uop cache", "instructions", CURVE_UOP_CACHE, ops, table->uop_cache_ops,
                 used->uop_cache_ops);
    if (*ops)
        array_push(report->rows, CalibrationRow, "missing it", "times as slow",
                   g_strdup_printf("%.1f", calibration->mite_slowdown), NAN, NULL);
    add_capacity(report, "branch target buffer", "jumps", CURVE_BTB, calibration->btb_entries,
                 table->btb_entries, used->btb_entries);
    add_capacity(report, "iTLB", "pages", CURVE_ITLB, calibration->itlb_pages, table->itlb_pages,
                 used->itlb_pages);
    GString *summary = g_string_new("Reports on this CPU now use these figures.");
    for (HazardKind kind = 0; kind < HAZARD_KINDS; kind++)
        if (add_penalty(report, kind))
            g_string_append_printf(summary, " They leave out %s, which costs nothing here.",
                                   hazard_name(kind));
    say_what_is_missing(report, summary);
    if (!table->l1i_lines)
        g_string_append(summary, " The table lacks this CPU, so please send us the JSON.");
    report->summary = g_string_free(summary, FALSE);
}
