/*
 * Finds the functions and blocks of one build in another: by name where both have one, and else by
 * their blocks and calls. Side 0 is the old build and side 1 the new.
 */
#pragma once

#include "core/profile/module.h"

typedef struct Matching Matching;

/* Both modules need images, and must outlive it. */
Matching *matching_new(Module *old, Module *new);
void matching_free(Matching *matching);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Matching, matching_free)

bool matching_is_of_one_file(const Matching *matching);

/* The other side's version of the function at an address, or NULL. May decode both modules. */
const Symbol *matching_counterpart(Matching *matching, int side, uint64_t address);

/* Adds to a set of entries those of all functions that call one of them or take its address. */
void matching_add_callers(Matching *matching, int side, GHashTable *entries);

/*
 * In blocks.c. For each block of the new function, the old one's block that does its job, or -1.
 * The caller frees the result. Thread-safe once the relocations are read.
 */
int *match_blocks(const Module *old_module, const Code *old, const Module *new_module,
                  const Code *new);
