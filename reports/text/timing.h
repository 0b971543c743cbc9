/* What the results of try, compare and scale have in common. */
#pragma once

#include "core/experiment/experiment.h"
#include "reports/page.h"

void put_method(Page *page, const Method *method);

/* Three cells: the speed-up, and the ends of its interval. */
void table_interval(Table *table, const Interval *interval);

/* Nothing if there are no rows. The titles are those of the two sides. */
void put_benchmarks(Page *page, const GArray *rows, const Method *method, const char *baseline,
                    const char *variant);
