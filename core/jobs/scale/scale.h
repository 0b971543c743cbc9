/* `scale`: times a command at several sizes, and says how its time grows and why. */
#pragma once

#include "core/experiment/bench.h"
#include "core/jobs/scale/sizes.h"
#include "core/study/idle/suspects.h"
#include "core/study/rows/rows.h"

typedef struct {
    char **words; /* with {n} */
    GArray *sizes;
    const char *symbol;     /* or NULL */
    GrowthVerdict expected; /* inconclusive if nothing is */
    const char *metric;     /* the pattern of --metric, or NULL */
    bool is_rate;           /* --higher-is-better */
} ScaleRequest;

/* All that was seen at one size. */
typedef struct {
    Program program;
    GArray *seconds, *metrics; /* double */
    Profile *profile;          /* of all its sampled runs */
    unsigned sampled_runs;
    double period; /* of a sample, in seconds */
} SizeRuns;

typedef struct {
    Row row;                    /* its share is at the largest size */
    double seconds[MOST_SIZES]; /* sampled, in one run */
    Estimate exponent;          /* unknown unless three sizes or more have enough samples */
} GrowingFunction;

typedef struct {
    const ScaleRequest *request;
    char *command;
    unsigned count;
    SizeRuns runs[MOST_SIZES];
    bool by_wall_time;

    FigureKind kind;
    GrowthPoint points[MOST_SIZES];
    Growth growth;
    double elements_per_cycle; /* the least that the time implies, if that is impossible; or NAN */
    GArray *functions;         /* GrowingFunction, hottest first */
    GArray *suspects;          /* Suspect */
    GString *explanation;
    const char *advice; /* or NULL */

    Method method;
    GPtrArray *warnings;
} Scale;

/* Fails if the command does at any size. The request must outlive the result. */
Scale *scale_run(Bench *bench, const ScaleRequest *request, GError **error);
void scale_free(Scale *scale);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scale, scale_free)

static inline bool scale_misses_expectation(const Scale *scale)
{
    return scale->request->expected && scale->request->expected != scale->growth.verdict;
}

static inline SizeRuns *scale_largest(Scale *scale)
{
    return &scale->runs[scale->count - 1];
}

/* The unit of a FIGURE_OF_HARNESS, such as "ns"; NULL if it is not known. The caller frees it. */
char *scale_metric_unit(const Scale *scale);

/* In measure.c: makes the runs, and leaves the profiles unfinished. */
bool scale_measure(Scale *scale, Bench *bench, GError **error);

/* In functions.c. A function's samples include those of its inlined copies. */
uint64_t samples_in_symbol(const Profile *profile, const char *symbol);
const Code *code_of_symbol(const Profile *profile, const char *symbol, Module **module);
void scale_find_growing(Scale *scale);

/* In explain.c. `executable` may be NULL. */
void scale_explain(Scale *scale, Module *executable);

/* The lines of a suspect's empty loop, or else of its whole function; none if that is long. */
GPtrArray *scale_listing(const Suspect *suspect);
