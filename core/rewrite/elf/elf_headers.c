/*
 * Program headers for what a copy adds. Their table must stay at the start of the file, where strip
 * puts it. So the notes after it move along, and a loader's table that they then cover goes to the
 * new segment.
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

bool copy_can_move_table(const Copy *copy, const Elf64_Shdr *section)
{
    return field_for(copy, section) && !image_section_bytes(copy->image, section).failed;
}

void copy_move_table(Copy *copy, Elf64_Shdr *section, Cursor content)
{
    bytes_pad(copy->segment, 8);
    copy_patch(copy, field_for(copy, section), copy_here(copy), 8);
    section->sh_addr = copy_here(copy);
    section->sh_offset = copy_file_offset(copy, section->sh_addr);
    section->sh_size = cursor_left(&content);
    g_byte_array_append(copy->segment, content.at, (unsigned)section->sh_size);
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

/* The sections that follow the table of program headers, by offset, and the notes among them. */
typedef struct {
    GPtrArray *sections; /* Elf64_Shdr */
    unsigned note_count;
    Extent notes;
    uint64_t table_end;
} Front;

static Front find_front(const Copy *copy)
{
    const GElf_Ehdr *header = &copy->image->header;
    Front front = {g_ptr_array_new(),
                   .table_end = header->e_phoff + header->e_phnum * sizeof(Elf64_Phdr)};
    array_each (Section, section, copy->sections)
        if (section->header.sh_size && section->header.sh_type != SHT_NOBITS && !section->content &&
            section->header.sh_offset >= front.table_end)
            g_ptr_array_add(front.sections, &section->header);
    g_ptr_array_sort(front.sections, by_offset);
    front.notes = (Extent){front.table_end, front.table_end};
    pointers_each (Elf64_Shdr, section, front.sections) {
        if (!can_slide(copy, section))
            break;
        front.notes.start = front.note_count++ ? front.notes.start : section->sh_offset;
        front.notes.end = section->sh_offset + section->sh_size;
    }
    return front;
}

static void move_notes(Copy *copy, const Front *front, uint64_t offset, uint64_t address)
{
    Extent notes = front->notes;
    array_each (Elf64_Phdr, header, copy->headers)
        if (header->p_type != PT_LOAD && header->p_offset >= notes.start &&
            header->p_offset < notes.end) {
            header->p_vaddr = header->p_paddr = address + header->p_offset - notes.start;
            header->p_offset += offset - notes.start;
        }
    for (unsigned i = 0; i < front->note_count; i++) {
        Elf64_Shdr *section = front->sections->pdata[i];
        section->sh_addr = address + section->sh_offset - notes.start;
        section->sh_offset += offset - notes.start;
    }
}

/* The rest of the first segment's last page may be free. */
static bool grow_first_segment(Copy *copy, uint64_t size)
{
    const Segment *first = array_at(copy->image->segments, Segment, 0);
    if (size <= first->file_size)
        return true;
    if (first->file_size != first->memory_size || first->writable || size > copy->kept_size ||
        size > round_up(first->file_size, SMALL_PAGE_BYTES))
        return false;
    array_each (Segment, other, copy->image->segments)
        if (other > first && (other->address < round_up(first->address + size, SMALL_PAGE_BYTES) ||
                              (other->file_size && other->offset < size)))
            return false;
    array_each (Elf64_Phdr, header, copy->headers)
        if (header->p_type == PT_LOAD && header->p_vaddr == first->address)
            header->p_filesz = header->p_memsz = size;
    return true;
}

typedef enum {
    NOTES_AFTER_TABLE,
    NOTES_AFTER_SEGMENT, /* still in the first page, which is what a core dump holds of a file */
    NOTES_IN_NEW_SEGMENT,
} NotePlace;

