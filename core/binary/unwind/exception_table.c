#include "core/binary/unwind/exception_table.h"

#include <dwarf.h>

enum {
    MOST_ACTIONS = 4096,
    MOST_TYPES = 65536
};

static bool note_specification(ExceptionTable *table, uint64_t offset)
{
    Cursor list = table->types_end;
    cursor_take(&list, offset, 1);
    for (uint64_t type; (type = cursor_leb128(&list, false));)
        table->type_count = MAX(table->type_count, type);
    table->specification_bytes =
        MAX(table->specification_bytes, (uint64_t)(list.at - table->types_end.at));
    return !list.failed;
}

/* Neither the actions nor the types have a stated length, so follow what a call site uses. */
static bool note_actions(ExceptionTable *table, uint64_t action)
{
    uint64_t offset = action - 1;
    for (int step = 0; step < MOST_ACTIONS; step++) {
        Cursor record = table->actions;
        cursor_take(&record, offset, 1);
        int64_t filter = (int64_t)cursor_leb128(&record, true);
        offset = (uint64_t)(record.at - table->actions.at);
        uint64_t link = cursor_leb128(&record, true);
        table->action_bytes = MAX(table->action_bytes, (uint64_t)(record.at - table->actions.at));
        if (filter > 0)
            table->type_count = MAX(table->type_count, (uint64_t)filter);
        if (record.failed || (filter < 0 && !note_specification(table, ~(uint64_t)filter)))
            return false;
        if (!link)
            return true;
        offset += link;
    }
    return false;
}

static unsigned type_size(uint8_t encoding)
{
    return (encoding & 0x07) == DW_EH_PE_udata4 ? 4 : 8;
}

static bool read_call_sites(const Image *image, const FrameEntry *frame, Cursor *header,
                            ExceptionTable *table)
{
    uint8_t encoding = table->site_encoding = cursor_u8(header);
    Cursor sites = cursor_split(header, cursor_leb128(header, false));
    table->actions = *header;
    for (uint64_t end = 0; cursor_left(&sites);) {
        CallSite site = {.start = frame->start + unwind_read_pointer(image, &sites, encoding)};
        site.end = site.start + unwind_read_pointer(image, &sites, encoding);
        site.landing = unwind_read_pointer(image, &sites, encoding);
        site.landing += site.landing ? table->landing_base : 0;
        site.action = cursor_leb128(&sites, false);
        if (site.start < end || (site.action && !note_actions(table, site.action)))
            return false;
        g_array_append_val(table->sites, site);
        end = site.end;
    }
    return !sites.failed && !header->failed;
}

bool exception_table_read(const Image *image, const FrameEntry *frame, ExceptionTable *table)
{
    Cursor header = image_bytes_at(image, frame->lsda);
    uint8_t encoding = cursor_u8(&header);
    *table = (ExceptionTable){.has_landing_base = encoding != DW_EH_PE_omit,
                              .sites = array_new(CallSite)};
    table->landing_base =
        table->has_landing_base ? unwind_read_pointer(image, &header, encoding) : frame->start;
    table->type_encoding = cursor_u8(&header);
    uint64_t to_types = table->type_encoding != DW_EH_PE_omit ? cursor_leb128(&header, false) : 0;
    table->types_end = header;
    cursor_take(&table->types_end, to_types, 1);
    return read_call_sites(image, frame, &header, table) && !table->types_end.failed &&
           table->type_count <= MOST_TYPES &&
           table->type_count * type_size(table->type_encoding) <=
               (size_t)(table->types_end.at - image->bytes);
}

void exception_table_clear(ExceptionTable *table)
{
    g_clear_pointer(&table->sites, g_array_unref);
}

Cursor exception_table_types(const ExceptionTable *table)
{
    size_t size = table->type_count * type_size(table->type_encoding);
    return cursor_over(table->types_end.at - size, size);
}

const CallSite *call_site_before(GArray *sites, uint64_t end)
{
    const CallSite *site = array_floor(sites, end - 1);
    return site && end <= site->end ? site : NULL;
}
