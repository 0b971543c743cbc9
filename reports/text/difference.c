/* The result of diff. */
#include "core/jobs/diff/difference.h"
#include "core/profile/symbolize.h"
#include "reports/formats.h"

static void add_row(Table *table, const FunctionChange *function)
{
    const Version *versions = function->versions;
    const char *name = symbolize(change_latest(function)->location)->name;
    table_cell(table, "%s", name);
    table_cell(table, "%s", change_name(function->change));
    table_percent(table, versions[0].share);
    table_percent(table, versions[1].share);
    for (int side = 0; side < 2; side++)
        if (mite_basis_of(&versions[side]))
            table_cell(table, "%.1f%% %s", 100 * mite_share_of(&versions[side]),
                       mite_basis_of(&versions[side]));
        else
            table_cell(table, "-");
}

static void put_details(Page *page, const FunctionChange *function)
{
    if (function->change == CHANGE_SAME && !function->only[0]->len && !function->only[1]->len)
        return;
    const char *name = symbolize(change_latest(function)->location)->name;
    page_end_line(page);
    page_paragraph(page, STYLE_BOLD, "", "%s: %s", name, function->summary);
    for (int side = 1; side >= 0; side--)
        pointers_each (Finding, finding, function->only[side]) {
            g_autofree char *where = location_phrase(finding->row.location);
            page_paragraph(page, side ? STYLE_WARNING : STYLE_GOOD,
                           side ? "  gained  " : "  lost    ", "%s in %s (%s, %s confidence): %s",
                           finding->rule, where, basis_name(finding->basis),
                           confidence_name(finding->confidence), finding->message);
        }
}

void difference_text(Page *page, const void *data)
{
    const Difference *result = data;
    for (int side = 0; side < 2; side++)
        page_paragraph(page, STYLE_PLAIN, side ? "New       " : "Old       ",
                       "%s, %" PRIu64 " time samples", result->paths[side],
                       result->studies[side]->profile->total.samples);
    if (result->changes->functions->len) {
        page_heading(page, "Functions that are hot in either");
        Table *table =
            TABLE("~function", "change", ">old share", ">new share", ">old MITE", ">new MITE");
        array_each (FunctionChange, function, result->changes->functions)
            add_row(table, function);
        page_table(page, table);
    } else {
        page_heading(page, "Neither recording has a hot function to compare.");
    }
    if (result->omitted)
        page_line(page, STYLE_DIM, "  (%u more; --top N shows them)", result->omitted);
    bool has_moved = false;
    array_each (FunctionChange, function, result->changes->functions) {
        put_details(page, function);
        has_moved |= function->change == CHANGE_MOVED;
    }
    if (has_moved) {
        page_end_line(page);
        page_paragraph(page, STYLE_DIM, "",
                       "Most moves cost nothing. 'uopscope compare --layouts' times whether these "
                       "do.");
    }
    page_warnings(page, result->warnings);
}
