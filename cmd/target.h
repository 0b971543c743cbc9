/* What `record` and `run` share: the record options, the target, and recording it. */
#pragma once

#include "cmd/timing.h"

typedef struct {
    /* As given. */
    char *path, *frequency, *branches, *budget, *delay, *duration, *pids, *tids;
    gboolean calls, count, sweep;
    char *file;                             /* that `path` leads to */
    Timing timing;                          /* for the commands around each run */
    GOptionEntry *entries, hook_entries[5]; /* for command_parse */

    /* Complete after target_check. A command owns standard output and the exit status. */
    RecorderOptions options;
} Target;

Target *target_new(void);
void target_free(Target *target);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Target, target_free)

/* Checks the parsed options, with the words that followed them as the command. Starts nothing. */
bool target_check(Target *target, char **words, GError **error);

/* The exit status for a failure of ours, with `argv` as Command.main got it. */
int target_failure_status(const Target *target, char **argv, const GError *error);

/*
 * Records until the target ends or the user stops it. `status` is what uopscope should exit with.
 * `summarise` prints the warnings and a one-line summary, for when no report follows.
 */
bool target_record(Target *target, const Command *command, bool summarise, int *status,
                   GError **error);
