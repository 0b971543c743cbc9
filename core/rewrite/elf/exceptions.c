/*
 * A function's exception table, in the layout that C++, Objective-C and Rust share: a header, call
 * sites, actions, and a table of types that is indexed backwards from its end.
 */
#include "core/rewrite/copy.h"

#include <dwarf.h>

enum {
    MOST_ACTIONS = 4096,
    MOST_TYPES = 65536,
    PADDED_NUMBER_BYTES = 4
};

/* A LEB128 number of fixed size, so that lengths are known before their values. */
static void put_number(GByteArray *out, uint64_t value)
{
    for (int i = 0; i < PADDED_NUMBER_BYTES; i++)
        bytes_put(out, (value >> 7 * i & 0x7f) | (i < PADDED_NUMBER_BYTES - 1 ? 0x80 : 0), 1);
}

void exceptions_survey(const Survey *survey, GArray *references)
{
    Image *image = survey->image;
    array_each (FrameEntry, frame, survey->frames) {
        if (!frame->lsda)
            continue;
        g_auto(ExceptionTable) table;
        bool is_known = exception_table_read(image, frame, &table);
        const Symbol *own = image_function_at(image, frame->start),
                     *base = image_function_at(image, table.landing_base);
        /* Its pads may be anywhere there, so all the old bytes must stay, as if they were read. */
        if (!is_known && base)
            array_push(references, Reference, .target = base->start, .kind = REFERENCE_LOAD);
        array_each (CallSite, site, table.sites)
            if (site->landing && image_function_at(image, site->landing) != own)
                array_push(references, Reference, .target = site->landing,
                           .kind = REFERENCE_LANDING);
    }
}

static void put_types(Copy *copy, const ExceptionTable *table)
{
    size_t size = table->type_count * unwind_pointer_size(table->type_encoding);
    for (Cursor types = cursor_over(table->types_end.at - size, size); cursor_left(&types);)
        copy_put_pointer(copy, table->type_encoding,
                         unwind_read_pointer(copy->image, &types, table->type_encoding));
    g_byte_array_append(copy->segment, table->types_end.at, (unsigned)table->specification_bytes);
}

/* Landing pads are counted from the lowest address, so that they may lie in any part of the code.
 */
uint64_t copy_add_exception_table(Copy *copy, const FrameSpan *span)
{
    g_auto(ExceptionTable) table;
    exception_table_read(copy->image, span->frame, &table);
    g_autoptr(GByteArray) sites = g_byte_array_new();
    array_each (CallSite, site, span->call_sites) {
        bytes_put_leb128(sites, site->start - span->start);
        bytes_put_leb128(sites, site->end - site->start);
        bytes_put_leb128(sites, site->landing ? copy_label(copy, site->landing) - copy->lowest : 0);
        bytes_put_leb128(sites, site->action);
    }
    GByteArray *out = copy->segment;
    bool has_types = table.type_encoding != DW_EH_PE_omit;
    bytes_pad(out, 4);
    uint64_t address = copy_here(copy);
    bytes_put(out, DW_EH_PE_pcrel | DW_EH_PE_sdata4, 1);
    bytes_put(out, copy->lowest - copy_here(copy), 4);
    bytes_put(out, table.type_encoding, 1);
    if (has_types)
        put_number(out, 1 + PADDED_NUMBER_BYTES + sites->len + table.action_bytes +
                            table.type_count * unwind_pointer_size(table.type_encoding));
    bytes_put(out, DW_EH_PE_uleb128, 1);
    put_number(out, sites->len);
    g_byte_array_append(out, sites->data, sites->len);
    g_byte_array_append(out, table.actions.at, (unsigned)table.action_bytes);
    if (has_types)
        put_types(copy, &table);
    return address;
}
