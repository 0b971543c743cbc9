/* How often each instruction and each edge of a function executed, by counts or by branch stacks.
 */
#pragma once

#include "core/profile/module.h"

/* Instructions that executed one after another. Those from branch stacks overlap. */
typedef struct {
    uint64_t start, last;
    uint64_t count;
} Run;

/* About how many instructions it executed, at four bytes each. */
static inline double run_weight(const Run *run)
{
    return (double)run->count * (1 + (double)(run->last - run->start) / 4);
}

/* Sorts a module's runs and adds up those that are the same. */
void runs_merge(GArray *runs);

/* Whether a counting copy saw all that this function did, which may be nothing. */
bool module_counts_function(const Module *module, uint64_t entry);

/* Each instruction's executions; NULL if none executed. The caller frees the array. Thread-safe. */
uint64_t *function_executions(const Module *module, const Code *code);

typedef struct {
    unsigned from, to; /* blocks */
    uint64_t count;
} FlowEdge;

/* The edges within the function that were followed, by `from`. Thread-safe. */
GArray *function_flow(const Module *module, const Code *code, const uint64_t *executions);

/* How often it was entered at its start, by a call or from another function. NAN unless counted. */
double function_calls(const Module *module, const Code *code);
