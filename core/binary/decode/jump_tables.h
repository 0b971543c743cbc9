/* The tables behind a switch or a computed goto, found from the code that indexes them. */
#pragma once

#include "core/binary/decode/code.h"

/* For Code.tables. Needs only the function's instructions. */
GArray *jump_tables_find(const Code *code);

/*
 * The table of the last instruction so far, if that is a jump through one which lies further on in
 * the function, as in V8's and Cranelift's code. It has no targets.
 */
bool jump_table_ahead(const Code *code, JumpTable *table);

/* Where an entry leads; 0 if it cannot be read. */
uint64_t jump_table_target(Image *image, const JumpTable *table, int64_t entry);

/* Entries from `first`, which is 0 or less, up to `end`. */
typedef struct {
    int first, end;
} EntryRange;

/*
 * All the entries that a copy of the table must hold. It errs toward too many, which costs only
 * space. Empty if there seems to be no end to them.
 */
EntryRange jump_table_reach(const Code *code, const JumpTable *table);
