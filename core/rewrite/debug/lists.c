/* Lists of ranges and of locations. Each holds the new places, and after them the old ones. */
#include "core/rewrite/debug/dwarf.h"

#include <dwarf.h>

enum {
    FARTHEST_FROM_BASE = 1 << 21
};

typedef struct {
    Extent extent;
    Cursor expression; /* of a location */
    uint64_t views[2];
    bool is_default; /* the location wherever no other entry holds */
} ListEntry;

uint64_t list_unit_address(ListUnit *unit, uint64_t index)
{
    Cursor table = dwarf_old_bytes(unit->rewrite, DEBUG_ADDR, unit->addresses);
    cursor_take(&table, index, 8);
    uint64_t address = cursor_u64(&table);
    unit->is_damaged |= table.failed;
    return address;
}

static void read_old_style(ListUnit *unit, Cursor *bytes, bool has_locations, GArray *entries)
{
    for (uint64_t base = unit->base; !bytes->failed;) {
        uint64_t start = cursor_u64(bytes), end = cursor_u64(bytes);
        if (!start && !end)
            return;
        if (start == UINT64_MAX)
            base = end;
        else
            array_push(entries, ListEntry, {base + start, base + end},
                       .expression =
                           cursor_split(bytes, has_locations ? cursor_uint(bytes, 2) : 0));
    }
}

/* The two kinds of list number their entries alike, but for the default location. */
static unsigned location_kind(unsigned kind, bool has_locations)
{
    return kind + (!has_locations && kind >= DW_LLE_default_location);
}

static void read_new_style(ListUnit *unit, Cursor *bytes, bool has_locations, GArray *entries)
{
    uint64_t base = unit->base;
    for (unsigned kind; (kind = location_kind(cursor_u8(bytes), has_locations));) {
        bool is_indexed = kind <= DW_LLE_startx_length;
        uint64_t start = kind == DW_LLE_default_location ? 0
                         : kind <= DW_LLE_offset_pair    ? cursor_leb128(bytes, false)
                                                         : cursor_u64(bytes);
        start = is_indexed ? list_unit_address(unit, start) : start;
        ListEntry entry = {{start, start}, .is_default = kind == DW_LLE_default_location};
        switch (kind) {
        case DW_LLE_base_addressx:
        case DW_LLE_base_address:
            base = start;
            continue;
        case DW_LLE_startx_endx:
            entry.extent.end = list_unit_address(unit, cursor_leb128(bytes, false));
            break;
        case DW_LLE_startx_length:
        case DW_LLE_start_length:
            entry.extent.end += cursor_leb128(bytes, false);
            break;
        case DW_LLE_offset_pair:
            entry.extent = (Extent){base + start, base + cursor_leb128(bytes, false)};
            break;
        case DW_LLE_start_end:
            entry.extent.end = cursor_u64(bytes);
            break;
        default:
            unit->is_damaged |= !entry.is_default;
        }
        entry.expression = cursor_split(bytes, has_locations ? cursor_leb128(bytes, false) : 0);
        g_array_append_val(entries, entry);
    }
}

static DebugSection section_for(const ListUnit *unit, bool has_locations)
{
    return (has_locations ? DEBUG_LOC : DEBUG_RANGES) + (unit->version >= 5);
}

static GArray *read_list(ListUnit *unit, uint64_t offset, bool has_locations)
{
    GArray *entries = array_new(ListEntry);
    Cursor bytes = dwarf_old_bytes(unit->rewrite, section_for(unit, has_locations), offset);
    (unit->version >= 5 ? read_new_style : read_old_style)(unit, &bytes, has_locations, entries);
    unit->is_damaged |= bytes.failed;
    return entries;
}

/* A view counts rows at one address, so it holds only at the bound that it was written for. */
static void add_new_places(const CodeMoves *moves, const ListEntry *old, GArray *extents,
                           GArray *entries)
{
    uint64_t start = code_moves_start(moves, old->extent.start);
    if (old->extent.start == old->extent.end && start != old->extent.start)
        array_push(extents, Extent, start, start);
    else
        code_moves_map(moves, old->extent, extents);
    array_each (Extent, extent, extents)
        array_push(
            entries, ListEntry, *extent, old->expression,
            .views = {extent->start == start ? old->views[0] : 0,
                      old->views[1] && extent->end == code_moves_start(moves, old->extent.end)
                          ? old->views[1]
                          : 0});
}

/* addr2line takes the shortest range for the innermost frame, so those that touch become one. */
static void join_ranges(GArray *entries)
{
    if (entries->len < 2)
        return;
    uint64_t entry = array_at(entries, ListEntry, 0)->extent.start;
    g_array_sort(entries, compare_leading_u64);
    unsigned kept = 0;
    array_each (ListEntry, range, entries) {
        Extent *before = kept ? &array_at(entries, ListEntry, kept - 1)->extent : NULL;
        if (before && range->extent.start <= before->end)
            before->end = MAX(before->end, range->extent.end);
        else
            *array_at(entries, ListEntry, kept++) = *range;
    }
    g_array_set_size(entries, kept);
    unsigned number = array_count_up_to(entries, entry) - 1;
    ListEntry first = *array_at(entries, ListEntry, number);
    array_at(entries, ListEntry, number)->extent.end = entry;
    if (first.extent.start == entry)
        g_array_remove_index(entries, number);
    first.extent.start = entry;
    g_array_prepend_val(entries, first);
}

