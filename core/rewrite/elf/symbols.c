/* Names for the new code: in .symtab for debuggers and profilers, and in .dynsym for dladdr. */
#include "core/rewrite/copy.h"

/* Empty if the section does not lie within the file. */
static GByteArray *content_of(const Copy *copy, const uint8_t *file, uint64_t number)
{
    GElf_Shdr header = {.sh_type = SHT_NOBITS};
    if (number)
        gelf_getshdr(elf_getscn(copy->image->elf, number), &header);
    Cursor bytes = image_section_bytes(copy->image, &header);
    return g_byte_array_append(g_byte_array_new(), file + (bytes.at - copy->image->bytes),
                               (unsigned)cursor_left(&bytes));
}

static unsigned number_of_type(const Copy *copy, uint32_t type)
{
    const Section *section = sections_of_type(copy->sections, type);
    return section ? (unsigned)(section - array_at(copy->sections, Section, 0)) : 0;
}

static GHashTable *find_resolvers(const Image *image)
{
    GHashTable *resolvers = g_hash_table_new(NULL, NULL);
    sections_each (section, image)
        symbols_each (symbol, image, &section)
            if (ELF64_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC)
                g_hash_table_add(resolvers, KEY(symbol.st_value));
    return resolvers;
}

/*
 * The names of a function whose old entry only jumps on go with it, or a debugger would stop twice.
 * Returns the set of those entries.
 */
static GHashTable *move_symbols(const Copy *copy, unsigned code_section, GByteArray *symbols)
{
    GHashTable *entries = g_hash_table_new(NULL, NULL);
    Elf64_Sym *symbol = (Elf64_Sym *)(void *)symbols->data;
    for (size_t i = 0; i < symbols->len / sizeof(*symbol); i++, symbol++) {
        const NewFunction *function = copy_function_at(copy, symbol->st_value);
        if (!function || function->entry != symbol->st_value || !symbol_is_function(symbol) ||
            !new_function_crosses_at_entry(function))
            continue;
        g_hash_table_add(entries, KEY(function->entry));
        symbol->st_value = new_function_fragment(function, 0)->address;
        symbol->st_size = new_function_fragment(function, 0)->bytes->len;
        symbol->st_shndx = (uint16_t)code_section;
    }
    return entries;
}

/* Appends a symbol. It is global, since locals must come first. Takes over the name. */
static void put_symbol(GByteArray *symbols, GByteArray *names, char *name, unsigned type,
                       unsigned section, Extent code)
{
    Elf64_Sym symbol = {names->len,  (uint8_t)ELF64_ST_INFO(STB_GLOBAL, type),
                        STV_DEFAULT, (uint16_t)section,
                        code.start,  code.end - code.start};
    g_byte_array_append(names, (const uint8_t *)name, (unsigned)strlen(name) + 1);
    g_byte_array_append(symbols, (const uint8_t *)&symbol, sizeof(symbol));
    g_free(name);
}

static unsigned section_holding(const Copy *copy, uint64_t address)
{
    for (unsigned i = 1; i < copy->sections->len; i++) {
        const Elf64_Shdr *header = &array_at(copy->sections, Section, i)->header;
        if ((header->sh_flags & SHF_EXECINSTR) && address - header->sh_addr < header->sh_size)
            return i;
    }
    return SHN_ABS;
}

