/* What a study comes to, and how much of the time it speaks for. */
#pragma once

#include "core/base/base.h"

/* With fewer time samples than this, shares are rough and finding nothing means nothing. */
enum {
    FEW_SAMPLES = 100
};

typedef enum {
    ASSESSED_UNKNOWN,
    ASSESSED_CURES, /* some are worth trying */
    ASSESSED_CLEAR
} AssessedAs;

static inline const char *assessed_name(AssessedAs verdict)
{
    return (const char *[]){"unknown", "cures", "clear"}[verdict];
}

typedef struct {
    AssessedAs verdict;
    char *reason, *next_step;

    /*
     * Parts of the target's time, which add up to 1. All are NAN without samples; kernel and
     * waiting are too if the recording does not tell, and the rest are then parts of the sampled
     * time.
     */
    double examined_share, unreadable_share, out_of_scope_share, kernel_share, waiting_share;
    double sampled_share; /* the part that all the samples together stand for; 1 if unknown */
} Assessment;
