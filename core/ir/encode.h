/* New instructions, from Zydis's encoder. */
#pragma once

#include "core/ir/ir.h"

/* A displacement or branch offset that stands for the instruction's symbolic target. */
enum {
    TO_TARGET = 0x7e7d7c7b
};

typedef ZydisEncoderOperand Operand;

static inline Operand operand_register(ZydisRegister name)
{
    return (Operand){.type = ZYDIS_OPERAND_TYPE_REGISTER, .reg.value = name};
}

static inline Operand operand_immediate(int64_t value)
{
    return (Operand){.type = ZYDIS_OPERAND_TYPE_IMMEDIATE, .imm.s = value};
}

static inline Operand operand_indexed(ZydisRegister base, ZydisRegister index, unsigned scale,
                                      int64_t displacement, unsigned bytes)
{
    return (Operand){.type = ZYDIS_OPERAND_TYPE_MEMORY,
                     .mem = {base, index, (uint8_t)scale, displacement, (uint16_t)bytes}};
}

/* Eight bytes, or an address for lea. */
static inline Operand operand_memory(ZydisRegister base, int64_t displacement)
{
    return operand_indexed(base, ZYDIS_REGISTER_NONE, 0, displacement, 8);
}

static inline Operand operand_at_target(void)
{
    return operand_memory(ZYDIS_REGISTER_RIP, TO_TARGET);
}

/* The result has length 0 if there is no such instruction. */
IrInsn ir_encode_request(ZydisEncoderRequest request);

/* IR_INSN(MOV, to, from), with the operands in Intel's order. */
#define IR_INSN(name, ...) IR_PREFIXED(0, name, __VA_ARGS__)
#define IR_PREFIXED(attributes, name, ...)                                                         \
    ir_encode_request((ZydisEncoderRequest){                                                       \
        .mnemonic = ZYDIS_MNEMONIC_##name, .prefixes = (attributes), .operands = {__VA_ARGS__}})

static inline IrInsn ir_aimed(IrInsn insn, IrTargetKind kind, uint64_t value)
{
    insn.target = (IrTarget){.value = value, .kind = kind};
    return insn;
}

/* A jump or conditional jump with no target yet. Its offset is its last one or four bytes. */
const IrInsn *ir_jump_form(uint8_t condition, bool is_long);

/* The longest nop that fits. */
IrInsn ir_nop(unsigned most_bytes);
