/* Writes the copy: the patched original, the added segment, and sections and symbols for it. */
#include "core/base/files.h"
#include "core/rewrite/copy.h"

#include <errno.h>
#include <fcntl.h>

/* What follows the added segment in the file. */
typedef struct {
    Copy *copy;
    GByteArray *bytes, *names;
    uint64_t offset;
} Tail;

/* Empty if the section does not lie within the file. */
static GByteArray *content_of(const Copy *copy, uint64_t index)
{
    GByteArray *content = g_byte_array_new();
    Elf_Scn *section = elf_getscn(copy->image->elf, index);
    GElf_Shdr header;
    if (index && gelf_getshdr(section, &header) && header.sh_offset <= copy->image->size &&
        header.sh_size <= copy->image->size - header.sh_offset)
        g_byte_array_append(content, copy->image->bytes + header.sh_offset,
                            (unsigned)header.sh_size);
    return content;
}

static uint32_t add_name(GByteArray *names, const char *name)
{
    unsigned offset = names->len;
    g_byte_array_append(names, (const uint8_t *)name, (unsigned)strlen(name) + 1);
    return offset;
}

static unsigned add_section(const Tail *tail, const char *name, Elf64_Shdr section)
{
    section.sh_name = add_name(tail->names, name);
    return g_array_append_val(tail->copy->sections, section)->len - 1;
}

/* strip keeps only what a section covers. An old one of this name steps aside. */
static void add_loaded(const Tail *tail, const char *name, Extent extent, uint64_t flags,
                       uint64_t alignment)
{
    GElf_Shdr old = {.sh_type = SHT_PROGBITS};
    g_autofree char *old_name = g_strconcat(".old", name, NULL);
    if (extent.end <= extent.start)
        return;
    if (image_section(tail->copy->image, name, &old))
        array_each (Elf64_Shdr, section, tail->copy->sections)
            if (section->sh_name == old.sh_name)
                section->sh_name = add_name(tail->names, old_name);
    add_section(tail, name,
                (Elf64_Shdr){.sh_type = SHT_PROGBITS,
                             .sh_flags = SHF_ALLOC | flags,
                             .sh_addr = extent.start,
                             .sh_offset = copy_file_offset(tail->copy, extent.start),
                             .sh_size = extent.end - extent.start,
                             .sh_addralign = alignment});
}

static void set_content(const Tail *tail, unsigned index, const GByteArray *content)
{
    Elf64_Shdr *section = array_at(tail->copy->sections, Elf64_Shdr, index);
    bytes_pad(tail->bytes, 8);
    section->sh_offset = tail->offset + tail->bytes->len;
    section->sh_size = content->len;
    g_byte_array_append(tail->bytes, content->data, content->len);
}

