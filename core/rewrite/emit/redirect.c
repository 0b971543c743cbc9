/* Points the rest of the binary at the moved code: branches, tables, pointers and the old entries.
 */
#include "core/binary/relocations.h"
#include "core/rewrite/copy.h"

void copy_patch(Copy *copy, uint64_t address, uint64_t value, unsigned size)
{
    const GElf_Ehdr *header = &copy->image->header;
    Cursor bytes = image_bytes_at(copy->image, address);
    uint64_t offset = (uint64_t)(bytes.at - copy->image->bytes);
    if (cursor_left(&bytes) < size)
        return;
    /* The headers may share a segment with the code, and a damaged symbol may point into them. */
    if (offset < sizeof(Elf64_Ehdr) ||
        (offset + size > header->e_phoff &&
         offset < header->e_phoff + header->e_phnum * sizeof(Elf64_Phdr)))
        copy->damage = offset + 1;
    memcpy(copy->file + offset, &value, size);
}

void copy_patch_pointer(Copy *copy, uint64_t address, uint64_t value)
{
    const Relocation *relocation = image_relocation_at(copy->image, address);
    if (relocation && relocation->file_offset)
        memcpy(copy->file + relocation->file_offset + offsetof(Elf64_Rela, r_addend), &value,
               sizeof(value));
    else
        copy_patch(copy, address, value, sizeof(value));
}

/* Code that names a label may compare it with the pointers to it, which must then stay as they are.
 */
static bool is_named_by_code(const Copy *copy, const NewFunction *move, uint64_t label)
{
    references_each (use, copy->survey, label, label + 1)
        if (use->kind == REFERENCE_CONSTANT ||
            (use->kind == REFERENCE_ADDRESS &&
             !(move->keeps_distances && copy_function_at(copy, use->field) == move)))
            return true;
    return false;
}

static bool follows(const Copy *copy, const NewFunction *move, const Reference *use)
{
    bool is_pointer =
        use->kind == REFERENCE_RELOCATION || (use->kind == REFERENCE_TABLE && !use->base);
    if (use->kind == REFERENCE_ADDRESS || is_pointer)
        return use->target == move->entry
                   ? move->moves_pointers
                   : is_pointer && !is_named_by_code(copy, move, use->target);
    if (use->kind ==
        REFERENCE_TABLE) { /* offsets from a label that moved with the rest are right already */
        const NewFunction *holder = copy_function_at(copy, use->base);
        return !holder || !holder->keeps_distances;
    }
    return use->kind <= REFERENCE_JUMP;
}

static void redirect_references(Copy *copy, const NewFunction *move)
{
    references_each (use, copy->survey, move->entry, move->symbol->end) {
        uint64_t label =
            use->size && follows(copy, move, use) ? copy_label(copy, use->target) : use->target;
        if (label != use->target && use->size == 8)
            copy_patch_pointer(copy, use->field, label);
        else if (label != use->target)
            copy_patch(copy, use->field, label - use->base, use->size);
    }
}

/* The new code's section will be the first one that is added. */
static void redirect_exports(Copy *copy)
{
    GElf_Shdr section;
    if (!image_section(copy->image, ".dynsym", &section))
        return;
    Cursor rest = image_bytes_at(copy->image, section.sh_addr),
           table = cursor_split(&rest, section.sh_size);
    for (Elf64_Sym symbol; cursor_left(&table) >= sizeof(symbol); table.at += sizeof(symbol)) {
        memcpy(&symbol, table.at, sizeof(symbol));
        const NewFunction *move = copy_function_at(copy, symbol.st_value);
        if (!move || !move->moves_pointers || move->entry != symbol.st_value ||
            ELF64_ST_TYPE(symbol.st_info) == STT_TLS || symbol.st_shndx == SHN_UNDEF ||
            symbol.st_shndx >= SHN_LORESERVE)
            continue;
        symbol.st_value = new_function_fragment(move, 0)->address;
        symbol.st_size = new_function_fragment(move, 0)->bytes->len;
        symbol.st_shndx = (uint16_t)copy->sections->len;
        memcpy(copy->file + (table.at - copy->image->bytes), &symbol, sizeof(symbol));
    }
}

bool copy_is_padding(const Copy *copy, Extent extent)
{
    Insn insn;
    for (uint64_t address = extent.start; address < extent.end; address += insn.length)
        if (image_function_at(copy->image, address) ||
            !insn_decode(image_bytes_at(copy->image, address), address, &insn) ||
            (insn.kind != INSN_NOP && insn.mnemonic != ZYDIS_MNEMONIC_INT3))
            return false;
    return true;
}

/* Whether a jump from another function can no longer arrive, as mempcpy's into glibc's memcpy. */
static bool is_dead_jump(const Copy *copy, const Reference *use)
{
    const NewFunction *source = copy_function_at(copy, use->field);
    if (!copy->instrumentation || use->kind != REFERENCE_JUMP ||
        copy_label(copy, use->target) == use->target)
        return false;
    if (use->size || !source)
        return use->size; /* it has been patched */
    references_each (other, copy->survey, source->entry, source->symbol->end)
        if (other->target > source->entry || other->kind == REFERENCE_LOAD)
            return false;
    return source->entry_jump &&
           copy_is_padding(copy, (Extent){source->symbol->end, source->entry_jump + JUMP_BYTES}) &&
           !facts_of(copy->survey, source->symbol)->has_switch;
}

/* Whether anything could read the bytes that a trampoline would replace, or jump among them. */
static bool is_in_use(const Copy *copy, const NewFunction *move)
{
    const Survey *survey = copy->survey;
    references_each (use, survey, move->entry, move->entry_jump + JUMP_BYTES)
        if ((use->target > move->entry_jump && !is_dead_jump(copy, use)) ||
            use->kind == REFERENCE_LOAD)
            return true;
    bool old_code_may_run =
        facts_of(survey, move->symbol)->has_switch ||
        references_from(survey, move->entry + 1) < references_from(survey, move->symbol->end);
    return move->has_early_label && old_code_may_run;
}

void copy_redirect(Copy *copy)
{
    pointers_each (NewFunction, move, copy->order)
        redirect_references(copy, move);
    redirect_exports(copy);
    /* Last, since a trampoline may lie over a branch that was just patched. */
    pointers_each (NewFunction, move, copy->order) {
        uint32_t distance =
            (uint32_t)(new_function_fragment(move, 0)->address - (move->entry_jump + JUMP_BYTES));
        /* A short function is usually followed by padding. */
        if (copy_is_padding(copy, (Extent){move->symbol->end, move->entry_jump + JUMP_BYTES}) &&
            !is_in_use(copy, move))
            copy_patch(copy, move->entry_jump, 0xe9 | (uint64_t)distance << 8, JUMP_BYTES);
        else
            move->entry_jump = 0;
    }
}
