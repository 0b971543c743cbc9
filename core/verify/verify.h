/*
 * Checks a rewritten copy against its original, from the two files alone. It lies below the
 * rewriter, so it cannot share the rewriter's view of what was written.
 */
#pragma once

#include "core/binary/elf/image.h"

/* How many things of each kind were checked. */
typedef struct {
    uint64_t instructions, tables, pointers, crossings, frames;
    bool binds_own_calls; /* some of its calls pass by the PLT, and so by any interposition */
} Verified;

/* Fails with the first thing that is wrong, and its address. */
bool verify_copy(Image *original, Image *copy, Verified *verified, GError **error);
