#include "core/binary/decode/uops.h"

typedef struct {
    uint8_t extra_uops; /* beyond one, for the register form */
    UopClass uop_class;
    FusionClass fusion;
    bool updates_operand; /* so with memory as its destination it reads, modifies and writes */
} Entry;

// clang-format off
#define M(name) [ZYDIS_MNEMONIC_##name]
#define ALU(class) {.fusion = (class), .updates_operand = true}
#define UPDATES {.updates_operand = true}
#define CARRY {.uop_class = UOPS_CARRY}
#define MICROCODE {.uop_class = UOPS_MICROCODE}
#define UOPS(count) {.extra_uops = (count) - 1}

/* Intel's large cores. What is not listed is one uop, with any load or store micro-fused. */
static const Entry entries[ZYDIS_MNEMONIC_MAX_VALUE + 1] = {
    M(TEST) = {.fusion = FUSES_TEST}, M(CMP) = {.fusion = FUSES_CMP},
    M(AND) = ALU(FUSES_AND), M(ADD) = ALU(FUSES_ADD_SUB), M(SUB) = ALU(FUSES_ADD_SUB),
    M(INC) = ALU(FUSES_INC_DEC), M(DEC) = ALU(FUSES_INC_DEC),
    M(OR) = ALU(FUSES_OR_XOR), M(XOR) = ALU(FUSES_OR_XOR),
    M(NOT) = UPDATES, M(NEG) = UPDATES, M(SHL) = UPDATES, M(SHR) = UPDATES, M(SAR) = UPDATES,
    M(ROL) = UPDATES, M(ROR) = UPDATES,
    M(ADC) = {.uop_class = UOPS_CARRY, .updates_operand = true},
    M(SBB) = {.uop_class = UOPS_CARRY, .updates_operand = true},
    M(CMOVB) = CARRY, M(CMOVNB) = CARRY, M(CMOVL) = CARRY, M(CMOVNL) = CARRY, M(CMOVLE) = CARRY,
    M(CMOVNLE) = CARRY, M(CMOVO) = CARRY, M(CMOVNO) = CARRY, M(CMOVP) = CARRY, M(CMOVNP) = CARRY,
    M(CMOVS) = CARRY, M(CMOVNS) = CARRY, M(CMOVZ) = CARRY, M(CMOVNZ) = CARRY,
    M(CMOVBE) = {1, UOPS_CARRY, FUSES_NEVER, false}, M(CMOVNBE) = {1, UOPS_CARRY, FUSES_NEVER, false},
    M(DIV) = {.uop_class = UOPS_DIVIDE}, M(IDIV) = {.uop_class = UOPS_DIVIDE},
    M(CALL) = UOPS(2), M(LEAVE) = UOPS(2), M(JRCXZ) = UOPS(2), M(MUL) = UOPS(2), M(MULX) = UOPS(2),
    M(SETBE) = UOPS(2), M(SETNBE) = UOPS(2), M(BEXTR) = UOPS(2), M(XCHG) = UOPS(3), M(XADD) = UOPS(3),
    M(PTEST) = UOPS(2), M(VPTEST) = UOPS(2), M(CVTSI2SD) = UOPS(2), M(CVTSI2SS) = UOPS(2),
    M(VCVTSI2SD) = UOPS(2), M(VCVTSI2SS) = UOPS(2), M(CVTTSD2SI) = UOPS(2), M(CVTTSS2SI) = UOPS(2),
    M(CVTSD2SS) = UOPS(2), M(CVTSS2SD) = UOPS(2), M(PMULLD) = UOPS(2), M(VPMULLD) = UOPS(2),
    M(PEXTRB) = UOPS(2), M(PEXTRW) = UOPS(2), M(PEXTRD) = UOPS(2), M(PEXTRQ) = UOPS(2),
    M(PINSRB) = UOPS(2), M(PINSRW) = UOPS(2), M(PINSRD) = UOPS(2), M(PINSRQ) = UOPS(2),
    M(HADDPS) = UOPS(3), M(HADDPD) = UOPS(3), M(PHADDW) = UOPS(3), M(PHADDD) = UOPS(3),
    M(PCMPISTRI) = UOPS(3), M(VZEROUPPER) = UOPS(4),
    M(CPUID) = MICROCODE, M(RDTSC) = MICROCODE, M(RDTSCP) = MICROCODE, M(RDRAND) = MICROCODE,
    M(SYSCALL) = MICROCODE, M(ENTER) = MICROCODE, M(POPFQ) = MICROCODE, M(CMPXCHG) = MICROCODE,
    M(LOOP) = MICROCODE, M(LOOPE) = MICROCODE, M(LOOPNE) = MICROCODE, M(PCMPESTRI) = MICROCODE,
    M(VZEROALL) = MICROCODE, M(FSIN) = MICROCODE, M(FCOS) = MICROCODE, M(FPREM) = MICROCODE,
    M(FXSAVE) = MICROCODE, M(XSAVE) = MICROCODE, M(XSAVEC) = MICROCODE, M(XRSTOR) = MICROCODE,
};
// clang-format on