static void put_symbols(const Copy *copy, unsigned code_section, GByteArray *symbols,
                        GByteArray *names)
{
    /* An IFUNC's resolver has the name of what it resolves, and valgrind would take it for that. */
    g_autoptr(GHashTable) resolvers = find_resolvers(copy->image),
                          renamed = move_symbols(copy, code_section, symbols);
    pointers_each (NewFunction, function, copy->order) {
        g_autofree char *name = symbol_linkage_name(function->symbol->name);
        bool is_resolver = g_hash_table_contains(resolvers, KEY(function->entry));
        if (name && new_function_crosses_at_entry(function))
            put_symbol(symbols, names, g_strconcat(OLD_SYMBOL_PREFIX, name, NULL), STT_FUNC,
                       section_holding(copy, function->entry),
                       (Extent){function->entry, function->symbol->end});
        for (unsigned part = g_hash_table_contains(renamed, KEY(function->entry)) ? 1 : 0;
             name && part < function->fragments->len; part++) {
            const Fragment *code = new_function_fragment(function, part);
            put_symbol(symbols, names, g_strconcat(name, part ? ".cold" : "", NULL),
                       is_resolver && !part ? STT_GNU_IFUNC : STT_FUNC, code_section,
                       (Extent){code->address, code->address + code->bytes->len});
        }
    }
}

/* A stripped file's table starts as its dynamic one, since perf reads only one of the two. */
void copy_add_symbols(const Copy *copy, unsigned code_section)
{
    GArray *sections = copy->sections;
    unsigned table = number_of_type(copy, SHT_SYMTAB),
             source = table ? table : number_of_type(copy, SHT_DYNSYM);
    Elf64_Shdr header = array_at(sections, Section, source)->header;
    g_autoptr(GByteArray) symbols = content_of(copy, copy->image->bytes, source),
                          names = content_of(copy, copy->image->bytes, header.sh_link);
    if (!source) { /* a stripped static program, whose names are from its debug file */
        g_byte_array_append(symbols, (const uint8_t *)&(Elf64_Sym){0}, sizeof(Elf64_Sym));
        bytes_put(names, 0, 1);
        header.sh_info = 1;
    }
    unsigned before = symbols->len;
    put_symbols(copy, code_section, symbols, names);
    if (!before || !names->len || symbols->len == before || header.sh_link >= code_section ||
        (table && !array_at(sections, Section, header.sh_link)->content))
        return;
    if (!table) {
        header.sh_link = sections_add(sections, ".strtab",
                                      (Elf64_Shdr){.sh_type = SHT_STRTAB, .sh_addralign = 1}, NULL);
        table = sections_add(sections, ".symtab",
                             (Elf64_Shdr){.sh_type = SHT_SYMTAB,
                                          .sh_link = header.sh_link,
                                          .sh_info = header.sh_info,
                                          .sh_addralign = 8,
                                          .sh_entsize = sizeof(Elf64_Sym)},
                             NULL);
    }
    section_set_content(array_at(sections, Section, table),
                        g_byte_array_free_to_bytes(g_steal_pointer(&symbols)));
    section_set_content(array_at(sections, Section, header.sh_link),
                        g_byte_array_free_to_bytes(g_steal_pointer(&names)));
}

/* The loader's tables that have an entry for each dynamic symbol. */
enum {
    SYMBOLS,
    VERSIONS,
    GNU_HASH,
    SYSV_HASH,
    TABLE_COUNT
};

/* Each repeats the name and version of an export, for a part of its code that the export misses. */
static void put_twins(const Copy *copy, GByteArray **tables, const GElf_Shdr *old_table)
{
    g_autoptr(GHashTable) named = g_hash_table_new(NULL, NULL);
    size_t number = 0;
    symbols_each (symbol, copy->image, old_table) {
        Cursor versions = cursor_over(tables[VERSIONS]->data, tables[VERSIONS]->len);
        uint64_t version = cursor_take(&versions, number++, 2) ? cursor_uint(&versions, 2) : 0;
        const NewFunction *function = copy_function_at(copy, symbol.st_value);
        if (!function || function->entry != symbol.st_value || !symbol_has_address(&symbol) ||
            ELF64_ST_TYPE(symbol.st_info) != STT_FUNC ||
            ELF64_ST_BIND(symbol.st_info) == STB_LOCAL ||
            !g_hash_table_add(named, KEY(function->entry)))
            continue;
        for (unsigned part = function->moves_pointers; part < function->fragments->len; part++) {
            symbol.st_value = new_function_fragment(function, part)->address;
            symbol.st_size = new_function_fragment(function, part)->bytes->len;
            symbol.st_shndx = (uint16_t)copy->code_section;
            g_byte_array_append(tables[SYMBOLS], (const uint8_t *)&symbol, sizeof(symbol));
            if (!versions.failed)
                bytes_put(tables[VERSIONS], version, 2);
        }
    }
}

