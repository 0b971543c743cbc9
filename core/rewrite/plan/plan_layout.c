/* Runs the planner on hot functions as a layout has reordered them, and keeps its offsets and pads.
 */
#include "core/base/parallel.h"
#include "core/cure/planner.h"
#include "core/profile/branches.h"
#include "core/profile/runs.h"
#include "core/rewrite/copy.h"

#include <math.h>

/* Of the module's instructions. Padding spreads code out, which costs more than it wins in the
 * rest. */
static const double LEAST_SHARE = 0.005, LEAST_SAVING = 0.001;

enum {
    MOST_INSNS = 20000,
    SCRATCH_ADDRESS = 1 << 20
};

typedef struct {
    const Survey *survey;
    Module *module;
    const GPtrArray *cpus;
    const ModuleOrder *order;
    double instructions;
} Aligning;

/* The hot part as the planner takes it: one instruction for each of the listing's. */
static Code *code_of_listing(const IrFunction *function, const GArray *listing,
                             const BlockPlace *places, GByteArray *bytes)
{
    GArray *insns = array_new(Insn);
    array_each (ListedInsn, listed, listing) {
        Insn insn = ir_describe(function, &listed->insn, SCRATCH_ADDRESS + listed->offset);
        if (listed->is_near)
            insn.target = SCRATCH_ADDRESS + places[listed->insn.target.value].offset +
                          listed->insn.target.skips_lock;
        g_array_append_val(insns, insn);
        g_byte_array_append(bytes, listed->insn.bytes, listed->insn.length);
    }
    return code_of_insns(insns, cursor_over(bytes->data, bytes->len));
}

/* An added jump has the origin of the block that it leads to, and runs as often as its way in. */
static InsnHeat *heat_of(const Aligning *aligning, const Code *code, const Code *fresh,
                         const GArray *listing)
{
    g_autofree uint64_t *executions = function_executions(aligning->module, code);
    g_autofree Observation *observed = g_new0(Observation, fresh->insns->len);
    double arriving = 0;
    for (unsigned i = 0; i < fresh->insns->len; i++) {
        unsigned origin = array_at(listing, ListedInsn, i)->insn.origin;
        const Insn *old = code_insn(code, origin), *insn = code_insn(fresh, i);
        double count = insn->kind == INSN_JUMP && old->kind != INSN_JUMP
                           ? arriving
                           : (double)executions[origin];
        double rate = insn->kind == INSN_CONDITIONAL
                          ? branch_taken_rate(branch_site_find(aligning->module, old->address))
                          : NAN;
        rate = insn->condition == old->condition ? rate : 1 - rate;
        observed[i] = (Observation){count / aligning->instructions, 0, rate, count, 0};
        arriving = isnan(rate) ? count : count * (1 - rate);
    }
    return heat_estimate(fresh, observed);
}

/*
 * The original's instruction before which a pad goes; -1 before an added jump. At a block's start
 * that is its label, which may belong to a nop that was dropped or to empty blocks before it.
 */
static int pad_origin(const IrFunction *function, const BlockPlace *places,
                      const ListedInsn *listed)
{
    array_each (unsigned, number, ir_part(function, 0)->blocks)
        if (places[*number].offset == listed->offset && ir_block(function, *number)->is_label)
            return (int)ir_block(function, *number)->first;
    return !listed->edge || insn_is_branch(code_insn(function->code, listed->insn.origin))
               ? (int)listed->insn.origin
               : -1;
}

static void plan_hot_part(const Aligning *aligning, const IrFunction *function,
                          FunctionOrder *order)
{
    g_autofree BlockPlace *places = g_new(BlockPlace, function->blocks->len);
    g_autoptr(GArray) listing = emit_listing(function, 0, places), remaining = array_new(Hazard);
    if (!listing->len || listing->len > MOST_INSNS)
        return;
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    g_autoptr(Code) fresh = code_of_listing(function, listing, places, bytes);
    g_autofree InsnHeat *heat = heat_of(aligning, function->code, fresh, listing);
    g_autoptr(Cure) plan =
        plan_function(&(Problem){fresh, heat, aligning->cpus, NULL}, NULL, remaining, &(double){0});
    order->offset = 0; /* that is where it was judged */
    if (!plan || plan->saving < LEAST_SAVING)
        return;
    order->offset = (int)plan->offset;
    array_each (Pad, pad, plan->pads) {
        int origin = pad_origin(function, places,
                                array_at(listing, ListedInsn, code_index_at(fresh, pad->address)));
        if (origin >= 0)
            array_push(order->pads, Pad, code_insn(function->code, (unsigned)origin)->address,
                       pad->bytes, .executed = pad->executed, .in_loop = pad->in_loop);
    }
    g_array_sort(order->pads, compare_leading_u64);
}

static void align_function(void *item, void *context)
{
    FunctionOrder *order = item;
    const Aligning *aligning = context;
    Module *module = aligning->module;
    const Symbol *symbol = module_function_at(module, order->entry);
    double executed = 0;
    for (unsigned i = array_count_up_to(module->runs, symbol->start - 1);
         i < array_count_up_to(module->runs, symbol->end - 1); i++)
        executed += run_weight(array_at(module->runs, Run, i));
    g_autoptr(Code) code = executed >= LEAST_SHARE * aligning->instructions
                               ? code_decode(module->image, symbol)
                               : NULL;
    NewFunction planned = {.passes = passes_for_layout(order, aligning->order)};
    g_autoptr(IrFunction) function = code ? emit_prepare(aligning->survey, code, &planned) : NULL;
    if (function)
        plan_hot_part(aligning, function, order);
    new_function_clear(&planned);
}

void rewrite_plan_layout(const Survey *survey, Cure *cure, const GPtrArray *cpus,
                         bool binds_own_calls)
{
    Module *module = cure->location.module;
    ModuleOrder *order = cure->order = module_order_plan(module);
    order->binds_own_calls = binds_own_calls;
    Aligning aligning = {survey, module, cpus, order, 0};
    array_each (Run, run, module->runs)
        aligning.instructions += run_weight(run);
    parallel_each_element(order->functions, align_function, &aligning);
}
