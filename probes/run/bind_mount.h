/* Makes copies stand in for files, for one process and its children alone. */
#pragma once

#include "core/experiment/bench.h"

/*
 * Call in a child. It enters a mount namespace of its own, and there each copy lies over its
 * original, so every path to it leads to the copy. On failure errno says why.
 */
bool bind_mount_privately(const GArray *stand_ins);

/* Why this machine does not let us do that, or NULL if it does. */
const char *bind_mount_refusal(const char *original);
