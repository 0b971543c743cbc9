/* Passes a command's standard output on to ours, and takes its digest on the way. */
#pragma once

#include "core/base/base.h"

typedef struct Relay Relay;

Relay *relay_start(GError **error);

/* For a LaunchSetup, with the relay as its context. */
bool relay_redirect(const void *relay);

/* Passes on what is left, and frees the relay. The caller frees the digest. */
char *relay_finish(Relay *relay);
