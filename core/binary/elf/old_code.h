/* What a rewritten copy has left behind of the functions that it moved. */
#pragma once

#include "core/binary/elf/symbols.h"

/* Marks those functions. One whose entry jumps to its new code is cut in two around that jump. */
void old_code_mark(const Image *image, GArray **functions);
