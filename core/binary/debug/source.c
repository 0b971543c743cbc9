#include "core/binary/debug/source.h"

#include "core/base/files.h"
#include "core/binary/debug/debug_files.h"
#include "core/binary/elf/origins.h"
#include <dwarf.h>

/* Deeper nesting than any compiler writes; damaged DWARF must not exhaust the stack. */
enum {
    MOST_NESTING = 256
};

/* A range of code and the DIE that describes it: a unit, a function, or a scope within one. */
typedef struct {
    uint64_t start, end;
    Dwarf_Die die;
    bool has_call;       /* whether `call` has been read */
    SourcePosition call; /* of an inlined function: its name, and the position that called it */
} Span;

/* A range of code that .debug_aranges lists, and the offset of its unit's DIE. */
typedef struct {
    uint64_t start, end, offset;
    Dwarf_Die die; /* zero until the unit has confirmed the range */
} ListedRange;

typedef struct {
    Dwarf_Die die;
    Dwarf_Die content; /* the same, or with split DWARF the half in the .dwo file */
} Unit;

/* Each part is read when it is first needed. libdw takes long to walk DIEs and their ranges. */
struct SourceIndex {
    GArray *listed;    /* ListedRange by start */
    GArray *units;     /* Span by start */
    GHashTable *inner; /* by DIE, an array of Span: a unit's functions, or a scope's children */
};

void source_index_free(SourceIndex *index)
{
    if (!index)
        return;
    g_array_unref(index->listed);
    g_clear_pointer(&index->units, g_array_unref);
    g_hash_table_unref(index->inner);
    g_free(index);
}

/* The linker leaves discarded functions at address 0 or 1. */
static bool is_live_range(uint64_t start, uint64_t end)
{
    return start > 1 && start < end;
}

static void add_ranges(GArray *spans, Dwarf_Die *die)
{
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
        if (is_live_range(start, end))
            array_push(spans, Span, start, end, .die = *die);
}

static GArray *read_listed_ranges(Dwarf *dwarf)
{
    GArray *listed = array_new(ListedRange);
    Dwarf_Aranges *ranges;
    size_t count;
    if (!dwarf || dwarf_getaranges(dwarf, &ranges, &count) != 0)
        return listed;
    for (size_t i = 0; i < count; i++) { /* libdw has sorted them */
        Dwarf_Addr start;
        Dwarf_Word length;
        Dwarf_Off offset;
        if (dwarf_getarangeinfo(dwarf_onearange(ranges, i), &start, &length, &offset) == 0 &&
            is_live_range(start, start + length))
            array_push(listed, ListedRange, start, start + length, .offset = offset);
    }
    return listed;
}

static SourceIndex *index_of(Image *image)
{
    if (!image->sources) {
        image->sources = g_new(SourceIndex, 1);
        *image->sources = (SourceIndex){
            .listed = read_listed_ranges(image_dwarf(image)),
            .inner = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref)};
    }
    return image->sources;
}

/* Reads the ranges of every unit, for code that .debug_aranges leaves out, as it does clang's. */
static GArray *units_of(Image *image)
{
    SourceIndex *index = index_of(image);
    if (index->units)
        return index->units;
    index->units = array_new(Span);
    Dwarf *dwarf = image_dwarf(image);
    Dwarf_Die die;
    for (Dwarf_CU *each = NULL;
         dwarf && dwarf_get_units(dwarf, each, &each, NULL, NULL, &die, NULL) == 0;)
        add_ranges(index->units, &die);
    g_array_sort(index->units, compare_leading_u64);
    return index->units;
}

/* Asks .debug_aranges for the unit, and believes it only if the unit's own ranges agree. */
static bool find_listed_unit(Image *image, uint64_t address, Dwarf_Die *die)
{
    ListedRange *range = array_floor(index_of(image)->listed, address);
    if (!range || address >= range->end)
        return false;
    if (!range->die.addr && dwarf_offdie(image_dwarf(image), range->offset, die) &&
        dwarf_haspc(die, range->start) > 0 && dwarf_haspc(die, range->end - 1) > 0)
        range->die = *die;
    *die = range->die;
    return die->addr;
}

bool image_has_lines(Image *image)
{
    if (image->dump)
        return image->dump->lines->len > 0;
    const GArray *listed = index_of(image)->listed;
    Dwarf_Die die;
    return (listed->len &&
            find_listed_unit(image, array_at(listed, ListedRange, 0)->start, &die)) ||
           units_of(image)->len > 0;
}

static Span *span_at(GArray *spans, uint64_t address)
{
    Span *span = array_floor(spans, address);
    return span && address < span->end ? span : NULL;
}

