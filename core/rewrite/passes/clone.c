/* Adds the clones that an order asks for, each after the block that leads to it. */
#include "core/cure/order.h"
#include "core/rewrite/passes/passes.h"

/* The original's block that starts at a step of the order, or NULL. */
static const Block *block_at(const Code *code, uint32_t step)
{
    int index = code_index_at(code, code->start + (step & ~CLONED_BLOCK));
    return index < 0 ? NULL : code_block(code, code_insn(code, (unsigned)index)->block);
}

/* A tracer puts its trap on one address, so the clone of a USDT probe would never fire. */
static bool has_tracepoint(const Survey *survey, const Code *code, const Block *whole)
{
    for (unsigned i = whole->first; i <= whole->last; i++)
        if (code_insn(code, i)->kind == INSN_NOP &&
            is_tracepoint(survey, code_insn(code, i)->address))
            return true;
    return false;
}

/* Whether the edge leads to the block, or to a clone of it. */
static bool leads_to_code_of(const IrFunction *function, const IrEdge *edge, unsigned number)
{
    return edge->target.kind == TARGET_BLOCK && !edge->target.skips_lock &&
           ir_block(function, edge->target.value)->first == ir_block(function, number)->first;
}

/* Puts a clone of the block at the end of `order`. False if the block there does not lead to it. */
static bool append_clone(IrFunction *function, unsigned number, GArray *order)
{
    IrBlock *before = ir_block(function, g_array_index(order, unsigned, order->len - 1));
    IrEdge *way = leads_to_code_of(function, &before->next, number)    ? &before->next
                  : leads_to_code_of(function, &before->taken, number) ? &before->taken
                                                                       : NULL;
    if (!way)
        return false;
    const IrBlock *model = ir_block(function, number);
    unsigned added = ir_add_block(function, model->first);
    IrBlock *clone = ir_block(function, added);
    g_array_append_vals(clone->insns, model->insns->data, model->insns->len);
    clone->taken = model->taken;
    clone->next = model->next;
    clone->last = model->last;
    way->target = ir_to_block(added);
    g_array_append_val(order, added);
    return true;
}

static void append_path(IrFunction *function, const Survey *survey, const uint32_t *step,
                        const uint32_t *end, GArray *order)
{
    for (; step < end && *step & CLONED_BLOCK; step++) {
        const Block *whole = block_at(function->code, *step);
        if (!whole || !block_may_be_cloned(function->code, whole) ||
            has_tracepoint(survey, function->code, whole))
            return;
        /* A label may have split one of the original's blocks into several. */
        for (unsigned number = function->block_of[whole->first];
             number <= function->block_of[whole->last]; number++)
            if (!append_clone(function, number, order))
                return;
    }
}

/* gdb gives a line one breakpoint in each scope, and would miss the hits of a clone. */
Obstacle pass_clone(IrFunction *function, const Survey *survey, const void *argument)
{
    if (survey->has_debug_info)
        return NO_OBSTACLE;
    const GArray *steps = ((const FunctionOrder *)argument)->blocks;
    g_autofree const uint32_t **path_after = g_new0(const uint32_t *, function->blocks->len);
    array_each (uint32_t, step, steps) {
        const Block *whole = *step & CLONED_BLOCK ? NULL : block_at(function->code, *step);
        if (whole)
            path_after[function->block_of[whole->last]] = step + 1;
    }
    g_autoptr(GArray) plain = ir_part(function, 0)->blocks;
    GArray *order = ir_part(function, 0)->blocks = array_new(unsigned);
    array_each (unsigned, number, plain) {
        g_array_append_val(order, *number);
        if (path_after[*number])
            append_path(function, survey, path_after[*number],
                        array_at(steps, uint32_t, steps->len), order);
    }
    return NO_OBSTACLE;
}
