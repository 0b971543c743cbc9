/* Walks every DIE, and points its addresses, ranges and locations at the moved code. */
#include "core/binary/debug/debug_files.h"
#include "core/rewrite/debug/dwarf.h"

#include <dwarf.h>

const char *const debug_section_names[DEBUG_SECTION_COUNT] = {
    "info", "types",  "addr",     "macro", "abbrev",  "aranges",
    "line", "ranges", "rnglists", "loc",   "loclists"};

enum {
    LARGEST_SECTION = 1 << 30, /* its new form must still have 32-bit offsets */
    MACROS_HAVE_LINE_OFFSET = 2
};

typedef struct {
    unsigned name, form;
    uint64_t value;
    uint64_t offset; /* in its section */
} Attribute;

/* A unit's part of .debug_rnglists or .debug_loclists, which may open with a table of offsets. */
typedef struct {
    DebugSection section;
    unsigned start;
    uint64_t old_base, new_base;
} ListTable;

typedef struct {
    ListUnit lists;
    DebugSection section;
    ListTable ranges, locations;
    bool is_skeleton;
    GArray *attributes; /* of the present DIE */
} Unit;

/* False for a form that is not known, since its size is not. */
static bool take_value(Cursor *bytes, unsigned version, Attribute *attribute)
{
    static const uint8_t sizes[] = {
        [DW_FORM_addr] = 8,     [DW_FORM_data1] = 1,    [DW_FORM_data2] = 2,
        [DW_FORM_data4] = 4,    [DW_FORM_data8] = 8,    [DW_FORM_flag] = 1,
        [DW_FORM_strp] = 4,     [DW_FORM_ref1] = 1,     [DW_FORM_ref2] = 2,
        [DW_FORM_ref4] = 4,     [DW_FORM_ref8] = 8,     [DW_FORM_sec_offset] = 4,
        [DW_FORM_ref_sup4] = 4, [DW_FORM_strp_sup] = 4, [DW_FORM_line_strp] = 4,
        [DW_FORM_ref_sig8] = 8, [DW_FORM_ref_sup8] = 8, [DW_FORM_strx1] = 1,
        [DW_FORM_strx2] = 2,    [DW_FORM_strx3] = 3,    [DW_FORM_strx4] = 4,
        [DW_FORM_addrx1] = 1,   [DW_FORM_addrx2] = 2,   [DW_FORM_addrx3] = 3,
        [DW_FORM_addrx4] = 4};
    unsigned form = attribute->form;
    if (form < sizeof(sizes) && sizes[form]) {
        attribute->value = cursor_uint(bytes, sizes[form]);
        return true;
    }
    switch (form) {
    case DW_FORM_sdata:
    case DW_FORM_udata:
    case DW_FORM_ref_udata:
    case DW_FORM_strx:
    case DW_FORM_addrx:
    case DW_FORM_loclistx:
    case DW_FORM_rnglistx:
    case DW_FORM_GNU_addr_index:
    case DW_FORM_GNU_str_index:
        attribute->value = cursor_leb128(bytes, false);
        return true;
    case DW_FORM_block:
    case DW_FORM_exprloc:
        return cursor_take(bytes, cursor_leb128(bytes, false), 1);
    case DW_FORM_block1:
        return cursor_take(bytes, cursor_u8(bytes), 1);
    case DW_FORM_block2:
        return cursor_take(bytes, cursor_uint(bytes, 2), 1);
    case DW_FORM_block4:
        return cursor_take(bytes, cursor_u32(bytes), 1);
    case DW_FORM_string:
        return cursor_string(bytes);
    case DW_FORM_data16:
        return cursor_take(bytes, 16, 1);
    case DW_FORM_ref_addr:
        return cursor_take(bytes, version == 2 ? 8 : 4, 1);
    case DW_FORM_GNU_ref_alt:
    case DW_FORM_GNU_strp_alt:
        return cursor_take(bytes, 4, 1);
    default:
        return form == DW_FORM_flag_present || form == DW_FORM_implicit_const;
    }
}

static const Attribute *find(const Unit *unit, unsigned name)
{
    array_each (Attribute, attribute, unit->attributes)
        if (attribute->name == name)
            return attribute;
    return NULL;
}

static void patch(const Unit *unit, const Attribute *attribute, uint64_t value, unsigned size)
{
    bytes_patch(unit->lists.rewrite->new[unit->section], attribute->offset, value, size);
}

