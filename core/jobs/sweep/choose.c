/* Which functions to sweep, and in which placements. */
#include "core/jobs/sweep/sweep.h"

#include <math.h>

enum {
    MOST_FUNCTIONS = 34,
    MOST_INSNS = 40000
};

static const double SEPARATE_LOOP = 0.15; /* of its function's time */

bool function_calls_through_plt(Location entry)
{
    Module *module = entry.module;
    const Code *code = module_code_at(module, entry.address);
    array_each (Insn, insn, code->insns) {
        const Block *block = code_block(code, insn->block);
        if ((insn->kind == INSN_CALL || insn->kind == INSN_JUMP) &&
            stubs_in_plt(module->stubs, insn->target) &&
            module_time_in(module, code, block->first, block->last) > 0)
            return true;
    }
    return false;
}

static Cure *twin_of(const Cure *cure, const Code *code)
{
    g_autofree uint8_t *pads = cure_pad_bytes(cure, code);
    return cure_moving(cure->location.module, code, cure->offset, pads, false);
}

static bool has_advised_bypass(const Study *study, Location entry)
{
    table_each (Cure, cure, study->cures)
        if (cure->kind == CURE_PLT_BYPASS && location_equal(&cure->location, &entry))
            return true;
    return false;
}

/* The later of the two hottest innermost loops, if both matter and neither lies within the other.
 */
static const Loop *find_second_loop(const Module *module, const Code *code)
{
    const Loop *hottest[2] = {0};
    double least = SEPARATE_LOOP * module_tally(module, code->start, code->end).time,
           times[2] = {least, least};
    array_each (Loop, loop, code->loops) {
        double time =
            loop->is_innermost ? module_time_in(module, code, loop->first, loop->last) : 0;
        int cooler = times[1] < times[0];
        if (time > times[cooler]) {
            times[cooler] = time;
            hottest[cooler] = loop;
        }
    }
    return !hottest[0] || !hottest[1]             ? NULL
           : hottest[0]->first > hottest[1]->last ? hottest[0]
           : hottest[1]->first > hottest[0]->last ? hottest[1]
                                                  : NULL;
}

/* Two loops may need different shifts. This adds each pair of shifts that a compiler can give. */
static void add_loop_pads(Sweep *sweep, const Code *code)
{
    const Loop *loop = find_second_loop(sweep->entry.module, code);
    g_autofree uint8_t *pads = g_new0(uint8_t, code->insns->len);
    for (unsigned shift = 0; loop && shift < LINE_BYTES; shift += COMPILER_ALIGNMENT)
        for (pads[loop->first] = COMPILER_ALIGNMENT; pads[loop->first] < LINE_BYTES;
             pads[loop->first] += COMPILER_ALIGNMENT)
            g_ptr_array_add(sweep->placements,
                            cure_moving(sweep->entry.module, code,
                                        (sweep_present(sweep) + shift) % LINE_BYTES, pads, false));
}

static void add_placements(const Study *study, Sweep *sweep, const Code *code)
{
    sweep_add_offsets(sweep, code);
    g_autoptr(Cure) plan = study_new_plan(study, sweep->entry);
    if (plan && plan->pads->len)
        g_ptr_array_add(sweep->placements, twin_of(plan, code));
    add_loop_pads(sweep, code);
    if (has_advised_bypass(study, sweep->entry) || function_calls_through_plt(sweep->entry))
        g_ptr_array_add(sweep->placements,
                        cure_moving(sweep->entry.module, code, sweep_present(sweep), NULL, true));
}

static void choose(const Study *study, Location place, double share, GPtrArray *sweeps)
{
    Module *module = place.module;
    const Code *code =
        module->image && place.address != NO_ADDRESS ? module_code_at(module, place.address) : NULL;
    Location entry = {module, code ? code->start : place.address};
    pointers_each (Sweep, known, sweeps)
        if (location_equal(&known->entry, &entry))
            return;
    if (module->kind == MODULE_KERNEL || sweeps->len == MOST_FUNCTIONS ||
        (module->image && stubs_in_plt(module->stubs, entry.address)))
        return;
    if (code)
        share = profile_share(study->profile, module_tally(module, code->start, code->end).time);
    Sweep *sweep =
        sweep_new(entry, share * study->assessment.sampled_share / study_running_share(study));
    const char *reason = module->path[0] != '/' || module->kind != MODULE_FILE
                             ? "it is in no file that could be copied"
                         : !module->image ? "its file cannot be read"
                         : !code          ? "no function was found there"
                         : code->insns->len > MOST_INSNS
                             ? "it is too large to copy at every alignment"
                         : !(share > 0) ? "it had no samples"
                                        : NULL;
    if (reason)
        sweep_refuse(sweep, g_strdup(reason));
    else
        add_placements(study, sweep, code);
    g_ptr_array_add(sweeps, sweep);
}

GPtrArray *sweeps_choose(const Study *study)
{
    GPtrArray *sweeps = g_ptr_array_new_with_free_func((GDestroyNotify)sweep_free);
    array_each (CodeRow, function, study->lists[LIST_FUNCTIONS])
        if (function->row.share >= SWEPT_SHARE || (study->scope.symbol && function->row.share >= 0))
            choose(study, function->row.location, function->row.share, sweeps);
    /*
     * Functions with advice are swept however cold they are, since the report says to time it this
     * way.
     */
    g_autoptr(GPtrArray) cures = cure_set_ranked(study->cures);
    pointers_each (Cure, cure, cures)
        if (cure->worth_trying && cure_moves_code(cure))
            choose(study, cure->location, cure->share, sweeps);
    return sweeps;
}
