#include "core/rewrite/debug/debug_sections.h"

#include "core/base/parallel.h"
#include "core/binary/debug/debug_files.h"
#include "core/binary/elf/origins.h"
#include "core/rewrite/debug/dwarf.h"

#include <zlib.h>

static void compress_section(void *item, G_GNUC_UNUSED void *context)
{
    Section *section = item;
    Cursor plain = section_bytes(section);
    Elf64_Chdr header = {ELFCOMPRESS_ZLIB, 0, cursor_left(&plain), 1};
    uLongf size = compressBound(header.ch_size);
    uint8_t *packed = memcpy(g_malloc(sizeof(header) + size), &header, sizeof(header));
    if (compress2(packed + sizeof(header), &size, plain.at, header.ch_size, Z_BEST_SPEED) != Z_OK) {
        g_free(packed);
        return;
    }
    section_set_content(section, g_bytes_new_take(packed, sizeof(header) + size));
    section->header.sh_flags |= SHF_COMPRESSED;
    section->header.sh_addralign = 8;
}

/* A link to dwz's file may count from the folder of the file that holds it, and the copy lies
 * elsewhere. */
static GBytes *absolute_link(Cursor link, size_t name_offset, const char *holder)
{
    const uint8_t *start = cursor_take(&link, name_offset, 1);
    GString *new = g_string_new_len((const char *)start, start ? (gssize)name_offset : 0);
    g_autofree char *real = realpath(holder, NULL),
                    *directory = g_path_get_dirname(real ? real : "/"),
                    *path = g_canonicalize_filename(cursor_string(&link), directory);
    g_string_append_len(new, path, (gssize)strlen(path) + 1);
    g_string_append_len(new, (const char *)link.at, (gssize)cursor_left(&link));
    return g_string_free_to_bytes(new);
}

static int rewritten_number(const char *name)
{
    for (int i = 0; i < DEBUG_SECTION_COUNT; i++)
        if (g_str_has_prefix(name, ".debug_") &&
            g_str_equal(name + strlen(".debug_"), debug_section_names[i]))
            return i;
    return -1;
}

/* libdw has unpacked the sections that it knows. Those of `elf` that it has not stay as they are.
 */
static void add_unchanged(GArray *sections, Elf *elf, const char *holder)
{
    size_t size = 0;
    const uint8_t *file = (const uint8_t *)elf_rawfile(elf, &size);
    g_autoptr(GArray) old = sections_read(elf, file, size);
    for (unsigned i = 1; i < old->len; i++) {
        const Section *section = array_at(old, Section, i);
        Elf_Data *data =
            section_is_debug_info(section) ? elf_getdata(elf_getscn(elf, i), NULL) : NULL;
        bool is_packed =
            data && data->d_buf && data->d_size >= 4 && !memcmp(data->d_buf, "ZLIB", 4);
        g_autofree char *name = g_str_has_prefix(section->name, ".zdebug") && !is_packed
                                    ? g_strconcat(".", section->name + 2, NULL)
                                    : g_strdup(section->name);
        /* gdb's index holds addresses, and gdb can do without it. */
        if (!data || !data->d_buf || rewritten_number(name) >= 0 ||
            g_str_equal(name, ".gdb_index") || g_str_equal(name, ".gnu_debuglink"))
            continue;
        Cursor bytes = cursor_over(data->d_buf, data->d_size);
        sections_add(sections, name, section->header,
                     g_str_equal(name, ".gnu_debugaltlink") ? absolute_link(bytes, 0, holder)
                     : g_str_equal(name, ".debug_sup")
                         ? absolute_link(bytes, 3, holder)
                         : g_bytes_new_static(data->d_buf, data->d_size));
    }
}

static int by_falling_size(const void *a, const void *b)
{
    return COMPARE(g_bytes_get_size((*(Section *const *)b)->content),
                   g_bytes_get_size((*(Section *const *)a)->content));
}

bool debug_sections_add(GArray *sections, Image *original, const Image *copy, bool *has_split_units,
                        GError **error)
{
    Dwarf *dwarf = image_dwarf(original);
    GElf_Shdr own;
    if (!dwarf && image_section(original, ".debug_info", &own)) {
        g_autofree char *reason = image_why_no_lines(original);
        return fail(error, "%s", reason);
    }
    g_autoptr(CodeMoves) moves = dwarf ? code_moves_new(original, copy) : NULL;
    g_auto(DwarfRewrite) rewrite = {0};
    if (!dwarf || !dwarf_rewrite(&rewrite, dwarf, moves, error))
        return false;
    *has_split_units = rewrite.has_split_units;
    unsigned first = sections->len;
    for (DebugSection i = 0; i < DEBUG_SECTION_COUNT; i++) {
        g_autofree char *name = g_strconcat(".debug_", debug_section_names[i], NULL);
        if (rewrite.new[i]->len)
            sections_add(sections, name, (Elf64_Shdr){.sh_type = SHT_PROGBITS, .sh_addralign = 1},
                         g_byte_array_free_to_bytes(g_steal_pointer(&rewrite.new[i])));
    }
    const char *holder = image_debug_file(original) ? image_debug_file(original) : original->path;
    add_unchanged(sections, dwarf_getelf(dwarf), holder);
    g_autoptr(GPtrArray) plain = g_ptr_array_new();
    bool was_compressed = file_has_compressed_sections(holder);
    for (unsigned i = first; i < sections->len && was_compressed; i++) {
        Section *section = array_at(sections, Section, i);
        if (!(section->header.sh_flags & SHF_COMPRESSED) &&
            g_str_has_prefix(section->name, ".debug_") && !g_str_equal(section->name, ".debug_sup"))
            g_ptr_array_add(plain, section);
    }
    g_ptr_array_sort(plain, by_falling_size);
    parallel_each(plain->pdata, plain->len, compress_section, NULL);
    return true;
}

