/* What `try`, `compare` and `scale` share: the timing options, the runner and the progress bar. */
#pragma once

#include "cmd/command.h"
#include "probes/run/runner.h"

typedef struct {
    char *budget, *timeout, *threshold, *pairing, *prepare, *cleanup, *metric, *benchmark;
    gboolean higher_is_better;
    char *precision, *ready, **servers;
    GOptionEntry options[10], pair_options[4]; /* the second are not for scale */
    GStrv server_words[2];                     /* for each side; NULL without --server */

    RunnerOptions runner;
    Bench *bench;
} Timing;

void timing_init(Timing *timing);
void timing_clear(Timing *timing);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Timing, timing_clear)

/* Splits --prepare, --cleanup, --server and --ready. timing_start does this too. */
bool timing_parse_commands(Timing *timing, GError **error);

/* Checks the parsed options, makes `bench`, and tells the user that commands will run many times.
 */
bool timing_start(Timing *timing, GError **error);

/* Splits an option's or argument's text into words, as a shell would. No output may replace them.
 */
GStrv timing_split(const char *what, const char *text, GError **error);

/* Clears the progress bar. */
void timing_stop(void);
