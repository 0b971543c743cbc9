/* Benchmark harnesses run for a fixed time, so only the figures that they report say anything. */
#pragma once

#include "core/stats/metric.h"

/* The output of one run, from which a harness's results are read. */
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

/*
 * Adds the variables that make harnesses write results to these places, and run only the `chosen`
 * benchmarks if that is not NULL.
 */
GStrv harness_environment(GStrv environment, char **words, const char *stream, const char *folder,
                          const GRegex *chosen);

/*
 * Returns the harness that produced the run's output, or NULL. Appends its results to the figures.
 */
const Harness *harness_read(const HarnessRun *run, GArray *figures);

/* Whether a function belongs to the harness itself, as its statistics do. Either may be NULL. */
bool harness_owns(const Harness *harness, const char *symbol);
