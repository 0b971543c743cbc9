#include "core/binary/decode/insn.h"

#include "core/binary/decode/uops.h"

static ZydisDecoder decoder;
static ZydisFormatter formatter;

__attribute__((constructor)) static void set_up_zydis(void)
{
    static const struct {
        ZydisFormatterProperty property;
        ZyanUPointer value;
    } style[] = {
        {ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, false},
        {ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_PADDING_DISABLED},
        {ZYDIS_FORMATTER_PROP_DISP_PADDING, ZYDIS_PADDING_DISABLED},
        {ZYDIS_FORMATTER_PROP_IMM_PADDING, ZYDIS_PADDING_DISABLED},
        {ZYDIS_FORMATTER_PROP_FORCE_RELATIVE_RIPREL, true},
    };
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_ATT);
    for (size_t i = 0; i < G_N_ELEMENTS(style); i++)
        ZydisFormatterSetProperty(&formatter, style[i].property, style[i].value);
}

static InsnKind kind_of(const ZydisDecodedInstruction *decoded)
{
    bool direct = decoded->raw.imm[0].is_relative;
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_NOP:
        return INSN_NOP;
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_HLT:
        return INSN_TRAP;
    case ZYDIS_MNEMONIC_JMP:
        return direct ? INSN_JUMP : INSN_INDIRECT_JUMP;
    case ZYDIS_MNEMONIC_CALL:
        return direct ? INSN_CALL : INSN_INDIRECT_CALL;
    case ZYDIS_MNEMONIC_RET:
        return INSN_RETURN;
    default:
        return direct ? INSN_CONDITIONAL : INSN_PLAIN;
    }
}

static void find_target(const ZydisDecodedInstruction *decoded, InsnForm *form)
{
    const ZydisDecodedInstructionRaw *raw = &decoded->raw;
    bool has_memory = (decoded->attributes & ZYDIS_ATTRIB_HAS_MODRM) && raw->modrm.mod == 0;
    form->target = (InsnField){raw->disp.offset, raw->disp.size / 8};
    if (raw->imm[0].is_relative) {
        form->target_kind = TARGET_RELATIVE;
        form->target = (InsnField){raw->imm[0].offset, raw->imm[0].size / 8};
        form->insn.is_short = raw->imm[0].size == 8;
    } else if (has_memory && raw->modrm.rm == 5) {
        form->target_kind = TARGET_RELATIVE;
    } else if (has_memory && raw->modrm.rm == 4 && raw->sib.base == 5) {
        form->target_kind = TARGET_ABSOLUTE;
    }
    form->insn.relative_at = form->target_kind == TARGET_RELATIVE ? form->target.at : 0;
}

static void find_flags(const ZydisDecodedInstruction *decoded, Insn *insn)
{
    const unsigned tested = ZYDIS_CPUFLAG_OF | ZYDIS_CPUFLAG_SF | ZYDIS_CPUFLAG_ZF |
                            ZYDIS_CPUFLAG_PF | ZYDIS_CPUFLAG_AF;
    const ZydisAccessedFlags *flags = decoded->cpu_flags;
    /* Shifts and string operations with a count of 0 keep the flags, and so do system calls. */
    ZydisInstructionCategory category = decoded->meta.category;
    bool may_keep = category == ZYDIS_CATEGORY_SHIFT || category == ZYDIS_CATEGORY_ROTATE ||
                    category == ZYDIS_CATEGORY_STRINGOP || category == ZYDIS_CATEGORY_SYSCALL ||
                    category == ZYDIS_CATEGORY_INTERRUPT;
    insn->reads_flags = flags && (flags->tested & tested);
    insn->sets_flags =
        flags && !may_keep &&
        ((flags->modified | flags->set_0 | flags->set_1 | flags->undefined) & tested) == tested;
}

/* How many leading bytes decide the form. A SIB byte matters only to mod 0 and to vector indexes.
 */
static unsigned deciding_length(const ZydisDecodedInstruction *decoded)
{
    const ZydisDecodedInstructionRaw *raw = &decoded->raw;
    if ((decoded->attributes & ZYDIS_ATTRIB_HAS_SIB) && raw->modrm.mod &&
        decoded->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY)
        return raw->sib.offset;
    return raw->disp.size     ? raw->disp.offset
           : raw->imm[0].size ? raw->imm[0].offset
                              : decoded->length;
}

static bool decode_form(Cursor bytes, InsnForm *form)
{
    ZydisDecodedInstruction decoded;
    ZydisDecoderContext context;
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, &context, bytes.at,
                                                    cursor_left(&bytes), &decoded)))
        return false;
    *form = (InsnForm){.insn = {.mnemonic = (uint16_t)decoded.mnemonic,
                                .length = decoded.length,
                                .kind = kind_of(&decoded),
                                .condition = CONDITION_NONE,
                                .target_index = -1}};
    if (form->insn.kind == INSN_CONDITIONAL && decoded.opcode < 0x90)
        form->insn.condition = decoded.opcode & 0x0f;
    find_target(&decoded, form);
    find_flags(&decoded, &form->insn);
    uops_classify(&decoded, form);

    if (decoded.encoding != ZYDIS_INSTRUCTION_ENCODING_3DNOW) /* its opcode comes last */
        form_remember(cursor_over(bytes.at, deciding_length(&decoded)), form);
    return true;
}

