/* Variants timed against each other in pairs, within a budget. docs/trials.md gives the method. */
#pragma once

#include "core/experiment/variant.h"
#include "core/stats/interval.h"

/* A variant, and what it is timed against. */
typedef struct {
    Variant *baseline, *variant;
    GArray *gains;      /* double, one for each pair, as interval_of takes them */
    GPtrArray *figures; /* for each pair, a GArray by benchmark; none without a metric */

    unsigned group; /* candidates that exclude each other, such as the layouts of one function */

    bool confirmed; /* it has had all the pairs that its verdict needs */
    Interval interval;
    Verdict verdict;
} Candidate;

typedef struct {
    Bench *bench;
    GPtrArray *candidates;
    double pair_seconds; /* a running estimate */
    double reserve;      /* seconds of the budget that are kept for later */
    bool is_out_of_time; /* the budget ran out with a candidate undecided */
    GError *error;       /* once this is set, no more runs are made */

    Method method; /* set by experiment_finish */
    GPtrArray *warnings;
} Experiment;

Experiment *experiment_new(Bench *bench, double pair_seconds);
void experiment_free(Experiment *experiment);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Experiment, experiment_free)

/* The experiment owns the candidate, but not its variants. */
Candidate *experiment_add(Experiment *experiment, Variant *baseline, Variant *variant);

/* Why either of its variants cannot be timed, or NULL. */
static inline const char *candidate_refusal(const Candidate *candidate)
{
    return candidate->variant->refusal ? candidate->variant->refusal : candidate->baseline->refusal;
}

/* Builds its variants if need be. False if it cannot be timed. */
bool experiment_admit(Experiment *experiment, Candidate *candidate);

/* Adds one pair to its gains, unless a run fails or misbehaves. The baseline's outcome is first. */
bool experiment_time_pair(Experiment *experiment, Candidate *candidate, Outcome outcomes[2]);

/* With --precision: whether its interval is still too wide, and the budget holds another pair. */
bool experiment_seeks_precision(Experiment *experiment, const Candidate *candidate);

void candidate_forget(Candidate *candidate);

typedef struct {
    const char *name;
    double medians[2]; /* of the figure, for the baseline and the variant */
    Interval interval;
    Verdict verdict;
    bool is_new; /* only the variant has it */
} BenchmarkRow;

/* In benchmarks.c. Keeps a pair's gain and figures. Fails if the two runs' cannot be matched. */
bool candidate_add_pair(Candidate *candidate, const Bench *bench, const Outcome outcomes[2],
                        GError **error);

/* Sets its interval, with any doubt that its pairs raise, and the verdict from that. */
void candidate_judge(Candidate *candidate, const Bench *bench, Interval interval);

/* Adds a warning for each doubt about the candidate's interval, or about a benchmark's. */
void candidate_warn(const Candidate *candidate, const Bench *bench, GPtrArray *warnings);

/* A BenchmarkRow for each benchmark. It is empty unless a harness or --metric gave several. */
GArray *candidate_benchmarks(const Candidate *candidate, const Bench *bench);
GArray *candidate_benchmark_gains(const Candidate *candidate, const Bench *bench, unsigned index);

/*
 * Judges the candidate on this many new pairs alone. The number is fixed beforehand, since stopping
 * on a good result would bias the interval. With --precision the width of the interval decides
 * instead.
 */
void experiment_confirm(Experiment *experiment, Candidate *candidate, unsigned pairs);

/* About how many more pairs the budget holds. Negative when it is time to stop at once. */
double experiment_pairs_left(const Experiment *experiment);

/* In decide.c. Judges these, the most promising first, with as few pairs as each needs. */
void experiment_decide(Experiment *experiment, const GPtrArray *candidates);

/* Fails if runs could not be made, except after Ctrl-C, which only adds a warning. */
bool experiment_finish(Experiment *experiment, GError **error);
