/* What a function does, apart from where it lies and how it is padded. */
#pragma once

#include "core/profile/module.h"

/* The instructions that are not padding: unsigned indexes into the code. */
GArray *fingerprint_instructions(const Code *code);

/* Equal for two functions with the same instructions. The caller frees it. */
char *fingerprint_of(Module *module, const Code *code);

/* Equal also where only immediates differ, as an assertion's line number does after any edit. */
char *fingerprint_without_constants(Module *module, const Code *code);
