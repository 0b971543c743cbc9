/* `diff`: the hot functions of two builds, matched, and what changed in each. */
#pragma once

#include "core/jobs/diff/changes.h"
#include "core/study/study.h"

typedef struct {
    const Study *studies[2];
    const char *paths[2];
    Changes *changes;
    unsigned omitted;
    GPtrArray *warnings;
} Difference;

/* The studies must outlive the result. */
Difference *difference_of(const Study *const studies[2], char *const paths[2], unsigned most_rows);
void difference_free(Difference *difference);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Difference, difference_free)

static inline double mite_share_of(const Version *version)
{
    return version->row ? version->row->delivery.mite_share : NAN;
}

static inline const char *mite_basis_of(const Version *version)
{
    return isnan(mite_share_of(version)) ? NULL : basis_name(version->row->delivery.basis);
}

/* A measured share less a modelled one would mean nothing, so that gives NAN. */
static inline double change_in_mite_share(const FunctionChange *function)
{
    const Version *old = &function->versions[0], *new = &function->versions[1];
    return g_strcmp0(mite_basis_of(old), mite_basis_of(new)) == 0
               ? mite_share_of(new) - mite_share_of(old)
               : NAN;
}
