#include "core/study/idle/loop_fate.h"

const char *loop_fate_name(LoopFate fate)
{
    return (const char *[]){"loop",        "empty-loop", "no-loop",
                            "closed-form", "constant",   "deleted-loop"}[fate];
}

/* A local variable: unoptimised and volatile counters live there. */
static bool is_stack_slot(const ZydisDecodedOperand *operand)
{
    return operand->mem.index == ZYDIS_REGISTER_NONE &&
           (operand->mem.base == ZYDIS_REGISTER_RSP ||
            (operand->mem.base == ZYDIS_REGISTER_RBP && operand->mem.disp.value < 0));
}

static bool touches_data(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
           operand->mem.type != ZYDIS_MEMOP_TYPE_AGEN && !is_stack_slot(operand);
}

typedef enum {
    PART_OVERHEAD,
    PART_STEP,
    PART_WORK
} Part;

static Part part_of(const Code *code, unsigned index)
{
    const Insn *insn = code_insn(code, index);
    InsnDetail detail;
    if (insn->kind == INSN_NOP || insn->kind == INSN_JUMP || insn->kind == INSN_CONDITIONAL)
        return PART_OVERHEAD;
    if (!insn_decode_detail(code_bytes_of(code, index), &detail))
        return PART_WORK;
    const ZydisDecodedOperand *to = &detail.operands[0], *from = &detail.operands[1];
    for (unsigned i = 0; i < detail.head.operand_count_visible; i++)
        if (touches_data(&detail.operands[i]))
            return PART_WORK;
    Part step = to->type == ZYDIS_OPERAND_TYPE_REGISTER && to->reg.value == ZYDIS_REGISTER_RBP
                    ? PART_WORK /* then what looked like a stack slot may be an array */
                    : PART_STEP;
    switch (insn->mnemonic) {
    case ZYDIS_MNEMONIC_CMP:
    case ZYDIS_MNEMONIC_TEST:
    case ZYDIS_MNEMONIC_MOV:
        return PART_OVERHEAD;
    case ZYDIS_MNEMONIC_INC:
    case ZYDIS_MNEMONIC_DEC:
        return step;
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_SUB:
        return from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE ? step : PART_WORK;
    case ZYDIS_MNEMONIC_LEA:
        return from->mem.index == ZYDIS_REGISTER_NONE ? step : PART_WORK;
    default:
        return PART_WORK;
    }
}

bool loop_is_empty(const Code *code, int loop)
{
    unsigned parts[PART_WORK + 1] = {0}, tests = 0;
    for (unsigned i = code_loop(code, loop)->first; i <= code_loop(code, loop)->last; i++)
        if (code_loop_within(code, code_loop_of(code, i), loop)) {
            parts[part_of(code, i)]++;
            tests += code_insn(code, i)->kind == INSN_CONDITIONAL;
        }
    return !parts[PART_WORK] && parts[PART_STEP] == 1 && tests == 1;
}

/* What a function without loops does, read in address order. */
typedef struct {
    bool written[ZYDIS_REGISTER_MAX_VALUE + 1];
    bool reads_argument, has_result, is_opaque;
} Effects;

static void note_read(Effects *effects, ZydisRegister part)
{
    ZydisRegister whole = register_widened(part);
    effects->reads_argument |= whole != ZYDIS_REGISTER_NONE && whole != ZYDIS_REGISTER_RSP &&
                               whole != ZYDIS_REGISTER_RIP && !effects->written[whole];
}

static bool is_zeroing(const InsnDetail *detail)
{
    const ZydisDecodedOperand *operands = detail->operands;
    return strstr(ZydisMnemonicGetString(detail->head.mnemonic), "xor") &&
           operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
           operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
           operands[0].reg.value == operands[1].reg.value;
}

static bool is_constant_data(const Code *code, const Insn *insn)
{
    const Segment *segment =
        code->image && insn->target ? image_segment_at(code->image, insn->target) : NULL;
    return segment && !segment->writable;
}

static void note_effects(Effects *effects, const Code *code, const Insn *insn,
                         const InsnDetail *detail)
{
    const ZydisDecodedOperand *end = detail->operands + detail->head.operand_count;
    for (const ZydisDecodedOperand *operand = detail->operands; operand < end; operand++)
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
            effects->is_opaque |= touches_data(operand) && !is_constant_data(code, insn);
            note_read(effects, operand->mem.base);
            note_read(effects, operand->mem.index);
        } else if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER && !is_zeroing(detail) &&
                   (operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ)) {
            note_read(effects, operand->reg.value);
        }
    for (const ZydisDecodedOperand *operand = detail->operands; operand < end; operand++)
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
            (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)) {
            ZydisRegister whole = register_widened(operand->reg.value);
            effects->written[whole] = true;
            effects->has_result |= whole == ZYDIS_REGISTER_RAX || whole == ZYDIS_REGISTER_ZMM0;
        }
}

LoopFate loop_fate_of(const Code *code)
{
    for (int i = 0; i < (int)code->loops->len; i++)
        if (!loop_is_empty(code, i))
            return FATE_LOOP;
    if (code->loops->len)
        return FATE_EMPTY_LOOP;
    Effects effects = {.is_opaque = !code->complete};
    for (unsigned i = 0; i < code->insns->len; i++) {
        const Insn *insn = code_insn(code, i);
        InsnDetail detail;
        effects.is_opaque |=
            insn_is_branch(insn) && insn->kind != INSN_RETURN && insn->target_index < 0;
        if (insn->kind == INSN_PLAIN && insn->mnemonic != ZYDIS_MNEMONIC_PUSH &&
            insn->mnemonic != ZYDIS_MNEMONIC_POP &&
            insn_decode_detail(code_bytes_of(code, i), &detail))
            note_effects(&effects, code, insn, &detail);
    }
    return effects.is_opaque        ? FATE_NO_LOOP
           : !effects.has_result    ? FATE_DELETED
           : effects.reads_argument ? FATE_CLOSED_FORM
                                    : FATE_CONSTANT;
}
