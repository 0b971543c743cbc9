/* Alignment to cache lines: nops inside a function, and the offset of its entry. */
#include "core/cure/cure.h"
#include "core/rewrite/passes/passes.h"

static void insert_nops(IrBlock *block, unsigned origin, unsigned bytes)
{
    unsigned place = 0;
    while (place < block->insns->len && array_at(block->insns, IrInsn, place)->origin < origin)
        place++;
    for (IrInsn nop; bytes; bytes -= nop.length) {
        nop = ir_nop(bytes);
        nop.origin = origin;
        g_array_insert_val(block->insns, place++, nop);
    }
}

Obstacle pass_pad(IrFunction *function, G_GNUC_UNUSED const Survey *survey, const void *argument)
{
    array_each (Pad, pad, (const GArray *)argument) {
        int index = code_index_at(function->code, pad->address);
        IrBlock *block = index > 0 ? ir_block(function, function->block_of[index]) : NULL;
        if (block && block->first == (unsigned)index)
            block->pad = (uint8_t)pad->bytes;
        else if (block)
            insert_nops(block, (unsigned)index, (uint8_t)pad->bytes);
    }
    return NO_OBSTACLE;
}

/* The same place within a page keeps the same sets of the caches and the predictor. */
Obstacle pass_shift(IrFunction *function, G_GNUC_UNUSED const Survey *survey, const void *argument)
{
    IrPart *part = ir_part(function, 0);
    part->starts_page = true;
    part->alignment = SMALL_PAGE_BYTES;
    part->offset = (unsigned)round_down(function->code->start % SMALL_PAGE_BYTES, LINE_BYTES) +
                   ((const Cure *)argument)->offset;
    return NO_OBSTACLE;
}
