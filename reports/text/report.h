/* The parts of the text report. */
#pragma once

#include "core/profile/symbolize.h"
#include "core/view/view.h"
#include "reports/page.h"

/* What to do about a finding. The caller frees it. */
char *change_phrase(const Finding *finding);

void put_opening(Page *page, const View *view);
void put_headline(Page *page, const View *view, const Headline *headline, unsigned number);
void put_cure(Page *page, const char *label, const Cure *cure);
void put_listing(Page *page, const Listing *listing, bool with_source);
void put_tables(Page *page, const View *view);

/* In sweeps.c. A plot for each function that was swept, and the reason for each that was not. */
void put_sweeps(Page *page, const Study *study, const GArray *rows);

/* A line for the rows of a list that were left out, if any were. */
void put_omitted(Page *page, const View *view, ListKind list);

/* Two cells: the function, and the source line. */
void table_location(Table *table, Location location);
