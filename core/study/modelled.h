/* A decoded function with its heat, as the scope's first CPU would run it. */
#pragma once

#include "core/cure/planner.h"
#include "core/study/study.h"

typedef struct {
    Module *module;
    const Code *code;
    InsnHeat *heat;
    Layout *layout;
    GArray *judged;       /* see Problem */
    uint64_t *executions; /* of each instruction; NULL unless it was counted, and ran */
} ModelledFunction;

/* Thread-safe. */
ModelledFunction *modelled_new(const Study *study, Module *module, const Code *code);
void modelled_free(ModelledFunction *function);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ModelledFunction, modelled_free)

Problem modelled_problem(const Study *study, const ModelledFunction *function);

/* All its weights, in the units of a hazard's cost. */
double modelled_work(const ModelledFunction *function);

/* Of a loop, or with -1 of the whole function. */
Tally loop_tally(const Module *module, const Code *code, int loop);
double modelled_mite_share(const ModelledFunction *function, int loop);
double modelled_most_ways(const ModelledFunction *function, int loop);
double counted_instructions(const ModelledFunction *function, int loop); /* NAN unless counted */