static bool is_indexed_address(unsigned form)
{
    return form == DW_FORM_addrx || form == DW_FORM_GNU_addr_index ||
           (form >= DW_FORM_addrx1 && form <= DW_FORM_addrx4);
}

static uint64_t address_in(Unit *unit, const Attribute *attribute)
{
    return is_indexed_address(attribute->form) ? list_unit_address(&unit->lists, attribute->value)
                                               : attribute->value;
}

/* An entry of .debug_addr may serve several DIEs. A return address needs it most. */
static void move_address(Unit *unit, const Attribute *attribute, bool is_return)
{
    const DwarfRewrite *rewrite = unit->lists.rewrite;
    uint64_t old = address_in(unit, attribute),
             new = (is_return ? code_moves_end : code_moves_start)(rewrite->moves, old),
             entry = unit->lists.addresses + 8 * attribute->value;
    if (attribute->form == DW_FORM_addr)
        patch(unit, attribute, new, 8);
    else if (is_indexed_address(attribute->form) && !unit->is_skeleton && !unit->lists.is_damaged &&
             (is_return || load_u64(rewrite->new[DEBUG_ADDR]->data + entry, 0) == old))
        bytes_patch(rewrite->new[DEBUG_ADDR], entry, new, 8);
}

static void open_table(Unit *unit, ListTable *table, DebugSection section, const Attribute *base)
{
    const DwarfRewrite *rewrite = unit->lists.rewrite;
    GByteArray *out = rewrite->new[section];
    Cursor old = dwarf_old_bytes(rewrite, section, base ? base->value - 4 : UINT64_MAX);
    unsigned count = cursor_u32(&old);
    if (base && (old.failed || !cursor_take(&old, count, 4))) {
        unit->lists.is_damaged = true;
        count = 0;
    }
    *table = (ListTable){section, out->len, base ? base->value : 0, out->len + 12};
    bytes_put(out, 0, 4);
    bytes_put(out, 5 | 8 << 16, 4); /* the version, and the size of an address */
    bytes_put(out, count, 4);
    for (unsigned i = 0; i < count; i++)
        bytes_put(out, UINT64_C(4) * count, 4);
    if (base)
        patch(unit, base, table->new_base, 4);
}

static void close_table(const Unit *unit, const ListTable *table)
{
    GByteArray *out = unit->lists.rewrite->new[table->section];
    if (out->len == table->new_base && !table->old_base)
        g_byte_array_set_size(out, table->start);
    else
        bytes_close_table(out, table->start);
}

static void begin_unit(Unit *unit, const Abbreviation *abbreviation)
{
    const Attribute *low = find(unit, DW_AT_low_pc), *addresses = find(unit, DW_AT_addr_base);
    addresses = addresses ? addresses : find(unit, DW_AT_GNU_addr_base);
    unit->lists.addresses = addresses ? addresses->value : 0;
    unit->lists.base = low ? address_in(unit, low) : 0;
    unit->lists.keeps_base = low && abbreviation->bounds != BOUNDS_IN_LOW_PC;
    unit->is_skeleton = find(unit, DW_AT_dwo_name) || find(unit, DW_AT_GNU_dwo_name);
    DwarfRewrite *rewrite = unit->lists.rewrite;
    rewrite->has_split_units |= unit->is_skeleton;
    if (unit->lists.version < 5)
        return;
    open_table(unit, &unit->ranges, DEBUG_RNGLISTS, find(unit, DW_AT_rnglists_base));
    open_table(unit, &unit->locations, DEBUG_LOCLISTS, find(unit, DW_AT_loclists_base));
}

static bool is_section_offset(const Unit *unit, const Attribute *attribute)
{
    return attribute->form == DW_FORM_sec_offset ||
           (unit->lists.version < 4 && attribute->form == DW_FORM_data4 &&
            attribute->name != DW_AT_data_member_location);
}

