#include "reports/text/timing.h"

void put_method(Page *page, const Method *method)
{
    g_autofree char *own = method->harness
                               ? g_strdup_printf("the results of %s", method->harness->name)
                               : g_strdup("the number that the command prints");
    const char *figures[] = {[TIMED_BY_METRIC] = own,
                             [TIMED_BY_SERVER_CPU_TIME] = "the server's CPU time",
                             [TIMED_BY_CPU_TIME] = "CPU time",
                             [TIMED_BY_WALL_TIME] = "wall time"};
    page_paragraph(page, STYLE_PLAIN, "Timing    ", "%u runs in %.0f s, by %s; %s (%s)",
                   method->runs, method->seconds, figures[method->figure],
                   method->is_concurrent ? "each pair of runs shared one CPU"
                                         : "runs alternated in random order",
                   method->pairing_reason);
}

void table_interval(Table *table, const Interval *interval)
{
    table_number(table, 3, interval->speedup);
    table_number(table, 3, interval->low);
    table_number(table, 3, interval->high);
}

void put_benchmarks(Page *page, const GArray *rows, const Method *method, const char *baseline,
                    const char *variant)
{
    if (!rows->len)
        return;
    page_topic(page, "benchmarks");
    page_heading(page, "By benchmark, with the median %s",
                 method->harness ? method->harness->unit : "figures");
    Table *table =
        TABLE("~benchmark", baseline, variant, ">speed-up", ">95% low", ">high", "verdict");
    array_each (BenchmarkRow, row, rows) {
        table_cell(table, "%s", row->name);
        for (int side = 0; side < 2; side++)
            table_number(table, row->medians[side] < 10 ? 3 : row->medians[side] < 1000,
                         row->medians[side]);
        table_interval(table, &row->interval);
        table_cell(table, "%s", verdict_name(row->verdict));
    }
    page_table(page, table);
    if (rows->len > 1)
        page_paragraph(page, STYLE_DIM, "  ",
                       "Each verdict allows for all %u being tested at once.", rows->len);
}
