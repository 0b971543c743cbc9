/* Abbreviations in which a pair of bounds becomes DW_AT_ranges, since moved code is in pieces. */
#include "core/rewrite/debug/dwarf.h"

#include <dwarf.h>

/* Readers skip attributes that they do not know, so these take up the bytes that are left over. */
enum {
    AT_FILLER = DW_AT_hi_user - 1,
    AT_SECOND_FILLER = DW_AT_hi_user - 2
};

static unsigned form_of(const Abbreviation *abbreviation, unsigned name)
{
    array_each (AttributeForm, attribute, abbreviation->attributes)
        if (attribute->name == name)
            return attribute->form;
    return 0;
}

static bool choose_bounds(Abbreviation *abbreviation)
{
    unsigned low = form_of(abbreviation, DW_AT_low_pc), high = form_of(abbreviation, DW_AT_high_pc);
    if (!low || !high || form_of(abbreviation, DW_AT_ranges))
        return true;
    bool is_wide = high == DW_FORM_data4 || high == DW_FORM_data8 || high == DW_FORM_addr;
    abbreviation->bounds = is_wide ? BOUNDS_IN_HIGH_PC : BOUNDS_IN_LOW_PC;
    return is_wide || (low == DW_FORM_addr && high != DW_FORM_implicit_const);
}

static void put_attribute(GByteArray *out, unsigned name, unsigned form)
{
    bytes_put_leb128(out, name);
    bytes_put_leb128(out, form);
}

/* False at the end of an abbreviation. */
static bool take_attribute(Cursor *bytes, AttributeForm *attribute)
{
    attribute->name = (unsigned)cursor_leb128(bytes, false);
    attribute->form = (unsigned)cursor_leb128(bytes, false);
    if (attribute->form == DW_FORM_implicit_const)
        cursor_leb128(bytes, true);
    return attribute->name && !bytes->failed;
}

static void put_attributes(GByteArray *out, Cursor bytes, BoundsPlace bounds, unsigned version)
{
    AttributeForm attribute;
    for (const uint8_t *start = bytes.at; take_attribute(&bytes, &attribute); start = bytes.at)
        if (bounds &&
            attribute.name == (bounds == BOUNDS_IN_LOW_PC ? DW_AT_low_pc : DW_AT_high_pc)) {
            put_attribute(out, DW_AT_ranges, version < 4 ? DW_FORM_data4 : DW_FORM_sec_offset);
            if (attribute.form != DW_FORM_data4)
                put_attribute(out, AT_FILLER, DW_FORM_data4);
        } else if (bounds && attribute.name == DW_AT_high_pc) {
            put_attribute(out, AT_SECOND_FILLER, attribute.form);
        } else {
            g_byte_array_append(out, start, (unsigned)(bytes.at - start));
        }
    put_attribute(out, 0, 0);
}

static void abbreviation_free(void *abbreviation)
{
    g_array_unref(((Abbreviation *)abbreviation)->attributes);
    g_free(abbreviation);
}

void abbreviations_free(void *abbreviations)
{
    g_hash_table_unref(((Abbreviations *)abbreviations)->by_code);
    g_free(abbreviations);
}

Abbreviations *abbreviations_rewrite(DwarfRewrite *rewrite, uint64_t offset, unsigned version)
{
    GByteArray *out = rewrite->new[DEBUG_ABBREV];
    Abbreviations *table = g_new(Abbreviations, 1);
    *table = (Abbreviations){g_hash_table_new_full(NULL, NULL, NULL, abbreviation_free), out->len};
    Cursor bytes = dwarf_old_bytes(rewrite, DEBUG_ABBREV, offset);
    for (uint64_t code; !bytes.failed && (code = cursor_leb128(&bytes, false));) {
        Abbreviation *abbreviation = g_new(Abbreviation, 1);
        *abbreviation = (Abbreviation){(unsigned)cursor_leb128(&bytes, false),
                                       array_new(AttributeForm), BOUNDS_NONE};
        g_hash_table_insert(table->by_code, KEY(code), abbreviation);
        bytes_put_leb128(out, code);
        bytes_put_leb128(out, abbreviation->tag);
        bytes_put(out, cursor_u8(&bytes), 1);
        Cursor attributes = bytes;
        for (AttributeForm attribute; take_attribute(&bytes, &attribute);)
            g_array_append_val(abbreviation->attributes, attribute);
        bytes.failed |= !choose_bounds(abbreviation);
        put_attributes(out, attributes, abbreviation->bounds, version);
    }
    bytes_put(out, 0, 1);
    if (bytes.failed)
        g_clear_pointer(&table, abbreviations_free);
    return table;
}
