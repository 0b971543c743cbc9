/* Hashes of a function's blocks that do not depend on where anything lies. */
#pragma once

#include "core/profile/module.h"

typedef struct {
    uint64_t exact;        /* of its bytes, and of the imports and strings that it names */
    uint64_t loose;        /* of its mnemonics, which outlast a change of registers or offsets */
    unsigned instructions; /* without padding and a final direct jump */
} BlockHash;

/* One for each block. The caller frees them. Thread-safe once the relocations are read. */
BlockHash *block_hashes(const Module *module, const Code *code);

/* A call, tail call or address that leads to another function. */
typedef struct {
    uint64_t target;
    uint64_t place; /* a hash that identifies the call site in any build */
} Callee;

typedef struct {
    const Symbol *symbol;
    uint64_t exact;   /* of all its blocks; 0 if it does not decode */
    GArray *features; /* uint64_t, sorted and distinct: hashes of blocks, imports and strings */
    GArray *callees;  /* Callee, in order */
} Outline;

/* An Outline for each of image_functions. Decodes the whole module. */
GArray *outlines_of(Module *module);
