/*
 * Which functions must keep their addresses even if their code moves. All pointers to one must
 * change or none, or two would no longer compare equal. Only position-independent code shows where
 * they all are.
 *
 * A function also keeps its address if it has a second entry, its labels are taken, data lies just
 * before it, anything could be an offset to it, a section starts or ends there, or it is aligned to
 * more than 64 bytes.
 */
#include "core/rewrite/survey/survey.h"

enum {
    MOST_MISSES = 4 /* other fields may lie between the offsets */
};

/* False if no function starts there. */
static bool pin(const Survey *survey, uint64_t address)
{
    const Symbol *function =
        address < survey->text_end ? image_function_with_entry(survey->image, address) : NULL;
    return function && (facts_of(survey, function)->keeps_address = true);
}

/* Relative vtables and Swift's metadata hold offsets from themselves, which have no relocations. */
static void pin_by_offsets(const Survey *survey, const GElf_Shdr *section)
{
    if (g_str_has_prefix(image_section_name(survey->image, section), ".eh_frame"))
        return;
    Cursor words = image_section_bytes(survey->image, section);
    uint64_t field = round_up(section->sh_addr, 4);
    for (cursor_take(&words, field - section->sh_addr, 1); cursor_left(&words) >= 4; field += 4)
        pin(survey, field + (uint64_t)(int32_t)cursor_u32(&words));
}

/* A table may also hold offsets from its own start. */
static void pin_by_tables(const Survey *survey, const GElf_Shdr *section)
{
    uint64_t table = 0;
    references_each (use, survey, section->sh_addr, section->sh_addr + section->sh_size) {
        if (use->target == table || use->target % 4)
            continue;
        table = use->target;
        Cursor words = image_bytes_at(survey->image, table);
        for (int misses = 0; misses < MOST_MISSES && cursor_left(&words) >= 4;)
            misses = pin(survey, table + (uint64_t)(int32_t)cursor_u32(&words)) ? 0 : misses + 1;
    }
}

static void weigh_uses(const Survey *survey, const Symbol *function, uint64_t section_alignment)
{
    FunctionFacts *facts = facts_of(survey, function);
    references_each (use, survey, function->start, function->end) {
        bool is_entry = use->target == function->start;
        if (use->kind <= REFERENCE_JUMP || use->kind == REFERENCE_LANDING)
            continue;
        /* A program may keep tags in the low bits of a pointer to a function that it aligned. */
        if (is_entry)
            facts->alignment = (unsigned)MIN(section_alignment, function->start & -function->start);
        /* A label may be counted from the entry, and a symbol with an addend cannot follow it. */
        facts->keeps_address |=
            is_entry
                ? use->kind == REFERENCE_UNREAD || (use->kind == REFERENCE_ADDRESS && !use->size)
                : use->kind == REFERENCE_ADDRESS || use->kind == REFERENCE_RELOCATION ||
                      use->kind == REFERENCE_SYMBOL;
    }
}

static void pin_in_section(const Survey *survey, const GElf_Shdr *section)
{
    GArray *functions = image_functions(survey->image);
    uint64_t end = section->sh_addr + section->sh_size;
    /* The bounds of a section look like pointers to the functions there. */
    pin(survey, section->sh_addr);
    pin(survey, end);
    for (unsigned i = array_count_up_to(functions, section->sh_addr - 1);
         i < array_count_up_to(functions, end - 1); i++) {
        const Symbol *function = array_at(functions, Symbol, i);
        weigh_uses(survey, function, section->sh_addralign);
        /* The previous function may end in data that is addressed relative to this one. */
        if (i && facts_of(survey, function - 1)->ends_open)
            pin(survey, function->start);
    }
}

void survey_pin_addresses(const Survey *survey)
{
    GElf_Shdr symbols;
    if (survey->image->header.e_type != ET_DYN ||
        !image_section(survey->image, ".dynsym", &symbols)) {
        array_each (FunctionFacts, facts, survey->facts)
            facts->keeps_address = true;
        return;
    }
    sections_each (section, survey->image) {
        if (section.sh_flags & SHF_EXECINSTR)
            pin_in_section(survey, &section);
        if (section.sh_type == SHT_PROGBITS &&
            (section.sh_flags & (SHF_ALLOC | SHF_EXECINSTR)) == SHF_ALLOC) {
            pin_by_offsets(survey, &section);
            pin_by_tables(survey, &section);
        }
    }
}
