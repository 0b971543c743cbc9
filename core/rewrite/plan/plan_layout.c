/* Completes a module's order: which functions are worth moving, and their offsets and pads. */
#include "core/base/parallel.h"
#include "core/rewrite/plan/hot_part.h"
#include "core/rewrite/rewriter.h"

/*
 * The least shares of the executed instructions at which a function is moved, fitted and planned.
 */
static const double MOVED_SHARE = 1e-7, FITTED_SHARE = 2e-6, PLANNED_SHARE = 0.005;

typedef struct {
    const Survey *survey;
    Module *module;
    const GPtrArray *cpus;
    ModuleOrder *order;
} Planning;

/* Where pointers keep a function's old address, each call through one pays a jump to the new. */
static Obstacle weigh_move(const Planning *planning, FunctionOrder *function)
{
    if (function->instructions < MOVED_SHARE * planning->order->instructions)
        return OBSTACLE(RARELY_RUN, function->entry);
    if (!facts_at(planning->survey, function->entry)->keeps_address)
        return NO_OBSTACLE;
    function->fewer_taken -= function->pointer_calls;
    return function->fewer_taken < 0 && function_order_minds_entry_jump(function)
               ? OBSTACLE(CALLED_BY_POINTER, function->entry)
               : NO_OBSTACLE;
}

static void leave_unprofitable(const Planning *planning)
{
    GArray *functions = planning->order->functions;
    unsigned kept = 0;
    array_each (FunctionOrder, function, functions) {
        Obstacle obstacle = weigh_move(planning, function);
        if (obstacle.kind) {
            g_hash_table_insert(planning->order->left_out, KEY(function->entry),
                                KEY(obstacle.kind));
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
    g_autoptr(Code) code =
        order->instructions > FITTED_SHARE * all
            ? code_decode(module->image, module_function_at(module, order->entry))
            : NULL;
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
    Planning planning = {survey, module, cpus,
                         cure->order = module_order_plan(module, !survey->has_debug_info)};
    cure->order->binds_own_calls = binds_own_calls;
    leave_unprofitable(&planning);
    parallel_each_element(cure->order->functions, align_function, &planning);
}
