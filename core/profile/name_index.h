/* Short names that differ for all the C++ functions of a binary, and for all its PLT targets. */
#pragma once

#include "core/profile/module.h"

/* The module keeps the results. */
const char *name_index_function(Module *module, const Symbol *function, const char *demangled);

/* `demangled` may end in "@plt". A name that is no PLT entry's target is only shortened. */
const char *name_index_target(Module *module, const char *demangled);

void name_index_free(struct NameIndex *index);