/* Frees the file up to the end of a table of `count` headers. */
static bool make_room(Copy *copy, unsigned count, NotePlace place)
{
    const Segment *first = array_at(copy->image->segments, Segment, 0);
    Front front = find_front(copy);
    g_autoptr(GPtrArray) sections = front.sections;
    Extent notes = front.notes;
    uint64_t table_end = copy->image->header.e_phoff + count * sizeof(Elf64_Phdr),
             size = notes.end - notes.start,
             floor = place == NOTES_AFTER_TABLE ? MAX(table_end, notes.start) : first->file_size,
             offset = floor + (notes.start - floor) % 8,
             freed = place == NOTES_AFTER_TABLE ? offset + size : table_end;
    if (table_end <= front.table_end)
        return true;
    if (first->offset || notes.end < notes.start || notes.end > first->file_size ||
        (place == NOTES_AFTER_SEGMENT &&
         (offset < table_end || offset + size > SMALL_PAGE_BYTES)) ||
        is_referred_to(copy->survey, first->address + front.table_end,
                       first->address + (size ? notes.end : table_end)))
        return false;
    unsigned covered = front.note_count;
    for (; covered < sections->len && ((Elf64_Shdr *)sections->pdata[covered])->sh_offset < freed;
         covered++)
        if (!copy_can_move_table(copy, sections->pdata[covered]))
            return false;
    if (!grow_first_segment(copy, place == NOTES_IN_NEW_SEGMENT ? table_end : offset + size))
        return false;
    for (unsigned i = front.note_count; i < covered; i++) {
        Elf64_Shdr *section = sections->pdata[i];
        copy_move_table(copy, section,
                        cursor_over(copy->file + section->sh_offset, section->sh_size));
    }
    if (place != NOTES_IN_NEW_SEGMENT) {
        memmove(copy->file + offset, copy->file + notes.start, size);
        move_notes(copy, &front, offset, first->address + offset);
        return true;
    }
    bytes_pad(copy->segment, 8);
    bytes_put(copy->segment, 0, notes.start % 8);
    move_notes(copy, &front, copy_file_offset(copy, copy_here(copy)), copy_here(copy));
    g_byte_array_append(copy->segment, copy->file + notes.start, (unsigned)size);
    return true;
}

/* The loader needs no PT_NOTE. One is spare if PT_GNU_PROPERTY leads to the same bytes. */
static bool give_up_header(const Copy *copy, bool only_spare)
{
    GElf_Phdr property = {0};
    image_program_header(copy->image, PT_GNU_PROPERTY, &property);
    for (unsigned i = 0; i < copy->headers->len; i++) {
        const Elf64_Phdr *header = array_at(copy->headers, Elf64_Phdr, i);
        bool is_spare =
            header->p_offset == property.p_offset && header->p_filesz == property.p_filesz;
        if (header->p_type == PT_NULL || (header->p_type == PT_NOTE && (is_spare || !only_spare))) {
            g_array_remove_index(copy->headers, i);
            return true;
        }
    }
    return false;
}

static bool make_room_in_first_page(Copy *copy, unsigned added)
{
    return make_room(copy, copy->headers->len + added, NOTES_AFTER_TABLE) ||
           make_room(copy, copy->headers->len + added, NOTES_AFTER_SEGMENT);
}

/* Makes room for the added program headers. If it is short, the tables share the code's segment. */
static bool fit_headers(Copy *copy, unsigned added, bool *has_table_segment)
{
    do {
        if ((*has_table_segment = make_room_in_first_page(copy, added + 1)))
            return true;
    } while (give_up_header(copy, true));
    if (make_room_in_first_page(copy, added) ||
        make_room(copy, copy->headers->len + added, NOTES_IN_NEW_SEGMENT))
        return true;
    while (!copy->shared_size && give_up_header(copy, false))
        if (make_room_in_first_page(copy, added))
            return true;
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
 * As a last resort, an instrumented copy's table goes after all else, where strip would lose it.
 * Kernels before 5.18 take its offset in the file for that in memory, so the two are the same.
 */
static uint64_t move_table(Copy *copy, uint64_t end)
{
    const Segment *first = array_at(copy->image->segments, Segment, 0);
    uint64_t bias = first->address - first->offset,
             size = (copy->headers->len + 1) * sizeof(Elf64_Phdr),
             offset =
                 round_up(MAX(end - bias, copy_file_offset(copy, copy->shared)), SMALL_PAGE_BYTES);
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
    bool has_table_segment, has_room = fit_headers(copy, 1U + adds_index + (copy->shared_size != 0),
                                                   &has_table_segment);
    if (!has_room && !copy->shared_size)
        return fail(error, "it has no program header to spare for the moved code; link it with "
                           "-Wl,--build-id,--eh-frame-hdr");

    Extent tables = {copy->tables_start, copy_here(copy)};
    has_table_segment = (has_table_segment || !has_room) && tables.end > tables.start;
    insert_load(headers,
                header_for(copy, PT_LOAD, PF_R | PF_X,
                           (Extent){copy->base, has_table_segment ? tables.start : tables.end},
                           copy->base_alignment));
    if (has_table_segment)
        insert_load(headers, header_for(copy, PT_LOAD, PF_R, tables, SMALL_PAGE_BYTES));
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
