/* `--sweep`: the runs that follow a recording, and what they add to its file. */
#pragma once

#include "cmd/command.h"
#include "core/experiment/reference.h"

/* `summarise` prints a line for each function, for when no report follows. */
bool sweeping_add(const Command *command, const char *path, Reference *reference, bool summarise,
                  GError **error);
