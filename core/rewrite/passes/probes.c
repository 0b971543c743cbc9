#include "core/rewrite/passes/probes.h"

#include "core/rewrite/runtime.h"

static bool ends_run(const IrFunction *function, unsigned index)
{
    const Insn *insn = code_insn(function->code, index);
    return insn->kind >= INSN_TRAP || insn->mnemonic == ZYDIS_MNEMONIC_SYSCALL ||
           function->is_entered[index + 1] || insn[1].block != insn->block;
}

static ProbePoint point_at(IrFunction *function, IrBlock *block, unsigned index)
{
    ProbePoint point = {function, block, index, !index || ends_run(function, index - 1),
                        index,    {0}};
    if (!point.starts_run)
        return point;
    while (!ends_run(function, point.run_last))
        point.run_last++;
    const Insn *last = code_insn(function->code, point.run_last);
    point.run = (Probe){.start = code_insn(function->code, index)->address,
                        .last = last->address,
                        .is_conditional = last->kind == INSN_CONDITIONAL};
    return point;
}

void probe_block(IrFunction *function, IrBlock *block, ProbeFunction *probe, void *context)
{
    g_autoptr(GArray) own = block->insns;
    block->insns = g_array_sized_new(FALSE, TRUE, sizeof(IrInsn), own->len + 2);
    const IrInsn *next = array_at(own, IrInsn, 0), *after = next + own->len;
    for (unsigned i = block->first; i <= block->last; i++) {
        /* An indirect branch must land on endbr64 itself. */
        if (code_insn(function->code, i)->mnemonic == ZYDIS_MNEMONIC_ENDBR64)
            g_array_append_vals(block->insns, next++, 1);
        ProbePoint point = point_at(function, block, i);
        probe(&point, context);
        while (next < after && next->origin == i)
            g_array_append_vals(block->insns, next++, 1);
    }
    /* A jump past a lock prefix would pass the probe too. The lock then merely costs time. */
    block->taken.target.skips_lock = block->next.target.skips_lock = false;
}

IrInsn *probe_add(const ProbePoint *point, IrInsn insn, unsigned depth)
{
    insn.depth = (uint8_t)depth;
    return ir_append(point->block, insn, MIN(point->index, point->function->code->insns->len - 1));
}

void probe_move_stack(const ProbePoint *point, unsigned from, unsigned to)
{
    probe_add(point,
              IR_INSN(LEA, operand_register(ZYDIS_REGISTER_RSP),
                      operand_memory(ZYDIS_REGISTER_RSP, (int64_t)from - to)),
              from);
}

void probe_call(const ProbePoint *point, const uint8_t *routine, unsigned depth, const Probe *note)
{
    IrInsn call = ir_aimed(IR_INSN(CALL, operand_immediate(TO_TARGET)), TARGET_RUNTIME,
                           (uint64_t)(routine - runtime_start));
    call.note = note ? g_array_append_vals(point->function->notes, note, 1)->len : 0;
    probe_add(point, call, depth);
}

bool probe_push_target(const ProbePoint *point)
{
    const Insn *branch = code_insn(point->function->code, point->index);
    InsnDetail detail;
    ZydisEncoderRequest request;
    if (!insn_decode_detail(code_bytes_of(point->function->code, point->index), &detail) ||
        detail.head.meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ||
        !ZYAN_SUCCESS(ZydisEncoderDecodedInstructionToEncoderRequest(&detail.head, detail.operands,
                                                                     1, &request)))
        return false;
    Operand *target = request.operands;
    if (target->type == ZYDIS_OPERAND_TYPE_MEMORY && target->mem.base == ZYDIS_REGISTER_RSP)
        target->mem.displacement += RED_ZONE;
    if (branch->relative_at)
        target->mem.displacement = TO_TARGET;
    IrInsn push =
        IR_PREFIXED(request.prefixes & (ZYDIS_ATTRIB_HAS_SEGMENT_FS | ZYDIS_ATTRIB_HAS_SEGMENT_GS),
                    PUSH, *target);
    if (!push.length)
        return false;
    probe_move_stack(point, 0, RED_ZONE);
    probe_add(point, branch->relative_at ? ir_aimed(push, TARGET_ADDRESS, branch->target) : push,
              RED_ZONE);
    return true;
}

bool probe_may_lack_stack(const ProbePoint *point)
{
    const Code *code = point->function->code;
    return point->starts_run && point->index &&
           code_insn(code, point->index - 1)->mnemonic == ZYDIS_MNEMONIC_SYSCALL &&
           code_insn(code, point->run_last)->mnemonic == ZYDIS_MNEMONIC_SYSCALL;
}
