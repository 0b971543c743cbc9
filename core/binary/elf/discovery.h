/* Functions that no symbol or unwind entry bounds, as in stripped assembly. */
#pragma once

#include "core/binary/elf/symbols.h"

/*
 * Takes the known functions by start, with `is_inferred` set on those that have no size. Returns a
 * new array in which those have their real ends, and the functions found between them are added.
 */
GArray *functions_discover(Image *image, GArray *known);
