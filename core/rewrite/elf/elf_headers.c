/*
 * Program headers for what a copy adds. Their table must stay at the start of the file, where strip
 * puts it. So the notes after it slide along, and a table that they then cover goes to the new
 * segment.
 */
#include "core/rewrite/copy.h"

uint64_t copy_dynamic_field(const Copy *copy, int64_t tag)
{
    GElf_Phdr header;
    if (!image_program_header(copy->image, PT_DYNAMIC, &header))
        return 0;
    Cursor entries = image_bytes_at(copy->image, header.p_vaddr);
    for (uint64_t field = header.p_vaddr + 8, each; (each = cursor_u64(&entries)) != DT_NULL;
         field += 16, cursor_u64(&entries))
        if (each == (uint64_t)tag)
            return field;
    return 0;
}

/* The dynamic entry by which alone the loader finds a section; or 0. */
static uint64_t field_for(const Copy *copy, const Elf64_Shdr *section)
{
    static const int64_t tags[] = {DT_HASH,   DT_GNU_HASH, DT_SYMTAB, DT_STRTAB,
                                   DT_VERSYM, DT_VERNEED,  DT_VERDEF};
    for (size_t i = 0; i < G_N_ELEMENTS(tags); i++) {
        uint64_t field = copy_dynamic_field(copy, tags[i]);
        Cursor value = image_bytes_at(copy->image, field);
        if (field && cursor_u64(&value) == section->sh_addr)
            return field;
    }
    return 0;
}

static bool can_slide(const Copy *copy, const Elf64_Shdr *section)
{
    GElf_Phdr interpreter;
    return section->sh_addralign <= 8 &&
           (section->sh_type == SHT_NOTE ||
            (image_program_header(copy->image, PT_INTERP, &interpreter) &&
             interpreter.p_offset == section->sh_offset));
}

static int by_offset(const void *a, const void *b)
{
    return COMPARE((*(Elf64_Shdr *const *)a)->sh_offset, (*(Elf64_Shdr *const *)b)->sh_offset);
}

static void evict(Copy *copy, Elf64_Shdr *section)
{
    bytes_pad(copy->segment, 8);
    uint64_t address = copy_here(copy);
    copy_patch(copy, field_for(copy, section), address, 8);
    g_byte_array_append(copy->segment, copy->file + section->sh_offset, (unsigned)section->sh_size);
    section->sh_addr = address;
    section->sh_offset = copy_file_offset(copy, address);
}

static void slide(Copy *copy, Extent bytes, uint64_t distance)
{
    memmove(copy->file + bytes.start + distance, copy->file + bytes.start, bytes.end - bytes.start);
    array_each (Elf64_Phdr, header, copy->headers)
        if (header->p_type != PT_LOAD && header->p_offset >= bytes.start &&
            header->p_offset < bytes.end) {
            header->p_offset += distance;
            header->p_vaddr += distance;
            header->p_paddr += distance;
        }
    array_each (Elf64_Shdr, section, copy->sections)
        if (section->sh_offset >= bytes.start && section->sh_offset < bytes.end) {
            section->sh_offset += distance;
            section->sh_addr += distance;
        }
}

static bool make_room(Copy *copy, unsigned count)
{
    const Image *image = copy->image;
    const Segment *first = array_at(image->segments, Segment, 0);
    uint64_t start = image->header.e_phoff + copy->headers->len * sizeof(Elf64_Phdr),
             end = start + count * sizeof(Elf64_Phdr);
    g_autoptr(GPtrArray) sections = g_ptr_array_new();
    array_each (Elf64_Shdr, section, copy->sections)
        if (section->sh_size && section->sh_type != SHT_NOBITS && section->sh_offset >= start)
            g_ptr_array_add(sections, section);
    g_ptr_array_sort(sections, by_offset);
    if (!sections->len || first->offset)
        return false;

    Elf64_Shdr **next = (Elf64_Shdr **)sections->pdata, **after = next + sections->len;
    Extent notes = {(*next)->sh_offset, (*next)->sh_offset};
    uint64_t distance = round_up(end - MIN(end, notes.start), 8);
    for (; next < after && can_slide(copy, *next); next++)
        notes.end = (*next)->sh_offset + (*next)->sh_size;
    Elf64_Shdr **covered = next;
    for (; next < after && (*next)->sh_offset < notes.end + distance; next++)
        if (!field_for(copy, *next) ||
            (*next)->sh_size > first->file_size - MIN(first->file_size, (*next)->sh_offset))
            return false;
    /* The rest of the first segment's last page may be free. */
    uint64_t needed = notes.end > notes.start ? notes.end + distance : end,
             room = first->file_size == first->memory_size && !first->writable
                        ? round_up(first->file_size, SMALL_PAGE_BYTES)
                        : first->file_size;
    if (notes.end < notes.start || needed > room ||
        (needed > first->file_size && image_segment_at(image, first->address + room - 1) > first) ||
        is_referred_to(copy->survey, first->address + start,
                       first->address + (notes.end > notes.start ? notes.end : end)))
        return false;
    array_each (Elf64_Phdr, header, copy->headers)
        if (header->p_type == PT_LOAD && header->p_vaddr == first->address &&
            needed > header->p_filesz)
            header->p_filesz = header->p_memsz = needed;
    for (; covered < next; covered++)
        evict(copy, *covered);
    slide(copy, notes, distance);
    return true;
}

