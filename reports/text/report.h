/* The parts of the text report. */
#pragma once

#include "core/profile/symbolize.h"
#include "core/view/view.h"
#include "reports/page.h"

/* What to do about a finding. The caller frees it. */
char *change_phrase(const Finding *finding);

/* In opening.c. */
void put_opening(Page *page, const View *view);

/* In advice.c. */
void put_headline(Page *page, const View *view, const Headline *headline, unsigned number);
void put_cure(Page *page, const char *label, const Cure *cure);
void put_cure_with_gain(Page *page, const Cure *cure, bool in_full);

/* In listing.c. The code around a finding, if the view has it. */
void put_finding_listing(Page *page, const View *view, const Finding *finding);

/* In sweeps.c. The first `most` SweepRows, with at most `plots` plots. */
void put_sweeps(Page *page, const Study *study, const GArray *rows, unsigned most, unsigned plots);

/* In tables.c. Each shows at most `most` rows, and nothing at all if its list is empty. */
void put_stubs(Page *page, const View *view, unsigned most);
void put_functions(Page *page, const View *view, unsigned most);
void put_loops(Page *page, const View *view, unsigned most);
void put_windows(Page *page, const View *view, unsigned most);
void put_branches(Page *page, const View *view, unsigned most);
void put_findings(Page *page, const GPtrArray *findings);
void put_stub_total(Page *page, const View *view);
void put_pressure(Page *page, const View *view);

/* A summary shows each window with its hottest branch. This is the first such branch, or NULL. */
const BranchRow *first_branch_in_windows(const View *view, unsigned most);

/* In dispatch.c. */
void put_dispatch(Page *page, const View *view);
void put_dispatch_site(Page *page, const DispatchRow *site);

/* A line for the rows that were left out, if any were. A summary has one such line for all lists.
 */
void put_omitted(Page *page, const View *view, ListKind list);

/* In report.c. The warnings that the opening has not given already. */
void put_other_warnings(Page *page, const View *view);

/* In summary.c. The default report. */
void put_summary(Page *page, const View *view);
