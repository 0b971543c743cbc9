#include "core/binary/debug/source.h"

#include "core/base/files.h"
#include "core/binary/debug/debug_files.h"
#include "core/binary/elf/origins.h"
#include <dwarf.h>

/* Deeper nesting than any compiler writes; damaged DWARF must not exhaust the stack. */
enum {
    MOST_NESTING = 256
};

/* A range of code and the DIE that describes it: a unit, or a function within a unit. */
typedef struct {
    uint64_t start, end;
    Dwarf_Die die;
    Dwarf_Die content;  /* of a unit: the same, or with split DWARF its other half */
    GHashTable *bodies; /* of a unit: shared by all units; content DIE to an array of Span */
} Span;

static void span_clear(void *data)
{
    g_clear_pointer(&((Span *)data)->bodies, g_hash_table_unref);
}

static void add_ranges(GArray *spans, Dwarf_Die *ranged, Span span)
{
    Dwarf_Addr base;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(ranged, at, &base, &span.start, &span.end)) > 0;)
        /* The linker leaves discarded functions at address 0 or 1. */
        if (span.start > 1 && span.start < span.end) {
            if (span.bodies)
                g_hash_table_ref(span.bodies);
            g_array_append_val(spans, span);
        }
}

/* Built from the units' own ranges, because clang writes no .debug_aranges. */
static GArray *units_of(Image *image)
{
    if (image->units)
        return image->units;
    image->units = array_new(Span);
    g_array_set_clear_func(image->units, span_clear);
    Dwarf *dwarf = image_dwarf(image);
    g_autoptr(GHashTable) bodies =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    Span unit = {.bodies = bodies};
    for (Dwarf_CU *each = NULL;
         dwarf && dwarf_get_units(dwarf, each, &each, NULL, NULL, &unit.die, NULL) == 0;)
        add_ranges(image->units, &unit.die, unit);
    g_array_sort(image->units, compare_leading_u64);
    return image->units;
}

bool image_has_lines(Image *image)
{
    return (image->dump ? image->dump->lines : units_of(image))->len > 0;
}

static Span *span_at(GArray *spans, uint64_t address)
{
    Span *span = array_floor(spans, address);
    return span && address < span->end ? span : NULL;
}

static Span *unit_at(Image *image, uint64_t address)
{
    Span *unit = span_at(units_of(image), address);
    if (unit && !unit->content.addr) {
        dwarf_cu_info(unit->die.cu, NULL, NULL, NULL, &unit->content, NULL, NULL, NULL);
        if (!unit->content.addr)
            unit->content = unit->die;
    }
    return unit;
}

/* As dwarf_attr_integrate, which looks for DWARF 5's supplementary references in the wrong file. */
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
            return step ? NULL : dwarf_attr_integrate(die, name, attribute); /* its skeleton's */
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
    Span *unit = unit_at(image, image_origin_of(image, address));
    if (!unit)
        return NULL;
    const char *name = image_supplement_name(image);
    if (name && !dwarf_getalt(image_dwarf(image)))
        return g_strdup_printf("%s, which is missing or of another build; restore that file", name);
    if (unit->content.addr != unit->die.addr)
        return NULL;
    name = text_of(&unit->die, DW_AT_dwo_name);
    name = name ? name : text_of(&unit->die, DW_AT_GNU_dwo_name);
    return name ? why_split_unit_is_unread(image, name, text_of(&unit->die, DW_AT_comp_dir)) : NULL;
}

/* A copy's line tables cover its moved code, unless they are the original's. */
static uint64_t address_for_lines(Image *image, uint64_t address)
{
    return unit_at(image, address) ? address : image_origin_of(image, address);
}

bool image_line_table_at(Image *image, uint64_t address, uint64_t *offset, uint64_t *file)
{
    address = address_for_lines(image, address);
    Span *unit = unit_at(image, address);
    Dwarf_Line *row = unit ? dwarf_getsrc_die(&unit->die, address) : NULL;
    Dwarf_Files *files;
    if (!row || dwarf_line_file(row, &files, file) != 0)
        return false;
    *offset = number_of(&unit->die, DW_AT_stmt_list, UINT64_MAX);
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
    address = address_for_lines(image, address);
    Span *unit = unit_at(image, address);
    Dwarf_Line *row = unit ? dwarf_getsrc_die(&unit->die, address) : NULL;
    SourcePosition position = {0};
    if (row && dwarf_lineno(row, &position.line) == 0) {
        position.file = dwarf_linesrc(row, NULL, NULL);
        position.directory = text_of(&unit->die, DW_AT_comp_dir);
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
            add_ranges(bodies, &die, (Span){.die = die});
        if (tag != DW_TAG_inlined_subroutine && tag != DW_TAG_enumeration_type)
            collect_bodies(&die, bodies, depth + 1);
    }
}

static Span *body_at(Span *unit, uint64_t address)
{
    if (!unit)
        return NULL;
    GArray *bodies = g_hash_table_lookup(unit->bodies, unit->content.addr);
    if (!bodies) {
        bodies = array_new(Span);
        collect_bodies(&unit->content, bodies, 0);
        g_array_sort(bodies, compare_leading_u64);
        g_hash_table_insert(unit->bodies, unit->content.addr, bodies);
    }
    return span_at(bodies, address);
}

/* File numbers count in the unit that holds the attribute, which may not be the DIE's own. */
static SourcePosition position_of(Span *unit, Dwarf_Die *die, unsigned file_name,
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
    if (text_of(&holder, DW_AT_comp_dir)) /* with -flto, the other is the link's */
        position.directory = text_of(&holder, DW_AT_comp_dir);
    if (dwarf_getsrcfiles(holder.addr == unit->content.addr ? &unit->die : &holder, &files, NULL) ==
        0)
        position.file = dwarf_filesrc(files, index, NULL, NULL);
    return position;
}

static bool enter_scope_at(Dwarf_Die *scope, uint64_t address)
{
    for (int end = dwarf_child(scope, scope); !end; end = dwarf_siblingof(scope, scope))
        if (dwarf_haspc(scope, address) > 0)
            return true;
    return false;
}

GArray *image_inlined_at(Image *image, uint64_t address)
{
    address = image_origin_of(image, address);
    GArray *frames = array_new(SourcePosition);
    Span *unit = unit_at(image, address), *body = body_at(unit, address);
    if (!body)
        return frames;
    for (Dwarf_Die scope = body->die;
         frames->len < MOST_NESTING && enter_scope_at(&scope, address);)
        if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine) {
            SourcePosition frame = position_of(unit, &scope, DW_AT_call_file, DW_AT_call_line);
            g_array_prepend_val(frames, frame);
        }
    return frames;
}

SourcePosition image_definition_at(Image *image, uint64_t address)
{
    address = image_origin_of(image, address);
    Span *unit = unit_at(image, address), *body = body_at(unit, address);
    return body ? position_of(unit, &body->die, DW_AT_decl_file, DW_AT_decl_line)
                : (SourcePosition){0};
}

uint64_t image_declared_alignment_at(Image *image, uint64_t address)
{
    address = image_origin_of(image, address);
    Span *body = body_at(unit_at(image, address), address);
    return body ? number_of(&body->die, DW_AT_alignment, 0) : 0;
}

const char *image_producer_at(Image *image, uint64_t address)
{
    address = image_origin_of(image, address);
    Span *unit = unit_at(image, address);
    return unit ? text_of(&unit->content, DW_AT_producer) : NULL;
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