static void move_list(Unit *unit, const Attribute *attribute, bool has_locations)
{
    const DwarfRewrite *rewrite = unit->lists.rewrite;
    const ListTable *table = has_locations ? &unit->locations : &unit->ranges;
    bool is_indexed = attribute->form == DW_FORM_loclistx || attribute->form == DW_FORM_rnglistx;
    if (!is_indexed && !is_section_offset(unit, attribute))
        return;
    Cursor entry = dwarf_old_bytes(rewrite, table->section, table->old_base + 4 * attribute->value);
    const Attribute *views =
        attribute->name == DW_AT_location ? find(unit, DW_AT_GNU_locviews) : NULL;
    uint64_t old = is_indexed ? table->old_base + cursor_u32(&entry) : attribute->value,
             view_offset = views ? views->value : 0,
             new = has_locations
                       ? lists_rewrite_locations(&unit->lists, old, views ? &view_offset : NULL)
                       : lists_rewrite_ranges(&unit->lists, old);
    unit->lists.is_damaged |= is_indexed && (entry.failed || !table->old_base);
    if (is_indexed)
        bytes_patch(rewrite->new[table->section], table->new_base + 4 * attribute->value,
                    new - table->new_base, 4);
    else
        patch(unit, attribute, new, 4);
    if (views)
        patch(unit, views, view_offset, 4);
}

static void move_bounds(Unit *unit, BoundsPlace place)
{
    const Attribute *low = find(unit, DW_AT_low_pc), *high = find(unit, DW_AT_high_pc),
                    *holder = place == BOUNDS_IN_LOW_PC ? low : high;
    uint64_t start = address_in(unit, low),
             end = high->form == DW_FORM_addr || is_indexed_address(high->form)
                       ? address_in(unit, high)
                       : start + high->value;
    patch(unit, holder, lists_write_range(&unit->lists, (Extent){start, end}),
          holder->form == DW_FORM_data4 ? 4 : 8);
}

static uint64_t new_line_offset(const DwarfRewrite *rewrite, uint64_t old)
{
    return GPOINTER_TO_SIZE(g_hash_table_lookup(rewrite->line_offsets, KEY(old)));
}

static void move_macros(const DwarfRewrite *rewrite, uint64_t offset)
{
    Cursor header = dwarf_old_bytes(rewrite, DEBUG_MACRO, offset + 2);
    if (cursor_u8(&header) & MACROS_HAVE_LINE_OFFSET)
        bytes_patch(rewrite->new[DEBUG_MACRO], offset + 3,
                    new_line_offset(rewrite, cursor_u32(&header)), 4);
}

static void move_attribute(Unit *unit, const Attribute *attribute, unsigned tag, bool is_unit)
{
    switch (attribute->name) {
    case DW_AT_low_pc:
    case DW_AT_entry_pc:
    case DW_AT_call_pc:
    case DW_AT_call_return_pc:
        if (!is_unit)
            move_address(unit, attribute,
                         attribute->name == DW_AT_call_return_pc || tag == DW_TAG_GNU_call_site);
        break;
    case DW_AT_ranges:
    case DW_AT_start_scope:
        move_list(unit, attribute, false);
        break;
    case DW_AT_location:
    case DW_AT_frame_base:
    case DW_AT_string_length:
    case DW_AT_return_addr:
    case DW_AT_data_member_location:
    case DW_AT_segment:
    case DW_AT_static_link:
    case DW_AT_use_location:
    case DW_AT_vtable_elem_location:
        move_list(unit, attribute, true);
        break;
    case DW_AT_stmt_list:
        patch(unit, attribute, new_line_offset(unit->lists.rewrite, attribute->value), 4);
        break;
    case DW_AT_macros:
    case DW_AT_GNU_macros:
        move_macros(unit->lists.rewrite, attribute->value);
        break;
    default:
        break;
    }
}

static bool take_attributes(Unit *unit, Cursor *bytes, const Abbreviation *abbreviation)
{
    const uint8_t *section = unit->lists.rewrite->old[unit->section].at;
    const AttributeForm *form = array_at(abbreviation->attributes, AttributeForm, 0);
    g_array_set_size(unit->attributes, abbreviation->attributes->len);
    array_each (Attribute, attribute, unit->attributes) {
        *attribute = (Attribute){form->name, form->form, 0, (uint64_t)(bytes->at - section)};
        form++;
        if (!take_value(bytes, unit->lists.version, attribute))
            return false;
    }
    return true;
}

static bool move_dies(Unit *unit, Cursor bytes, const Abbreviations *abbreviations)
{
    for (bool is_unit = true; cursor_left(&bytes); is_unit = false) {
        uint64_t code = cursor_leb128(&bytes, false);
        if (!code)
            continue;
        const Abbreviation *abbreviation = g_hash_table_lookup(abbreviations->by_code, KEY(code));
        if (!abbreviation || !take_attributes(unit, &bytes, abbreviation))
            return false;
        if (is_unit)
            begin_unit(unit, abbreviation);
        array_each (Attribute, attribute, unit->attributes)
            move_attribute(unit, attribute, abbreviation->tag, is_unit);
        if (abbreviation->bounds)
            move_bounds(unit, abbreviation->bounds);
    }
    if (unit->ranges.new_base) {
        close_table(unit, &unit->ranges);
        close_table(unit, &unit->locations);
    }
    return !bytes.failed && !unit->lists.is_damaged;
}

