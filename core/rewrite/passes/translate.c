/*
 * Computed jumps that look their target up as they run, so that every label keeps its old value
 * and none leads to old code. The runtime finds the label's way in, which gives the stack back.
 */
#include "core/rewrite/passes/probes.h"
#include "core/rewrite/runtime.h"

enum {
    PUSHED_DEPTH = RED_ZONE + 8
};

static void translate_jump(IrFunction *function, IrBlock *block)
{
    const Insn *last = code_insn(function->code, block->last);
    if (last->kind != INSN_INDIRECT_JUMP || last->relative_at)
        return;
    IrInsn jump = *array_at(block->insns, IrInsn, block->insns->len - 1);
    g_array_set_size(block->insns, block->insns->len - 1);
    ProbePoint point = {function, block, .index = block->last};
    if (probe_push_target(&point)) {
        probe_call(&point, runtime_translate, PUSHED_DEPTH, NULL);
        probe_add(&point,
                  IR_PREFIXED(ZYDIS_ATTRIB_HAS_NOTRACK, JMP, operand_memory(ZYDIS_REGISTER_RSP, 0)),
                  PUSHED_DEPTH);
        probe_move_stack(&point, PUSHED_DEPTH, 0);
    }
    g_array_append_val(block->insns, jump);
}

static bool may_be_jumped_to(const IrFunction *function, const Survey *survey, unsigned index)
{
    const Code *code = function->code;
    const Insn *insn = code_insn(code, index);
    if (index && facts_at(survey, code->start)->has_hidden_labels)
        return function->is_entered[index] ||
               (!code_is_fallen_into(code, index) && !code_block(code, insn->block)->is_padding);
    references_each (use, survey, insn->address, insn->address + 1)
        if (use->kind == REFERENCE_DATA ||
            (index && use->kind >= REFERENCE_ADDRESS && use->kind <= REFERENCE_CONSTANT))
            return true;
    return false;
}

static void add_way_in(IrFunction *function, unsigned index)
{
    unsigned number = ir_add_block(function, index);
    IrBlock *block = ir_block(function, number);
    probe_move_stack(&(ProbePoint){function, block, .index = index}, PUSHED_DEPTH, 0);
    block->next = ir_edge_to(function, index);
    g_array_append_val(ir_part(function, 0)->blocks, number);
    array_push(function->ways_in, Label, code_insn(function->code, index)->address, number);
}

Obstacle pass_translate(IrFunction *function, const Survey *survey,
                        G_GNUC_UNUSED const void *argument)
{
    const Code *code = function->code;
    bool has_labels = facts_at(survey, code->start)->has_hidden_labels;
    references_each (use, survey, code->start, code->end)
        has_labels |= use->kind == REFERENCE_DATA || use->target > code->start;
    for (unsigned number = 0, count = function->blocks->len; number < count; number++) {
        IrBlock *block = ir_block(function, number);
        if (!block->is_label)
            continue;
        translate_jump(function, block);
        if (has_labels && may_be_jumped_to(function, survey, block->first))
            add_way_in(function, block->first);
    }
    return NO_OBSTACLE;
}
