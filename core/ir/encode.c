#include "core/ir/encode.h"

IrInsn ir_encode_request(ZydisEncoderRequest request)
{
    request.machine_mode = ZYDIS_MACHINE_MODE_LONG_64;
    request.operand_count = 0;
    while (request.operand_count < ZYDIS_ENCODER_MAX_OPERANDS &&
           request.operands[request.operand_count].type != ZYDIS_OPERAND_TYPE_UNUSED)
        request.operand_count++;
    IrInsn insn = {.is_added = true};
    ZyanUSize length = sizeof(insn.bytes);
    if (!ZYAN_SUCCESS(ZydisEncoderEncodeInstruction(&request, insn.bytes, &length)))
        return insn;
    insn.length = (uint8_t)length;
    const uint8_t *field = memmem(insn.bytes, length, &(int32_t){TO_TARGET}, sizeof(int32_t));
    insn.field = field ? (uint8_t)(field - insn.bytes) : 0;
    return insn;
}

/* Encoded once, since a large program has millions of jumps. */
const IrInsn *ir_jump_form(uint8_t condition, bool is_long)
{
#define J(name) ZYDIS_MNEMONIC_J##name
    static const ZydisMnemonic mnemonics[CONDITION_ALWAYS + 1] = {J(O),
                                                                  J(NO),
                                                                  J(B),
                                                                  J(NB),
                                                                  J(Z),
                                                                  J(NZ),
                                                                  J(BE),
                                                                  J(NBE),
                                                                  J(S),
                                                                  J(NS),
                                                                  J(P),
                                                                  J(NP),
                                                                  J(L),
                                                                  J(NL),
                                                                  J(LE),
                                                                  J(NLE),
                                                                  [CONDITION_ALWAYS] = J(MP)};
#undef J
    static IrInsn forms[CONDITION_ALWAYS + 1][2];
    static gsize is_ready;
    if (g_once_init_enter(&is_ready)) {
        for (unsigned i = 0; i <= CONDITION_ALWAYS; i++)
            for (unsigned wide = 0; wide < 2; wide++)
                forms[i][wide] = ir_encode_request(
                    (ZydisEncoderRequest){.mnemonic = mnemonics[i],
                                          .operands = {operand_immediate(wide ? TO_TARGET : 0)}});
        g_once_init_leave(&is_ready, 1);
    }
    return &forms[condition][is_long];
}

IrInsn ir_nop(unsigned most_bytes)
{
    IrInsn nop = {.length = (uint8_t)MIN(most_bytes, LONGEST_NOP), .is_added = true};
    memcpy(nop.bytes, nop_bytes(nop.length), nop.length);
    return nop;
}
