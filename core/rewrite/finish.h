/* Turns a draft, which is fit to run and to time, into a copy that is fit to ship. */
#pragma once

#include "core/binary/elf/image.h"

typedef struct {
    const char *path;
    const char *debug_path;  /* written only if the original's DWARF is in a file of its own */
    const char *debug_name;  /* by which the copy is to ask for that */
    char *const *provenance; /* lines to keep in it, up to a NULL */

    /* Filled by rewrite_finish. */
    bool has_debug_file, has_split_units;
    GError *debug_failure; /* why it lacks the debug information that the original has; or NULL */
} Finishing;

/* Adds the provenance, and debug information for the moved code. Neither file may exist. */
bool rewrite_finish(Image *original, const Image *draft, Finishing *finishing, GError **error);
