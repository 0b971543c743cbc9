/* Times the placements of a command's hot functions, within whole runs of it (docs/trials.md). */
#pragma once

#include "core/experiment/reference.h"
#include "core/study/study.h"

static const double SWEPT_SHARE = 0.03;

/*
 * A Sweep for each function with SWEPT_SHARE of the time or with advice. It has its placements, or
 * the reason why it cannot be swept.
 */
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

/* In ticks.c. A tick is a point where a function counts its work. This is how hard to seek them. */
typedef enum {
    TICKS_APART, /* only outside the hot loops */
    TICKS_ANYHOW /* inside them too, since those outside came too seldom */
} TickLevel;

/* Chooses where the function ticks, or is interrupted. False if that level finds no new place. */
bool ticks_plan(Location entry, TickLevel level, SweptFunction *function);
