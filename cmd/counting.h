/* `--count`: the runs that follow a recording, and what they add to its file. */
#pragma once

#include "core/experiment/reference.h"

/* `summarise` prints the warnings and a line, for when no report follows. */
bool counting_add(const char *path, Reference *reference, bool summarise, GError **error);
