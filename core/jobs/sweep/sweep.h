/* Times the placements of a command's hot functions, within whole runs of it (docs/sweeps.md). */
#pragma once

#include "core/experiment/reference.h"
#include "core/study/study.h"

static const double SWEPT_SHARE = 0.03;

/* Sweep: one for each function with that much of the time, with its placements or the reason that
 * it can have none. */
GPtrArray *sweeps_choose(const Study *study);

/* Whether a block that has samples calls a stub. */
bool function_calls_through_plt(Location entry);

/*
 * Times those. Fails only if runs cannot be made; all else becomes a sweep's reason. After Ctrl-C
 * they hold what was timed until then. With a deadline of 0 the command runs at most twice. With
 * another it runs on until then, in the bench's time, while a function is undecided.
 */
bool sweeps_run(GPtrArray *sweeps, const Study *study, Reference *reference, double deadline,
                GError **error);

/* In ticks.c. How hard to look for places at which a function's work can be counted. */
typedef enum {
    TICKS_APART, /* from its hot code */
    TICKS_ANYHOW /* since those came too seldom */
} TickLevel;

/* Fills where the function ticks, or is interrupted. False if that level has nothing new to offer.
 */
bool ticks_plan(Location entry, TickLevel level, SweptFunction *function);
