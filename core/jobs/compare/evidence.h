/* What differs between two builds' hot code, and what that makes the cause of a difference. */
#pragma once

#include "core/jobs/compare/hot_code.h"
#include "core/stats/interval.h"

/* A difference as built, split in two. The product of the two is the whole. */
typedef struct {
    Interval code, layout;
    Verdict code_verdict, layout_verdict;
} Sizes;

typedef enum {
    CAUSE_NOT_ASKED,
    CAUSE_UNKNOWN,
    CAUSE_NONE,
    CAUSE_LAYOUT,
    CAUSE_CODE,
    CAUSE_WORK, /* the same hot instructions are given other work */
    CAUSE_DATA, /* the same hot instructions use data that lies elsewhere */
} Cause;

/* NULL if it was not asked for. */
const char *cause_name(Cause cause);

typedef struct {
    const FunctionChange *function;
    const LoopPair *loop;
    int better; /* the side whose layout is faster, or -1 if neither was shown to be */
    Cure *pin;  /* puts B's loop at that side's offset; NULL with no better side */
} MovedLoop;

typedef struct {
    Location location; /* in B */
    const char *name;  /* as linked, or NULL */
    unsigned offsets[2];
} MovedData;

typedef struct {
    GPtrArray *changed; /* FunctionChange: hot, and with other instructions */
    GArray *loops;      /* MovedLoop, hottest first */

    /* Sought only if `code` differs although no hot instruction does. */
    GArray *data;            /* MovedData */
    GArray *changed_callers; /* Location, in B */

    Cause cause;
    char *reason;
} CodeEvidence;

/* `sizes` are those of the whole, or of the benchmark that matters most; NULL if none was timed. */
void evidence_gather(CodeEvidence *evidence, HotCode *hot, const Sizes *sizes);
void evidence_clear(CodeEvidence *evidence);