static inline int64_t field_value(const uint8_t *bytes, InsnField field)
{
    int16_t half;
    int32_t word;
    switch (field.size) {
    case 1:
        return (int8_t)bytes[field.at];
    case 2:
        memcpy(&half, bytes + field.at, sizeof(half));
        return half;
    case 4:
        memcpy(&word, bytes + field.at, sizeof(word));
        return word;
    case 8:
        return (int64_t)load_u64(bytes + field.at, 0);
    default:
        return 0;
    }
}

bool insn_decode(Cursor bytes, uint64_t address, Insn *insn)
{
    InsnForm fresh;
    const InsnForm *form = form_find(bytes);
    if (!form && decode_form(bytes, &fresh))
        form = &fresh;
    if (!form || form->insn.length > cursor_left(&bytes))
        return false;
    *insn = form->insn;
    insn->address = address;
    if (form->target_kind != TARGET_NONE)
        insn->target = (form->target_kind == TARGET_RELATIVE ? insn_end(insn) : 0) +
                       (uint64_t)field_value(bytes.at, form->target);
    if (form->constant.size)
        insn->wide_constant =
            uops_is_wide(insn, field_value(bytes.at, form->constant), form->constant.size);
    return true;
}

bool insn_decode_detail(Cursor bytes, InsnDetail *detail)
{
    return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes.at, cursor_left(&bytes),
                                               &detail->head, detail->operands));
}

const char *insn_mnemonic(const Insn *insn)
{
    static const char *const jumps[] = {"jo", "jno", "jb", "jae", "je", "jne", "jbe", "ja",
                                        "js", "jns", "jp", "jnp", "jl", "jge", "jle", "jg"};
    return insn->kind == INSN_CONDITIONAL && insn->condition != CONDITION_NONE
               ? jumps[insn->condition]
               : ZydisMnemonicGetString(insn->mnemonic);
}

char *insn_text(Cursor bytes, uint64_t address)
{
    InsnDetail detail;
    char text[256];
    if (!insn_decode_detail(bytes, &detail) ||
        !ZYAN_SUCCESS(ZydisFormatterFormatInstruction(&formatter, &detail.head, detail.operands,
                                                      detail.head.operand_count_visible, text,
                                                      sizeof(text), address, NULL)))
        return g_strdup("(bad)");
    if (detail.head.mnemonic == ZYDIS_MNEMONIC_NOP)
        return g_strdup("nop");
    Insn insn;
    if (insn_decode(bytes, address, &insn) && insn.condition != CONDITION_NONE)
        return g_strdup_printf("%s 0x%" PRIx64, insn_mnemonic(&insn), insn.target);
    /* Zydis leaves out the star that AT&T syntax gives an indirect branch. */
    GString *spelled = g_string_new(text);
    if (kind_of(&detail.head) == INSN_INDIRECT_JUMP ||
        kind_of(&detail.head) == INSN_INDIRECT_CALL) {
        const char *space = strrchr(text, ' ');
        if (space && space[1] != '*')
            g_string_insert_c(spelled, space + 1 - text, '*');
    }
    return g_string_free(spelled, FALSE);
}

bool insn_is_taken(const Insn *insn, uint64_t flags, uint64_t rcx)
{
    bool carry = flags & 1, parity = flags >> 2 & 1, zero = flags >> 6 & 1;
    bool sign = flags >> 7 & 1, overflow = flags >> 11 & 1;
    if (insn->condition != CONDITION_NONE) {
        const bool holds[] = {overflow,
                              carry,
                              zero,
                              carry || zero,
                              sign,
                              parity,
                              sign != overflow,
                              zero || sign != overflow};
        return holds[insn->condition / 2] != (insn->condition & 1);
    }
    switch (insn->mnemonic) {
    case ZYDIS_MNEMONIC_JRCXZ:
        return rcx == 0;
    case ZYDIS_MNEMONIC_JECXZ:
        return (uint32_t)rcx == 0;
    case ZYDIS_MNEMONIC_LOOP:
        return rcx != 1;
    case ZYDIS_MNEMONIC_LOOPE:
        return rcx != 1 && zero;
    case ZYDIS_MNEMONIC_LOOPNE:
        return rcx != 1 && !zero;
    default:
        return false;
    }
}

const uint8_t *nop_bytes(unsigned length)
{
    static const uint8_t nops[LONGEST_NOP][LONGEST_NOP] = {
        {0x90},
        {0x66, 0x90},
        {0x0f, 0x1f},
        {0x0f, 0x1f, 0x40},
        {0x0f, 0x1f, 0x44},
        {0x66, 0x0f, 0x1f, 0x44},
        {0x0f, 0x1f, 0x80},
        {0x0f, 0x1f, 0x84},
        {0x66, 0x0f, 0x1f, 0x84},
        {0x66, 0x2e, 0x0f, 0x1f, 0x84},
    };
    return nops[length - 1];
}
