/* The function and source line at a location. Reading them is slow, so it is done on demand. */
#pragma once

#include "core/profile/module.h"

typedef struct {
    const char *symbol, *file; /* the inlined function, and the position that called it */
    int line;
} InlinedFrame;

/* What is not known is NULL or 0. */
typedef struct SourceLocation {
    const char *name; /* always known, and short: "scan", or "gzip+0x4290" if it was stripped */
    const char *symbol, *linkage_name, *file;
    uint64_t function_start;
    int line;
    unsigned inlined_count;
    InlinedFrame inlined[]; /* innermost first */
} SourceLocation;

/* The module keeps the result. Not thread-safe. */
const SourceLocation *symbolize(Location location);

typedef struct {
    const char *name, *symbol;
} FunctionNames;

/* As symbolize gives them, but with no debug information read. */
FunctionNames symbolize_names(Location location);

/* Shortened for a line of text; NULL for NULL. The module keeps the result. */
const char *symbolize_short_name(Module *module, const char *demangled);

/* The caller frees these: "scan.c:7" or "-"; and "scan at scan.c:7" or "scan at 0x1250". */
char *position_phrase(const char *file, int line);
char *location_phrase(Location location);

/*
 * The innermost position that is in no standard library, or else the innermost of all. The symbol
 * is NULL unless that code was inlined.
 */
InlinedFrame own_frame(const SourceLocation *source);
char *own_position_phrase(const SourceLocation *source);

/* That position, or the address if there is none. */
char *site_phrase(Location location);
