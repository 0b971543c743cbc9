/* All that is known of one profile or binary, untrimmed and with its verdict decided. */
#pragma once

#include "core/study/capacity/footprint.h"
#include "core/study/rows/rows.h"
#include "core/study/verdict/assessment.h"

typedef struct {
    GPtrArray *cpus;    /* CpuModel; at least one. Rows are modelled for the first */
    const char *symbol; /* a name or a 0x address; NULL for all */
    const char *module;
    bool all;      /* cold code counts as much as hot */
    bool is_brief; /* unless a cure is worth trying, the number of lesser ones is not wanted */

    /* For lint and annotate. */
    Module *binary;      /* only this module, which need not have run */
    bool has_no_profile; /* code is then weighed by the depth of its loops */
    bool check, gate;
    double threshold;     /* of the gate: the expected loss of a function, as a fraction */
    GHashTable *baseline; /* a set of finding ids, or NULL */
    GPtrArray *expected;  /* Cure: layouts that the binary should have; or NULL */
} Scope;

/* Whether the user asked for all there is on this code. */
static inline bool scope_is_focused(const Scope *scope)
{
    return scope->symbol || scope->all;
}

typedef struct {
    unsigned failures;               /* findings that fail it; with a baseline, only new ones */
    unsigned judged;                 /* by the gate: hot or pinned functions */
    unsigned layouts, stale_layouts; /* from --expect-layout */
    bool failed;
    char *summary; /* NULL if no check was asked for */
} Check;

typedef struct {
    bool has_counts, is_exact;
    double covered_share;
    bool decides; /* the simulator, and not the footprint, says whether the code fits */
} Counting;

typedef struct {
    Profile *profile;
    Scope scope;
    GPtrArray *warnings;

    GArray *lists[LIST_COUNT]; /* each in order of rank */
    unsigned unlisted_windows; /* too cold for a row, or not of the function that lint was given */
    unsigned functions_examined;
    double stub_share;              /* NAN without samples */
    double stub_shares[STUB_KINDS]; /* its parts */

    GHashTable *cures;  /* Cure by id; planning adds to them */
    GPtrArray *suspect; /* FunctionFindings, the costliest first */
    unsigned unplanned; /* of those */

    GArray *sweeps; /* SweepRow */

    Counting counting;
    Simulation *simulation; /* or NULL */
    GArray *pressure;       /* Pressure, the costliest first */
    Footprint footprint;
    Assessment assessment;
    Check check;
} Study;

/* The CPU that rows are modelled for. */
static inline const CpuModel *study_cpu(const Study *study)
{
    return study->scope.cpus->pdata[0];
}

/* The part of the command's time in which it was not waiting. */
static inline double study_running_share(const Study *study)
{
    return study->assessment.waiting_share > 0 ? 1 - study->assessment.waiting_share : 1;
}

/* Fails if the scope's symbol or module matches nothing. The study refers to the profile. */
Study *study_new(Profile *profile, const Scope *scope, GError **error);
void study_free(Study *study);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Study, study_free)

/*
 * In advice.c. Planning all of a large binary would take minutes, so a study starts with the plans
 * that its verdict needs. This gives more functions (FunctionFindings, the most wanted first) their
 * findings' words and pads, and plans as many of them as a few seconds' work allows.
 */
void study_advise(Study *study, const GPtrArray *functions);

/* The cure that moves the code of the function at `entry`, planned now if need be; or NULL. */
Cure *study_plan(Study *study, Location entry);

/* The function's entry at another offset, as an alternative to its plan if it has one. */
Cure *study_shift(Study *study, Location entry, unsigned offset);

/* In swept.c. Takes it over, and lets it overrule the model. The verdict stays as it was. */
void study_take_sweep(Study *study, Sweep *sweep);

/* The functions whose placements were timed, and the most that any one placement could gain. */
typedef struct {
    unsigned functions;
    double share, bound;
    double refused_share; /* of the code that was chosen, but could not be timed */
} Swept;

Swept study_sum_of_sweeps(const Study *study);

/* The caller frees it. */
char *swept_bound_sentence(Swept swept);

/* In module_cures.c. The cure that lays a module out afresh, whether or not it is advised. */
Cure *study_layout(Study *study, Module *module);

/* Its calls through the PLT, made through the GOT instead. */
Cure *study_plt_bypass(Study *study, Location entry);

/* In dispatch_rows.c. Whether a hot function has one, judged from its code with no branch traced.
 */
bool study_has_merged_dispatch(const Study *study, Module *module);

/* The modelled cost of a function's hazards with its entry at each offset, and no pads. */
void study_costs_by_offset(const Study *study, Location entry, double costs[LINE_BYTES]);

/* All the cures so far, those worth trying first and then by gain. The caller frees the array. */
GPtrArray *study_ranked_cures(const Study *study);

/* That order, for g_ptr_array_sort. */
int cure_order(const void *left, const void *right);

/* Takes over the cure. If the study has the same one already, returns that instead. */
Cure *study_add_cure(Study *study, Cure *cure);
