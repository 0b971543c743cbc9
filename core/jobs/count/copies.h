/* The instrumented copies of one run, and the files that they share with us. Private to this
 * folder. */
#pragma once

#include "core/experiment/shared_file.h"
#include "core/experiment/variant.h"
#include "core/rewrite/rewriter.h"

typedef struct {
    Module *module;
    const char *path; /* the variant's */
    Instrumentation instrumentation;
    SharedFile shared;
} InstrumentedCopy;

/* An array of them, which clears its elements. */
GArray *instrumented_copies_new(void);

/* Writes the copy, and has it stand in for its module in the variant. */
bool instrumented_copy_write(InstrumentedCopy *copy, Variant *variant, GError **error);

/* In path.c. Adds short traces of the basic blocks that run in the counted functions. */
bool count_path(Reference *reference, const GPtrArray *modules, Counts *counts, double seconds,
                GPtrArray *warnings, GError **error);
