/* `apply`: rewrites a binary with cures that are known already, with no run and no timing. */
#pragma once

#include "core/rewrite/obstacle.h"
#include "core/study/study.h"

/* A function that ran and was not moved; or all the code that lies in no function. */
typedef struct {
    uint64_t address;
    Obstacle obstacle;
    double time; /* 0 without a recording */
} Stayed;

typedef struct {
    /* The caller's. */
    const Profile *profile;
    Module *binary;
    const char *output, *debug_file, *counts_path; /* the last two may be NULL */
    GPtrArray *warnings;

    unsigned functions;            /* that moved */
    unsigned reordered, bypassing; /* of those; the rest were only aligned */
    double fewer_taken;            /* branches */
    GArray *stayed;                /* Stayed, which the caller makes; by falling time */
    Module *earlier;               /* the build whose counts it took, or NULL */
    double matched_share;          /* of that build's counted work; NAN without counts */
} Applied;

/* Both create `path`, which must not exist, and add to `applied`; or fail with the reason. */

/* What a trial kept for this binary. It must be the very code that was tried. */
bool apply_trial(const char *trial_path, Module *binary, const char *path, Applied *applied,
                 GError **error);

/* What sweeps of the module found, and a new layout from its counts or branch stacks. The copy is
 * of `file`, which has that module's build-id but may since have been stripped or edited. */
bool apply_profile(Profile *profile, const Scope *scope, Module *file, bool binds_own_calls,
                   const char *path, Applied *applied, GError **error);

/* A copy that keeps its counts in files whose paths begin with its `counts_path`. */
bool apply_counting(Module *file, const char *path, Applied *applied, GError **error);

/* In earlier_build.c. Fails where too little matches. */
bool apply_earlier_counts(Profile *profile, Module *binary, Applied *applied, GError **error);

/* Adds the counts of all further builds of its name, as a rolling upgrade leaves them. */
void apply_other_builds(Profile *profile, Module *binary, Applied *applied);
