/* Whether a source file is still what a binary was compiled from. */
#pragma once

#include "core/binary/debug/source.h"

typedef enum {
    SOURCE_CURRENT, /* as far as can be told */
    SOURCE_NEWER,   /* than the binary, and the DWARF has no checksum of it */
    SOURCE_CHANGED, /* by the checksum, which clang and rustc write in DWARF 5 */
} SourceAge;

/* Compares the source file at `path` with what the code at `address` was compiled from. */
SourceAge source_age(Image *image, uint64_t address, const char *path);