/* Where the table cannot grow, a note's header gives way. The loader needs none of those. */
static bool give_up_header(GArray *headers)
{
    for (unsigned i = 0; i < headers->len; i++)
        if (array_at(headers, Elf64_Phdr, i)->p_type == PT_NULL ||
            array_at(headers, Elf64_Phdr, i)->p_type == PT_NOTE) {
            g_array_remove_index(headers, i);
            return true;
        }
    return false;
}

static Elf64_Phdr header_for(const Copy *copy, uint32_t type, uint32_t flags, Extent extent,
                             uint64_t alignment)
{
    uint64_t size = extent.end - extent.start;
    return (Elf64_Phdr){type,         flags,        copy_file_offset(copy, extent.start),
                        extent.start, extent.start, size,
                        size,         alignment};
}

static void insert_load(GArray *headers, Elf64_Phdr load)
{
    unsigned after_loads = 0;
    for (unsigned i = 0; i < headers->len; i++)
        if (array_at(headers, Elf64_Phdr, i)->p_type == PT_LOAD)
            after_loads = i + 1;
    g_array_insert_val(headers, after_loads, load);
}

/*
 * An instrumented copy is never stripped, so its table may go after all else, in a segment of its
 * own. Kernels before 5.18 take its offset in the file for that in memory, so the two are the same.
 */
static uint64_t move_table(Copy *copy, uint64_t end)
{
    const Segment *first = array_at(copy->image->segments, Segment, 0);
    uint64_t bias = first->address - first->offset,
             size = (copy->headers->len + 1) * sizeof(Elf64_Phdr),
             /* The sections' table and names follow the added segment, and are less than this. */
        file_end = copy_file_offset(copy, copy->shared) + copy->image->size + SMALL_PAGE_BYTES,
             offset = round_up(MAX(end - bias, file_end), SMALL_PAGE_BYTES);
    Elf64_Phdr table = {PT_LOAD,       PF_R, offset, bias + offset,
                        bias + offset, size, size,   SMALL_PAGE_BYTES};
    insert_load(copy->headers, table);
    table.p_type = PT_PHDR;
    array_each (Elf64_Phdr, header, copy->headers)
        if (header->p_type == PT_PHDR)
            *header = table;
    memcpy(copy->file + offsetof(Elf64_Ehdr, e_phoff), &offset, sizeof(offset));
    return bias + offset + size;
}

bool copy_add_headers(Copy *copy, GError **error)
{
    GArray *headers = copy->headers;
    GElf_Phdr old_index;
    bool adds_index =
        copy->frame_index.end && !image_program_header(copy->image, PT_GNU_EH_FRAME, &old_index);
    unsigned count = 1U + adds_index + (copy->shared_size != 0);
    bool has_room = make_room(copy, count);
    for (unsigned owed = has_room || copy->shared_size ? 0 : count; owed; owed--)
        if (!give_up_header(headers))
            return fail(error, "it has no program header to spare for the moved code; link it with "
                               "-Wl,--build-id,--eh-frame-hdr");

    insert_load(headers, header_for(copy, PT_LOAD, PF_R | PF_X,
                                    (Extent){copy->base, copy_here(copy)}, SMALL_PAGE_BYTES));
    copy->shared = round_up(copy_here(copy), SMALL_PAGE_BYTES);
    if (copy->shared_size)
        insert_load(headers, (Elf64_Phdr){PT_LOAD, PF_R | PF_W, 0, copy->shared, copy->shared, 0,
                                          copy->shared_size, SMALL_PAGE_BYTES});
    if (adds_index)
        array_push(headers, Elf64_Phdr, .p_type = PT_GNU_EH_FRAME);
    array_each (Elf64_Phdr, header, headers) {
        if (header->p_type == PT_GNU_EH_FRAME && copy->frame_index.end)
            *header = header_for(copy, PT_GNU_EH_FRAME, PF_R, copy->frame_index, 4);
        if (header->p_type == PT_PHDR)
            header->p_filesz = header->p_memsz = headers->len * sizeof(Elf64_Phdr);
    }
    uint64_t end = copy->shared + copy->shared_size;
    if (!has_room && copy->shared_size)
        end = move_table(copy, end);
    /* Code that is not position-independent names its tables by 32 bits, if it lies that low. */
    bool is_fixed = copy->image->header.e_type == ET_EXEC && copy->survey->lowest < INT32_MAX;
    return end - (is_fixed ? 0 : copy->survey->lowest) < INT32_MAX ||
           fail(error, "it is so large that added code would be out of reach of 32-bit offsets");
}
