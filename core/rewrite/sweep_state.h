/* What the runtime knows of a swept function. Assembly includes this too. */
#pragma once

#include "core/recording/shared_file.h"

/*
 * A lane is one thread's progress through its slices. Lanes lie after the shared file, so that a
 * forked child has its own. A program without threads uses only the first.
 */
#define LANES 256
#define LANE_BYTES 64
#define LANE_LEFT 0 /* ticks until the present phase ends, less 1 */
#define LANE_PLACEMENT 8
#define LANE_ENTRY 16 /* of that placement */
#define LANE_STARTED 24
#define LANE_SLICE 32
#define LANE_TICKS 36
#define LANE_PHASE 40
#define LANE_HAS_TIMER 44
#define LANE_COUNTER 48 /* the loop's counter when the slice began */

#define PHASE_IDLE 0
#define PHASE_WARMING 1
#define PHASE_TIMED 2

/* A place where a function ticks; the first is its entry. Addresses are counted from the runtime.
 */
#define MOST_SITES 8
#define SITE_LANES 0 /* counted from the shared file, like the next */
#define SITE_SLICES 4
#define SITE_LOOP_INSNS 8  /* of a loop that a timer interrupts; or 0 */
#define SITE_LOOP_TABLE 12 /* their addresses, for one placement after another */
#define SITE_LOOP_TOTAL 16
#define SITE_COUNTER 20 /* where a signal's context holds that loop's counter */
#define SITE_WAYS 24    /* by placement: the way in to this place */
#define SITE_ENTRIES (SITE_WAYS + 4 * MOST_PLACEMENTS)
#define SITE_BYTES (SITE_ENTRIES + 4 * MOST_PLACEMENTS)

#define TIMER_ATTRIBUTE_BYTES 64
