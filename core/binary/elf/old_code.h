/* What a rewritten copy has left behind of the functions that it moved. */
#pragma once

#include "core/binary/elf/symbols.h"

/*
 * Marks the functions that a copy has moved as old. If an old entry jumps to the new code, that
 * jump becomes a function of its own.
 */
void old_code_mark(const Image *image, GArray **functions);
