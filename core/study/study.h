/*
 * All that is known of one profile or binary, untrimmed and with its verdict decided. Nothing
 * changes a study once study_new has returned it: views and jobs take it const, and keep what they
 * add.
 */
#pragma once

#include "core/study/advice/cure_set.h"
#include "core/study/capacity/footprint.h"
#include "core/study/rows/rows.h"
#include "core/study/verdict/assessment.h"

typedef struct {
    GPtrArray *cpus;    /* CpuModel; at least one. Rows are modelled for the first */
    const char *symbol; /* a name or a 0x address; NULL for all */
    const char *module;
    bool all;      /* cold code counts as much as hot */
    bool is_brief; /* skip the plans that would only be counted, unless a cure is worth trying */

    /*
     * Planning all of a large binary would take minutes. A study plans what its verdict needs, and
     * then words and plans this many of the top findings, or with `plans_all` all that are notable.
     */
    unsigned top;
    bool plans_all;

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

    CureSet *cures;
    GPtrArray *suspect; /* FunctionFindings, the costliest first */
    unsigned unplanned; /* how many of those have not been planned */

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

/* Whether a row is worth showing: it is hot enough, or the user asked for all there is. */
static inline bool study_is_notable(const Study *study, const Row *row)
{
    return !row->is_minor || scope_is_focused(&study->scope);
}

/*
 * In top_rows.c. Copies of the first `scope.top` notable rows of a list; and the best cures, with
 * all that those rows refer to, by gain. The study has worded these in full. The caller frees the
 * arrays.
 */
GArray *study_top_rows(const Study *study, ListKind list);
GPtrArray *study_top_cures(const Study *study);

/* These make a cure that the caller owns. The first is the model's plan for a function, or NULL. */
Cure *study_new_plan(const Study *study, Location entry);
Cure *study_new_shift(const Study *study, Location entry, unsigned offset);
Cure *study_new_plt_bypass(const Study *study, Location entry);

/* The cure that reorders a whole module, whether or not it is advised. The caller owns it. */
Cure *study_new_layout(const Study *study, Module *module);

/* In swept.c. What a sweep shows. Its timed cures go into `cures`, and overrule the plan there. */
SweepRow study_judge_sweep(const Study *study, Sweep *sweep, CureSet *cures);

/* The functions whose placements were timed, and the most that any one placement could gain. */
typedef struct {
    unsigned functions;
    double share, bound;
    double refused_share; /* of the time, in code that was chosen but could not be timed */
} Swept;

Swept sweep_rows_sum(const GArray *rows);

/* The row of the function at `entry`, or NULL. */
const SweepRow *sweep_rows_find(const GArray *rows, Location entry);

/* In dispatch_rows.c. Whether a hot function has an interpreter loop whose jumps were merged. */
bool study_has_merged_dispatch(const Study *study, Module *module);

/* The modelled cost of a function's hazards with its entry at each offset, and no pads. */
void study_costs_by_offset(const Study *study, Location entry, double costs[LINE_BYTES]);
