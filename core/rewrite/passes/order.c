#include "core/cure/order.h"
#include "core/rewrite/passes/passes.h"

/* A label may have split one of the original's blocks into several. */
static void take_block(const IrFunction *function, unsigned index, bool *is_free, GArray *hot)
{
    const Block *whole = code_block(function->code, code_insn(function->code, index)->block);
    for (unsigned number = function->block_of[whole->first];
         number <= function->block_of[whole->last]; number++) {
        if (is_free[number])
            g_array_append_val(hot, number);
        is_free[number] = false;
    }
}

/* The entry comes first, whatever the order says. */
Obstacle pass_order(IrFunction *function, const Survey *survey, const void *argument)
{
    const FunctionOrder *order = argument;
    const Code *code = function->code;
    IrPart *hot = ir_part(function, 0);
    g_autoptr(GArray) all = hot->blocks;
    g_autofree bool *is_free = g_new0(bool, function->blocks->len);
    array_each (unsigned, number, all)
        is_free[*number] = true;
    const FunctionFacts *facts = facts_at(survey, code->start);
    unsigned needed = facts->keeps_address || facts->alignment > LINE_BYTES ? 1 : facts->alignment;
    *hot = (IrPart){.blocks = array_new(unsigned),
                    .alignment = order->offset < 0 ? MAX(ENTRY_ALIGNMENT, needed) : LINE_BYTES,
                    .offset = (unsigned)MAX(order->offset, 0)};
    take_block(function, 0, is_free, hot->blocks);
    array_each (uint32_t, offset, order->blocks) {
        int index = *offset & CLONED_BLOCK ? -1 : code_index_at(code, code->start + *offset);
        if (index >= 0)
            take_block(function, (unsigned)index, is_free, hot->blocks);
    }
    array_each (unsigned, number, all)
        if (is_free[*number])
            g_array_append_val(ir_cold_part(function)->blocks, *number);
    return NO_OBSTACLE;
}
