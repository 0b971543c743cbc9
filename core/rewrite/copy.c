#include "core/rewrite/copy.h"

#include "core/base/parallel.h"

/* Beyond this, a file would grow too much by leaving room for its .bss. */
enum {
    WIDEST_GAP = 16 << 20
};

static const uint64_t HUGE_PAGE_BYTES = 2 << 20;

/*
 * The segment lies as far from the first in the file as in memory, since valgrind and perf annotate
 * take one distance for all of a file's code.
 */
static void choose_base(Copy *copy)
{
    const Image *image = copy->image;
    const Segment *first = array_at(image->segments, Segment, 0);
    uint64_t bias = round_down(first->address - first->offset, SMALL_PAGE_BYTES);
    array_each (Segment, loaded, image->segments)
        copy->base =
            MAX(copy->base, round_up(loaded->address + loaded->memory_size, SMALL_PAGE_BYTES));
    copy->base_offset = round_up(copy->kept_size, SMALL_PAGE_BYTES);
    if (copy->base - bias > copy->base_offset + WIDEST_GAP)
        return;
    copy->base_offset = MAX(copy->base_offset, copy->base - bias);
    copy->base = bias + copy->base_offset;
}

Copy copy_begin(const Survey *survey, const char *purpose)
{
    Image *image = survey->image;
    const GElf_Ehdr *header = &image->header;
    Cursor appended = image_appended_data(image);
    Copy copy = {.survey = survey,
                 .image = image,
                 .purpose = purpose,
                 .functions = array_new(NewFunction),
                 .order = g_ptr_array_new(),
                 .file = g_memdup2(image->bytes, image->size),
                 .headers = g_array_set_size(array_new(Elf64_Phdr), header->e_phnum),
                 .placed = g_ptr_array_new(),
                 .kept_size =
                     cursor_left(&appended)
                         ? image->size
                         : MIN(image->size, round_up(image_loaded_size(image), SMALL_PAGE_BYTES)),
                 .base_alignment = SMALL_PAGE_BYTES,
                 .segment = g_byte_array_new(),
                 .runtime_rules = g_byte_array_new()};
    g_array_set_clear_func(copy.functions, new_function_clear);
    choose_base(&copy);
    for (unsigned i = 0; i < header->e_phnum; i++)
        gelf_getphdr(image->elf, (int)i, array_at(copy.headers, Elf64_Phdr, i));
    copy.sections = sections_read(image->elf, copy.file, image->size);
    array_each (Section, section, copy.sections)
        copy.code_section += !copy.code_section || (section->header.sh_flags & SHF_ALLOC);
    return copy;
}

void copy_clear(Copy *copy)
{
    g_array_unref(copy->functions);
    g_ptr_array_unref(copy->order);
    g_ptr_array_unref(copy->placed);
    g_array_unref(copy->headers);
    g_array_unref(copy->sections);
    g_byte_array_unref(copy->segment);
    g_byte_array_unref(copy->runtime_rules);
    g_free(copy->file);
}

/*
 * The kernel maps a file with a huge page only where its offset and address are both multiples of
 * one, and the mapping covers it whole. Padding less code out to that size gains nothing.
 */
void copy_align_to_huge_page(Copy *copy)
{
    const Segment *first = array_at(copy->image->segments, Segment, 0);
    uint64_t bytes = 0;
    pointers_each (NewFunction, function, copy->order)
        array_each (Fragment, fragment, function->fragments)
            bytes += fragment->bytes->len;
    if (bytes < HUGE_PAGE_BYTES || (first->address - first->offset) % HUGE_PAGE_BYTES)
        return;
    copy->base_alignment = HUGE_PAGE_BYTES;
    copy->base = round_up(copy->base, HUGE_PAGE_BYTES);
    copy->base_offset = round_up(copy->base_offset, HUGE_PAGE_BYTES);
}

void copy_end_code(Copy *copy)
{
    bytes_pad(copy->segment, SMALL_PAGE_BYTES);
    copy->tables_start = copy_here(copy);
}

static void emit_one(void *function, void *copy)
{
    emit_function(((Copy *)copy)->survey, function);
}

void copy_emit_functions(Copy *copy)
{
    g_autoptr(GArray) entries = array_new(uint64_t);
    array_each (NewFunction, function, copy->functions)
        g_array_append_val(entries, function->entry);
    g_array_sort(copy->functions, compare_leading_u64);
    parallel_each_element(copy->functions, emit_one, copy);
    array_each (uint64_t, entry, entries)
        if (copy_function_at(copy, *entry))
            g_ptr_array_add(copy->order, copy_function_at(copy, *entry));
}
