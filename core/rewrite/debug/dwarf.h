/*
 * Rewrites DWARF 2 to 5 so that it describes a copy. Each DIE keeps its offset and size, so no
 * reference to one changes; the line tables and the lists of ranges and locations are written anew.
 */
#pragma once

#include "core/rewrite/debug/moves.h"

typedef enum {
    DEBUG_INFO,
    DEBUG_TYPES,
    DEBUG_ADDR,
    DEBUG_MACRO, /* up to here they are patched in place */
    DEBUG_ABBREV,
    DEBUG_ARANGES,
    DEBUG_LINE,
    DEBUG_RANGES,
    DEBUG_RNGLISTS,
    DEBUG_LOC,
    DEBUG_LOCLISTS,
    DEBUG_SECTION_COUNT
} DebugSection;

/* Without ".debug_". */
extern const char *const debug_section_names[DEBUG_SECTION_COUNT];

typedef struct {
    const CodeMoves *moves;
    Cursor old[DEBUG_SECTION_COUNT];
    GByteArray *new[DEBUG_SECTION_COUNT];
    GHashTable *line_offsets; /* from each line table's old offset to its new */
    bool has_split_units;     /* whose .dwo files still describe only the old code */
} DwarfRewrite;

/* In units.c. Fills `new`. The caller clears the result even if it fails. */
bool dwarf_rewrite(DwarfRewrite *rewrite, Dwarf *dwarf, const CodeMoves *moves, GError **error);
void dwarf_rewrite_clear(DwarfRewrite *rewrite);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DwarfRewrite, dwarf_rewrite_clear)

/* The rest is private to this folder. */

static inline Cursor dwarf_old_bytes(const DwarfRewrite *rewrite, DebugSection section,
                                     uint64_t offset)
{
    Cursor bytes = rewrite->old[section];
    cursor_take(&bytes, offset, 1);
    return bytes;
}

static inline void bytes_patch(GByteArray *bytes, uint64_t offset, uint64_t value, unsigned size)
{
    if (offset <= bytes->len && size <= bytes->len - offset)
        memcpy(bytes->data + offset, &value, size);
}

/* Fills in the length with which a table opens, once all of it is written. */
static inline void bytes_close_table(GByteArray *bytes, unsigned start)
{
    bytes_patch(bytes, start, bytes->len - start - 4, 4);
}

/* The linker puts discarded code at address 0, 1, -1 or -2. */
static inline bool is_discarded(uint64_t address)
{
    return address + 2 <= 3;
}

/* In lines.c. Fills `line_offsets`. */
bool dwarf_rewrite_lines(DwarfRewrite *rewrite, GError **error);

/* In abbreviations.c. */
typedef struct {
    unsigned name, form;
} AttributeForm;

/* How a DIE's DW_AT_low_pc and DW_AT_high_pc become DW_AT_ranges in the same bytes. */
typedef enum {
    BOUNDS_NONE,
    BOUNDS_IN_HIGH_PC,
    BOUNDS_IN_LOW_PC, /* where dwz has shrunk the other; the DIE then has no DW_AT_low_pc */
} BoundsPlace;

typedef struct {
    unsigned tag;
    GArray *attributes; /* AttributeForm */
    BoundsPlace bounds;
} Abbreviation;

typedef struct {
    GHashTable *by_code;
    uint64_t new_offset;
} Abbreviations;

/* Reads a table and appends its new form. NULL if it is damaged, or has no room for ranges. */
Abbreviations *abbreviations_rewrite(DwarfRewrite *rewrite, uint64_t offset, unsigned version);
void abbreviations_free(void *abbreviations);

/* In lists.c. What the lists of one unit need to know. */
typedef struct {
    DwarfRewrite *rewrite;
    unsigned version;
    uint64_t base, addresses; /* its DW_AT_low_pc, and its DW_AT_addr_base */
    bool keeps_base;
    bool is_damaged;
} ListUnit;

uint64_t list_unit_address(ListUnit *unit, uint64_t index);

/* These return the new list's offset. `views` is that of GCC's location views, or NULL. */
uint64_t lists_write_range(ListUnit *unit, Extent old);
uint64_t lists_rewrite_ranges(ListUnit *unit, uint64_t offset);
uint64_t lists_rewrite_locations(ListUnit *unit, uint64_t offset, uint64_t *views);

void lists_rewrite_aranges(DwarfRewrite *rewrite);
