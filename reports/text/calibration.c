#include "core/jobs/calibrate/calibrate.h"
#include "reports/formats.h"

static void put_opening(Page *page, const CalibrationReport *report)
{
    page_topic(page, "verdict");
    page_paragraph(page, report->stored ? STYLE_GOOD : STYLE_WARNING, "Verdict   ", "%s",
                   report->summary);
    page_topic(page, "opening");
    page_paragraph(page, STYLE_PLAIN, "CPU       ",
                   "%s (%s), at %.2f GHz and %.1f nops a cycle; timed for %.1f s.",
                   report->table->name, report->cpu_id, report->gigahertz, report->width,
                   report->seconds);
    if (report->stored)
        page_paragraph(page, STYLE_PLAIN, "Stored    ", "%s", report->stored);
}

static void put_figures(Page *page, const CalibrationReport *report)
{
    page_heading(page, "Capacities and penalties");
    Table *table = TABLE("figure", ">measured", ">built-in", "unit", "reports use");
    array_each (CalibrationRow, row, report->rows) {
        table_cell(table, "%s", row->name);
        table_cell(table, "%s", row->timed ? row->timed : "no limit seen");
        table_number(table, row->nominal < 10 ? 2 : 0, row->nominal);
        table_cell(table, "%s", row->unit);
        table_cell(table, "%s", row->effect ? row->effect : "-");
    }
    page_table(page, table);
    page_topic(page, "figures");
    page_paragraph(
        page, STYLE_DIM, "  ",
        "A capacity is the largest test loop before a slowdown, one for each level; it "
        "replaces the built-in value only if they differ more than twofold. +- is a 95%% "
        "interval. SMT marks readings at reduced width, as when the core's other "
        "thread is busy.");
}

void calibration_text(Page *page, const void *result)
{
    const CalibrationReport *report = result;
    put_opening(page, report);
    if (report->calibration)
        put_figures(page, report);
    page_warnings(page, report->warnings);
}
