/* The debug sections of a copy, or of its debug file. */
#pragma once

#include "core/binary/elf/image.h"
#include "core/rewrite/elf/sections.h"

/*
 * Adds the original's, rewritten for the copy. Their contents may point into the original. False if
 * it has none, and with an error if it has some that cannot be rewritten.
 */
bool debug_sections_add(GArray *sections, Image *original, const Image *copy, bool *has_split_units,
                        GError **error);

/* Replaces .symtab with that of the original's debug file, and the names of the moved code. */
void debug_sections_add_symbols(GArray *sections, Image *original, const Image *copy);