/* gdb takes the start of a function's first range for its entry. */
static GArray *map_entries(const CodeMoves *moves, const GArray *old, bool has_locations)
{
    GArray *entries = array_new(ListEntry);
    g_autoptr(GArray) extents = array_new(Extent), last = array_new(ListEntry);
    array_each (ListEntry, entry, old) {
        bool is_empty = entry->extent.start >= entry->extent.end + has_locations;
        if (!entry->is_default && (is_empty || is_discarded(entry->extent.start)))
            continue;
        add_new_places(moves, entry, g_array_set_size(extents, 0), entries);
        g_array_append_vals(extents->len ? last : entries, entry, 1);
    }
    if (!has_locations && last->len)
        join_ranges(entries);
    return g_array_append_vals(entries, last->data, last->len);
}

static void write_old_style(const ListUnit *unit, const GArray *entries, bool has_locations,
                            GByteArray *out)
{
    uint64_t base = unit->keeps_base ? unit->base : UINT64_MAX;
    array_each (ListEntry, entry, entries) {
        /* Two zeros would end the list. */
        if (entry->extent.start < base || entry->extent.end == base) {
            bytes_put(out, UINT64_MAX, 8);
            bytes_put(out, base = 0, 8);
        }
        bytes_put(out, entry->extent.start - base, 8);
        bytes_put(out, entry->extent.end - base, 8);
        if (has_locations)
            bytes_put(out, cursor_left(&entry->expression), 2);
        g_byte_array_append(out, entry->expression.at, (unsigned)cursor_left(&entry->expression));
    }
    bytes_put(out, 0, 8);
    bytes_put(out, 0, 8);
}

static void write_new_style(const GArray *entries, bool has_locations, GByteArray *out)
{
    uint64_t base = UINT64_MAX;
    array_each (ListEntry, entry, entries) {
        Extent extent = entry->extent;
        if (!entry->is_default &&
            (extent.start < base || extent.start - base > FARTHEST_FROM_BASE)) {
            bytes_put(out, has_locations ? DW_LLE_base_address : DW_RLE_base_address, 1);
            bytes_put(out, base = extent.start, 8);
        }
        bytes_put(out, entry->is_default ? DW_LLE_default_location : DW_LLE_offset_pair, 1);
        if (!entry->is_default) {
            bytes_put_leb128(out, extent.start - base);
            bytes_put_leb128(out, extent.end - base);
        }
        if (has_locations)
            bytes_put_leb128(out, cursor_left(&entry->expression));
        g_byte_array_append(out, entry->expression.at, (unsigned)cursor_left(&entry->expression));
    }
    bytes_put(out, DW_LLE_end_of_list, 1);
}

static uint64_t write_list(const ListUnit *unit, const GArray *old, bool has_locations,
                           uint64_t *views)
{
    GByteArray *out = unit->rewrite->new[section_for(unit, has_locations)];
    g_autoptr(GArray) entries = map_entries(unit->rewrite->moves, old, has_locations);
    if (views) {
        *views = out->len;
        array_each (ListEntry, entry, entries)
            for (int i = 0; i < 2 && !entry->is_default; i++)
                bytes_put_leb128(out, entry->views[i]);
    }
    uint64_t offset = out->len;
    if (unit->version >= 5)
        write_new_style(entries, has_locations, out);
    else
        write_old_style(unit, entries, has_locations, out);
    return offset;
}

uint64_t lists_write_range(ListUnit *unit, Extent old)
{
    g_autoptr(GArray) entries = array_push(array_new(ListEntry), ListEntry, .extent = old);
    return write_list(unit, entries, false, NULL);
}

uint64_t lists_rewrite_ranges(ListUnit *unit, uint64_t offset)
{
    g_autoptr(GArray) entries = read_list(unit, offset, false);
    return write_list(unit, entries, false, NULL);
}

uint64_t lists_rewrite_locations(ListUnit *unit, uint64_t offset, uint64_t *views)
{
    g_autoptr(GArray) entries = read_list(unit, offset, true);
    Cursor pairs = dwarf_old_bytes(unit->rewrite, section_for(unit, true), views ? *views : 0);
    array_each (ListEntry, entry, entries)
        for (int i = 0; views && i < 2 && !entry->is_default; i++)
            entry->views[i] = cursor_leb128(&pairs, false);
    return write_list(unit, entries, true, views);
}

void lists_rewrite_aranges(DwarfRewrite *rewrite)
{
    enum {
        HEADER_BYTES = 12 /* after the length, and with the padding */
    };
    GByteArray *out = rewrite->new[DEBUG_ARANGES];
    for (Cursor all = rewrite->old[DEBUG_ARANGES]; cursor_left(&all);) {
        Cursor table = cursor_split(&all, cursor_u32(&all));
        const uint8_t *header = cursor_take(&table, HEADER_BYTES, 1);
        if (!header)
            continue;
        g_autoptr(GArray) old = array_new(ListEntry);
        while (cursor_left(&table)) {
            uint64_t start = cursor_u64(&table);
            array_push(old, ListEntry, .extent = {start, start + cursor_u64(&table)});
        }
        g_autoptr(GArray) entries =
            array_push(map_entries(rewrite->moves, old, false), ListEntry, .extent = {0, 0});
        unsigned start = out->len;
        bytes_put(out, 0, 4);
        g_byte_array_append(out, header, HEADER_BYTES);
        array_each (ListEntry, entry, entries) {
            bytes_put(out, entry->extent.start, 8);
            bytes_put(out, entry->extent.end - entry->extent.start, 8);
        }
        bytes_close_table(out, start);
    }
}
