/* Completes a module's order: which functions are worth moving, and their offsets and pads. */
#include "core/base/parallel.h"
#include "core/rewrite/plan/hot_part.h"
#include "core/rewrite/rewriter.h"

/* The least shares of the executed instructions at which a function is fitted, and planned. */
static const double FITTED_SHARE = 2e-6, PLANNED_SHARE = 0.005;

typedef struct {
    const Survey *survey;
    Module *module;
    const GPtrArray *cpus;
    ModuleOrder *order;
} Planning;

/* NULL if the file does not know it, as when a stripped twin of the profiled file is rewritten. */
static const Symbol *symbol_of(const Planning *planning, const FunctionOrder *order)
{
    return image_function_with_entry(planning->survey->image, order->entry);
}

/* Where pointers keep a function's old address, each call through one pays a jump to the new. */
static void leave_unprofitable(const Planning *planning)
{
    GArray *functions = planning->order->functions;
    unsigned kept = 0;
    array_each (FunctionOrder, function, functions) {
        const Symbol *symbol = symbol_of(planning, function);
        const FunctionFacts *facts = symbol ? facts_of(planning->survey, symbol) : NULL;
        bool pays_jump = facts && facts->keeps_address;
        function->pointer_alignment =
            facts && !pays_jump ? MAX(facts->alignment, ENTRY_ALIGNMENT) : 1;
        function->fewer_taken -= pays_jump ? function->pointer_calls : 0;
        if (pays_jump && function->fewer_taken < 0 && function_order_minds_entry_jump(function)) {
            g_hash_table_add(planning->order->left_out, KEY(function->entry));
            continue;
        }
        FunctionOrder *place = array_at(functions, FunctionOrder, kept++), displaced = *place;
        *place = *function;
        *function = displaced;
    }
    g_array_set_size(functions, kept);
}

static void align_function(void *item, void *context)
{
    FunctionOrder *order = item;
    const Planning *planning = context;
    Module *module = planning->module;
    double all = planning->order->instructions;
    const Symbol *symbol =
        order->instructions > FITTED_SHARE * all ? symbol_of(planning, order) : NULL;
    g_autoptr(Code) code = symbol ? code_decode(planning->survey->image, symbol) : NULL;
    NewFunction planned = {.passes = passes_for_layout(order, planning->order)};
    IrFunction *function = code ? emit_prepare(planning->survey, code, &planned) : NULL;
    new_function_clear(&planned);
    if (!function)
        return;
    g_auto(HotPart) part = hot_part_begin(module, all, function);
    hot_part_fit_lines(&part, order);
    if (order->instructions >= PLANNED_SHARE * all)
        hot_part_clear_hazards(&part, planning->cpus, order);
}

void rewrite_plan_layout(const Survey *survey, Cure *cure, const GPtrArray *cpus,
                         bool binds_own_calls)
{
    Module *module = cure->location.module;
    /* pass_clone skips a file with debug information, so its savings must not be counted. */
    Planning planning = {survey, module, cpus,
                         cure->order = module_order_plan(module, !survey->has_debug_info)};
    cure->order->binds_own_calls = binds_own_calls;
    leave_unprofitable(&planning);
    parallel_each_element(cure->order->functions, align_function, &planning);
}
