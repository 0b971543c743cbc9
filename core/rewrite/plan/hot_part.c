#include "core/rewrite/plan/hot_part.h"

#include "core/profile/branches.h"
#include "core/profile/runs.h"

#include <math.h>

HotPart hot_part_begin(const Module *module, double module_instructions, IrFunction *function)
{
    return (HotPart){module,
                     module_instructions,
                     function,
                     function_executions(module, function->code),
                     .flow = array_new(ListedFlow),
                     .places = g_new(BlockPlace, function->blocks->len)};
}

void hot_part_clear(HotPart *part)
{
    ir_free(part->function);
    g_free(part->executions);
    g_clear_pointer(&part->listing, g_array_unref);
    g_array_unref(part->flow);
    g_free(part->places);
}

static double taken_rate(const HotPart *part, const IrEdge *edge)
{
    const Insn *old = code_insn(part->function->code, edge->origin);
    double rate = branch_taken_rate(branch_site_find(part->module, old->address));
    return edge->condition == old->condition ? rate : 1 - rate;
}

/*
 * Pads, clones and the jump that ends a block are only fallen into, so they run as often as that
 * happens. A block keeps the count that its clones have taken from it, which overstates it.
 */
static ListedFlow flow_of(const HotPart *part, const ListedInsn *listed, double arrivals)
{
    const IrBlock *block = ir_block(part->function, listed->block);
    uint32_t start = part->places[listed->block].offset;
    bool is_last_jump = listed->edge == &block->next;
    bool is_fallen_into =
        !block->is_label || listed->offset < start || (is_last_jump && listed->offset > start);
    return (ListedFlow){
        is_fallen_into ? arrivals
                       : (double)part->executions[is_last_jump ? block->last : listed->insn.origin],
        arrivals, listed->edge == &block->taken ? taken_rate(part, listed->edge) : NAN};
}

/* The share of an instruction's executions that fall through to the next in the listing. */
static double falling_rate(const HotPart *part, const ListedInsn *listed, const ListedFlow *flow)
{
    const IrBlock *block = ir_block(part->function, listed->block);
    if (listed->edge)
        return listed->edge == &block->next ? 0
               : isnan(flow->taken_rate)    ? 0.5
                                            : 1 - flow->taken_rate;
    return listed->offset < part->places[listed->block].offset ||
           insn_falls_through(code_insn(part->function->code, listed->insn.origin));
}

void hot_part_list(HotPart *part)
{
    g_clear_pointer(&part->listing, g_array_unref);
    part->listing = emit_listing(part->function, 0, part->places);
    g_array_set_size(part->flow, 0);
    double arrivals = 0;
    array_each (ListedInsn, listed, part->listing) {
        ListedFlow flow = flow_of(part, listed, arrivals);
        g_array_append_val(part->flow, flow);
        arrivals = flow.executions * falling_rate(part, listed, &flow);
    }
}
