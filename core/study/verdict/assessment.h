/* The verdict of a study, as values. reports/verdict.c puts it into words. */
#pragma once

#include "core/cure/cure.h"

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

/* Why the study cannot call the code clear. */
typedef enum {
    CAVEAT_NONE,

    /* About the run. These are also given beside any cures. */
    CAVEAT_IDLE_WORK,
    CAVEAT_COUNTED_RUN_DIFFERS,
    CAVEAT_PRIVILEGED,
    CAVEAT_WAITING,
    CAVEAT_ONLY_COUNTS,
    CAVEAT_FEW_SAMPLES,
    CAVEAT_IN_KERNEL,
    CAVEAT_UNREADABLE,

    /* About the code. */
    CAVEAT_NO_FUNCTIONS,
    CAVEAT_GENERATED_FINDINGS,
    CAVEAT_EXCEEDS_CACHES,
    CAVEAT_NOT_SWEPT,
    CAVEAT_NOISY_SWEEP,
    CAVEAT_UNCURED,
    CAVEAT_SCATTERED_STUBS,
    CAVEAT_UNEXPLAINED_MITE,
    CAVEAT_UNEXPLAINED_MISSES,
    CAVEAT_UNREAD_MEMBERS,
    CAVEAT_NOT_LINKED,
    CAVEAT_UNKNOWN_CPU,
    CAVEAT_UNKNOWN_FIT,
} Caveat;

/* What the user should do next. */
typedef enum {
    /* Get a better recording or binary. */
    NEXT_SCALE,
    NEXT_MAKE_REPEATABLE,
    NEXT_RECORD_PLAIN_COPY,
    NEXT_FIND_WAITS,
    NEXT_MORE_SAMPLES,
    NEXT_PROFILE_KERNEL,
    NEXT_SUPPLY_CODE,
    NEXT_RECORD_JITDUMP,
    NEXT_SUPPLY_SYMBOLS,
    NEXT_LINT_LINKED,
    NEXT_PROFILE,
    NEXT_COUNT,
    NEXT_COUNT_SERVICE,
    NEXT_RECORD_LONGER,
    NEXT_CALIBRATE,

    /* Time a change. */
    NEXT_PROFILE_THEN_TRY,
    NEXT_SWEEP,
    NEXT_SWEEP_LONGER,
    NEXT_TRY,
    NEXT_TRY_LAYOUT,
    NEXT_APPLY_COUNTS,
    NEXT_REBUILD,
    NEXT_REBUILD_WITH_FLAG,
    NEXT_REBUILD_WITHOUT_PLT,
    NEXT_GO_PGO,
    NEXT_REALIGN_GO,
    NEXT_REALIGN_GENERATED,

    /* Keep a change, or give up on the front end. */
    NEXT_FIX,
    NEXT_BOLTED_ALREADY,
    NEXT_LAID_OUT_ALREADY,
    NEXT_SEE_DISPATCH,
    NEXT_LOOK_ELSEWHERE,
    NEXT_LOOK_ELSEWHERE_OR_TRY,
} NextStep;

typedef struct {
    AssessedAs verdict;
    Caveat caveat;
    double caveat_figure; /* the share or count that the caveat is about, if it has one */
    Location suspect;     /* for CAVEAT_UNCURED: the place of the costliest finding */
    NextStep next_step;

    const Cure *best;    /* of the cures worth trying; NULL if there are none */
    unsigned cure_count; /* how many are worth trying */
    bool may_have_more;  /* some functions with findings that matter were not planned */
    bool has_bound;      /* the sweeps bound what any placement could gain */
    double scope_share;  /* of the time, in the code that --symbol or --module chose; or NAN */

    /*
     * Parts of the target's time, which add up to 1. All are NAN without samples; kernel and
     * waiting are too if the recording does not tell, and the rest are then parts of the sampled
     * time.
     */
    double examined_share, unreadable_share, out_of_scope_share, kernel_share, waiting_share;
    double sampled_share; /* the part that all the samples together stand for; 1 if unknown */
} Assessment;
