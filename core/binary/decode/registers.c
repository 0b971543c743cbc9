#include "core/binary/decode/registers.h"

enum {
    LOOK_AHEAD = 64,
    MOST_CALLEE_STEPS = 1024
};

RegisterSet register_bit(ZydisRegister name)
{
    ZydisRegister whole = register_widened(name);
    bool is_general = whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15;
    return (RegisterSet)(is_general ? 1U << (whole - ZYDIS_REGISTER_RAX) : 0);
}

/* xor %eax,%eax and its like do not depend on the old value. */
static bool ignores_operands(const InsnDetail *detail)
{
    ZydisMnemonic mnemonic = detail->head.mnemonic;
    const ZydisDecodedOperand *first = detail->operands, *second = first + 1;
    if (mnemonic == ZYDIS_MNEMONIC_NOP)
        return true;
    if (detail->head.operand_count_visible != 2 || first->type != ZYDIS_OPERAND_TYPE_REGISTER)
        return false;
    if (second->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return mnemonic == ZYDIS_MNEMONIC_OR && second->imm.value.s == -1;
    return (mnemonic == ZYDIS_MNEMONIC_XOR || mnemonic == ZYDIS_MNEMONIC_SUB ||
            mnemonic == ZYDIS_MNEMONIC_SBB) &&
           second->type == ZYDIS_OPERAND_TYPE_REGISTER && first->reg.value == second->reg.value;
}

RegisterUse registers_used(const InsnDetail *detail)
{
    RegisterUse use = {0};
    for (const ZydisDecodedOperand *operand = detail->operands;
         operand < detail->operands + detail->head.operand_count; operand++) {
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
            use.reads |= register_bit(operand->mem.base) | register_bit(operand->mem.index);
        if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
            continue;
        RegisterSet bit = register_bit(operand->reg.value);
        if (operand->actions & (ZYDIS_OPERAND_ACTION_MASK_READ | ZYDIS_OPERAND_ACTION_CONDWRITE))
            use.reads |= bit;
        if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            use.writes |= bit;
        if ((operand->actions & ZYDIS_OPERAND_ACTION_WRITE) && operand->size >= 32)
            use.kills |= bit;
    }
    if (ignores_operands(detail))
        use.reads = 0;
    if (detail->head.meta.category == ZYDIS_CATEGORY_SYSCALL ||
        detail->head.mnemonic == ZYDIS_MNEMONIC_INT) {
        use.reads |= CALLER_SAVED_REGISTERS;
        use.writes |= RAX_REGISTER;
    }
    return use;
}

RegisterUse *registers_used_in(const Code *code)
{
    RegisterUse *uses = g_new0(RegisterUse, code->insns->len);
    InsnDetail detail;
    for (unsigned i = 0; i < code->insns->len; i++)
        if (insn_decode_detail(code_bytes_of(code, i), &detail))
            uses[i] = registers_used(&detail);
    return uses;
}

static bool callee_writes(Image *image, const Insn *call, RegisterSet holder, unsigned *steps)
{
    const Symbol *callee = insn_is_direct(call) ? image_function_at(image, call->target) : NULL;
    InsnDetail detail;
    Insn insn;
    for (uint64_t address = call->target;
         callee && address < callee->end &&
         insn_decode(image_bytes_at(image, address), address, &insn) &&
         insn_decode_detail(image_bytes_at(image, address), &detail);
         address += insn.length) {
        bool leaves = insn_is_indirect(&insn) ||
                      (insn_is_direct(&insn) && image_function_at(image, insn.target) != callee);
        if ((registers_used(&detail).writes & holder) || ++*steps > MOST_CALLEE_STEPS ||
            (leaves && callee_writes(image, &insn, holder, steps)))
            return true;
    }
    return !callee;
}

bool call_ends_value(Image *image, const Insn *call, RegisterSet holder)
{
    return callee_writes(image, call, holder, &(unsigned){0});
}

/*
 * An instruction's reads and writes, including those of a callee or caller. Landing pads read the
 * callee-saved registers.
 */
static RegisterUse effect_of(Image *image, const Insn *insn, RegisterUse use, LivenessRule rule)
{
    bool is_strict = rule == LIVE_UNLESS_OVERWRITTEN;
    if (!is_strict)
        use.kills = use.writes;
    if (insn_is_call(insn) && is_strict) {
        use.reads |= ALL_REGISTERS & ~RAX_REGISTER;
        use.kills |= call_ends_value(image, insn, RAX_REGISTER) ? RAX_REGISTER : 0;
    } else if (insn_is_call(insn)) {
        use.reads |= rule == LIVE_IF_PASSED ? ARGUMENT_REGISTERS : 0;
        use.kills |= CALLER_SAVED_REGISTERS;
    } else if (insn->kind == INSN_RETURN && rule != LIVE_IF_NAMED) {
        use.reads |= is_strict ? ALL_REGISTERS : RAX_REGISTER;
    }
    return use;
}

RegisterSet registers_live_at(Image *image, uint64_t address, LivenessRule rule)
{
    RegisterSet live = 0, open = ALL_REGISTERS;
    InsnDetail detail;
    Insn insn;
    for (unsigned i = 0;
         i < LOOK_AHEAD && insn_decode(image_bytes_at(image, address), address, &insn) &&
         insn_decode_detail(image_bytes_at(image, address), &detail);
         i++) {
        RegisterUse use = effect_of(image, &insn, registers_used(&detail), rule);
        live |= use.reads & open;
        open &= (RegisterSet)~use.kills;
        if (insn.kind == INSN_TRAP || insn.kind == INSN_RETURN)
            return live;
        /* What follows a call may be another function, if it never returns. */
        if (insn.kind > INSN_TRAP && insn.kind != INSN_JUMP)
            break;
        address = insn.kind == INSN_JUMP ? insn.target : insn_end(&insn);
    }
    return rule == LIVE_IF_NAMED ? live : live | open;
}

/* The registers that are live where an instruction leads out of the function. */
static RegisterSet live_outside(const Code *code, const Insn *insn, LivenessRule rule)
{
    if (insn->kind == INSN_INDIRECT_JUMP)
        return rule == LIVE_IF_NAMED || code_table_of(code, (unsigned)(insn - code_insn(code, 0)))
                   ? 0
                   : ALL_REGISTERS;
    return insn_is_direct(insn) && insn->kind != INSN_CALL && insn->target_index < 0
               ? registers_live_at(code->image, insn->target, rule)
               : 0;
}

RegisterSet *registers_live(const Code *code, const RegisterUse *uses, LivenessRule rule)
{
    unsigned count = code->insns->len, anywhere = code_block_count(code);
    g_autofree RegisterUse *effects = g_new(RegisterUse, count);
    for (unsigned i = 0; i < count; i++) {
        effects[i] = effect_of(code->image, code_insn(code, i), uses[i], rule);
        effects[i].reads |= live_outside(code, code_insn(code, i), rule);
    }
    RegisterSet *live = g_new0(RegisterSet, count + 1), live_anywhere = 0;
    const Insn *last = code_insn(code, count - 1);
    if (insn_falls_through(last) && !insn_is_call(last))
        live[count] = registers_live_at(code->image, code->end, rule);
    for (bool grew = true; grew;) {
        grew = false;
        for (unsigned number = anywhere + 1; number-- > 0;) {
            const Block *block = code_block(code, number);
            RegisterSet after = number + 1 == anywhere ? live[count] : 0;
            for (unsigned i = 0; i < block->edge_count; i++) {
                unsigned successor = code_successor(code, block, i);
                after |= successor == anywhere ? live_anywhere
                                               : live[code_block(code, successor)->first];
            }
            /* A table may have more entries than were found. */
            if (rule != LIVE_IF_NAMED && number < anywhere &&
                code_insn(code, block->last)->kind == INSN_INDIRECT_JUMP)
                after |= live_anywhere;
            if (number == anywhere) {
                live_anywhere = after;
                continue;
            }
            for (unsigned i = block->last + 1; i-- > block->first; after = live[i]) {
                RegisterSet before = (RegisterSet)(effects[i].reads | (after & ~effects[i].kills));
                grew |= before != live[i];
                live[i] = before;
            }
        }
    }
    return live;
}
