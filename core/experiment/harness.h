/* Benchmark harnesses run for a fixed time, so only the figures that they report say anything. */
#pragma once

#include "core/stats/metric.h"

/* What one run left. */
typedef struct {
    const char *command; /* its words, joined by spaces */
    const char *output;
    const char *streamed; /* all that was written to the stream; UTF-8, like the output */
    const char *folder;
    double seconds;
} HarnessRun;

typedef struct {
    const char *name, *unit;
    bool higher_is_better;
    void (*read)(const HarnessRun *run, GArray *figures);
    const char *own_symbols; /* a pattern, or NULL */
} Harness;

/* Adds the variables that ask for results in those places, and for only the `chosen` if not NULL.
 */
GStrv harness_environment(GStrv environment, char **words, const char *stream, const char *folder,
                          const GRegex *chosen);

/* The harness that the run was of, or NULL. Adds its figures. */
const Harness *harness_read(const HarnessRun *run, GArray *figures);

/* Whether a function is of the harness's own work, such as statistics. Either may be NULL. */
bool harness_owns(const Harness *harness, const char *symbol);
