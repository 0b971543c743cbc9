/* The rows of a study. A figure that is not known is NAN, and a name that is not known is NULL. */
#pragma once

#include "core/cure/sweep.h"
#include "core/study/capacity/simulation.h"

/* Every row opens with these, so that one piece of code can rank and trim them all. */
typedef struct {
    Location location;
    double share;
    double rank;   /* the highest comes first */
    bool is_minor; /* too cold, or seen too little, to be shown unasked */
} Row;

/* By path, then by address. */
int location_order(const Location *a, const Location *b);

/* Sorts arrays of any kind of row: by rank, then by location. */
int row_order(const void *left, const void *right);

/* Where a stretch of code gets its uops. */
typedef struct {
    uint64_t samples, uop_samples;
    double time;
    double dsb_uops, mite_uops, lsd_uops, ms_uops, dsb_misses;
    double mispredicts, op_cache_miss_share; /* measured; the share is of fetches */
    uint64_t op_cache_samples;
    double mite_share; /* as `basis` says */
    double modelled_mite_share;
    double ways; /* modelled: of a window, or the most in any window of a loop or function */
    Basis basis;
    Simulated simulated; /* all zeros if it was not */
    double simulated_mite_share, switches;
} Delivery;

typedef struct {
    Row row;
    Delivery delivery;
    uint64_t start, end; /* a window's location is its hottest address, which names it best */
    double line_ways;    /* of a window, where the cache's unit is the whole line */
    double calls;        /* of a function */
    bool has_got_calls;  /* of a function */
    double instructions; /* that a function executed; NAN unless it was counted */
} CodeRow;               /* a function or a window */

typedef struct {
    Row row;
    Delivery delivery;
    uint64_t end;
    unsigned depth, lines;
    double trip_count, iteration_cycles;
    Basis trip_basis;
} LoopRow;

typedef struct {
    Row row;
    const char *mnemonic;
    double taken, not_taken, taken_rate, taken_margin, bursts;
    double taken_mispredicted;                      /* branch records, as `taken` is */
    double counted_executions, counted_mispredicts; /* in the whole run, by precise counters */
    Basis basis;
    bool by_count;
} BranchRow;

typedef struct FunctionFindings FunctionFindings;

typedef struct {
    Row row; /* its rank is its cost */
    Id id;
    const char *rule, *doubt;
    uint64_t cpus; /* bit n for the scope's nth CPU */
    Confidence confidence;
    Basis basis;
    double expected_loss; /* its part of the time; without samples, of its function's */
    bool matters;         /* it is large and sure enough to be worth the user's time */
    bool is_timed;        /* a sweep has shown what its function's placement costs */
    bool is_new;          /* not in the baseline */
    bool fails;           /* the check or gate that was asked for */

    /* These two are empty for a finding that is not about a function's layout. */
    Hazard hazard;
    FunctionFindings *function;

    /* For a hazard, these are filled only once its function is advised on. */
    const char *message;
    Cure *cure;         /* or NULL */
    Pad pad;            /* the least that clears this finding alone; of 0 bytes if none does */
    const char *remedy; /* for what padding cannot mend, or NULL */
} Finding;

/*
 * Whether a finding should stand for a cure that clears both. The hotter does, unless it alone is
 * of low confidence.
 */
bool finding_leads(const Finding *finding, const Finding *other);

/* Whether the finding's own pad is something other than its cure. */
bool finding_pad_is_alternative(const Finding *finding);

struct FunctionFindings {
    Location entry;
    GPtrArray *findings; /* Finding, the costliest first */
    double cost;
    bool advised, planned, is_too_large;
    Cure *plan; /* NULL if no change saves more than it costs */
};

typedef enum {
    VIA_CALL,
    VIA_TAIL_CALL,
    VIA_INDIRECT_CALL
} CallerVia;

typedef struct {
    Row row;
    CallerVia via;
    double calls;
    bool inferred; /* the only such site in the function that the stack led to */
    bool in_loop;
    uint64_t loop_address;
    double loop_share; /* the stub's part of the time in the loop's own code and its stubs */
} CallerRow;

typedef struct {
    Row row; /* its rank is its time */
    Stub stub;
    const char *target;
    GArray *callers;          /* CallerRow */
    unsigned omitted_callers; /* by a view */
    Cure *cure;               /* NULL for a call that already bypasses the PLT */
    double unattributed;      /* the part of its share that no call site could be shown for */
} StubRow;

typedef struct {
    Row row; /* its rank is its fraction of the calls */
} TargetRow;

typedef struct {
    unsigned entries, shift;
    const char *key, *index;
    double hit_rate;
    bool would_lose;
    Basis basis;
} CacheRow;

typedef struct {
    Row row;
    const char *kind, *shape, *advice;
    double observations, bursts, classes;
    double unresolved;        /* the fraction of the calls whose target was not seen */
    GArray *targets, *caches; /* TargetRow, CacheRow */
    unsigned omitted_targets; /* by a view */
    bool is_call, has_one_target;
    bool is_merged; /* an interpreter's jump that the compiler made out of many */
    Basis basis;
} DispatchRow;

typedef struct {
    Row row;
    Sweep *sweep;
    /* NULL and NAN if it was not swept, or was swept on another CPU than the advice is for. */
    Cure *advice, *bypass; /* the first is NULL unless it gains; the second if none was timed */
    double bound;          /* on the command's gain from any placement; else NAN */
} SweepRow;

/* The simulated misses of one structure of the front end. */
typedef struct {
    Structure structure;
    unsigned capacity;
    double misses_per_1000, cycles_per_1000; /* of instructions; the cycles are nominal */
    bool limits;                             /* that is enough to matter */
    GArray *culprits;          /* Row: functions, whose rank is their part of the cost */
    unsigned omitted_culprits; /* by a view */
} Pressure;

typedef enum {
    LIST_FUNCTIONS,
    LIST_WINDOWS,
    LIST_LOOPS,
    LIST_BRANCHES,
    LIST_FINDINGS,
    LIST_STUBS,
    LIST_DISPATCH,
    LIST_COUNT,
} ListKind;
