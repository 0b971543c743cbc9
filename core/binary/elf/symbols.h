/* An image's functions, from its symbols, or else its unwind tables, or else its code. */
#pragma once

#include "core/binary/elf/image.h"

typedef struct {
    uint64_t start, end;
    const char *name; /* as linked, perhaps with a version; NULL if it was stripped */
    bool is_inferred; /* from the code alone, so it may even be data */
    bool is_old;      /* what a rewritten copy has left behind of a function that it moved */
} Symbol;

/* Symbols by start; they do not overlap. */
GArray *image_functions(Image *image);

const Symbol *image_function_at(Image *image, uint64_t address);

/* The function that starts exactly there, or NULL. */
const Symbol *image_function_with_entry(Image *image, uint64_t entry);

/* The data object, such as a vtable, that holds the address. */
const Symbol *image_object_at(Image *image, uint64_t address);

/* The name of an assembler's local label, or NULL. */
const char *image_label_at(Image *image, uint64_t address);

/* These give NULL for NULL. The caller frees the result. */
char *symbol_linkage_name(const char *name);
char *symbol_demangle(const char *name);

/* Whether the user means this symbol: by its linked name, or its demangled one, parameters or not.
 */
bool symbol_matches(const char *name, const char *wanted);
