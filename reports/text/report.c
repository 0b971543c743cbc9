/* The text report. Its first screen gives the verdict, what to change, and what that may gain. */
#include "reports/text/report.h"

#include "core/base/text.h"
#include "core/cure/stub_remedies.h"
#include "reports/formats.h"

static void put_further_cures(Page *page, const View *view)
{
    bool any = false;
    pointers_each (Cure, cure, view->cures) {
        if (view_headlines(view, cure, NULL) ||
            !(cure->worth_trying || scope_is_focused(&view->study->scope)))
            continue;
        if (!any)
            page_heading(
                page, view->study->sweeps->len
                          ? "Further cures (modelled unless they say timed)"
                          : "Further cures (modelled; a plan serves all of a function's findings)");
        any = true;
        g_autofree char *label = isnan(cure->gain.high) ? g_strdup("  ")
                                 : cure->gain.basis == BASIS_TIMED
                                     ? g_strdup_printf("  timed %.3fx  ", cure->speedup)
                                     : g_strdup_printf("  up to %.3fx  ", cure->gain.high);
        put_cure(page, label, cure);
    }
    if (any && view->omitted_cures > 0)
        page_line(page, STYLE_DIM, "  (%.0f more; --all shows them)", view->omitted_cures);
}

static void put_lesser_findings(Page *page, const View *view)
{
    Table *table = NULL;
    bool are_minor = true;
    array_each (Finding, finding, view->lists[LIST_FINDINGS])
        if (!view_headlines(view, NULL, finding))
            are_minor &= !finding->matters && !view_headlines(view, finding->cure, NULL);
    array_each (Finding, finding, view->lists[LIST_FINDINGS]) {
        if (view_headlines(view, NULL, finding))
            continue;
        if (!table) {
            page_heading(page, "%s findings (modelled unless counters confirm them)",
                         are_minor ? "Minor" : "Further");
            table = TABLE(">time", "rule", "confidence", ">address", "cure", "function", "source");
        }
        g_autofree char *cure = finding->cure ? cure_brief(finding->cure) : g_strdup("-");
        table_percent(table, finding->row.share);
        table_cell(table, "%s%s", finding->is_new ? "NEW " : "", finding->rule);
        table_cell(table, "%s", confidence_name(finding->confidence));
        table_cell(table, "0x%" PRIx64, finding->row.location.address);
        table_cell(table, "%s", cure);
        table_location(table, finding->row.location);
    }
    if (table) {
        page_table(page, table);
        put_omitted(page, view, LIST_FINDINGS);
    } else if (view->omitted[LIST_FINDINGS]) {
        page_end_line(page);
        page_line(page, STYLE_DIM, "(%u lesser finding%s; --all shows them)",
                  view->omitted[LIST_FINDINGS], plural(view->omitted[LIST_FINDINGS]));
    }
}

static void put_stubs(Page *page, const View *view)
{
    if (!view->lists[LIST_STUBS]->len)
        return;
    page_heading(page, "Stubs");
    Table *table =
        TABLE(">time", "kind", "target", "module", "mostly from", ">calls there", "in loop");
    array_each (StubRow, stub, view->lists[LIST_STUBS]) {
        Module *module = stub->row.location.module;
        const CallerRow *caller = stub->callers->len ? array_at(stub->callers, CallerRow, 0) : NULL;
        g_autofree char *where = caller ? location_phrase(caller->row.location) : g_strdup("-");
        table_percent(table, stub->row.share);
        table_cell(table, "%s", stub_kind_name(stub->stub.kind));
        table_cell(table, "%s", stub->target ? symbolize_short_name(module, stub->target) : "-");
        table_cell(table, "%s", text_basename(module->path));
        table_cell(table, "%s%s", where,
                   caller && caller->via == VIA_TAIL_CALL ? " (tail call)" : "");
        table_number(table, 0, caller ? caller->calls : NAN);
        table_cell(table, "%s", !caller ? "-" : caller->in_loop ? "yes" : "no");
    }
    page_table(page, table);
    put_omitted(page, view, LIST_STUBS);
}

void report_text(Page *page, const void *result)
{
    static const char *const said_in_opening[] = {"no-pmu", "empty-loop", "mostly-start-up", NULL};
    const View *view = result;
    put_opening(page, view);
    for (unsigned i = 0; i < view->headlines->len; i++) {
        page_topic(page, "headline %u", i);
        put_headline(page, view, array_at(view->headlines, Headline, i), i + 1);
    }
    page_topic(page, "cures");
    put_further_cures(page, view);
    put_sweeps(page, view->study, view->study->sweeps);
    page_topic(page, "cures");
    put_lesser_findings(page, view);
    put_stubs(page, view);
    put_tables(page, view);
    g_autoptr(GPtrArray) unsaid = g_ptr_array_new();
    pointers_each (Warning, warning, view->warnings)
        if (!g_strv_contains(said_in_opening, warning->code))
            g_ptr_array_add(unsaid, warning);
    page_warnings(page, unsaid);
}
