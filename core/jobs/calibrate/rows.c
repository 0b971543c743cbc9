/* Sets each measured figure beside the built-in one, and says which of them reports use. */
#include "core/jobs/calibrate/calibrate.h"

static const char MEASURED[] = "measured value", MEASURED_SHARED[] = "measured SMT value",
                  BUILT_IN[] = "built-in value", DROPPED[] = "rule dropped";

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
    bool is_measured = used != nominal && (used == *levels || used == levels_largest(levels));
    array_push(report->rows, CalibrationRow, name, unit,
               report->curves[curve]->len ? levels_text(levels) : g_strdup("not measured"),
               nominal ? (double)nominal : NAN,
               !used         ? NULL
               : is_measured ? MEASURED
                             : BUILT_IN);
    if (nominal && is_measured)
        warn(report->warnings, "table-contradicted",
             "The %s was timed at %u %s, far from the built-in %u. Please send us the JSON.", name,
             used, unit, nominal);
}

/* A margin is rounded up, so that none reads as 0. */
static void add_estimate(GString *text, const char *label, double cycles, double margin)
{
    if (!isnan(cycles))
        g_string_append_printf(text, "%s%s%.2f +-%.2f", text->len ? "; " : "", label, cycles,
                               fmax(ceil(100 * margin), 1) / 100);
}

static char *penalty_text(const CalibrationReport *report, HazardKind kind)
{
    GString *text = g_string_new(NULL);
    add_estimate(text, "", report->calibration->penalties[kind], report->margins[kind]);
    add_estimate(text, "SMT ", report->calibration->shared_penalties[kind],
                 report->shared_margins[kind]);
    return g_string_free(text->len ? text : g_string_assign(text, "not measured"), FALSE);
}

static const char *penalty_effect(const CalibrationReport *report, HazardKind kind)
{
    const Calibration *calibration = report->calibration;
    double nominal = hazard_penalty(report->table->core, kind),
           used = hazard_penalty(&calibration->core, kind);
    if (!cpu_suffers(&calibration->model, kind))
        return isnan(nominal) ? NULL : DROPPED;
    return used == nominal                               ? BUILT_IN
           : used == calibration->penalties[kind]        ? MEASURED
           : used == calibration->shared_penalties[kind] ? MEASURED_SHARED
                                                         : BUILT_IN;
}

/* Opens a summary with how much was measured. */
static GString *summarise_coverage(const CalibrationReport *report)
{
    const Calibration *calibration = report->calibration;
    unsigned curves = 0, alone = 0, shared = 0,
             capacities = (unsigned)!isnan(calibration->uop_cache_ops) +
                          (*calibration->btb_entries != 0) + (*calibration->itlb_pages != 0);
    for (Curve curve = 0; curve < CURVES; curve++)
        curves += report->curves[curve]->len > 0;
    for (HazardKind kind = 0; kind < HAZARD_KINDS; kind++) {
        alone += isnan(calibration->penalties[kind]) ? 0U : 1U;
        shared += isnan(calibration->shared_penalties[kind]) ? 0U : 1U;
    }
    GString *summary = g_string_new(NULL);
    g_string_printf(summary, "Measured %u of %d capacities and %u of %d penalties on an idle core",
                    capacities, CURVES, alone, HAZARD_KINDS);
    if (shared)
        g_string_append_printf(summary, ", and %u %s with its SMT sibling busy", shared,
                               shared == 1 ? "penalty" : "penalties");
    g_string_append_c(summary, '.');
    if (curves < CURVES || alone < HAZARD_KINDS)
        g_string_append_printf(summary,
                               " The core ran at full width in %.0f%% of the readings; try again "
                               "when it is quiet, or with a larger --budget.",
                               100 * report->quiet_share);
    return summary;
}

/* The names of the rows with that effect, or NULL. The caller frees them. */
static char *rows_with(const CalibrationReport *report, const char *effect)
{
    GString *names = g_string_new(NULL);
    array_each (CalibrationRow, row, report->rows)
        if (row->effect == effect || (effect == MEASURED && row->effect == MEASURED_SHARED))
            g_string_append_printf(names, "%s%s%s", names->len ? ", " : "", row->name,
                                   row->effect == MEASURED_SHARED ? " (SMT)" : "");
    return g_string_free(names, !names->len);
}

static void summarise_use(const CalibrationReport *report, GString *summary)
{
    g_autofree char *taken = rows_with(report, MEASURED), *dropped = rows_with(report, DROPPED);
    if (taken)
        g_string_append_printf(summary,
                               " Reports on this CPU now use the measured value for %s; for the "
                               "rest they keep built-in values.",
                               taken);
    else
        g_string_append(summary, " Reports on this CPU keep their built-in values.");
    if (dropped)
        g_string_append_printf(summary, " They drop the rules whose test loops were no slower: %s.",
                               dropped);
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
        array_push(report->rows, CalibrationRow, "uop cache miss", "times as slow",
                   g_strdup_printf("%.1f", calibration->mite_slowdown), NAN, NULL);
    add_capacity(report, "branch target buffer", "jumps", CURVE_BTB, calibration->btb_entries,
                 table->btb_entries, used->btb_entries);
    add_capacity(report, "iTLB", "pages", CURVE_ITLB, calibration->itlb_pages, table->itlb_pages,
                 used->itlb_pages);
    for (HazardKind kind = 0; kind < HAZARD_KINDS; kind++)
        array_push(report->rows, CalibrationRow, hazard_name(kind), "cycles",
                   penalty_text(report, kind), hazard_penalty(table, kind),
                   penalty_effect(report, kind));
    GString *summary = summarise_coverage(report);
    summarise_use(report, summary);
    if (!table->l1i_lines)
        g_string_append(summary, " uopscope does not know this CPU, so please send us the JSON.");
    report->summary = g_string_free(summary, FALSE);
}

void calibration_describe_unused(CalibrationReport *report, const char *why)
{
    array_each (CalibrationRow, row, report->rows)
        row->effect = NULL;
    GString *summary = summarise_coverage(report);
    g_string_append_printf(summary, " %s", why);
    g_free(report->summary);
    report->summary = g_string_free(summary, FALSE);
}
