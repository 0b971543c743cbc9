/* C++ and Rust names cut down to fit a line. */
#pragma once

#include "core/base/base.h"

enum {
    SHORT_NAME_BYTES = 60 /* in reports */
};

/*
 * Drops the parameters and return type, and then template arguments and outer scopes as needed, so
 * that the function's own name is the last to go. The caller frees the result.
 */
char *symbol_shorten(const char *demangled, size_t most_bytes);
