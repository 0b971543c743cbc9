/* The full text report: the verdict, what to change, and then every table. */
#include "reports/text/report.h"

#include "reports/formats.h"
#include "reports/verdict.h"

enum {
    MOST_PLOTS = 3
};

static void put_further_cures(Page *page, const View *view)
{
    bool any = false;
    pointers_each (Cure, cure, view->cures) {
        if (view_headlines(view, cure, NULL) ||
            !(cure->worth_trying || scope_is_focused(&view->study->scope)))
            continue;
        if (!any)
            page_heading(page, "Other changes (gains are modelled unless marked timed)");
        any = true;
        put_cure_with_gain(page, cure, true);
    }
    if (any && view->omitted_cures > 0)
        page_line(page, STYLE_DIM, "  (%.0f more; --all shows them)", view->omitted_cures);
}

static void put_further_findings(Page *page, const View *view)
{
    g_autoptr(GPtrArray) findings = g_ptr_array_new();
    bool are_minor = true;
    array_each (Finding, finding, view->lists[LIST_FINDINGS])
        if (!view_headlines(view, NULL, finding)) {
            g_ptr_array_add(findings, finding);
            are_minor &= !finding->matters && !view_headlines(view, finding->cure, NULL);
        }
    if (findings->len) {
        page_heading(page, "%s findings (modelled unless counters confirm them)",
                     are_minor ? "Minor" : "Other");
        put_findings(page, findings);
        put_omitted(page, view, LIST_FINDINGS);
    } else if (view->omitted[LIST_FINDINGS]) {
        page_end_line(page);
        page_line(page, STYLE_DIM, "(%u minor finding%s; --all shows them)",
                  view->omitted[LIST_FINDINGS], plural(view->omitted[LIST_FINDINGS]));
    }
}

void put_other_warnings(Page *page, const View *view)
{
    g_autoptr(GPtrArray) unsaid = g_ptr_array_new();
    bool has_quotes =
        !view->study->check.summary && view->study->assessment.caveat == CAVEAT_IDLE_WORK;
    pointers_each (Warning, warning, view->warnings)
        if (!(has_quotes && verdict_quotes(warning)) && !g_str_equal(warning->code, "no-pmu"))
            g_ptr_array_add(unsaid, warning);
    page_warnings(page, unsaid);
}

void report_text(Page *page, const void *result)
{
    const View *view = result;
    if (view->options.is_summary) {
        put_summary(page, view);
        return;
    }
    put_opening(page, view);
    for (unsigned i = 0; i < view->headlines->len; i++) {
        const Headline *headline = array_at(view->headlines, Headline, i);
        page_topic(page, "headline %u", i);
        put_headline(page, view, headline, i + 1);
        put_finding_listing(page, view, headline->finding);
    }
    page_topic(page, "cures");
    put_further_cures(page, view);
    put_sweeps(page, view->study, view->study->sweeps, UINT_MAX, MOST_PLOTS);
    page_topic(page, "cures");
    put_further_findings(page, view);
    put_stubs(page, view, UINT_MAX);
    page_topic(page, "stubs");
    put_stub_total(page, view);
    page_topic(page, "pressure");
    put_pressure(page, view);
    page_topic(page, "rows");
    put_functions(page, view, UINT_MAX);
    put_loops(page, view, UINT_MAX);
    put_windows(page, view, UINT_MAX);
    put_branches(page, view, UINT_MAX);
    put_dispatch(page, view);
    put_other_warnings(page, view);
}
