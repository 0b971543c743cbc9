/* Carries the counts of one build over to another. */
#pragma once

#include "core/match/matching.h"
#include "core/recording/counts.h"

/* In instructions that the old build executed. */
typedef struct {
    double counted, matched;
} TransferredWork;

/*
 * Counts for the new module alone. Matched blocks keep theirs, and the blocks between them get what
 * must have passed through.
 */
Counts *counts_transfer(Module *old, Module *new, TransferredWork *work);
