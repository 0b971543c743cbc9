#include "core/jobs/calibrate/calibrate.h"
#include "reports/formats.h"

void calibration_text(Page *page, const void *result)
{
    const CalibrationReport *report = result;
    page_paragraph(page, report->stored ? STYLE_GOOD : STYLE_WARNING, "Verdict   ", "%s",
                   report->summary);
    page_paragraph(page, STYLE_PLAIN, "CPU       ",
                   "%s (%s), at %.2f GHz and %.1f nops a cycle; timed for %.1f s.",
                   report->table->name, report->cpu_id, report->gigahertz, report->width,
                   report->seconds);
    if (report->stored)
        page_line(page, STYLE_PLAIN, "Stored    %s", report->stored);
    if (!report->calibration)
        return;
    page_heading(page, "Capacities, and the cost of each rule's hazard with its 95%% interval");
    Table *table = TABLE("what", ">timed", ">table", "in", "in reports");
    array_each (CalibrationRow, row, report->rows) {
        table_cell(table, "%s", row->name);
        table_cell(table, "%s", row->timed ? row->timed : "no step");
        table_number(table, row->nominal < 10 ? 2 : 0, row->nominal);
        table_cell(table, "%s", row->unit);
        table_cell(table, "%s", row->effect ? row->effect : "-");
    }
    page_table(page, table);
    page_warnings(page, report->warnings);
}