/* They join the last chain with a hash of 0, so dladdr walks over them and lookups pass them by. */
static bool extend_gnu_hash(GByteArray *table, unsigned old_count, unsigned count)
{
    Cursor head = cursor_over(table->data, table->len);
    uint64_t buckets = cursor_u32(&head), first = cursor_u32(&head), bloom = cursor_u32(&head),
             end = 16 + 8 * bloom + 4 * (buckets + old_count - first);
    if (head.failed || first >= old_count || end != table->len)
        return !table->len;
    table->data[end - 4] &= 0xfe;
    for (unsigned i = old_count; i < count; i++)
        bytes_put(table, i + 1 == count, 4);
    return true;
}

/* In DT_HASH the added symbols join no chain, since dladdr walks the table by its count. */
static bool extend_sysv_hash(GByteArray *table, unsigned old_count, unsigned count)
{
    Cursor head = cursor_over(table->data, table->len);
    uint64_t buckets = cursor_u32(&head), chains = cursor_u32(&head);
    if (chains != old_count || 4 * (2 + buckets + chains) != table->len)
        return !table->len;
    memcpy(table->data + 4, &count, 4);
    for (unsigned i = old_count; i < count; i++)
        bytes_put(table, 0, 4);
    return true;
}

/* Linkers and debuggers read the section, and would take a second symbol of a name for the export.
 */
static Extent cut_section(Section *section, uint64_t size)
{
    if (!section)
        return (Extent){0};
    Elf64_Shdr *header = &section->header;
    Extent rest = {header->sh_addr + size, header->sh_addr + header->sh_size};
    header->sh_size = size;
    return rest;
}

void copy_add_dynamic_symbols(Copy *copy)
{
    static const uint32_t types[] = {SHT_DYNSYM, SHT_GNU_versym, SHT_GNU_HASH, SHT_HASH};
    g_autoptr(GPtrArray) owner = g_ptr_array_new_with_free_func((GDestroyNotify)g_byte_array_unref);
    Section *sections[TABLE_COUNT];
    bool can_move = true;
    for (int i = 0; i < TABLE_COUNT; i++) {
        sections[i] = sections_of_type(copy->sections, types[i]);
        g_ptr_array_add(owner, content_of(copy, copy->file, number_of_type(copy, types[i])));
        can_move &= sections[i] ? copy_can_move_table(copy, &sections[i]->header) : i != SYMBOLS;
    }
    GByteArray **tables = (GByteArray **)owner->pdata;
    unsigned old_count = tables[SYMBOLS]->len / sizeof(Elf64_Sym);
    if (!can_move || (sections[VERSIONS] && tables[VERSIONS]->len != 2 * old_count))
        return;
    put_twins(copy, tables, &sections[SYMBOLS]->header);
    unsigned count = tables[SYMBOLS]->len / sizeof(Elf64_Sym);
    if (count == old_count || !extend_gnu_hash(tables[GNU_HASH], old_count, count) ||
        !extend_sysv_hash(tables[SYSV_HASH], old_count, count))
        return;
    for (int i = 0; i < TABLE_COUNT; i++)
        if (sections[i])
            copy_move_table(copy, &sections[i]->header,
                            cursor_over(tables[i]->data, tables[i]->len));
    copy->added_symbols = cut_section(sections[SYMBOLS], old_count * sizeof(Elf64_Sym));
    copy->added_versions = cut_section(sections[VERSIONS], UINT64_C(2) * old_count);
}
