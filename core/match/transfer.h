/* Carries the counts of one build over to another. */
#pragma once

#include "core/match/matching.h"
#include "core/recording/counts.h"

/*
 * Counts for the new module alone. Matched blocks keep theirs, and the blocks between them get what
 * must have passed through. `matched_share` is of the instructions that the old one executed.
 */
Counts *counts_transfer(Module *old, Module *new, double *matched_share);
