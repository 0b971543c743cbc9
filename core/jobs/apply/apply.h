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
    unsigned functions; /* that moved */
    double fewer_taken; /* branches */
    GArray *stayed;     /* Stayed, which the caller makes; by falling time */
} Applied;

/* Both create `path`, which must not exist, and add to `applied`; or fail with the reason. */

/* What a trial kept for this binary. It must be the very code that was tried. */
bool apply_trial(const char *trial_path, Module *binary, const char *path, Applied *applied,
                 GError **error);

/* What sweeps of the module found, and a new layout from its counts or branch stacks. The copy is
 * of `file`, which has that module's build-id but may since have been stripped or edited. */
bool apply_profile(Profile *profile, const Scope *scope, Module *file, bool binds_own_calls,
                   const char *path, Applied *applied, GError **error);
