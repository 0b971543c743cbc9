/* `try`: times a command with its hot code moved, and says which layouts are really faster. */
#pragma once

#include "core/experiment/experiment.h"
#include "core/study/study.h"

typedef enum {
    TRIAL_PLAN,
    TRIAL_OFFSET,
    TRIAL_BYPASS,
    TRIAL_LAYOUT, /* the layouts of all modules are timed together */
    TRIAL_BUILD   /* a build with flags, against the same build without them */
} TrialKind;

typedef struct {
    TrialKind kind;
    Cure *cure;       /* in the report's set; its gain becomes the timed one */
    const Cure *plan; /* the plan that this is an alternative to, or NULL */
    Interval swept;   /* the sweep's gain, which omits the cost of moving; or no interval */

    Candidate *candidate; /* against the original; a build's is against the plain build */
    const char *reason;   /* NULL if the figures speak for themselves */
} Trial;

typedef struct {
    bool one_module; /* only one file can be kept */
    bool binds_own_calls;
    char **build; /* the command that builds the program afresh, or NULL */
} TryOptions;

typedef struct {
    TryOptions options;
    const Study *study;
    Experiment *experiment;
    char *command;

    /* These start as copies of the study's, and then take in what is timed. */
    CureSet *cures;
    GArray *sweeps;        /* SweepRow */
    GPtrArray *new_sweeps; /* owns the Sweep of each row that is not the study's */

    GPtrArray *trials;     /* winners first */
    const Trial *best;     /* NULL if none is faster */
    Candidate *layout;     /* or NULL */
    const Candidate *kept; /* the winners together, against the original; NULL unless that gains */
    GPtrArray *listed;     /* Cure: those of the trials, then the others that are worth trying */
    GArray *benchmarks;    /* BenchmarkRow: of what is kept, or else of the best trial */
    const char *saved, *trial_file; /* where the best copy and the JSON went, or NULL */
} TrialReport;

/* Fails only if runs cannot be made. After Ctrl-C it reports what it has. */
TrialReport *trials_run(const Study *study, Reference *reference, const TryOptions *options,
                        GError **error);
void trial_report_free(TrialReport *result);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TrialReport, trial_report_free)

/* In candidates.c. The second sweeps the hot functions, and adds the trials that whole runs are to
 * judge. */
bool trials_want_functions(const Study *study, bool beside_layout);
bool trials_propose(TrialReport *result, Reference *reference, bool beside_layout, GError **error);

/* The flags of a build, or NULL for any other trial. */
static inline const char *trial_flags(const Trial *trial)
{
    return trial->kind == TRIAL_BUILD ? build_flags_text(trial->cure->flags) : NULL;
}

/* Whether it moves one function. */
static inline bool trial_is_of_function(const Trial *trial)
{
    return trial->kind <= TRIAL_BYPASS;
}

/* Whether it looked faster, but the time ran out before that was confirmed. */
static inline bool trial_is_unconfirmed(const Trial *trial)
{
    return trial_is_of_function(trial) && trial->candidate->verdict == VERDICT_INCONCLUSIVE &&
           (trial->candidate->interval.low > 1 || trial->swept.low > 1);
}

/* In layouts.c. The second adds its trials, and spends this part of the budget that is left. */
bool trials_want_layout(const Study *study);
bool trials_time_layouts(TrialReport *result, Reference *reference, double part, GError **error);

/* In builds.c. Adds its trials, and spends this part of the budget that is left. */
bool trials_time_builds(TrialReport *result, Reference *reference, double part, GError **error);

/* In together.c. */
void trials_time_together(TrialReport *result, Reference *reference);

static inline bool trial_is_kept(const TrialReport *result, const Trial *trial)
{
    return result->kept && g_ptr_array_find(result->kept->variant->cures, trial->cure, NULL);
}
