/*
 * Which functions can take their entries with them. All pointers to one must then change, or two
 * would no longer compare equal. Only position-independent code shows where they all are.
 */
#include "core/rewrite/copy.h"

enum {
    NOTABLE_ALIGNMENT = 64
};

static void pin(const Copy *copy, uint64_t address)
{
    NewFunction *move = copy_function_at(copy, address);
    if (move && move->entry == address)
        move->moves_pointers = false;
}

/* Pins each function that these bytes could lead to, as offsets from `bias` bytes after themselves.
 */
static void pin_by_offsets(const Copy *copy, Extent extent, unsigned stride, unsigned bias)
{
    Cursor rest = image_bytes_at(copy->image, extent.start);
    uint64_t size = MIN(cursor_left(&rest), extent.end - extent.start);
    for (uint64_t at = 0; at + 4 <= size; at += stride) {
        int32_t offset;
        memcpy(&offset, rest.at + at, sizeof(offset));
        pin(copy, extent.start + at + bias + (uint64_t)offset);
    }
}

/*
 * Code that we could not read may take a function's address. It may also be data that is found from
 * a pointer to the next function, as the types of -fsanitize=function are.
 */
static void pin_by_unread_code(const Copy *copy, Extent section)
{
    uint64_t read = section.start;
    bool is_open = false;
    array_each (Symbol, function, image_functions(copy->image))
        if (function->start >= section.start && function->end <= section.end &&
            facts_of(copy->survey, function)->is_decoded) {
            pin_by_offsets(copy, (Extent){read, function->start}, 1, 4);
            if (is_open || !copy_is_padding(copy, (Extent){read, function->start}))
                pin(copy, function->start);
            read = function->end;
            is_open = facts_of(copy->survey, function)->ends_open;
        }
    pin_by_offsets(copy, (Extent){read, section.end}, 1, 4);
}

/* A program may keep tags in the low bits of a pointer to a function that it aligned. */
static void pin_by_alignment(const Copy *copy, Extent section)
{
    pointers_each (NewFunction, move, copy->order) {
        if (move->entry < section.start || move->entry >= section.end ||
            move->entry % NOTABLE_ALIGNMENT)
            continue;
        references_each (use, copy->survey, move->entry, move->entry + 1)
            if (use->kind == REFERENCE_ADDRESS || use->kind == REFERENCE_RELOCATION)
                move->moves_pointers = false;
    }
}

/* Relative vtables and Swift's metadata hold offsets, which have no relocations. */
static void pin_by_sections(const Copy *copy)
{
    GElf_Shdr frames = {0}, index = {0};
    image_section(copy->image, ".eh_frame", &frames);
    image_section(copy->image, ".eh_frame_hdr", &index);
    array_each (Elf64_Shdr, section, copy->sections) {
        Extent extent = {section->sh_addr, section->sh_addr + section->sh_size};
        if (section->sh_flags & SHF_EXECINSTR) {
            /* __start_SECTION and __stop_SECTION look like pointers to the functions there. */
            pin(copy, extent.start);
            pin(copy, extent.end);
            if (section->sh_addralign >= NOTABLE_ALIGNMENT)
                pin_by_alignment(copy, extent);
        }
        if (section->sh_type != SHT_PROGBITS || !(section->sh_flags & SHF_ALLOC) ||
            extent.start == frames.sh_addr || extent.start == index.sh_addr)
            continue;
        if (section->sh_flags & SHF_EXECINSTR)
            pin_by_unread_code(copy, extent);
        else
            pin_by_offsets(copy, (Extent){round_up(extent.start, 4), extent.end}, 4, 0);
    }
}

void copy_choose_entries(Copy *copy)
{
    GElf_Shdr symbols;
    if (copy->image->header.e_type != ET_DYN || !copy->sections->len ||
        !image_section(copy->image, ".dynsym", &symbols))
        return;
    bool any = false;
    pointers_each (NewFunction, move, copy->order) {
        any |= move->moves_pointers = move->may_move_pointers;
        /* Then it is data too, or its address is a base for others. */
        references_each (use, copy->survey, move->entry, move->symbol->end)
            if (use->kind == REFERENCE_LOAD || (use->kind == REFERENCE_ADDRESS && !use->size) ||
                (use->kind == REFERENCE_RELOCATION && !use->size && use->target != move->entry) ||
                (use->kind == REFERENCE_ADDRESS && use->target == move->entry &&
                 facts_of(copy->survey, move->symbol)->has_switch &&
                 use->field - move->entry < move->symbol->end - move->entry))
                move->moves_pointers = false;
    }
    if (any)
        pin_by_sections(copy);
}
