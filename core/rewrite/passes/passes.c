#include "core/rewrite/passes/passes.h"

Passes passes_for_layout(const FunctionOrder *order, const ModuleOrder *module)
{
    Passes passes = {{{pass_shrink, NULL}, {pass_order, order}, {pass_tables_required, NULL}}};
    if (module->binds_own_calls)
        passes_add(&passes, pass_bind_own_calls, NULL);
    passes_add(&passes, pass_bypass, NULL);
    passes_add(&passes, pass_clone, order);
    passes_add(&passes, pass_pad, order->pads);
    passes_add(&passes, pass_straighten, NULL);
    return passes;
}

Obstacle passes_run(const Passes *passes, IrFunction *function, const Survey *survey)
{
    Obstacle obstacle = NO_OBSTACLE;
    for (const Pass *pass = passes->list; pass->run && !obstacle.kind; pass++)
        obstacle = pass->run(function, survey, pass->argument);
    return obstacle;
}
