/* The exception table of a stretch of new code: new call sites, and the old actions and types. */
#include "core/rewrite/copy.h"

#include <dwarf.h>

enum {
    PADDED_NUMBER_BYTES = 4
};

/* A LEB128 number of fixed size, so that lengths are known before their values. */
static void put_number(GByteArray *out, uint64_t value)
{
    for (int i = 0; i < PADDED_NUMBER_BYTES; i++)
        bytes_put(out, (value >> 7 * i & 0x7f) | (i < PADDED_NUMBER_BYTES - 1 ? 0x80 : 0), 1);
}

static void put_types(Copy *copy, const ExceptionTable *table)
{
    for (Cursor types = exception_table_types(table); cursor_left(&types);)
        copy_put_pointer(copy, table->type_encoding,
                         unwind_read_pointer(copy->image, &types, table->type_encoding));
    g_byte_array_append(copy->segment, table->types_end.at, (unsigned)table->specification_bytes);
}

static void put_offset(GByteArray *out, uint8_t encoding, uint64_t offset)
{
    if (encoding == DW_EH_PE_uleb128)
        bytes_put_leb128(out, offset);
    else
        bytes_put(out, offset, 4);
}

/* A personality routine may know only the encoding that its own compiler uses. */
uint64_t copy_add_exception_table(Copy *copy, const NewFunction *function, uint64_t start,
                                  const FrameSpan *span)
{
    g_auto(ExceptionTable) table;
    exception_table_read(copy->image, span->frame, &table);
    uint8_t encoding =
        unwind_pointer_size(table.site_encoding) == 4 ? table.site_encoding : DW_EH_PE_uleb128;
    g_autoptr(GByteArray) sites = g_byte_array_new();
    array_each (NewCallSite, site, span->call_sites) {
        put_offset(sites, encoding, site->start - span->start);
        put_offset(sites, encoding, site->end - site->start);
        put_offset(sites, encoding,
                   site->old_landing ? new_function_address(function, site->landing) - start : 0);
        bytes_put_leb128(sites, site->action);
    }
    GByteArray *out = copy->segment;
    bool has_types = table.type_encoding != DW_EH_PE_omit;
    bytes_pad(out, 4);
    uint64_t address = copy_here(copy);
    bytes_put(out, DW_EH_PE_omit, 1);
    bytes_put(out, table.type_encoding, 1);
    if (has_types)
        put_number(out, 1 + PADDED_NUMBER_BYTES + sites->len + table.action_bytes +
                            table.type_count * unwind_pointer_size(table.type_encoding));
    bytes_put(out, encoding, 1);
    put_number(out, sites->len);
    g_byte_array_append(out, sites->data, sites->len);
    g_byte_array_append(out, table.actions.at, (unsigned)table.action_bytes);
    if (has_types)
        put_types(copy, &table);
    return address;
}
