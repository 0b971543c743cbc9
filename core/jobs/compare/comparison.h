/* `compare`: times two commands, as built and over placements of their hot code. */
#pragma once

#include "core/experiment/experiment.h"
#include "core/jobs/compare/evidence.h"

typedef struct {
    char *command;
    Variant as_built;
    GArray *figures; /* double, as built */
    double cost;     /* their median */
    double spread;   /* over the placements, as spread_of gives it */
} Side;

typedef struct {
    Candidate *candidate; /* B's copy against A's */
    GArray *costs[2];     /* double: the logarithm of each side's cost over that of A as built */
    Interval relative[2]; /* from `costs`, so here above 1 is slower */
} Placement;

/* What --check needs. With placements it judges `code`, and else the two as built. */
typedef struct {
    bool is_regression;
    bool is_decided;       /* B was shown to be slower, or not to be by more than the threshold */
    double most_loss;      /* the slow-down that the intervals allow, as a fraction; or NAN */
    const char *benchmark; /* the one that regressed or sets `most_loss`; NULL for the whole */
    const char *why_unjudged; /* why the check cannot pass even with no regression; or NULL */
} Gate;

typedef struct {
    Experiment *experiment;
    Side sides[2];
    Candidate *as_built; /* B against A */
    GArray *benchmarks;  /* BenchmarkRow, as built */

    HotCode hot;
    Placement placements[PLACEMENTS];
    unsigned placement_count; /* 0 unless they were timed */
    Sizes sizes;
    GArray *benchmark_sizes; /* Sizes, beside `benchmarks`; empty with no placements */
    CodeEvidence evidence;   /* all zeros unless layouts were asked for */

    Gate gate;
} Comparison;

/* Fails if a command does. After Ctrl-C it reports what it has. */
Comparison *comparison_run(Bench *bench, const Program programs[2], bool layouts, GError **error);
void comparison_free(Comparison *comparison);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Comparison, comparison_free)

/*
 * In fresh_files.c. Each runs the command once. The first finds the files to copy for each pair,
 * and the second drops the copies if the run fails with them.
 */
void fresh_files_choose(Variant *variant, Bench *bench);
void fresh_files_check(Variant *variant, Bench *bench);

/*
 * In placements.c. The first fails only if runs cannot be made; other problems set `hot.obstacle`.
 */
bool placements_prepare(Comparison *result, GError **error);
void placements_time(Comparison *result, unsigned turn);
void placements_conclude(Comparison *result);

enum {
    FEWEST_PLACEMENTS = 4,
    PLACEMENTS_PER_ROUND = 2 /* for each pair as built */
};

/* In gate.c. Sets `gate` from the pairs so far, and the sizes if there are placements. */
void comparison_judge(Comparison *result, bool layouts);