static bool move_unit(DwarfRewrite *rewrite, DebugSection section, Cursor bytes, GHashTable *tables)
{
    unsigned version = (unsigned)cursor_uint(&bytes, 2),
             type = version >= 5             ? cursor_u8(&bytes)
                    : section == DEBUG_TYPES ? DW_UT_type
                                             : DW_UT_compile,
             address_size = version >= 5 ? cursor_u8(&bytes) : 0;
    uint64_t field = (uint64_t)(bytes.at - rewrite->old[section].at), offset = cursor_u32(&bytes),
             key = offset << 1 | (version < 4);
    address_size = version >= 5 ? address_size : cursor_u8(&bytes);
    cursor_take(&bytes, type == DW_UT_type ? 12 : type == DW_UT_skeleton ? 8 : 0, 1);
    if (bytes.failed || version < 2 || version > 5 || address_size != 8)
        return false;
    Abbreviations *abbreviations = g_hash_table_lookup(tables, KEY(key));
    if (!abbreviations) {
        if (!(abbreviations = abbreviations_rewrite(rewrite, offset, version)))
            return false;
        g_hash_table_insert(tables, KEY(key), abbreviations);
    }
    bytes_patch(rewrite->new[section], field, abbreviations->new_offset, 4);
    g_autoptr(GArray) attributes = array_new(Attribute);
    Unit unit = {{.rewrite = rewrite, .version = version}, section, .attributes = attributes};
    return move_dies(&unit, bytes, abbreviations);
}

/* DWARF 4's .dwo files name their ranges by offsets in the binary's section. */
static bool shares_ranges(Dwarf *dwarf)
{
    Dwarf_Die die;
    for (Dwarf_CU *each = NULL; dwarf_get_units(dwarf, each, &each, NULL, NULL, &die, NULL) == 0;)
        if (dwarf_hasattr(&die, DW_AT_GNU_dwo_name))
            return true;
    return false;
}

bool dwarf_rewrite(DwarfRewrite *rewrite, Dwarf *dwarf, const CodeMoves *moves, GError **error)
{
    *rewrite = (DwarfRewrite){moves, .line_offsets = g_hash_table_new(NULL, NULL)};
    for (DebugSection i = 0; i < DEBUG_SECTION_COUNT; i++) {
        Cursor old = rewrite->old[i] = dwarf_section_bytes(dwarf, debug_section_names[i]);
        if (cursor_left(&old) > (i <= DEBUG_MACRO ? UINT32_MAX : LARGEST_SECTION))
            return fail(error, ".debug_%s is too large", debug_section_names[i]);
        bool is_kept =
            i <= DEBUG_MACRO || (i == DEBUG_RANGES && cursor_left(&old) && shares_ranges(dwarf));
        rewrite->new[i] = g_byte_array_append(g_byte_array_new(), old.at,
                                              is_kept ? (unsigned)cursor_left(&old) : 0);
    }
    if (!dwarf_rewrite_lines(rewrite, error))
        return false;
    lists_rewrite_aranges(rewrite);
    g_autoptr(GHashTable) tables = g_hash_table_new_full(NULL, NULL, NULL, abbreviations_free);
    for (DebugSection section = DEBUG_INFO; section <= DEBUG_TYPES; section++)
        for (Cursor all = rewrite->old[section]; cursor_left(&all);) {
            ptrdiff_t offset = all.at - rewrite->old[section].at;
            if (!move_unit(rewrite, section, cursor_split(&all, cursor_u32(&all)), tables))
                return fail(error,
                            "the unit at 0x%tx of .debug_%s is damaged, or of an unknown form",
                            offset, debug_section_names[section]);
        }
    return true;
}

void dwarf_rewrite_clear(DwarfRewrite *rewrite)
{
    for (DebugSection i = 0; i < DEBUG_SECTION_COUNT; i++)
        g_clear_pointer(&rewrite->new[i], g_byte_array_unref);
    g_clear_pointer(&rewrite->line_offsets, g_hash_table_unref);
}
