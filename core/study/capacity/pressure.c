/* What counts and the simulator say of the whole program. */
#include "core/profile/runs.h"
#include "core/study/steps.h"

/* Counts that cover less of the time than this do not represent the program. */
static const double LEAST_COVERED = 0.8;

/*
 * A structure limits the program if its misses cost this many cycles per 1,000 instructions, which
 * themselves take 250 to 1,000.
 */
static const double LEAST_STALL = 8;

/* A PLT entry is not counted itself, but each call to it is. */
static double covered_share(const Profile *profile)
{
    double time = 0;
    pointers_each (Module, module, profile->modules)
        array_each (Site, site, module->sites) {
            const Symbol *function =
                module->left ? module_function_at(module, site->address) : NULL;
            if (function ? module_counts_function(module, function->start)
                         : module->left && site->stub)
                time += site->tally.time;
        }
    return profile_share(profile, time);
}

static void rank_culprits(const Study *study, Pressure *pressure)
{
    const CpuCore *core = study_cpu(study)->core;
    array_each (CodeRow, function, study->lists[LIST_FUNCTIONS]) {
        double part = structure_cycles(core, &function->delivery.simulated, pressure->structure) /
                      structure_cycles(core, &study->simulation->total, pressure->structure);
        if (part > 0)
            array_push(pressure->culprits, Row, function->row.location, function->row.share, part,
                       false);
    }
    g_array_sort(pressure->culprits, row_order);
}

static int costliest_first(const void *a, const void *b)
{
    return COMPARE(((const Pressure *)b)->cycles_per_1000, ((const Pressure *)a)->cycles_per_1000);
}

static void add_pressure(Study *study)
{
    const CpuCore *core = study_cpu(study)->core;
    const Simulated *total = &study->simulation->total;
    for (Structure structure = 0; structure < STRUCTURES; structure++) {
        if (!structure_capacity(core, structure))
            continue;
        Pressure pressure = {structure, structure_capacity(core, structure),
                             1000 * total->misses[structure] / total->instructions,
                             1000 * structure_cycles(core, total, structure) / total->instructions,
                             .culprits = array_new(Row)};
        /*
         * Windows that can never be cached cost cycles too, but they are reported as findings
         * instead.
         */
        pressure.limits = pressure.cycles_per_1000 >= LEAST_STALL && pressure.misses_per_1000 >= 1;
        rank_culprits(study, &pressure);
        g_array_append_val(study->pressure, pressure);
    }
    g_array_sort(study->pressure, costliest_first);
}

static bool has_counted_module(const Profile *profile)
{
    pointers_each (Module, module, profile->modules)
        if (module->left)
            return true;
    return false;
}

void study_weigh_pressure(Study *study)
{
    const Profile *profile = study->profile;
    if (!has_counted_module(profile) || study->scope.has_no_profile)
        return;
    Counting *counting = &study->counting;
    *counting = (Counting){true, true, covered_share(profile), false};
    array_each (Path, path, profile->paths)
        counting->is_exact &= path->counts->is_exact;
    if (!study->simulation || !(study->simulation->total.instructions > 0))
        return;
    add_pressure(study);
    if (!study_cpu(study)->core->l1i_lines ||
        warnings_find(profile->warnings, "counted-run-differs") ||
        (counting->covered_share < LEAST_COVERED && profile->total.samples >= FEW_SAMPLES))
        return;
    counting->decides = true;
    study->footprint.fit = FIT_WITHIN;
    array_each (Pressure, pressure, study->pressure)
        if (pressure->limits)
            study->footprint.fit = FIT_BEYOND;
}
