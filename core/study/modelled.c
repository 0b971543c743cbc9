#include "core/study/modelled.h"
#include "core/profile/branches.h"
#include "core/profile/runs.h"

#include <math.h>

/* Of the sampled runs, if each was counted too and knows its clock; else 0. */
static double counted_cycles(const Profile *profile)
{
    double cycles = profile->paths->len == profile->recordings->len ? 0 : NAN;
    array_each (Path, path, profile->paths)
        cycles = path->counts->is_exact ? cycles : NAN;
    pointers_each (Recording, recording, profile->recordings)
        cycles += recording->header->user_seconds * recording->header->gigahertz * 1e9;
    return isnan(cycles) ? 0 : cycles;
}

static Observation *observe(const Profile *profile, const Module *module, const Code *code,
                            const uint64_t *executions)
{
    double cycles = executions ? counted_cycles(profile) : 0;
    Observation *observed = g_new(Observation, code->insns->len);
    GArray *sites = module->sites;
    unsigned next = code->start ? array_count_up_to(sites, code->start - 1) : 0;
    for (unsigned i = 0; i < code->insns->len; i++) {
        const Insn *insn = code_insn(code, i);
        Tally tally = {0};
        while (next < sites->len && array_at(sites, Site, next)->address < insn_end(insn))
            tally_add(&tally, &array_at(sites, Site, next++)->tally);
        observed[i] =
            (Observation){tally.time > 0 ? profile_share(profile, tally.time) : 0, tally.samples,
                          insn->kind == INSN_CONDITIONAL
                              ? branch_taken_rate(branch_site_find(module, insn->address))
                              : NAN,
                          executions ? (double)executions[i] : NAN, 0};
        observed[i].cycles = observed[i].share * cycles;
    }
    return observed;
}

ModelledFunction *modelled_new(const Study *study, Module *module, const Code *code)
{
    uint64_t *executions =
        module_counts_function(module, code->start) && !study->scope.has_no_profile
            ? function_executions(module, code)
            : NULL;
    g_autofree Observation *observed =
        study->scope.has_no_profile ? NULL : observe(study->profile, module, code, executions);
    ModelledFunction *function = g_new(ModelledFunction, 1);
    *function = (ModelledFunction){
        module, code, heat_estimate(code, observed), NULL, array_new(Hazard), executions};
    function->layout = layout_as_built(code, function->heat);
    frontend_model(function->layout, study->scope.cpus->pdata[0]);
    return function;
}

void modelled_free(ModelledFunction *function)
{
    if (!function)
        return;
    layout_free(function->layout);
    g_array_unref(function->judged);
    g_free(function->heat);
    g_free(function->executions);
    g_free(function);
}

Problem modelled_problem(const Study *study, const ModelledFunction *function)
{
    return (Problem){function->code, function->heat, study->scope.cpus, function->judged};
}

static unsigned first_of(const Code *code, int loop)
{
    return loop < 0 ? 0 : code_loop(code, loop)->first;
}

static unsigned last_of(const Code *code, int loop)
{
    return loop < 0 ? code->insns->len - 1 : code_loop(code, loop)->last;
}

Tally loop_tally(const Module *module, const Code *code, int loop)
{
    Tally sum = {0};
    for (unsigned i = code_insn(code, first_of(code, loop))->block;
         module->sites->len && i <= code_insn(code, last_of(code, loop))->block; i++) {
        const Block *block = code_block(code, i);
        if (code_loop_within(code, block->loop, loop)) {
            Tally part = module_tally(module, code_insn(code, block->first)->address,
                                      insn_end(code_insn(code, block->last)));
            tally_add(&sum, &part);
        }
    }
    return sum;
}

double modelled_mite_share(const ModelledFunction *function, int loop)
{
    const Code *code = function->code;
    UopSources sources = {0};
    for (unsigned i = first_of(code, loop), last = last_of(code, loop); i <= last; i++)
        if (code_loop_within(code, code_loop_of(code, i), loop))
            frontend_add_sources(layout_of(function->layout, i), &sources);
    double all = sources.dsb + sources.mite + sources.lsd + sources.ms;
    return function->layout->cpu->core->window_bytes && all > 0 ? sources.mite / all : NAN;
}

double modelled_most_ways(const ModelledFunction *function, int loop)
{
    const Layout *layout = function->layout;
    unsigned most = 0;
    for (unsigned i = layout_of(layout, first_of(function->code, loop))->window;
         i <= layout_of(layout, last_of(function->code, loop))->window; i++)
        if (layout->windows[i].weight > 0)
            most = MAX(most, layout->windows[i].ways);
    return most ? (double)most : NAN;
}

double modelled_work(const ModelledFunction *function)
{
    double slots = 0;
    for (unsigned i = 0; i < function->code->insns->len; i++)
        slots += function->heat[i].weight * code_insn(function->code, i)->uops;
    return slots;
}

double counted_instructions(const ModelledFunction *function, int loop)
{
    const Code *code = function->code;
    if (!module_counts_function(function->module, code->start))
        return NAN;
    unsigned first = loop < 0 ? 0 : code_loop(code, loop)->first,
             last = loop < 0 ? code->insns->len - 1 : code_loop(code, loop)->last;
    double sum = 0;
    for (unsigned i = first; function->executions && i <= last; i++)
        if (loop < 0 || code_loop_within(code, code_loop_of(code, i), loop))
            sum += (double)function->executions[i];
    return sum;
}
