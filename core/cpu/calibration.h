/* One CPU's front end as timing found it, and the table's row adjusted to that. */
#pragma once

#include "core/base/json.h"
#include "core/cpu/cpu.h"

/* What each rule finds. */
typedef enum {
    HAZARD_DSB_OVERFLOW,
    HAZARD_SAME_TARGET,
    HAZARD_JCC_ERRATUM,
    HAZARD_LOOP_STRADDLE,
    HAZARD_SPLIT_FUSION,
    HAZARD_LCP_STALL,
    HAZARD_BRANCH_DENSITY,
    HAZARD_KINDS
} HazardKind;

/* The name of its rule. */
const char *hazard_name(HazardKind kind);

/* What the row says that it costs, in cycles; NAN if the row does not have it. */
double hazard_penalty(const CpuCore *core, HazardKind kind);

/* In cycles. Pairs of loops that differ in nothing that matters come within this of each other. */
static const double LEAST_PENALTY = 0.08, LEAST_SHARED_PENALTY = 0.3;

enum {
    MOST_LEVELS = 4
};

typedef struct Calibration {
    char *cpu_id;
    unsigned l1i_lines;                  /* as the CPU says itself; 0 if it does not */
    double uop_cache_ops, mite_slowdown; /* NAN if no step was seen */
    unsigned btb_entries[MOST_LEVELS + 1], itlb_pages[MOST_LEVELS + 1]; /* each ends with 0 */
    double shared_penalties[HAZARD_KINDS]; /* beside a busy thread; NAN if there was none */
    double penalties[HAZARD_KINDS];        /* in cycles; NAN if the other thread never rested */

    /* Filled by calibration_apply. */
    const CpuModel *table;
    CpuModel model;
    CpuCore core;
} Calibration;

void calibration_free(Calibration *calibration);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Calibration, calibration_free)

void calibration_apply(Calibration *calibration);

json_t *calibration_json(const Calibration *calibration);

/* Applied already. NULL unless it is whole, plausible and of that CPU. */
Calibration *calibration_from_json(const json_t *json, const char *cpu_id);

/* Of those that need a core to themselves. */
unsigned calibration_count_figures(const Calibration *calibration);

unsigned levels_largest(const unsigned *levels);

/* Whether a timed capacity is too far from a nominal one to be the same structure. */
bool capacities_disagree(double timed, double nominal);

/* Whether its row has the hazard, and timing has not shown it to be free. */
bool cpu_suffers(const CpuModel *cpu, HazardKind kind);

static inline const CpuModel *cpu_in_table(const CpuModel *cpu)
{
    return cpu->core->calibration ? cpu->core->calibration->table : cpu;
}
