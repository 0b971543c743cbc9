/* Points the rest of the binary at the moved code: branches, pointers, probes and old entries. */
#include "core/binary/elf/relocations.h"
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

static void redirect_references(Copy *copy, const NewFunction *function)
{
    references_each (use, copy->survey, function->entry, function->symbol->end) {
        bool follows = use->kind <= REFERENCE_JUMP ||
                       (use->target == function->entry && function->moves_pointers);
        uint64_t label = use->size && follows ? copy_label(copy, use->target) : use->target;
        if (label != use->target && use->size == 8)
            copy_patch_pointer(copy, use->field, label);
        else if (label != use->target)
            copy_patch(copy, use->field, label - use->base, use->size);
    }
}

static void redirect_exports(Copy *copy, const GElf_Shdr *table)
{
    symbols_each (symbol, copy->image, table) {
        const NewFunction *function = copy_function_at(copy, symbol.st_value);
        if (!function || !function->moves_pointers || function->entry != symbol.st_value ||
            !symbol_has_address(&symbol))
            continue;
        symbol.st_value = new_function_fragment(function, 0)->address;
        symbol.st_size = new_function_fragment(function, 0)->bytes->len;
        symbol.st_shndx = (uint16_t)copy->code_section;
        memcpy(copy->file + (symbol_at.at - copy->image->bytes), &symbol, sizeof(symbol));
    }
}

static void put_jump(Copy *copy, uint64_t address, uint64_t target, bool is_long)
{
    const IrInsn *form = ir_jump_form(CONDITION_ALWAYS, is_long);
    copy_patch(copy, address, *form->bytes | (target - (address + form->length)) << 8,
               form->length);
}

static void put_crossings(Copy *copy, NewFunction *function)
{
    array_each (Crossing, crossing, function->crossings) {
        const NewFunction *needed =
            crossing->needs ? copy_function_at(copy, crossing->needs) : NULL;
        if (crossing->needs && !(needed && new_function_crosses_at_entry(needed))) {
            g_array_set_size(function->crossings, 0);
            return;
        }
        if (crossing->hop)
            put_jump(copy, crossing->address, crossing->hop, false);
        put_jump(copy, crossing->hop ? crossing->hop : crossing->address,
                 copy_label(copy, crossing->is_at_entry ? function->entry : crossing->address),
                 true);
    }
}

void copy_redirect(Copy *copy)
{
    pointers_each (NewFunction, function, copy->order)
        redirect_references(copy, function);
    sections_each (section, copy->image)
        if (section.sh_type == SHT_DYNSYM)
            redirect_exports(copy, &section);
    array_each (Tracepoint, point, copy->survey->tracepoints)
        memcpy(copy->file + point->file_offset, &(uint64_t){copy_label(copy, point->address)},
               sizeof(uint64_t));
    /* Last, since a crossing may lie over a branch that was just patched. */
    pointers_each (NewFunction, function, copy->order)
        put_crossings(copy, function);
}