static unsigned find_section(const Copy *copy, uint32_t type)
{
    for (unsigned i = 0; i < copy->sections->len; i++)
        if (array_at(copy->sections, Elf64_Shdr, i)->sh_type == type)
            return i;
    return 0;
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

/* They are global, since locals must come first and relocations know symbols by their numbers. */
static void put_symbols(const Copy *copy, unsigned code_section, GByteArray *symbols,
                        GByteArray *names)
{
    /* An IFUNC's resolver has the name of what it resolves, and valgrind would take it for that. */
    g_autoptr(GHashTable) resolvers = find_resolvers(copy->image);
    pointers_each (NewFunction, function, copy->order)
        for (unsigned part = 0; part < function->fragments->len && function->symbol->name; part++) {
            g_autofree char *linked = symbol_linkage_name(function->symbol->name),
                            *name = g_strconcat(linked, part ? ".cold" : "", NULL);
            bool is_resolver = !part && g_hash_table_contains(resolvers, KEY(function->entry));
            Elf64_Sym symbol = {add_name(names, name),
                                ELF64_ST_INFO(STB_GLOBAL, is_resolver ? STT_GNU_IFUNC : STT_FUNC),
                                STV_DEFAULT,
                                (uint16_t)code_section,
                                new_function_fragment(function, part)->address,
                                new_function_fragment(function, part)->bytes->len};
            g_byte_array_append(symbols, (const uint8_t *)&symbol, sizeof(symbol));
        }
}

/* A stripped file gets a table that starts as its dynamic one, since perf reads only one of them.
 */
static void add_symbols(const Tail *tail, unsigned code_section)
{
    Copy *copy = tail->copy;
    unsigned table = find_section(copy, SHT_SYMTAB),
             source = table ? table : find_section(copy, SHT_DYNSYM);
    Elf64_Shdr header = *array_at(copy->sections, Elf64_Shdr, source);
    g_autoptr(GByteArray) symbols = content_of(copy, source),
                          names = content_of(copy, header.sh_link);
    unsigned before = symbols->len;
    put_symbols(copy, code_section, symbols, names);
    if (!before || symbols->len == before || header.sh_link >= code_section ||
        header.sh_link == copy->image->header.e_shstrndx)
        return;
    if (!table) {
        header.sh_link =
            add_section(tail, ".strtab", (Elf64_Shdr){.sh_type = SHT_STRTAB, .sh_addralign = 1});
        table = add_section(tail, ".symtab",
                            (Elf64_Shdr){.sh_type = SHT_SYMTAB,
                                         .sh_link = header.sh_link,
                                         .sh_info = header.sh_info,
                                         .sh_addralign = 8,
                                         .sh_entsize = sizeof(Elf64_Sym)});
    }
    set_content(tail, table, symbols);
    set_content(tail, header.sh_link, names);
}

static void add_origins(const Tail *tail)
{
    const Copy *copy = tail->copy;
    const BuildId *id = &copy->image->build_id;
    OriginsHeader header = {copy->code.start, copy->code.end, copy->survey->lowest,
                            .build_id_size = id->size};
    memcpy(header.build_id, id->bytes, id->size);
    g_autoptr(GByteArray) content =
        g_byte_array_append(g_byte_array_new(), (const uint8_t *)&header, sizeof(header));
    for (unsigned part = 0; part < 2; part++)
        pointers_each (NewFunction, function, copy->order)
            if (part < function->fragments->len)
                array_each (Origin, origin, new_function_fragment(function, part)->origins) {
                    bytes_put(content,
                              new_function_fragment(function, part)->address - copy->base +
                                  origin->offset,
                              4);
                    bytes_put(content, origin->old_offset, 4);
                }
    set_content(tail,
                add_section(tail, ORIGINS_SECTION,
                            (Elf64_Shdr){.sh_type = SHT_PROGBITS, .sh_addralign = 8}),
                content);
}

static void add_maker(const Tail *tail)
{
    g_autofree char *text =
        g_strconcat("uopscope " UOPSCOPE_VERSION ": ", tail->copy->purpose, NULL);
    g_autoptr(GByteArray) content = g_byte_array_new();
    add_name(content, text);
    set_content(
        tail,
        add_section(tail, MAKER_SECTION, (Elf64_Shdr){.sh_type = SHT_PROGBITS, .sh_addralign = 1}),
        content);
}

/* The added sections that are loaded, from `first` up to `after`, go to Copy.code_section. */
typedef struct {
    unsigned place, first, after;
} Renumbering;

static unsigned renumbered(Renumbering how, unsigned number)
{
    return number < how.place || number >= how.after ? number
           : number < how.first                      ? number + how.after - how.first
                                                     : number - how.first + how.place;
}

static void renumber_symbols(const Tail *tail, Renumbering how, const Elf64_Shdr *table)
{
    bool is_added = table->sh_offset >= tail->offset;
    uint8_t *file = is_added ? tail->bytes->data : tail->copy->file;
    uint64_t size = is_added ? tail->bytes->len : tail->copy->image->size,
             start = table->sh_offset - (is_added ? tail->offset : 0);
    for (uint64_t at = 0;
         start < size && at + sizeof(Elf64_Sym) <= MIN(table->sh_size, size - start);
         at += sizeof(Elf64_Sym)) {
        Elf64_Sym symbol;
        memcpy(&symbol, file + start + at, sizeof(symbol));
        symbol.st_shndx = (uint16_t)renumbered(how, symbol.st_shndx);
        memcpy(file + start + at, &symbol, sizeof(symbol));
    }
}

/* strip does not renumber dynamic symbols, so their sections must come before all that it drops. */
static void put_loaded_first(const Tail *tail, Renumbering how, Elf64_Ehdr *header)
{
    GArray *sections = tail->copy->sections;
    g_autoptr(GArray) before = g_array_copy(sections);
    for (unsigned i = 0; i < before->len; i++) {
        Elf64_Shdr section = *array_at(before, Elf64_Shdr, i);
        section.sh_link = renumbered(how, section.sh_link);
        if (section.sh_type == SHT_RELA || (section.sh_flags & SHF_INFO_LINK))
            section.sh_info = renumbered(how, section.sh_info);
        if (section.sh_type == SHT_SYMTAB)
            renumber_symbols(tail, how, &section);
        *array_at(sections, Elf64_Shdr, renumbered(how, i)) = section;
    }
    header->e_shstrndx = (uint16_t)renumbered(how, header->e_shstrndx);
}

static void add_sections(const Tail *tail, CopyDetail detail, Elf64_Ehdr *header)
{
    Copy *copy = tail->copy;
    unsigned code_section = copy->sections->len;
    add_loaded(tail, MOVED_CODE_SECTION, copy->code, SHF_EXECINSTR, LINE_BYTES);
    add_loaded(tail, MOVED_TABLES_SECTION, copy->tables, 0, 8);
    add_loaded(tail, ".gcc_except_table.uopscope", copy->exception_tables, 0, 4);
    add_loaded(tail, ".eh_frame", copy->frames, 0, 8);
    add_loaded(tail, ".eh_frame_hdr", copy->frame_index, 0, 4);
    Renumbering how = {copy->code_section, code_section, copy->sections->len};
    if (detail == COPY_WITH_ORIGINS) {
        add_symbols(tail, code_section);
        add_origins(tail);
    }
    add_maker(tail);
    set_content(tail, header->e_shstrndx, tail->names);
    put_loaded_first(tail, how, header);
    bytes_pad(tail->bytes, 8);
    header->e_shoff = tail->offset + tail->bytes->len;
    header->e_shnum = (uint16_t)copy->sections->len;
    g_byte_array_append(tail->bytes, (const uint8_t *)copy->sections->data,
                        copy->sections->len * (unsigned)sizeof(Elf64_Shdr));
}

/* A copy is another binary, and must not be taken for the original by us or by perf. */
static void change_build_id(const Copy *copy)
{
    const BuildId *id = &copy->image->build_id;
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_MD5);
    g_checksum_update(sum, id->bytes, id->size);
    g_checksum_update(sum, copy->segment->data, copy->segment->len);
    uint8_t digest[16];
    g_checksum_get_digest(sum, digest, &(gsize){sizeof(digest)});
    /* A note that made way for the program headers is there twice. */
    uint8_t *stored = copy->file, *end = stored + copy->image->size;
    for (; id->size >= 8 && (stored = memmem(stored, (size_t)(end - stored), id->bytes, id->size));
         stored += id->size)
        memcpy(stored, digest, MIN(sizeof(digest), id->size));
}

