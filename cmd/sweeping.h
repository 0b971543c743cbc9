/* `--sweep`: the runs that follow a recording, and what they add to its file. */
#pragma once

#include "cmd/command.h"
#include "core/experiment/reference.h"

/* The first run's standard output, which is held back so that the swept runs' can be checked. */
typedef struct {
    int file;
    char digest[DIGEST_CHARACTERS];
} HeldOutput;

/* For a LaunchSetup, with a HeldOutput as its context. */
bool held_output_redirect(const void *output);

/* Passes it on, and fills the digest. */
bool held_output_release(HeldOutput *output, GError **error);

/* `summarise` prints a line for each function, for when no report follows. */
bool sweeping_add(const Command *command, const char *path, Reference *reference, bool summarise,
                  GError **error);
