/* What a sweep measured of one function, and what follows from that (docs/sweeps.md). */
#pragma once

#include "core/base/json.h"
#include "core/cure/cure.h"
#include "core/recording/shared_file.h"
#include "core/stats/interval.h"

/* Placements up to this are the entry's offsets. It is the present one again; others may follow. */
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

/* Of the function's time. Other loops than the one that a timer interrupted are not, for one. */
double sweep_timed_part(const Sweep *sweep);

/* The best of many always looks good, so the half that chose one has no say in its gain. */
typedef enum {
    FROM_ALL_SLICES,
    FROM_FRESH_SLICES
} SliceChoice;

/* Against the present place. `running` is the part of the command's time that is not waiting. */
Interval sweep_command_gain(const Sweep *sweep, unsigned placement, SliceChoice slices,
                            double running);

/* By the standard of a trial: its 99% interval lies above 1. */
bool sweep_shows_gain(const Sweep *sweep, unsigned placement, SliceChoice slices);

/* As the first, for the function alone. An end is NAN if all its time could be gone. */
Interval sweep_function_gain(const Sweep *sweep, unsigned placement);

/* Of the whole command, for the twin against the present place. It should hold 1. */
Interval sweep_self_check(const Sweep *sweep);

/* The offset or padding that is best to build, by the first half of the slices. */
unsigned sweep_choose(const Sweep *sweep);

/* No placement gains the command more than this, at 97.5%. */
double sweep_bound(const Sweep *sweep, double running);

/* As a recording keeps it. The second gives NULL if it is damaged or of no module of the profile.
 */
json_t *sweep_encode(const Sweep *sweep);
Sweep *sweep_decode(const json_t *stored, const Profile *profile);
