/* The tables behind a switch or a computed goto, found from the code that indexes them. */
#pragma once

#include "core/binary/decode/code.h"

/* Returns the array for Code.tables. Needs only the function's instructions. */
GArray *jump_tables_find(const Code *code);

/*
 * Whether the last instruction decoded so far jumps through a table that lies further on in the
 * function, as in V8's and Cranelift's code. Fills in all of `table` but its targets.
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
