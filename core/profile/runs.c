#include "core/profile/runs.h"

#include "core/profile/branches.h"

#include <math.h>

static int run_order(const void *left, const void *right)
{
    const Run *a = left, *b = right;
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->last, b->last);
}

void runs_merge(GArray *runs)
{
    g_array_sort(runs, run_order);
    unsigned kept = 0;
    array_each (Run, run, runs) {
        Run *before = kept ? array_at(runs, Run, kept - 1) : NULL;
        if (before && run_order(before, run) == 0)
            before->count += run->count;
        else
            *array_at(runs, Run, kept++) = *run;
    }
    g_array_set_size(runs, kept);
}

bool module_counts_function(const Module *module, uint64_t entry)
{
    /* Only some inferred functions are counted, so one without runs may still have run. */
    const Symbol *function =
        module->left && module->image ? image_function_at(module->image, entry) : NULL;
    const Run *run = function ? array_floor(module->runs, function->end - 1) : NULL;
    if (function && function->is_inferred && (!run || run->start < function->start))
        return false;
    return module->left && !g_hash_table_contains(module->left, KEY(entry));
}

uint64_t *function_executions(const Module *module, const Code *code)
{
    unsigned first = array_count_up_to(module->runs, code->start - 1),
             after = array_count_up_to(module->runs, code->end - 1);
    uint64_t *executions = first < after ? g_new0(uint64_t, code->insns->len + 1) : NULL;
    for (const Run *run = array_at(module->runs, Run, first);
         run < array_at(module->runs, Run, after); run++) {
        executions[code_index_over(code, run->start)] += run->count;
        executions[code_index_over(code, CLAMP(run->last, run->start, code->end - 1)) + 1] -=
            run->count;
    }
    for (unsigned i = 1; executions && i <= code->insns->len; i++)
        executions[i] += executions[i - 1];
    return executions;
}

static int edge_order(const void *left, const void *right)
{
    const FlowEdge *a = left, *b = right;
    return a->from != b->from ? COMPARE(a->from, b->from) : COMPARE(a->to, b->to);
}

GArray *function_flow(const Module *module, const Code *code, const uint64_t *executions)
{
    GArray *edges = array_new(FlowEdge);
    for (unsigned from = 0; from < code_block_count(code); from++) {
        unsigned last = code_block(code, from)->last;
        const Insn *insn = code_insn(code, last);
        const BranchSite *branch = executions[last] && !insn_is_call(insn)
                                       ? branch_site_find(module, insn->address)
                                       : NULL;
        uint64_t on = insn->kind != INSN_CONDITIONAL ? MIN(executions[last], executions[last + 1])
                      : branch                       ? branch->not_taken
                                                     : 0;
        if (on && insn_falls_through(insn) && last + 1 < code->insns->len)
            array_push(edges, FlowEdge, from, from + 1, on);
        if (branch && branch->taken && insn->target_index >= 0)
            array_push(edges, FlowEdge, from, code_insn(code, (unsigned)insn->target_index)->block,
                       branch->taken);
        if (branch && branch->dispatch)
            table_each (DispatchTarget, target, branch->dispatch->targets) {
                int index = target->location.module == module
                                ? code_index_at(code, target->location.address)
                                : -1;
                if (index > 0)
                    array_push(edges, FlowEdge, from, code_insn(code, (unsigned)index)->block,
                               target->count);
            }
    }
    g_array_sort(edges, edge_order);
    return edges;
}

double function_calls(const Module *module, const Code *code)
{
    if (!module_counts_function(module, code->start))
        return NAN;
    const Run *run = array_floor(module->runs, code->start);
    double calls = run && run->start == code->start ? (double)run->count : 0;
    array_each (Insn, insn, code->insns) {
        const BranchSite *branch =
            insn->target_index == 0 ? branch_site_find(module, insn->address) : NULL;
        calls -= branch ? (double)branch->taken : 0;
    }
    return MAX(calls, 0);
}
