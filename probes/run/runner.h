/* Runs and times commands for core code, as a Bench. */
#pragma once

#include "core/experiment/bench.h"
#include "probes/record/recorder.h"

typedef struct {
    BenchOptions bench;        /* runner_new fills in what follows from the fields below */
    char **prepare, **cleanup; /* commands around each run; may be NULL */
    char **ready;              /* succeeds once the server is up; may be NULL */
    char **check_files;
    GRegex *metric; /* finds the figure in the output; may be NULL */
    GRegex *chosen; /* matches the benchmarks to keep; may be NULL */
    bool reads_harnesses;
} RunnerOptions;

/* The options must outlive it. Until it is freed, Ctrl-C only makes its next operation fail. */
Bench *runner_new(const RunnerOptions *options, GError **error);

/* One run of the program, between the hooks, into a recording that is made as `options` say. */
bool runner_record(Bench *bench, const Program *program, RecorderOptions options, Outcome *outcome,
                   GError **error);

/* Runs --prepare or --cleanup, whose name is `option`. There may be no words. */
bool runner_run_hook(Bench *bench, const char *option, char **words, GError **error);

/* Removes its scratch directory. */
void runner_free(Bench *bench);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Bench, runner_free)
