/* The findings that an earlier JSON report knew of. */
#pragma once

#include "core/base/base.h"

/* A set of finding ids. */
GHashTable *baseline_read(const char *path, GError **error);
