/* What `record` and `run` share: the record options, the target, and recording it. */
#pragma once

#include "cmd/command.h"

typedef struct Target Target;

Target *target_new(void);
void target_free(Target *target);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Target, target_free)

/* The record options, for command_parse. */
const GOptionEntry *target_options(Target *target);

/* Checks the parsed options, with the words that followed them as the command. Starts nothing. */
bool target_check(Target *target, char **words, GError **error);

/* Whether the target is a command, which then owns standard output and the exit status. */
bool target_is_command(const Target *target);

/* The exit status for a failure of ours, with `argv` as Command.main got it. */
int target_failure_status(const Target *target, char **argv, const GError *error);

/* Records until the target ends or the user stops it. `status` is what uopscope should exit with.
 */
bool target_record(Target *target, int *status, GError **error);

const char *target_recording_path(const Target *target);

/* After target_record, for when no report follows: prints the warnings and a one-line summary. */
void target_summarise(const Target *target);
