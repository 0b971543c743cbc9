/* Turns pads into nops and edges into jumps, and gives each jump its size. */
#include "core/ir/relax.h"
#include "core/rewrite/emit/emit.h"

/* loop and jrcxz have no long form, so they hop to a jmp, over a jump to the next instruction. */
static IrInsn jump_for(const IrEdge *edge, bool is_long)
{
    const IrInsn *far = ir_jump_form(CONDITION_ALWAYS, true),
                 *near = ir_jump_form(CONDITION_ALWAYS, false);
    IrInsn jump = {.origin = edge->origin, .is_added = true, .target = edge->target};
    uint8_t *end = mempcpy(jump.bytes, edge->prefix, edge->prefix_length);
    if (edge->condition != CONDITION_NONE) {
        const IrInsn *form = ir_jump_form(edge->condition, is_long);
        end = mempcpy(end, form->bytes, form->length);
    } else if (is_long) {
        *end++ = near->length;
        end = mempcpy(end, near->bytes, near->length);
        end[-1] = far->length;
        end = mempcpy(end, far->bytes, far->length);
    } else {
        *end++ = 0;
    }
    jump.length = (uint8_t)(end - jump.bytes);
    jump.field = (uint8_t)(jump.length - (is_long ? 4 : 1));
    return jump;
}

static void list_block(const IrFunction *function, const unsigned *number, bool is_last,
                       GArray *listing, unsigned *starts)
{
    const IrBlock *block = ir_block(function, *number);
    for (unsigned left = block->pad; left; left -= ir_nop(left).length) {
        array_push(listing, ListedInsn, ir_nop(left), .block = *number);
        array_at(listing, ListedInsn, listing->len - 1)->insn.origin = block->first;
    }
    starts[*number] = listing->len;
    array_each (IrInsn, insn, block->insns)
        array_push(listing, ListedInsn, *insn, .block = *number);
    if (block->taken.target.kind)
        array_push(listing, ListedInsn, .edge = &block->taken, .block = *number);
    if (block->next.target.kind &&
        (is_last || block->next.is_kept || !ir_leads_to(&block->next, number[1])))
        array_push(listing, ListedInsn, .edge = &block->next, .block = *number);
}

/* Gives each jump its shortest form, and returns those that may have to grow. */
static GArray *start_jumps(GArray *listing, const unsigned *starts)
{
    GArray *jumps = array_new(ShortJump);
    for (unsigned i = 0; i < listing->len; i++) {
        ListedInsn *listed = array_at(listing, ListedInsn, i);
        const IrEdge *edge = listed->edge;
        if (!edge)
            continue;
        listed->is_near =
            edge->target.kind == TARGET_BLOCK && starts[edge->target.value] != UINT_MAX;
        listed->insn = jump_for(edge, edge->is_long || !listed->is_near);
        if (listed->is_near && !edge->is_long)
            array_push(jumps, ShortJump, i, starts[edge->target.value], listed->insn.length,
                       jump_for(edge, true).length, edge->target.skips_lock);
    }
    return jumps;
}

GArray *emit_listing(const IrFunction *function, unsigned part, BlockPlace *places)
{
    const GArray *blocks = ir_part(function, part)->blocks;
    GArray *listing = array_new(ListedInsn);
    g_autofree unsigned *starts = g_new(unsigned, function->blocks->len);
    memset(starts, 0xff, function->blocks->len * sizeof(unsigned));
    array_each (unsigned, number, blocks)
        list_block(function, number, number + 1 == number_after, listing, starts);

    g_autoptr(GArray) jumps = start_jumps(listing, starts);
    g_autofree uint8_t *lengths = g_new(uint8_t, listing->len + 1);
    g_autofree uint32_t *offsets = g_new(uint32_t, listing->len + 1);
    for (unsigned i = 0; i < listing->len; i++)
        lengths[i] = array_at(listing, ListedInsn, i)->insn.length;
    relax_jumps(&(Relaxation){listing->len, lengths, NULL, array_at(jumps, ShortJump, 0),
                              jumps->len, offsets},
                &(unsigned){0});

    for (unsigned i = 0; i < listing->len; i++) {
        ListedInsn *listed = array_at(listing, ListedInsn, i);
        IrInsn *insn = &listed->insn;
        listed->offset = offsets[i];
        if (!listed->is_near)
            continue;
        if (insn->length != lengths[i])
            *insn = jump_for(listed->edge, true);
        uint32_t distance =
            offsets[starts[insn->target.value]] + insn->target.skips_lock - offsets[i + 1];
        memcpy(insn->bytes + insn->field, &distance, (size_t)(insn->length - insn->field));
    }
    array_each (unsigned, number, blocks)
        places[*number] = (BlockPlace){(int)part, offsets[starts[*number]]};
    return listing;
}
