/* Fits a reordered function to cache lines, with pads before blocks that are mostly jumped to. */
#include "core/cure/line_fit.h"
#include "core/rewrite/plan/hot_part.h"

#include <math.h>

/* The cache line crossings that a byte of nops must save, per instruction that the module runs. */
static const double BYTE_PRICE = 1e-9;

/* A block may get a pad if less than this part of its executions would run through it. */
static const double MOST_FALLEN_INTO = 0.25;

enum {
    MOST_ROUNDS = 5
};

/* The listing without its pads. `padded` gets the block that holds each one's pad, or NULL. */
static GArray *insns_to_fit(const HotPart *part, GPtrArray *padded)
{
    const IrFunction *function = part->function;
    GArray *insns = array_new(FittedInsn);
    const unsigned *next_block = array_at(ir_part(function, 0)->blocks, unsigned, 0);
    const ListedFlow *next_flow = array_at(part->flow, ListedFlow, 0);
    unsigned last_block = UINT_MAX;
    bool follows_call = false;
    array_each (ListedInsn, listed, part->listing) {
        const ListedFlow *flow = next_flow++;
        if (listed->offset < part->places[listed->block].offset)
            continue;
        /* Empty blocks may share the instruction's address. The pad lies before them all. */
        IrBlock *first = last_block != listed->block ? ir_block(function, *next_block) : NULL;
        while (last_block != listed->block)
            last_block = *next_block++;
        bool takes_pad = first && first->is_label && first->first &&
                         flow->arrivals < MOST_FALLEN_INTO * flow->executions;
        array_push(insns, FittedInsn, listed->insn.length, flow->executions, flow->arrivals,
                   follows_call, takes_pad, takes_pad ? (uint8_t)first->pad : 0);
        g_ptr_array_add(padded, takes_pad ? first : NULL);
        follows_call =
            !listed->edge && insn_is_call(code_insn(function->code, listed->insn.origin));
    }
    return insns;
}

static void note_pads(const IrFunction *function, GArray *pads)
{
    g_array_set_size(pads, 0);
    pointers_each (IrBlock, block, function->blocks)
        if (block->pad)
            array_push(pads, Pad, code_insn(function->code, block->first)->address,
                       .bytes = block->pad);
}

/* Returns whether any pad changed. */
static bool give_pads(const GArray *insns, const GPtrArray *padded)
{
    bool has_changed = false;
    for (unsigned i = 0; i < insns->len; i++) {
        IrBlock *block = padded->pdata[i];
        unsigned pad = array_at(insns, FittedInsn, i)->pad;
        has_changed |= block && block->pad != pad;
        if (block)
            block->pad = pad;
    }
    return has_changed;
}

/* Pads make some jumps longer, which spoils the fit. So it is repeated, and the best one is kept.
 */
void hot_part_fit_lines(HotPart *part, FunctionOrder *order)
{
    double price = BYTE_PRICE * part->module_instructions, least = INFINITY;
    unsigned offset = 0, alignment = ir_part(part->function, 0)->alignment;
    bool has_changed = true;
    for (unsigned round = 0; has_changed && round < MOST_ROUNDS; round++) {
        hot_part_list(part);
        g_autoptr(GPtrArray) padded = g_ptr_array_new();
        g_autoptr(GArray) insns = insns_to_fit(part, padded);
        double cost = line_fit_cost(insns, offset, price);
        if (cost < least) {
            least = cost;
            order->offset = (int)offset;
            note_pads(part->function, order->pads);
        }
        unsigned last_offset = offset;
        offset = line_fit(insns, alignment, price);
        has_changed = give_pads(insns, padded) || offset != last_offset;
    }
    pointers_each (IrBlock, block, part->function->blocks)
        block->pad = 0;
    pass_pad(part->function, NULL, order->pads);
}
