#include "core/rewrite/elf/sections.h"

#include "core/base/files.h"

enum {
    WIDEST_ALIGNMENT = 4096
};

static void section_clear(void *data)
{
    Section *section = data;
    g_free(section->name);
    g_bytes_unref(section->content);
}

GArray *sections_read(Elf *elf, const uint8_t *file, size_t size)
{
    GArray *sections = array_new(Section);
    g_array_set_clear_func(sections, section_clear);
    sections_add(sections, "", (Elf64_Shdr){0}, NULL);
    size_t names = 0;
    elf_getshdrstrndx(elf, &names);
    for (Elf_Scn *each = NULL; (each = elf_nextscn(elf, each));) {
        GElf_Shdr header = {0};
        gelf_getshdr(each, &header);
        const char *name = elf_strptr(elf, names, header.sh_name);
        Cursor rest = cursor_over(file, size);
        cursor_take(&rest, header.sh_offset, 1);
        Cursor bytes = cursor_split(&rest, header.sh_size);
        bool has_content = !(header.sh_flags & SHF_ALLOC) && header.sh_type != SHT_NOBITS;
        sections_add(sections, name ? name : "", header,
                     has_content ? g_bytes_new_static(bytes.at, cursor_left(&bytes)) : NULL);
    }
    return sections;
}

Section *sections_named(GArray *sections, const char *name)
{
    array_each (Section, section, sections)
        if (!section->is_dropped && g_str_equal(section->name, name))
            return section;
    return NULL;
}

Section *sections_of_type(GArray *sections, uint32_t type)
{
    array_each (Section, section, sections)
        if (!section->is_dropped && section->header.sh_type == type)
            return section;
    return NULL;
}

unsigned sections_add(GArray *sections, const char *name, Elf64_Shdr header, GBytes *content)
{
    return array_push(sections, Section, g_strdup(name), header, content, false)->len - 1;
}

void section_set_content(Section *section, GBytes *content)
{
    g_bytes_unref(section->content);
    section->content = content;
}

bool section_is_debug_info(const Section *section)
{
    return !(section->header.sh_flags & SHF_ALLOC) &&
           g_regex_match_simple("^\\.(z?debug_|gnu_debug(alt)?link$|gdb_index$)", section->name,
                                G_REGEX_RAW, 0);
}

/* Gives each section its new number, or 0 if it is dropped, and returns them in that order. */
static GPtrArray *renumber(GArray *sections, unsigned *numbers)
{
    unsigned loaded = 1;
    while (loaded < sections->len &&
           (array_at(sections, Section, loaded)->header.sh_flags & SHF_ALLOC))
        loaded++;
    GPtrArray *ordered = g_ptr_array_new();
    for (int is_late = 0; is_late < 2; is_late++)
        for (unsigned i = 0; i < sections->len; i++) {
            Section *section = array_at(sections, Section, i);
            if (!section->is_dropped &&
                is_late == (i >= loaded && !(section->header.sh_flags & SHF_ALLOC))) {
                numbers[i] = ordered->len;
                g_ptr_array_add(ordered, section);
            }
        }
    return ordered;
}

static void renumber_symbols(Section *table, const unsigned *numbers, unsigned count)
{
    gsize size;
    Elf64_Sym *symbols = g_bytes_unref_to_data(table->content, &size);
    for (Elf64_Sym *symbol = symbols; size && symbol < symbols + size / sizeof(*symbol); symbol++)
        if (symbol->st_shndx && symbol->st_shndx < MIN(count, SHN_LORESERVE))
            symbol->st_shndx =
                numbers[symbol->st_shndx] ? (uint16_t)numbers[symbol->st_shndx] : SHN_ABS;
    table->content = g_bytes_new_take(symbols, size);
}

static void renumber_links(Section *section, const unsigned *numbers, unsigned count)
{
    Elf64_Shdr *header = &section->header;
    header->sh_link = header->sh_link < count ? numbers[header->sh_link] : 0;
    if (header->sh_type == SHT_RELA || (header->sh_flags & SHF_INFO_LINK))
        header->sh_info = header->sh_info < count ? numbers[header->sh_info] : 0;
    if (header->sh_type == SHT_SYMTAB && section->content)
        renumber_symbols(section, numbers, count);
}

/* Some linkers keep the symbols' names in the same table, which then stays for those. */
static unsigned add_names(GArray *sections, unsigned old)
{
    bool is_shared = false;
    array_each (Section, section, sections)
        is_shared |= section->header.sh_link == old;
    if (old < sections->len && !is_shared && array_at(sections, Section, old)->content)
        array_at(sections, Section, old)->is_dropped = true;
    unsigned number = sections_add(sections, ".shstrtab",
                                   (Elf64_Shdr){.sh_type = SHT_STRTAB, .sh_addralign = 1}, NULL);
    GString *names = g_string_new(NULL);
    array_each (Section, section, sections) {
        section->header.sh_name = (uint32_t)names->len;
        if (!section->is_dropped)
            g_string_append_len(names, section->name, (gssize)strlen(section->name) + 1);
    }
    array_at(sections, Section, number)->content = g_string_free_to_bytes(names);
    return number;
}

uint64_t sections_write(GArray *sections, Elf64_Ehdr header, int fd, uint64_t offset)
{
    unsigned names = add_names(sections, header.e_shstrndx);
    g_autofree unsigned *numbers = g_new0(unsigned, sections->len);
    g_autoptr(GPtrArray) ordered = renumber(sections, numbers);
    g_autoptr(GArray) table = array_new(Elf64_Shdr);
    pointers_each (Section, section, ordered) {
        renumber_links(section, numbers, sections->len);
        Cursor bytes = section_bytes(section);
        if (section->content) {
            offset = round_up(offset, CLAMP(section->header.sh_addralign, 1, WIDEST_ALIGNMENT));
            section->header.sh_offset = offset;
            section->header.sh_size = cursor_left(&bytes);
        }
        if (!file_write_at(fd, bytes.at, cursor_left(&bytes), offset))
            return 0;
        offset += cursor_left(&bytes);
        g_array_append_val(table, section->header);
    }
    header.e_shoff = round_up(offset, 8);
    header.e_shnum = (uint16_t)table->len;
    header.e_shstrndx = (uint16_t)numbers[names];
    size_t size = table->len * sizeof(Elf64_Shdr);
    return file_write_at(fd, table->data, size, header.e_shoff) &&
                   file_write_at(fd, &header, sizeof(header), 0)
               ? header.e_shoff + size
               : 0;
}
