#include "core/rewrite/passes/dispatch.h"

#include "core/binary/decode/jump_tables.h"
#include "core/binary/elf/relocations.h"

static bool is_constant(const Image *image, uint64_t address)
{
    const Segment *segment = image_segment_at(image, address);
    GElf_Phdr relro;
    GElf_Shdr section;
    return (segment && !segment->writable) ||
           (image_program_header(image, PT_GNU_RELRO, &relro) &&
            address - relro.p_vaddr < relro.p_memsz) ||
           (image_section(image, ".data.rel.ro", &section) &&
            address - section.sh_addr < section.sh_size);
}

unsigned dispatch_count_pointers(const Survey *survey, const Code *code, const JumpTable *table)
{
    unsigned count = table->entry_count;
    for (int i = jump_table_reach(code, table).end; i > (int)count; i--)
        if (code_index_at(code, jump_table_target(code->image, table, i - 1)) >= 0)
            count = (unsigned)i;
    for (uint64_t field = table->address + 8 * (uint64_t)count;
         count < table->most_entries && image_relocation_at(survey->image, field) &&
         !is_referred_to(survey, field, field + 1);
         field += 8)
        count++;
    return count;
}

/* An entry that the loader looks up by name is not known yet. */
static bool has_known_entries(const Survey *survey, const Code *code, const JumpTable *table)
{
    for (uint64_t i = table->entry_size == 8 ? dispatch_count_pointers(survey, code, table) : 0;
         i-- > 0;) {
        const Relocation *relocation = image_relocation_at(code->image, table->address + 8 * i);
        if (relocation && relocation->type != R_X86_64_RELATIVE)
            return false;
    }
    return jump_table_reach(code, table).end && is_constant(code->image, table->address) &&
           is_constant(code->image,
                       table->address + (uint64_t)table->entry_count * table->entry_size - 1);
}

static RegisterSet whole_register(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->size == 64
               ? register_bit(operand->reg.value)
               : 0;
}

static bool match_load(const Code *code, Dispatch *dispatch)
{
    const JumpTable *table = dispatch->table;
    InsnDetail *load = &dispatch->load;
    if (!insn_decode_detail(code_bytes_of(code, table->load), load))
        return false;
    bool is_jump = table->load == table->jump;
    const ZydisDecodedOperand *entry = &load->operands[!is_jump];
    dispatch->base = entry->mem.base;
    dispatch->index = entry->mem.index;
    dispatch->changed = is_jump ? 0 : whole_register(load->operands);
    ZydisMnemonic expected = is_jump                  ? ZYDIS_MNEMONIC_JMP
                             : table->entry_size == 4 ? ZYDIS_MNEMONIC_MOVSXD
                                                      : ZYDIS_MNEMONIC_MOV;
    return load->head.mnemonic == expected && entry->size == 8 * table->entry_size &&
           (is_jump || dispatch->changed) && load->head.address_width == 64 &&
           entry->mem.segment != ZYDIS_REGISTER_FS && entry->mem.segment != ZYDIS_REGISTER_GS &&
           (dispatch->base ? !entry->mem.disp.value
                           : table->entry_size == 8 && code->image->header.e_type == ET_EXEC);
}

bool dispatch_match(const Survey *survey, const Code *code, const RegisterUse *uses,
                    const RegisterSet *live, Dispatch *dispatch)
{
    const JumpTable *table = dispatch->table;
    bool is_first = table == array_at(code->tables, JumpTable, table->first_user);
    if (!match_load(code, dispatch) || (is_first && !has_known_entries(survey, code, table)))
        return false;
    RegisterSet base = register_bit(dispatch->base), loaded = dispatch->changed,
                label = table->entry_size == 8 ? loaded : 0;
    InsnDetail detail;
    for (unsigned i = table->load + 1; i <= table->jump; i++) {
        const Insn *insn = code_insn(code, i);
        if (!insn_decode_detail(code_bytes_of(code, i), &detail))
            return false;
        RegisterSet first = whole_register(detail.operands),
                    second = whole_register(detail.operands + 1);
        if (i == table->jump)
            return first & label;
        if (!label && insn->mnemonic == ZYDIS_MNEMONIC_ADD && first && second && loaded != base &&
            (first | second) == (loaded | base)) {
            dispatch->add = i;
            dispatch->changed |= label = first;
        } else if (insn->mnemonic == ZYDIS_MNEMONIC_MOV && first && (second & label)) {
            dispatch->changed |= label |= first;
        } else if ((uses[i].reads & dispatch->changed) ||
                   (!label && (uses[i].writes & (base | loaded))) ||
                   (insn_is_branch(insn) &&
                    (insn->target_index < 0 || (live[insn->target_index] & dispatch->changed)))) {
            return false;
        } else {
            label &= (RegisterSet)~uses[i].writes;
            dispatch->changed &= (RegisterSet)~uses[i].kills;
        }
    }
    return true;
}

