/* The steps that make a study. Private to core/study. */
#pragma once

#include "core/study/modelled.h"

#include <math.h>

/* Code with less of the time than this is minor. */
static const double HOT_SHARE = 0.005;

/* Functions with this much of the time stay decoded, since later steps come back to them. */
static const double KEPT_SHARE = 0.0025;

static const double FEWEST_CURE_SAMPLES = 10;

/* In study.c. */
bool study_covers_module(const Study *study, const Module *module);
bool study_covers_function(const Study *study, const Module *module, const Symbol *function);
bool study_covers(const Study *study, Location location);

/* The gain from saving at most this share of the samples, which may cover only part of the run. */
static inline Gain study_gain(const Study *study, double share_saved)
{
    return gain_up_to(study->scope.has_no_profile ? NAN
                                                  : share_saved * study->assessment.sampled_share);
}

/* Whether a cure may gain enough for the whole command, and rests on enough samples. */
static inline bool study_gains_enough(const Study *study, const Cure *cure)
{
    return study->scope.has_no_profile ||
           (cure->gain.high >= 1.01 &&
            round(cure->share * (double)study->profile->total.samples) >= FEWEST_CURE_SAMPLES);
}

static inline Row row_at(Module *module, uint64_t address, double share, double rank)
{
    return (Row){{module, address}, share, isnan(rank) ? 0 : rank, false};
}

/* Totals over the functions that were examined. */
typedef struct {
    double time;        /* in code that was decoded, or is a stub */
    double uops, bytes; /* of instructions, weighted by heat */
    uint64_t lines;     /* that the functions span */
} Coverage;

/* In examine.c: rows for functions, loops, windows and findings, made on all cores. */
bool study_examine(Study *study, Module *module, Coverage *coverage, GError **error);
void coverage_add(Coverage *coverage, const ModelledFunction *function);

/* In code_rows.c. The first two are thread-safe. `function` may be NULL. */
CodeRow function_row(const Study *study, Module *module, const Symbol *extent,
                     const ModelledFunction *function);
void windows_model(const Study *study, const ModelledFunction *function, GArray *models);
GArray *window_models_new(void);
void study_add_windows(Study *study, Module *module, GArray *models);
void study_withhold_modelled_mite(Study *study);
Delivery delivery_of(const Study *study, const Tally *tally, double modelled_mite, double ways);
void row_add_simulated(const Study *study, Row *row, Delivery *delivery, Simulated simulated);
/* Without samples, ranks a row of counted code by the instructions that it executed. */
void row_rank_by_counts(const Study *study, Row *row, double instructions);
double measured_mite_share(const Profile *profile, const Tally *tally);

/* In loop_rows.c, findings.c and evidence.c. Thread-safe. */
void loops_add(const Study *study, const ModelledFunction *function, GArray *loops);
void findings_add(const Study *study, ModelledFunction *function, GArray *findings);
void evidence_judge(const Study *study, const ModelledFunction *function, Finding *finding);
void evidence_add_unexplained(const Study *study, const ModelledFunction *function,
                              GArray *findings);

/* Each in a file of its own. */
void study_add_branches(Study *study, Module *module);
void study_add_dispatch(Study *study, Module *module);
void study_add_stubs(Study *study);
bool code_has_got_calls(const Code *code); /* thread-safe */
void study_cure_stubs(Study *study);
bool study_check(Study *study, GError **error);
void study_plan_what_matters(Study *study);
void study_measure_footprint(Study *study, const Coverage *coverage);
void study_weigh_pressure(Study *study);
void study_cure_modules(Study *study);
void study_take_stored_sweeps(Study *study);
void study_warn_of_limits(Study *study);
void study_finish_top_rows(Study *study);

/*
 * In advice.c. Gives functions (FunctionFindings, the most wanted first) their findings' words and
 * pads, and plans as many of them as a few seconds' work allows.
 */
void study_advise(Study *study, const GPtrArray *functions);

/* The findings of the function at `entry`, or NULL if it has none. */
FunctionFindings *study_findings_of(const Study *study, Location entry);

/* In read_ahead.c. No thread outlives the second, so a finished study may start commands. */
void study_read_ahead(const Study *study);
void study_finish_reading(const Study *study);

/* In module_cures.c. The module may be NULL. */
bool module_is_bolted(const Module *module);
bool module_is_laid_out(const Module *module); /* by BOLT or by us */

/* In idle_work.c. Returns whether the command seems to do no real work. */
bool study_warn_of_idle_work(Study *study);

/* In assessment.c. The first comes before any cure, since gains are of the whole command. */
void study_split_time(Study *study, const Coverage *coverage);
void study_assess(Study *study);