static bool find_unit(Image *image, uint64_t address, Unit *unit)
{
    *unit = (Unit){0};
    if (!find_listed_unit(image, address, &unit->die)) {
        const Span *span = span_at(units_of(image), address);
        if (!span)
            return false;
        unit->die = span->die;
    }
    dwarf_cu_info(unit->die.cu, NULL, NULL, NULL, &unit->content, NULL, NULL, NULL);
    if (!unit->content.addr)
        unit->content = unit->die;
    return true;
}

/*
 * Replaces dwarf_attr_integrate, which follows DWARF 5's supplementary references in the wrong
 * file.
 */
static Dwarf_Attribute *attribute_of(Dwarf_Die *die, unsigned name, Dwarf_Attribute *attribute)
{
    enum {
        LONGEST_CHAIN = 16
    };
    Dwarf_Die holder = *die;
    for (int step = 0; step < LONGEST_CHAIN; step++) {
        if (dwarf_attr(&holder, name, attribute))
            return attribute;
        if (!dwarf_attr(&holder, DW_AT_abstract_origin, attribute) &&
            !dwarf_attr(&holder, DW_AT_specification, attribute))
            return step ? NULL : dwarf_attr_integrate(die, name, attribute); /* or skeleton */
        if (attribute->form == DW_FORM_ref_sup4)
            attribute->form = DW_FORM_GNU_ref_alt;
        if (!dwarf_formref_die(attribute, &holder))
            break;
    }
    return NULL;
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(attribute_of(die, name, &attribute));
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned name, Dwarf_Word otherwise)
{
    Dwarf_Attribute attribute;
    dwarf_formudata(attribute_of(die, name, &attribute), &otherwise);
    return otherwise;
}

static char *why_split_unit_is_unread(const Image *image, const char *name, const char *directory)
{
    g_autofree char *path = source_path(&(SourcePosition){.directory = directory, .file = name}),
                    *package = g_strconcat(image->path, ".dwp", NULL);
    if (file_has_zstd_sections(path))
        return g_strdup_printf("%s, where libdw cannot read zstd; compress it with zlib", name);
    if (g_file_test(path, G_FILE_TEST_EXISTS))
        return g_strdup_printf("%s, which is unreadable or of another build; build it again", name);
    if (g_file_test(package, G_FILE_TEST_EXISTS))
        return g_strdup_printf("%s, a package that libdw cannot read; restore %s", package, name);
    return g_strdup_printf("%s, which is not there; restore that file", name);
}

char *image_unread_debug_file(Image *image, uint64_t address)
{
    Unit unit;
    if (!find_unit(image, image_origin_of(image, address), &unit))
        return NULL;
    const char *name = image_supplement_name(image);
    if (name && !dwarf_getalt(image_dwarf(image)))
        return g_strdup_printf("%s, which is missing or of another build; restore that file", name);
    if (unit.content.addr != unit.die.addr)
        return NULL;
    name = text_of(&unit.die, DW_AT_dwo_name);
    name = name ? name : text_of(&unit.die, DW_AT_GNU_dwo_name);
    return name ? why_split_unit_is_unread(image, name, text_of(&unit.die, DW_AT_comp_dir)) : NULL;
}

/* A copy that kept the original's line tables has no row for moved code, so its origin is used. */
static Dwarf_Line *line_row_at(Image *image, uint64_t address, Unit *unit)
{
    if (find_unit(image, address, unit))
        return dwarf_getsrc_die(&unit->die, address);
    uint64_t origin = image_origin_of(image, address);
    return find_unit(image, origin, unit) ? dwarf_getsrc_die(&unit->die, origin) : NULL;
}

bool image_line_table_at(Image *image, uint64_t address, uint64_t *offset, uint64_t *file)
{
    Unit unit;
    Dwarf_Line *row = line_row_at(image, address, &unit);
    Dwarf_Files *files;
    if (!row || dwarf_line_file(row, &files, file) != 0)
        return false;
    *offset = number_of(&unit.die, DW_AT_stmt_list, UINT64_MAX);
    return true;
}

static SourcePosition generated_position_at(const Image *image, uint64_t address)
{
    const JitCode *code = array_floor(image->generated, address);
    SourcePosition position = {0};
    if (code && address < code->end)
        position.line = jitdump_line_at(image->dump, code, address, &position.file);
    return position;
}

SourcePosition image_position_at(Image *image, uint64_t address)
{
    if (image->generated)
        return generated_position_at(image, address);
    Unit unit;
    Dwarf_Line *row = line_row_at(image, address, &unit);
    SourcePosition position = {0};
    if (row && dwarf_lineno(row, &position.line) == 0) {
        position.file = dwarf_linesrc(row, NULL, NULL);
        position.directory = text_of(&unit.die, DW_AT_comp_dir);
    }
    return position;
}

