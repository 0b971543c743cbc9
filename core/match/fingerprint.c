#include "core/match/fingerprint.h"

GArray *fingerprint_instructions(const Code *code)
{
    GArray *indexes = array_new(unsigned);
    for (unsigned i = 0; i < code->insns->len; i++)
        if (!insn_is_filler(code_insn(code, i)))
            g_array_append_val(indexes, i);
    return indexes;
}

/* A reference to code is identified by name. All data counts as equal: constants have no names. */
static void put_address(GString *text, Module *module, uint64_t address)
{
    const Symbol *function = module_function_at(module, address);
    const Stub *stub = stubs_at(module->stubs, address);
    const Relocation *slot = image_relocation_at(module->image, address);
    g_autofree char *name = symbol_demangle(function ? function->name
                                            : stub   ? stub->target
                                            : slot   ? slot->symbol
                                                     : NULL);
    g_string_append_printf(text, " <%s>", name ? name : "");
}

/*
 * Generated code holds the addresses of objects, which differ from run to run. A number whose low
 * half is 0 is more likely one of V8's small integers.
 */
static bool may_be_pointer(uint64_t value)
{
    return value >> 32 && !(value >> 47) && (uint32_t)value;
}

/* Only code that is not position-independent holds addresses as plain numbers. */
static void put_number(GString *text, Module *module, uint64_t value)
{
    if (module->image->header.e_type == ET_EXEC && image_segment_at(module->image, value))
        put_address(text, module, value);
    else if (module_is_generated(module) && may_be_pointer(value))
        g_string_append(text, " <>");
    else
        g_string_append_printf(text, " %" PRIx64, value);
}

static void put_operand(GString *text, Module *module, const Insn *insn,
                        const ZydisDecodedOperand *operand)
{
    g_string_append_printf(text, ",%d", operand->type);
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
        g_string_append_printf(text, " %d", operand->reg.value);
    } else if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        if (operand->imm.is_relative)
            put_address(text, module, insn->target);
        else
            put_number(text, module, operand->imm.value.u);
    } else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
        /* Assemblers pad with the segment prefixes that do nothing, so only FS and GS count. */
        ZydisRegister segment = operand->mem.segment;
        g_string_append_printf(text, " %d %d %d %d %d", operand->size, operand->mem.base,
                               operand->mem.index, operand->mem.scale,
                               (segment == ZYDIS_REGISTER_FS) - (segment == ZYDIS_REGISTER_GS));
        if (operand->mem.base == ZYDIS_REGISTER_RIP)
            put_address(text, module, insn->target);
        else
            put_number(text, module, (uint64_t)operand->mem.disp.value);
    }
}

static bool is_constant(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && !operand->imm.is_relative;
}

static char *digest(Module *module, const Code *code, bool with_constants)
{
    /* A branch's target is the count of real instructions before it, which padding leaves alone. */
    g_autofree unsigned *ordinals = g_new(unsigned, code->insns->len);
    for (unsigned i = 0, count = 0; i < code->insns->len; i++) {
        ordinals[i] = count;
        count += !insn_is_filler(code_insn(code, i));
    }
    g_autoptr(GString) text = g_string_new(NULL);
    for (unsigned i = 0; i < code->insns->len; i++) {
        const Insn *insn = code_insn(code, i);
        InsnDetail detail;
        if (insn_is_filler(insn) || !insn_decode_detail(code_bytes_of(code, i), &detail))
            continue;
        g_string_append_printf(
            text, "\n%d %" PRIx64, insn->mnemonic,
            (uint64_t)(detail.head.attributes & (ZYDIS_ATTRIB_HAS_LOCK | ZYDIS_ATTRIB_HAS_REP |
                                                 ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE)));
        if (insn->target_index >= 0)
            g_string_append_printf(text, " to %u", ordinals[insn->target_index]);
        else
            for (unsigned n = 0; n < detail.head.operand_count_visible; n++)
                if (with_constants || !is_constant(&detail.operands[n]))
                    put_operand(text, module, insn, &detail.operands[n]);
    }
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, text->str, (gssize)text->len);
}

char *fingerprint_of(Module *module, const Code *code)
{
    return digest(module, code, true);
}

char *fingerprint_without_constants(Module *module, const Code *code)
{
    return digest(module, code, false);
}
