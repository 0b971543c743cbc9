/* What a sweep measured of one function, and what follows from that (docs/trials.md). */
#pragma once

#include "core/base/json.h"
#include "core/cure/cure.h"
#include "core/recording/shared_file.h"
#include "core/stats/interval.h"

/*
 * Placements below this index are the entry's offsets. This one repeats the present offset, as a
 * control. Any with pads or a bypass follow it.
 */
enum {
    TWIN_PLACEMENT = LINE_BYTES
};

typedef struct {
    Location entry;
    char *reason; /* why it was not swept, or NULL */
    double share; /* of the command's CPU time, in the function itself */
    unsigned slices;
    bool is_interrupted;   /* a timer ended its slices */
    double cover;          /* of the swept runs' CPU time, in those slices */
    double slowdown;       /* of the quickest swept run against the original, in CPU time */
    GPtrArray *placements; /* Cure */
    double costs[2][MOST_PLACEMENTS]; /* as slices_estimate gives them */
} Sweep;

/* With no placements yet. */
Sweep *sweep_new(Location entry, double share);
void sweep_free(Sweep *sweep);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sweep, sweep_free)

/* Adds the offsets and the twin. */
void sweep_add_offsets(Sweep *sweep, const Code *code);

/* Drops the placements. Takes over the reason. */
void sweep_refuse(Sweep *sweep, char *reason);

static inline unsigned sweep_present(const Sweep *sweep)
{
    return (unsigned)(sweep->entry.address % LINE_BYTES);
}

/* The part of the function's time that was timed. A timer, for one, times only a single loop. */
double sweep_timed_part(const Sweep *sweep);

/*
 * The best of many always looks too good. So one half of the slices chooses a placement, and the
 * fresh half gives its gain.
 */
typedef enum {
    FROM_ALL_SLICES,
    FROM_FRESH_SLICES
} SliceChoice;

/*
 * A placement's speed-up of the whole command, against the present one. `running` is the part of
 * the command's time that is not waiting.
 */
Interval sweep_command_gain(const Sweep *sweep, unsigned placement, SliceChoice slices,
                            double running);

/* Whether the placement's 99% interval lies above 1, as a trial's must. */
bool sweep_shows_gain(const Sweep *sweep, unsigned placement, SliceChoice slices);

/* A placement's speed-up of the function alone. An end is NAN if it has no bound. */
Interval sweep_function_gain(const Sweep *sweep, unsigned placement);

/*
 * The twin's speed-up of the whole command, against the present offset. Its interval should hold 1.
 */
Interval sweep_self_check(const Sweep *sweep);

/* The offset or padding that is best to build, by the first half of the slices. */
unsigned sweep_choose(const Sweep *sweep);

/* No placement gains the command more than this, at 97.5%. */
double sweep_bound(const Sweep *sweep, double running);

/* As a recording keeps it. The second gives NULL if it is damaged or of no module of the profile.
 */
json_t *sweep_encode(const Sweep *sweep);
Sweep *sweep_decode(const json_t *stored, const Profile *profile);