typedef struct {
    const Code *code;
    bool *is_doubted;
    GArray *waiting;    /* unsigned */
    GHashTable *spread; /* a set: the tables' targets, and NULL for all labels */
} Doubts;

static void doubt(const Doubts *doubts, int index)
{
    if (index < 0 || index >= (int)doubts->code->insns->len || doubts->is_doubted[index])
        return;
    doubts->is_doubted[index] = true;
    g_array_append_val(doubts->waiting, index);
}

static void doubt_successors(const Survey *survey, const Doubts *doubts, unsigned index)
{
    const Code *code = doubts->code;
    const Insn *insn = code_insn(code, index);
    doubt(doubts, insn->target_index);
    doubt(doubts, insn_falls_through(insn) ? (int)index + 1 : -1);
    if (!code_is_computed_jump(code, index))
        return;
    const JumpTable *table = code_table_of(code, index);
    if (!g_hash_table_add(doubts->spread, table ? table->targets : NULL))
        return;
    if (table) {
        array_each (unsigned, target, table->targets)
            doubt(doubts, (int)*target);
        return;
    }
    references_each (label, survey, code->start, code->end)
        doubt(doubts, code_index_at(code, label->target));
}

static void doubt_entries(const Survey *survey, const Doubts *doubts)
{
    const Code *code = doubts->code;
    g_autoptr(GArray) entries = array_new(uint64_t);
    survey_landings(survey, code, entries);
    g_array_append_val(entries, code->start);
    references_each (use, survey, code->start, code->end)
        if (use->kind <= REFERENCE_JUMP || use->kind >= REFERENCE_LANDING)
            g_array_append_val(entries, use->target);
    array_each (uint64_t, entry, entries)
        doubt(doubts, code_index_over(code, *entry));
    const Block *anywhere = code_block(code, code_block_count(code));
    for (unsigned i = 0;
         facts_at(survey, code->start)->has_hidden_labels && i < anywhere->edge_count; i++)
        doubt(doubts, (int)code_block(code, code_successor(code, anywhere, i))->first);
}

static void spread_doubts(const Survey *survey, const Doubts *doubts, const RegisterUse *uses,
                          RegisterSet base)
{
    for (unsigned next = 0; next < doubts->waiting->len; next++) {
        unsigned index = g_array_index(doubts->waiting, unsigned, next);
        if (!(uses[index].writes & base))
            doubt_successors(survey, doubts, index);
    }
}

static bool takes_table(const Insn *insn, const Dispatch *dispatch)
{
    return insn->mnemonic == ZYDIS_MNEMONIC_LEA && insn->relative_at &&
           insn->target == dispatch->table->address;
}

bool *dispatch_doubt_base(const Survey *survey, const Code *code, const RegisterUse *uses,
                          const Dispatch *dispatch)
{
    g_autoptr(GArray) waiting = array_new(unsigned);
    g_autoptr(GHashTable) spread = g_hash_table_new(NULL, NULL);
    Doubts doubts = {code, g_new0(bool, code->insns->len), waiting, spread};
    RegisterSet base = register_bit(dispatch->base);
    doubt_entries(survey, &doubts);
    for (unsigned i = 0; i < code->insns->len; i++) {
        const Insn *insn = code_insn(code, i);
        bool is_returned = insn_is_call(insn) && (base & CALLER_SAVED_REGISTERS) &&
                           call_ends_value(survey->image, insn, base);
        if (is_returned || ((uses[i].writes & base) && !takes_table(insn, dispatch)))
            doubt_successors(survey, &doubts, i);
    }
    spread_doubts(survey, &doubts, uses, base);
    /* Nothing is known of code that no seen path reaches, so the table's own paths are found too.
     */
    g_autoptr(GArray) reached = array_new(unsigned);
    g_autofree bool *is_reached = g_new0(bool, code->insns->len);
    Doubts paths = {code, is_reached, reached, spread};
    g_hash_table_remove_all(spread);
    for (unsigned i = 0; i < code->insns->len; i++)
        if ((uses[i].writes & base) && takes_table(code_insn(code, i), dispatch))
            doubt_successors(survey, &paths, i);
    spread_doubts(survey, &paths, uses, base);
    for (unsigned i = 0; i < code->insns->len; i++)
        doubts.is_doubted[i] |= !is_reached[i];
    return doubts.is_doubted;
}
