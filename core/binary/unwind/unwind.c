#include "core/binary/unwind/unwind.h"

#include "core/base/sort.h"
#include "core/binary/debug/debug_files.h"

#include <dwarf.h>

static uint64_t address_of_cursor(const Image *image, const Cursor *cursor)
{
    uint64_t offset = (uint64_t)(cursor->at - image->bytes);
    array_each (Segment, segment, image->segments)
        if (offset - segment->offset < segment->file_size)
            return offset - segment->offset + segment->address;
    return 0;
}

static uint64_t read_value(Cursor *cursor, uint8_t encoding)
{
    switch (encoding & 0x0f) {
    case DW_EH_PE_uleb128:
    case DW_EH_PE_sleb128:
        return cursor_leb128(cursor, encoding & DW_EH_PE_signed);
    case DW_EH_PE_udata2:
        return cursor_uint(cursor, 2);
    case DW_EH_PE_sdata2:
        return (uint64_t)(int16_t)cursor_uint(cursor, 2);
    case DW_EH_PE_udata4:
        return cursor_u32(cursor);
    case DW_EH_PE_sdata4:
        return (uint64_t)(int32_t)cursor_u32(cursor);
    default:
        return cursor_u64(cursor);
    }
}

uint64_t unwind_read_pointer(const Image *image, Cursor *cursor, uint8_t encoding)
{
    uint8_t base = encoding & 0x70;
    uint64_t here = base == DW_EH_PE_pcrel ? address_of_cursor(image, cursor) : 0;
    uint64_t value = read_value(cursor, encoding);
    if (base != DW_EH_PE_pcrel && base != DW_EH_PE_absptr)
        cursor->failed = true;
    return value ? value + here : 0;
}

unsigned unwind_pointer_size(uint8_t encoding)
{
    return (encoding & 0x07) == DW_EH_PE_udata4 ? 4 : (encoding & 0x03) == 0 ? 8 : 0;
}

bool unwind_can_write(const Image *image, uint8_t encoding)
{
    uint8_t base = encoding & 0x70;
    return unwind_pointer_size(encoding) &&
           (base == DW_EH_PE_pcrel || (base == DW_EH_PE_absptr && image->header.e_type == ET_EXEC));
}

static Cursor find_table(const Image *image)
{
    GElf_Shdr section;
    if (image_section(image, ".eh_frame", &section)) {
        Cursor rest = image_bytes_at(image, section.sh_addr);
        return cursor_split(&rest, section.sh_size);
    }
    GElf_Phdr header = {0};
    Cursor index = image_bytes_at(
        image, image_program_header(image, PT_GNU_EH_FRAME, &header) ? header.p_vaddr : UINT64_MAX);
    uint8_t encoding = (uint8_t)(cursor_u32(&index) >> 8);
    uint64_t address = unwind_read_pointer(image, &index, encoding);
    return index.failed ? index : image_bytes_at(image, address);
}

static bool read_common(const Image *image, FrameEntry *entry)
{
    Cursor rest = image_bytes_at(image, entry->common_address);
    Cursor common = cursor_split(&rest, cursor_u32(&rest));
    if (cursor_u32(&common) != 0)
        return false;
    uint8_t version = cursor_u8(&common);
    const char *augmentation = cursor_string(&common);
    entry->code_alignment = cursor_leb128(&common, false);
    entry->data_alignment = (int64_t)cursor_leb128(&common, true);
    entry->return_register = version == 1 ? cursor_u8(&common) : cursor_leb128(&common, false);
    entry->has_augmentation = *augmentation == 'z';
    uint64_t data_size = entry->has_augmentation ? cursor_leb128(&common, false) : 0;
    entry->common_instructions = common;
    cursor_take(&entry->common_instructions, data_size, 1);
    entry->lsda_encoding = DW_EH_PE_omit;
    for (const char *letter = augmentation; *letter && !common.failed; letter++) {
        entry->is_signal_frame |= *letter == 'S';
        if (*letter == 'R') {
            entry->pointer_encoding = cursor_u8(&common);
        } else if (*letter == 'L') {
            entry->lsda_encoding = cursor_u8(&common);
        } else if (*letter == 'P') {
            entry->personality_encoding = cursor_u8(&common);
            entry->personality_field = address_of_cursor(image, &common);
            read_value(&common, entry->personality_encoding);
        }
    }
    return !common.failed;
}

static bool read_entry(const Image *image, Cursor body, FrameEntry *entry)
{
    uint32_t back = cursor_u32(&body);
    entry->common_address = entry->address + 4 - back;
    if (!back || !read_common(image, entry))
        return false;
    entry->start = unwind_read_pointer(image, &body, entry->pointer_encoding);
    entry->end = entry->start + read_value(&body, entry->pointer_encoding);
    if (entry->has_augmentation) {
        Cursor data = cursor_split(&body, cursor_leb128(&body, false));
        if (entry->lsda_encoding != DW_EH_PE_omit) {
            entry->lsda_field = address_of_cursor(image, &data);
            entry->lsda = unwind_read_pointer(image, &data, entry->lsda_encoding);
        }
    }
    entry->instructions = body;
    return !body.failed && entry->start < entry->end;
}

GArray *unwind_entries(const Image *image)
{
    GArray *entries = array_new(FrameEntry);
    for (Cursor table = find_table(image); cursor_left(&table);) {
        FrameEntry entry = {.address = address_of_cursor(image, &table)};
        uint32_t length = cursor_u32(&table);
        if (!length)
            break;
        if (read_entry(image, cursor_split(&table, length), &entry))
            g_array_append_val(entries, entry);
    }
    array_sort_by_key(entries);
    return entries;
}

int unwind_return_offset(Image *image, uint64_t address)
{
    Dwfl_Module *module = image_debug(image);
    Dwarf_Addr bias = 0;
    Dwarf_CFI *table = module ? dwfl_module_eh_cfi(module, &bias) : NULL;
    g_autofree Dwarf_Frame *frame = NULL;
    Dwarf_Op *rule;
    size_t length;
    if (!table || dwarf_cfi_addrframe(table, address - bias, &frame) != 0 ||
        dwarf_frame_cfa(frame, &rule, &length) != 0)
        return -1;
    bool from_rsp = length == 1 && rule->atom == DW_OP_bregx && rule->number == DWARF_RSP;
    return from_rsp && rule->number2 >= 8 && rule->number2 < INT_MAX ? (int)rule->number2 - 8 : -1;
}
