/* Speed against offset, for each function that was swept. */
#include "core/base/text.h"
#include "reports/text/report.h"

enum {
    PLOT_ROWS = 6,
    TICK_SPACING = 8
};

static const char MARGIN[] = "           ";

/* The scale holds at least the noise, so that a flat line looks flat. */
static void put_plot(Page *page, const Study *study, const SweepRow *row)
{
    const Sweep *sweep = row->sweep;
    double speedups[LINE_BYTES], lowest = 1, highest = 1;
    g_autoptr(GArray) reaches = array_new(double);
    for (unsigned offset = 0; offset < LINE_BYTES; offset++) {
        Interval gain =
            sweep_command_gain(sweep, offset, FROM_ALL_SLICES, study_running_share(study));
        speedups[offset] = gain.speedup;
        lowest = fmin(lowest, gain.speedup);
        highest = fmax(highest, gain.speedup);
        if (!isnan(gain.high))
            array_push(reaches, double, gain.high - gain.speedup);
    }
    double reach = median_of(reaches);
    double step = fmax(fmax((highest - lowest) / (PLOT_ROWS - 1), reach), 0.001);
    for (long level = lround((highest - 1) / step); level >= lround((lowest - 1) / step); level--) {
        char marks[LINE_BYTES + 1] = "";
        for (unsigned offset = 0; offset < LINE_BYTES; offset++) {
            bool is_here =
                !isnan(speedups[offset]) && lround((speedups[offset] - 1) / step) == level;
            marks[offset] = (char)(!is_here ? ' ' : offset == sweep_present(sweep) ? 'O' : '*');
        }
        page_line(page, STYLE_PLAIN, "  %6.3fx |%s", 1 + (double)level * step, g_strchomp(marks));
    }
    g_autoptr(GString) axis = g_string_new(NULL);
    for (unsigned offset = 0; offset < LINE_BYTES; offset += TICK_SPACING)
        g_string_append_printf(axis, "%-*u", TICK_SPACING, offset);
    page_line(page, STYLE_DIM, "%s%s", MARGIN, g_strchomp(axis->str));
    page_line(
        page, STYLE_DIM,
        "%sSpeed by entry offset modulo 64, typically +-%.1f%%. O marks the current offset, %u.",
        MARGIN, 100 * reach, sweep_present(sweep));
}

static char *finding_phrase(const SweepRow *row)
{
    const Cure *advice = row->advice, *bypass = row->bypass;
    g_autofree char *brief = advice ? cure_brief(advice) : NULL;
    GString *text = g_string_new(NULL);
    if (advice)
        g_string_printf(text, "%s gains %.3fx (%.3f to %.3f)", brief, advice->speedup,
                        advice->gain.low, advice->gain.high);
    else if (isfinite(row->bound))
        g_string_printf(text, "no alignment gains more than %.1f%%",
                        ceil(1000 * (row->bound - 1)) / 10);
    else
        g_string_assign(text, "the timings give no advice");
    if (sweep_timed_part(row->sweep) < 1)
        g_string_append_printf(text,
                               " in the %.0f%% of its time that was timed; the rest is in other "
                               "loops or in a few long calls",
                               100 * sweep_timed_part(row->sweep));
    if (bypass)
        g_string_append_printf(text, "; bypassing the PLT, %.3fx (%.3f to %.3f)", bypass->speedup,
                               bypass->gain.low, bypass->gain.high);
    return g_string_free(text, FALSE);
}

void put_sweeps(Page *page, const Study *study, const GArray *rows, unsigned most, unsigned plots)
{
    if (!rows->len)
        return;
    page_heading(page,
                 "Alignment sweep (timed; gains are for the whole command, with 95%% intervals)");
    unsigned number = 0, plotted = 0;
    int spare = (int)plots; /* functions that gain have the first claim on a plot */
    for (unsigned i = 0; i < MIN(rows->len, most); i++)
        spare -= array_at(rows, SweepRow, i)->advice != NULL;
    array_each (SweepRow, row, rows) {
        const Sweep *sweep = row->sweep;
        const char *name = symbolize(sweep->entry)->name;
        if (number == most) {
            page_line(page, STYLE_DIM, "  (%u more)", rows->len - most);
            break;
        }
        page_topic(page, "sweep %u", number++);
        if (sweep->reason) {
            page_paragraph(page, STYLE_WARNING, "  ", "%s, %.1f%% of the time, was not swept: %s.",
                           name, 100 * row->row.share, sweep->reason);
            continue;
        }
        g_autofree char *finding = finding_phrase(row);
        page_paragraph(page, row->advice ? STYLE_GOOD : STYLE_PLAIN, "  ",
                       "%s, %.1f%% of the time: %s.", name, 100 * row->row.share, finding);
        if (plotted < plots && (row->advice || spare > 0)) {
            spare -= !row->advice;
            plotted++;
            put_plot(page, study, row);
        }
    }
}
