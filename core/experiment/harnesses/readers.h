/* A reader for each harness's results, and what they share. Private to harness.c. */
#pragma once

#include "core/experiment/harness.h"

void google_read(const HarnessRun *run, GArray *figures);
void criterion_read(const HarnessRun *run, GArray *figures);
void go_read(const HarnessRun *run, GArray *figures);
void zstd_read(const HarnessRun *run, GArray *figures);

#define matches_each(match, pattern, text)                                                         \
    g_autoptr(GRegex) match##_regex = g_regex_new(pattern, G_REGEX_MULTILINE, 0, NULL);            \
    g_autoptr(GMatchInfo) match = NULL;                                                            \
    for (g_regex_match(match##_regex, text, 0, &(match)); g_match_info_matches(match);             \
         g_match_info_next(match, NULL))

/* NULL or NAN if the group matched nothing. The caller frees the text. */
char *match_text(const GMatchInfo *match, int group);
double match_number(const GMatchInfo *match, int group);

/* The nanoseconds in one "ps", "ns", "us", "ms" or "s". Microseconds may be written with a mu. */
double nanoseconds_in(const char *unit);

/* Averages a repetition into the figure. Repetitions within one process are not independent. */
static inline void figure_repeat(Figure *figure, double value, unsigned repetition)
{
    figure->value = repetition ? figure->value + (value - figure->value) / (repetition + 1) : value;
}