/* In the legacy arithmetic block, opcodes with bit 1 set have the register as their destination. */
static bool memory_is_destination(const ZydisDecodedInstruction *decoded)
{
    return decoded->opcode >= 0x40 || !(decoded->opcode & 2);
}

static bool writes_high_byte(const ZydisDecodedInstruction *decoded, const Entry *entry,
                             bool uses_memory)
{
    if (decoded->operand_width != 8 || (decoded->attributes & ZYDIS_ATTRIB_HAS_REX) ||
        !(entry->updates_operand || decoded->mnemonic == ZYDIS_MNEMONIC_MOV))
        return false;
    if (!(decoded->attributes & ZYDIS_ATTRIB_HAS_MODRM))
        return decoded->opcode >= 0xb4 && decoded->opcode <= 0xb7;
    if (decoded->opcode == 0x8a || !memory_is_destination(decoded))
        return decoded->raw.modrm.reg >= 4;
    return !uses_memory && decoded->raw.modrm.rm >= 4;
}

static void count_uops(const ZydisDecodedInstruction *decoded, const Entry *entry, bool uses_memory,
                       Insn *insn)
{
    const ZydisInstructionAttributes from_microcode = ZYDIS_ATTRIB_HAS_LOCK | ZYDIS_ATTRIB_HAS_REP |
                                                      ZYDIS_ATTRIB_HAS_REPE |
                                                      ZYDIS_ATTRIB_HAS_REPNE;
    ZydisMnemonic mnemonic = decoded->mnemonic;
    bool legacy = decoded->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT;
    insn->uops = (uint8_t)(1 + entry->extra_uops);
    insn->uop_class = entry->uop_class;
    if ((decoded->attributes & from_microcode) || (mnemonic == ZYDIS_MNEMONIC_XCHG && uses_memory))
        insn->uop_class = UOPS_MICROCODE;
    else if (legacy && (decoded->opcode == 0xd2 || decoded->opcode == 0xd3))
        insn->uops = 3; /* shifts by CL */
    else if ((mnemonic == ZYDIS_MNEMONIC_IMUL && decoded->opcode == 0xf7) ||
             (mnemonic == ZYDIS_MNEMONIC_BSWAP && decoded->operand_width == 64) ||
             (uses_memory && (mnemonic == ZYDIS_MNEMONIC_PUSH || mnemonic == ZYDIS_MNEMONIC_POP)) ||
             (uses_memory && entry->updates_operand && memory_is_destination(decoded)) ||
             (uses_memory && insn->relative_at &&
              decoded->raw.imm[0].size)) /* does not micro-fuse */
        insn->uops = 2;
}

bool uops_is_wide(const Insn *insn, int64_t constant, unsigned size)
{
    return size == 8 ? constant != (int32_t)constant
                     : !insn->target && constant != (int16_t)constant;
}

void uops_classify(const ZydisDecodedInstruction *decoded, InsnForm *form)
{
    Insn *insn = &form->insn;
    const Entry *entry = &entries[decoded->mnemonic];
    const ZydisDecodedInstructionRaw *raw = &decoded->raw;
    ZydisMnemonic mnemonic = decoded->mnemonic;
    bool has_modrm = decoded->attributes & ZYDIS_ATTRIB_HAS_MODRM;
    bool uses_memory = has_modrm && raw->modrm.mod != 3 && mnemonic != ZYDIS_MNEMONIC_NOP;
    bool has_constant = raw->imm[0].size && !raw->imm[0].is_relative;
    bool rip_relative = uses_memory && insn->relative_at;
    count_uops(decoded, entry, uses_memory, insn);

    bool writes_memory = uses_memory && entry->updates_operand && memory_is_destination(decoded);
    if (!writes_memory && !rip_relative && !(uses_memory && has_constant))
        insn->fusion = entry->fusion;

    if (has_constant && (raw->imm[0].size == 64 || (raw->imm[0].size == 32 && uses_memory)))
        form->constant = (InsnField){raw->imm[0].offset, raw->imm[0].size / 8};
    insn->changes_length = has_constant && raw->imm[0].size == 16 && decoded->operand_width == 16;
    insn->avoids_loop_buffer = mnemonic == ZYDIS_MNEMONIC_PUSH || mnemonic == ZYDIS_MNEMONIC_POP ||
                               insn_is_call(insn) || insn->kind == INSN_RETURN ||
                               writes_high_byte(decoded, entry, uses_memory);
    insn->is_register_move =
        mnemonic == ZYDIS_MNEMONIC_MOV && has_modrm && !uses_memory && !has_constant;
    bool adds_to_rsp = mnemonic == ZYDIS_MNEMONIC_ADD && has_constant && has_modrm &&
                       !uses_memory && raw->modrm.rm == 4 && !raw->rex.B;
    insn->releases_frame =
        adds_to_rsp || mnemonic == ZYDIS_MNEMONIC_POP || mnemonic == ZYDIS_MNEMONIC_LEAVE;
}
