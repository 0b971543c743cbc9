#include "core/rewrite/passes/passes.h"

static void shrink_edge(IrEdge *edge)
{
    edge->is_long = edge->is_kept = false;
    if (edge->condition != CONDITION_NONE)
        edge->prefix_length = 0;
}

static bool is_reached(const IrFunction *function, const IrBlock *block)
{
    const Code *code = function->code;
    const Block *whole = code_block(code, code_insn(code, block->first)->block);
    return !whole->is_padding || memchr(function->is_entered + whole->first, true,
                                        whole->last + 1 - whole->first) != NULL;
}

/* A tracer puts its trap on the nop of a USDT probe, so that one stays. */
static void drop_nops(const IrFunction *function, const Survey *survey, IrBlock *block)
{
    unsigned kept = 0;
    array_each (IrInsn, insn, block->insns) {
        const Insn *origin = code_insn(function->code, insn->origin);
        if (insn->is_added || origin->kind != INSN_NOP || is_tracepoint(survey, origin->address))
            *array_at(block->insns, IrInsn, kept++) = *insn;
    }
    g_array_set_size(block->insns, kept);
}

Obstacle pass_shrink(IrFunction *function, const Survey *survey, G_GNUC_UNUSED const void *argument)
{
    ir_part(function, 0)->alignment = ENTRY_ALIGNMENT;
    array_each (IrPart, part, function->parts) {
        unsigned kept = 0;
        array_each (unsigned, number, part->blocks) {
            IrBlock *block = ir_block(function, *number);
            drop_nops(function, survey, block);
            shrink_edge(&block->taken);
            shrink_edge(&block->next);
            if (is_reached(function, block))
                g_array_index(part->blocks, unsigned, kept++) = *number;
        }
        g_array_set_size(part->blocks, kept);
    }
    return NO_OBSTACLE;
}
