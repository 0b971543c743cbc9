/*
 * Calls and jumps to the PLT that go through the GOT instead, or straight to their function.
 *
 * A call through the GOT is one byte longer, as with -fno-plt, so later code moves too.
 */
#include "core/binary/elf/relocations.h"
#include "core/rewrite/passes/passes.h"

/* An IFUNC's symbol is its resolver, which only the loader may call. */
static bool is_own_plain_function(const Image *image, const Relocation *slot)
{
    return slot->symbol && slot->value && slot->symbol_type == STT_FUNC && image_is_library(image);
}

/* The GOT slot behind a call or jump to the PLT, or NULL. */
static const Relocation *slot_behind(const IrFunction *function, const Survey *survey,
                                     unsigned origin, IrTarget target)
{
    InsnKind kind = code_insn(function->code, origin)->kind;
    return target.kind == TARGET_CODE && (kind == INSN_CALL || kind == INSN_JUMP) &&
                   target.value == code_insn(function->code, origin)->target
               ? stubs_slot_behind(survey->stubs, target.value)
               : NULL;
}

static bool is_bypassable(const Survey *survey, const Relocation *slot)
{
    return slot && stub_slot_works_unbound(survey->image, slot);
}

static bool bypass_in_block(const IrFunction *function, const Survey *survey, IrBlock *block)
{
    bool has_bypassed = false;
    array_each (IrInsn, insn, block->insns) {
        const Relocation *slot = slot_behind(function, survey, insn->origin, insn->target);
        if (!is_bypassable(survey, slot))
            continue;
        unsigned origin = insn->origin;
        *insn = ir_aimed(IR_INSN(CALL, operand_at_target()), TARGET_ADDRESS, slot->address);
        insn->origin = origin;
        has_bypassed = true;
    }
    const Relocation *slot = slot_behind(function, survey, block->next.origin, block->next.target);
    if (!is_bypassable(survey, slot))
        return has_bypassed;
    ir_append(block, ir_aimed(IR_INSN(JMP, operand_at_target()), TARGET_ADDRESS, slot->address),
              block->next.origin);
    block->next = (IrEdge){0};
    return true;
}

Obstacle pass_bypass_required(IrFunction *function, const Survey *survey,
                              G_GNUC_UNUSED const void *argument)
{
    bool has_bypassed = false;
    array_each (unsigned, number, ir_part(function, 0)->blocks)
        has_bypassed |= bypass_in_block(function, survey, ir_block(function, *number));
    return has_bypassed ? NO_OBSTACLE : OBSTACLE(LAZY_PLT, function->code->start);
}

Obstacle pass_bypass(IrFunction *function, const Survey *survey, const void *argument)
{
    pass_bypass_required(function, survey, argument);
    return NO_OBSTACLE;
}

static void bind(const IrFunction *function, const Survey *survey, unsigned origin,
                 IrTarget *target)
{
    const Relocation *slot = slot_behind(function, survey, origin, *target);
    if (slot && is_own_plain_function(survey->image, slot))
        target->value = slot->value;
}

Obstacle pass_bind_own_calls(IrFunction *function, const Survey *survey,
                             G_GNUC_UNUSED const void *argument)
{
    array_each (unsigned, number, ir_part(function, 0)->blocks) {
        IrBlock *block = ir_block(function, *number);
        array_each (IrInsn, insn, block->insns)
            bind(function, survey, insn->origin, &insn->target);
        bind(function, survey, block->next.origin, &block->next.target);
    }
    return NO_OBSTACLE;
}