static void collect_bodies(Dwarf_Die *parent, GArray *bodies, int depth)
{
    Dwarf_Die die;
    for (int end = dwarf_child(parent, &die); !end && depth < MOST_NESTING;
         end = dwarf_siblingof(&die, &die)) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_subprogram)
            add_ranges(bodies, &die);
        if (tag != DW_TAG_inlined_subroutine && tag != DW_TAG_enumeration_type)
            collect_bodies(&die, bodies, depth + 1);
    }
}

/* The out-of-line function that holds an address, or NULL. Sets `unit` to its unit. */
static Span *body_at(Image *image, uint64_t address, Unit *unit)
{
    if (!find_unit(image, address, unit))
        return NULL;
    GHashTable *inner = index_of(image)->inner;
    GArray *bodies = g_hash_table_lookup(inner, unit->content.addr);
    if (!bodies) {
        bodies = array_new(Span);
        collect_bodies(&unit->content, bodies, 0);
        g_array_sort(bodies, compare_leading_u64);
        g_hash_table_insert(inner, unit->content.addr, bodies);
    }
    return span_at(bodies, address);
}

/* File numbers count in the unit that holds the attribute, which may not be the DIE's own. */
static SourcePosition position_of(Unit *unit, Dwarf_Die *die, unsigned file_name,
                                  unsigned line_name)
{
    const char *linked = text_of(die, DW_AT_linkage_name);
    SourcePosition position = {linked ? linked : text_of(die, DW_AT_name),
                               text_of(&unit->die, DW_AT_comp_dir), NULL,
                               (int)number_of(die, line_name, 0)};
    Dwarf_Attribute attribute;
    Dwarf_Word index;
    Dwarf_Die holder;
    Dwarf_Files *files;
    if (dwarf_formudata(attribute_of(die, file_name, &attribute), &index) != 0 ||
        !dwarf_cu_die(attribute.cu, &holder, NULL, NULL, NULL, NULL, NULL, NULL))
        return position;
    if (text_of(&holder, DW_AT_comp_dir)) /* with -flto, the unit's is the linker's directory */
        position.directory = text_of(&holder, DW_AT_comp_dir);
    if (dwarf_getsrcfiles(holder.addr == unit->content.addr ? &unit->die : &holder, &files, NULL) ==
        0)
        position.file = dwarf_filesrc(files, index, NULL, NULL);
    return position;
}

/* The first child of a scope that holds an address, or NULL. Children's ranges may overlap. */
static Span *child_at(Image *image, Span *scope, uint64_t address)
{
    GHashTable *inner = index_of(image)->inner;
    GArray *children = g_hash_table_lookup(inner, scope->die.addr);
    if (!children) {
        children = array_new(Span);
        Dwarf_Die die;
        for (int end = dwarf_child(&scope->die, &die); !end; end = dwarf_siblingof(&die, &die))
            add_ranges(children, &die);
        g_hash_table_insert(inner, scope->die.addr, children);
    }
    array_each (Span, child, children)
        if (address >= child->start && address < child->end)
            return child;
    return NULL;
}

GArray *image_inlined_at(Image *image, uint64_t address)
{
    address = image_origin_of(image, address);
    GArray *frames = array_new(SourcePosition);
    Unit unit;
    Span *scope = body_at(image, address, &unit);
    while (scope && frames->len < MOST_NESTING && (scope = child_at(image, scope, address)))
        if (dwarf_tag(&scope->die) == DW_TAG_inlined_subroutine) {
            if (!scope->has_call)
                scope->call = position_of(&unit, &scope->die, DW_AT_call_file, DW_AT_call_line);
            scope->has_call = true;
            g_array_prepend_val(frames, scope->call);
        }
    return frames;
}

SourcePosition image_definition_at(Image *image, uint64_t address)
{
    Unit unit;
    Span *body = body_at(image, image_origin_of(image, address), &unit);
    return body ? position_of(&unit, &body->die, DW_AT_decl_file, DW_AT_decl_line)
                : (SourcePosition){0};
}

uint64_t image_declared_alignment_at(Image *image, uint64_t address)
{
    Unit unit;
    Span *body = body_at(image, image_origin_of(image, address), &unit);
    return body ? number_of(&body->die, DW_AT_alignment, 0) : 0;
}

const char *image_producer_at(Image *image, uint64_t address)
{
    Unit unit;
    return find_unit(image, image_origin_of(image, address), &unit)
               ? text_of(&unit.content, DW_AT_producer)
               : NULL;
}

char *source_path(const SourcePosition *position)
{
    const char *file = position->file, *directory = position->directory;
    char *path =
        !file || !directory || g_path_is_absolute(file) || g_str_has_prefix(file, directory)
            ? g_strdup(file)
            : g_build_filename(directory, file, NULL);
    file_note_source(path);
    return path;
}