/* The number that a section of the debug file has in the copy. */
static uint16_t number_in_copy(GArray *sections, const Section *old)
{
    g_autofree char *renamed = g_strconcat(OLD_SECTION_PREFIX, old->name, NULL);
    const Section *section = sections_named(sections, renamed);
    section = section ? section : sections_named(sections, old->name);
    return section ? (uint16_t)(section - array_at(sections, Section, 0)) : SHN_ABS;
}

static Cursor linked_bytes(GArray *sections, const Section *table)
{
    return section_bytes(table->header.sh_link < sections->len
                             ? array_at(sections, Section, table->header.sh_link)
                             : NULL);
}

/* The symbols that the copy has added or moved. */
typedef struct {
    GArray *symbols;      /* Elf64_Sym */
    GHashTable *by_entry; /* for a function whose names went with it: its symbol's number, plus 1 */
} NewSymbols;

static NewSymbols find_new_symbols(const Image *copy, const Section *table, Cursor names)
{
    NewSymbols new = {array_new(Elf64_Sym), g_hash_table_new(NULL, NULL)};
    symbols_each (symbol, copy, &table->header) {
        Cursor name = names;
        cursor_take(&name, symbol.st_name, 1);
        bool is_old = g_str_has_prefix(cursor_string(&name), OLD_SYMBOL_PREFIX);
        if (is_old)
            g_hash_table_insert(new.by_entry, KEY(symbol.st_value), NULL);
        if (is_old || (symbol_is_function(&symbol) &&
                       image_origin_of(copy, symbol.st_value) != symbol.st_value))
            g_array_append_val(new.symbols, symbol);
    }
    for (unsigned i = 0; i < new.symbols->len; i++) {
        uint64_t address = array_at(new.symbols, Elf64_Sym, i)->st_value,
                 origin = image_origin_of(copy, address);
        if (origin != address && g_hash_table_contains(new.by_entry, KEY(origin)))
            g_hash_table_insert(new.by_entry, KEY(origin), KEY(i + 1));
    }
    return new;
}

/* Adds to `named` the new addresses that these symbols now name. */
static GByteArray *move_symbols(GArray *sections, GArray *old, const Section *table,
                                const NewSymbols *new, GHashTable *named)
{
    g_autofree uint16_t *numbers = g_new0(uint16_t, old->len);
    for (unsigned i = 1; i < old->len; i++)
        numbers[i] = number_in_copy(sections, array_at(old, Section, i));
    GByteArray *symbols = g_byte_array_new();
    Elf64_Sym symbol;
    for (Cursor all = section_bytes(table); cursor_left(&all) >= sizeof(symbol);) {
        memcpy(&symbol, cursor_take(&all, 1, sizeof(symbol)), sizeof(symbol));
        size_t number = GPOINTER_TO_SIZE(g_hash_table_lookup(new->by_entry, KEY(symbol.st_value)));
        if (number && symbol_is_function(&symbol)) {
            const Elf64_Sym *twin = array_at(new->symbols, Elf64_Sym, number - 1);
            symbol = (Elf64_Sym){symbol.st_name, symbol.st_info, symbol.st_other,
                                 twin->st_shndx, twin->st_value, twin->st_size};
            g_hash_table_add(named, KEY(twin->st_value));
        } else if (symbol.st_shndx < old->len) {
            symbol.st_shndx = numbers[symbol.st_shndx];
        }
        g_byte_array_append(symbols, (const uint8_t *)&symbol, sizeof(symbol));
    }
    return symbols;
}

void debug_sections_add_symbols(GArray *sections, Image *original, const Image *copy)
{
    Elf *elf = dwarf_getelf(image_dwarf(original));
    size_t size = 0;
    const uint8_t *file = (const uint8_t *)elf_rawfile(elf, &size);
    g_autoptr(GArray) old = sections_read(elf, file, size);
    Section *full = sections_of_type(old, SHT_SYMTAB),
            *own = sections_of_type(sections, SHT_SYMTAB);
    if (!full || !own || own->header.sh_link >= sections->len)
        return;
    Cursor full_names = linked_bytes(old, full), own_names = linked_bytes(sections, own);
    NewSymbols new = find_new_symbols(copy, own, own_names);
    g_autoptr(GHashTable) named = g_hash_table_new(NULL, NULL);
    GByteArray *symbols = move_symbols(sections, old, full, &new, named),
               *names = g_byte_array_append(g_byte_array_new(), full_names.at,
                                            (unsigned)cursor_left(&full_names));
    array_each (Elf64_Sym, symbol, new.symbols) {
        symbol->st_name += names->len;
        symbol->st_info = (uint8_t)ELF64_ST_INFO(STB_GLOBAL, ELF64_ST_TYPE(symbol->st_info));
        if (!g_hash_table_contains(named, KEY(symbol->st_value)))
            g_byte_array_append(symbols, (const uint8_t *)symbol, sizeof(*symbol));
    }
    g_array_unref(new.symbols);
    g_hash_table_unref(new.by_entry);
    g_byte_array_append(names, own_names.at, (unsigned)cursor_left(&own_names));
    own->header.sh_info = full->header.sh_info;
    section_set_content(own, g_byte_array_free_to_bytes(symbols));
    section_set_content(array_at(sections, Section, own->header.sh_link),
                        g_byte_array_free_to_bytes(names));
}
