/* Samples summed by address. Its size follows the distinct addresses, not the number of samples. */
#pragma once

#include "core/profile/locate.h"

/* How a figure is known. */
typedef enum {
    BASIS_MEASURED,
    BASIS_SAMPLED,
    BASIS_TRACED,
    BASIS_MODELLED,
    BASIS_TIMED,
    BASIS_COUNTED,
    BASIS_SIMULATED
} Basis;

const char *basis_name(Basis basis);

/* What a sample inside a stub tells of who called it. */
typedef enum {
    CALLER_FROM_STACK,  /* the return address, from the stack */
    CALLER_FROM_FRAME,  /* a call chain's first return address, which skips a caller if there is no
                           frame */
    CALLER_FROM_BRANCH, /* the branch that entered the stub */
} CallerSource;

typedef struct {
    Location location;
    Module *stub_module;
    const Stub *stub;
    CallerSource kind;
    double time;
} CallerSample;

/* The counts of one run, with the stretches of its path. */
typedef struct {
    Counts *counts;
    GPtrArray *modules; /* the Module for each of theirs, or NULL */
} Path;

typedef struct {
    Module *module; /* or NULL */
    const CountedRun *run;
} PathRun;

/* The runs that its steps refer to. The caller frees the array. */
GArray *path_runs(const Path *path);

typedef struct {
    GPtrArray *recordings; /* Recording */
    GPtrArray *modules;    /* Module */
    GPtrArray *warnings;
    const CpuModel *cpu; /* of the first recording; NULL if it does not say */

    Tally total;
    const RecordedEvent *time_event; /* the first that gave time samples */
    Tally time_so_far;               /* while recordings are being read */
    Basis time_basis;                /* measured only if it is so in every recording */
    bool counted[MEASURE_COUNT];     /* false: no such event, or it never counted */
    bool skids[MEASURE_COUNT];       /* its samples land some way after their cause */
    bool periods_vary;               /* among the time samples */
    bool ratios_distorted;           /* by lost or throttled samples */
    bool branches_by_count;     /* hardware branch stacks were sampled by a count, not by time */
    GHashTable *caller_samples; /* a set of CallerSample */

    GArray *paths; /* Path; none without counts */
    unsigned paths_applied;
    uint64_t instructions, taken_branches; /* in the code that was counted */

    GHashTable *module_by_identity;
} Profile;

Profile *profile_new(void);
void profile_free(Profile *profile);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Profile, profile_free)

/* Adds a recording. Modules with the same build-id are merged. */
bool profile_read(Profile *profile, const char *path, const BinarySearch *search, GError **error);

/* Takes over the module, and returns it. */
Module *profile_add_module(Profile *profile, const char *identity, Module *module);

/* The module for a file that is examined whether or not it ran. Takes over the image. */
Module *profile_add_image(Profile *profile, Image *image);

/* Gives the files that the last recording mapped their modules, whether or not they have samples.
 */
void profile_add_mapped(Profile *profile, const BinarySearch *search);

/* Takes over the counts and the array of their modules. profile_finish applies the counts. */
void profile_add_counts(Profile *profile, Counts *counts, GPtrArray *modules);
void profile_apply_counts(Profile *profile);

/* Call once, after the last recording. */
void profile_finish(Profile *profile);

/* Warns of hot modules whose DWARF is partly missing. This reads their DWARF, so it is slow. */
void profile_warn_of_debug_files(const Profile *profile, GPtrArray *warnings);

/* Whether the event was sampled precisely enough to blame a single address or window. */
static inline bool profile_pinpoints(const Profile *profile, Measure measure)
{
    return profile->counted[measure] && !profile->skids[measure];
}

/* Whether it has counts and no samples, as when it was read from a counting copy's files. */
static inline bool profile_has_only_counts(const Profile *profile)
{
    return !profile->time_event && profile->paths->len;
}

/* The part of all time that a Tally's `time` is. NAN when there are no time samples. */
double profile_share(const Profile *profile, double time);
