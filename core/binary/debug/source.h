/* Source positions from DWARF. Only the compilation units that are asked about get parsed. */
#pragma once

#include "core/binary/elf/image.h"

typedef struct {
    const char *function;  /* as linked where that is known; NULL for a plain position */
    const char *directory; /* what a relative `file` is relative to, or NULL */
    const char *file;      /* NULL if unknown */
    int line;              /* 0 if unknown */
} SourcePosition;

void source_index_free(SourceIndex *index);

bool image_has_lines(Image *image);

/*
 * If part of the DWARF for this address is in a .dwo or dwz file that cannot be read, returns a
 * clause that says which file, why, and what to do. Else NULL. The caller frees it.
 */
char *image_unread_debug_file(Image *image, uint64_t address);

/* Where in .debug_line the address's table lies, and the number there of its file. */
bool image_line_table_at(Image *image, uint64_t address, uint64_t *offset, uint64_t *file);

/* The innermost position of the code at an address, as addr2line gives it. */
SourcePosition image_position_at(Image *image, uint64_t address);

/* The functions inlined at an address, innermost first, each with the position that called it. */
GArray *image_inlined_at(Image *image, uint64_t address);

/* Where the out-of-line function that holds the address is defined. */
SourcePosition image_definition_at(Image *image, uint64_t address);

/* The alignment that an attribute gives the function at an address, or 0. Only gcc records it. */
uint64_t image_declared_alignment_at(Image *image, uint64_t address);

/* The compiler and flags that produced the address, or NULL. */
const char *image_producer_at(Image *image, uint64_t address);

/*
 * Returns the position's whole path, or NULL, and notes the file as a source. The caller frees it.
 */
char *source_path(const SourcePosition *position);