bool copy_write(Copy *copy, CopyDetail detail, const char *path, GError **error)
{
    const Image *image = copy->image;
    if (copy->damage)
        return fail(error,
                    "it is damaged at offset %" PRIu64
                    ": a function or pointer lies in its headers; build it again",
                    copy->damage - 1);
    change_build_id(copy);
    Elf64_Ehdr header;
    memcpy(&header, copy->file, sizeof(header));
    header.e_phnum = (uint16_t)copy->headers->len;
    g_autoptr(GByteArray) bytes = g_byte_array_new(), names = content_of(copy, header.e_shstrndx);
    Tail tail = {copy, bytes, names, round_up(copy_file_offset(copy, copy_here(copy)), 8)};
    add_sections(&tail, detail, &header);
    /* It stays where it was and ends the file too, since a program may count from either end. */
    Cursor appended = image_appended_data(image);
    uint64_t end =
        MAX(tail.offset + bytes->len, header.e_phoff + header.e_phnum * sizeof(Elf64_Phdr));
    auto_fd int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0755);
    return (fd >= 0 && file_write_at(fd, copy->file, image->size, 0) &&
            file_write_at(fd, &header, sizeof(header), 0) &&
            file_write_at(fd, copy->headers->data, header.e_phnum * sizeof(Elf64_Phdr),
                          header.e_phoff) &&
            file_write_at(fd, copy->segment->data, copy->segment->len,
                          copy_file_offset(copy, copy->base)) &&
            file_write_at(fd, bytes->data, bytes->len, tail.offset) &&
            file_write_at(fd, appended.at, cursor_left(&appended), end)) ||
           fail(error, "cannot write %s: %s", path, g_strerror(errno));
}
