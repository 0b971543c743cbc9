/*
 * A function's exception table (its LSDA), in the layout that C++, Objective-C, Rust and D share: a
 * header, call sites, actions, and a table of types that is indexed backwards from its end.
 */
#pragma once

#include "core/binary/unwind/unwind.h"

/* The instructions from which an exception goes to one landing pad. */
typedef struct {
    uint64_t start, end;
    uint64_t landing, action; /* each may be 0 */
} CallSite;

typedef struct {
    uint8_t type_encoding, site_encoding;
    bool has_landing_base;
    uint64_t landing_base; /* LPStart, or else the start of the unwind entry */
    GArray *sites;         /* CallSite */
    Cursor actions;        /* from the first action on */
    Cursor types_end;      /* from the end of the types on, where exception specifications lie */
    uint64_t action_bytes, type_count, specification_bytes; /* as far as they are used */
} ExceptionTable;

/* False if it has a form that is not known. The table must be cleared either way. */
bool exception_table_read(const Image *image, const FrameEntry *frame, ExceptionTable *table);
void exception_table_clear(ExceptionTable *table);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ExceptionTable, exception_table_clear)

/* The bytes of the types that are used. */
Cursor exception_table_types(const ExceptionTable *table);

/* The call site of the instruction that ends at an address, or NULL. */
const CallSite *call_site_before(GArray *sites, uint64_t end);
