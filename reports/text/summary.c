/*
 * The default text report: the verdict, what to change, and the top of the main tables. It takes
 * the most detailed form that fits a screen or two. Warnings are never cut, so many can make it
 * longer.
 */
#include "reports/text/report.h"

enum {
    MOST_LINES = 60,
    MOST_MINOR_ROWS = 3 /* of the lists that follow up the main advice */
};

typedef struct {
    unsigned headlines, rows, plots;
    bool has_listing;
} Detail;

/* From the most detailed to the least. */
static const Detail details[] = {
    {3, 5, 1, true},  {2, 5, 1, true},  {1, 5, 1, true},  {1, 4, 1, true},
    {2, 5, 1, false}, {1, 5, 1, false}, {1, 4, 1, false}, {1, 3, 1, false},
    {1, 2, 1, false}, {1, 3, 0, false}, {1, 2, 0, false}, {1, 1, 0, false},
};

/* Whether one of the first `count` headlines gives this cure or finding; either may be NULL. */
static bool is_headlined(const View *view, unsigned count, const Cure *cure, const Finding *finding)
{
    for (unsigned i = 0; i < count; i++)
        if (headline_gives(array_at(view->headlines, Headline, i), cure, finding))
            return true;
    return false;
}

static void put_other_cures(Page *page, const View *view, unsigned headlines, unsigned most)
{
    unsigned count = 0;
    pointers_each (Cure, cure, view->cures) {
        if (!cure->worth_trying || is_headlined(view, headlines, cure, NULL) || count == most)
            continue;
        if (!count++)
            page_heading(page, "Other changes (gains are modelled unless marked timed)");
        put_cure_with_gain(page, cure, false);
    }
}

/* Those that no advice above covers. With no samples to rank by, doubtful ones are listed too. */
static void put_other_findings(Page *page, const View *view, unsigned headlines, unsigned most)
{
    g_autoptr(GPtrArray) findings = g_ptr_array_new();
    array_each (Finding, finding, view->lists[LIST_FINDINGS])
        if (findings->len < most && !is_headlined(view, headlines, finding->cure, finding) &&
            (view->study->scope.has_no_profile ||
             (finding->matters && !(finding->cure && finding->cure->worth_trying))))
            g_ptr_array_add(findings, finding);
    if (!findings->len)
        return;
    page_heading(page, "%s (modelled unless counters confirm them)",
                 headlines ? "Other findings" : "Minor findings");
    put_findings(page, findings);
}

static void put_dispatch_advice(Page *page, const View *view)
{
    array_each (DispatchRow, site, view->lists[LIST_DISPATCH])
        if (site->advice) {
            page_heading(page,
                         "Indirect branch (time is that of the code around it, not the gain)");
            put_dispatch_site(page, site);
            return;
        }
}

static void put_footer(Page *page, const View *view)
{
    unsigned findings = view->study->lists[LIST_FINDINGS]->len;
    if (view->study->scope.has_no_profile && !findings)
        return;
    page_end_line(page);
    if (view->study->scope.has_no_profile)
        page_line(page, STYLE_DIM,
                  "%u finding%s in all: --top N or --all lists them, and "
                  "'uopscope annotate' shows the code.",
                  findings, plural(findings));
    else
        page_line(page, STYLE_DIM,
                  "More: 'uopscope report --top 10' for loops and branches, 'uopscope annotate "
                  "FUNCTION' for code.");
}

static void put_in_detail(Page *page, const View *view, const Detail *detail)
{
    unsigned headlines = MIN(view->headlines->len, detail->headlines),
             minor_rows = MIN(detail->rows, MOST_MINOR_ROWS);
    put_opening(page, view);
    for (unsigned i = 0; i < headlines; i++) {
        const Headline *headline = array_at(view->headlines, Headline, i);
        put_headline(page, view, headline, i + 1);
        if (detail->has_listing)
            put_finding_listing(page, view, headline->finding);
    }
    if (!view->study->scope.has_no_profile) /* lint has no gains to rank them by */
        put_other_cures(page, view, headlines, minor_rows);
    put_other_findings(page, view, headlines, detail->rows);
    put_sweeps(page, view->study, view->study->sweeps, minor_rows, detail->plots);
    if (detail->rows > 2 || view->study->assessment.next_step == NEXT_SEE_DISPATCH)
        put_dispatch_advice(page, view);
    put_functions(page, view, detail->rows);
    put_windows(page, view, detail->rows);
    if (!first_branch_in_windows(view, detail->rows))
        put_branches(page, view, detail->rows);
    put_stubs(page, view, minor_rows);
    put_other_warnings(page, view);
    put_footer(page, view);
}

static unsigned count_lines(const char *text)
{
    unsigned lines = 0;
    for (; *text; text++)
        lines += *text == '\n';
    return lines;
}

void put_summary(Page *page, const View *view)
{
    size_t start = page->text->len;
    for (size_t i = 0; i < G_N_ELEMENTS(details); i++) {
        g_string_truncate(page->text, start);
        put_in_detail(page, view, &details[i]);
        if (count_lines(page->text->str + start) <= MOST_LINES)
            break;
    }
}
