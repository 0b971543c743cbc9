/* The names that runtimes give to the code that they generate. */
#pragma once

#include "core/base/base.h"

/*
 * V8's "JS:*f /src/a.js:3:9" becomes "JS:*f", and the JVM's "Lp/A;f(I)V" becomes "p.A.f". NULL for
 * any other name. The caller frees it.
 */
char *runtime_name_shorten(const char *name);

/* The script in one of V8's names; NULL for any other name. The caller frees it. */
char *runtime_name_script(const char *name);

/* Whether `wanted` is the function's name in its source, whatever the tier that compiled it. */
bool runtime_name_matches(const char *name, const char *wanted);
