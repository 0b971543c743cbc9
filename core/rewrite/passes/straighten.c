#include "core/rewrite/passes/passes.h"

Obstacle pass_straighten(IrFunction *function, G_GNUC_UNUSED const Survey *survey,
                         G_GNUC_UNUSED const void *argument)
{
    array_each (IrPart, part, function->parts)
        array_each (unsigned, number, part->blocks) {
            IrBlock *block = ir_block(function, *number);
            if (number + 1 == number_after || !ir_leads_to(&block->taken, number[1]) ||
                ir_leads_to(&block->next, number[1]) || block->taken.condition == CONDITION_NONE)
                continue;
            block->taken.condition ^= 1;
            block->taken.target = block->next.target;
            block->next.target = ir_to_block(number[1]);
            block->next.origin = ir_block(function, number[1])->first;
        }
    return NO_OBSTACLE;
}
