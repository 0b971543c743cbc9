/* Sections are joined by kind, so the result has code, its tables, symbols and debug information.
 */
#include "core/binary/elf/objects.h"

#include "core/base/files.h"
#include "core/binary/debug/unpack.h"
#include "core/binary/elf/archive.h"

#include <ar.h>
#include <errno.h>

enum {
    CODE_ADDRESS = 0x1000,
    DATA_ADDRESS = 0x40000000,
    ELSEWHERE = 0x7f000000, /* the address of undefined and omitted symbols */
    LARGEST_PART = 0x3f000000,
    SECTION_ALIGNMENT = 64,
};

/* The older way to compress a section marks it by its name. */
static const char GNU_COMPRESSED[] = ".zdebug_";

static const char BUILT_FOR_LTO[] = "was built with -flto, and has no code before the link";

/* The sections of the result. Those of debug information follow. */
enum {
    PART_NONE,
    PART_CODE,
    PART_DATA,
    PART_SYMBOLS,
    PART_NAMES,
    FIXED_PARTS
};

typedef struct {
    uint64_t address, alignment;
} CodeSection;

typedef struct {
    Elf64_Shdr header;
    GByteArray *bytes;
} Part;

typedef struct {
    GArray *parts;       /* Part */
    GArray *sections;    /* CodeSection */
    GHashTable *defined; /* the global names so far; inline functions come once for each user */
    GPtrArray *unread;   /* as in Image */
} Link;

/* Where one section of an object went. */
typedef struct {
    unsigned part;
    uint64_t offset, size;
} Position;

static Part *part_at(const Link *link, unsigned index)
{
    return array_at(link->parts, Part, index);
}

static uint32_t add_name(const Link *link, const char *name)
{
    GByteArray *names = part_at(link, PART_NAMES)->bytes;
    uint32_t offset = names->len;
    g_byte_array_append(names, (const uint8_t *)name, (unsigned)strlen(name) + 1);
    return offset;
}

static unsigned debug_part(const Link *link, const char *name)
{
    const char *names = (const char *)part_at(link, PART_NAMES)->bytes->data;
    for (unsigned i = FIXED_PARTS; i < link->parts->len; i++)
        if (g_str_equal(names + part_at(link, i)->header.sh_name, name))
            return i;
    uint32_t offset = add_name(link, name);
    array_push(link->parts, Part, {offset, SHT_PROGBITS, .sh_addralign = 1}, g_byte_array_new());
    return link->parts->len - 1;
}

static void align(GByteArray *bytes)
{
    static const uint8_t zeros[SECTION_ALIGNMENT];
    g_byte_array_append(bytes, zeros, -bytes->len % SECTION_ALIGNMENT);
}

static unsigned part_for(const Link *link, const GElf_Shdr *header, const char *name)
{
    if (header->sh_flags & SHF_EXECINSTR)
        return PART_CODE;
    if ((header->sh_flags & (SHF_ALLOC | SHF_WRITE)) == SHF_ALLOC)
        return PART_DATA;
    g_autofree char *plain =
        g_str_has_prefix(name, GNU_COMPRESSED) ? g_strconcat(".", name + 2, NULL) : g_strdup(name);
    return g_str_has_prefix(plain, ".debug_") ? debug_part(link, plain) : PART_NONE;
}

static bool place_section(const Link *link, Elf *object, Elf_Scn *section, Position *position,
                          GError **error)
{
    GElf_Shdr header;
    size_t names;
    if (!gelf_getshdr(section, &header) || header.sh_type != SHT_PROGBITS ||
        elf_getshdrstrndx(object, &names) != 0)
        return true;
    const char *name = elf_strptr(object, names, header.sh_name);
    name = name ? name : "";
    unsigned part = part_for(link, &header, name);
    if (!part || !header.sh_size)
        return true;
    int unpacked = header.sh_flags & SHF_COMPRESSED         ? elf_compress(section, 0, 0)
                   : g_str_has_prefix(name, GNU_COMPRESSED) ? elf_compress_gnu(section, 0, 0)
                                                            : 0;
    const Elf_Data *data = unpacked < 0 ? NULL : elf_getdata(section, NULL);
    if (!data)
        return fail(error, "its section %s is damaged (%s); build it again", name, elf_errmsg(-1));
    if (!data->d_buf || !data->d_size)
        return true;
    GByteArray *bytes = part_at(link, part)->bytes;
    if (data->d_size > LARGEST_PART - bytes->len || link->parts->len >= SHN_LORESERVE)
        return fail(error, "there is too much to read unlinked; name the linked file");
    if (part < FIXED_PARTS)
        align(bytes);
    *position = (Position){part, bytes->len, data->d_size};
    if (part == PART_CODE)
        array_push(link->sections, CodeSection, CODE_ADDRESS + bytes->len,
                   UINT64_C(1) << (g_bit_storage(header.sh_addralign) - 1));
    g_byte_array_append(bytes, data->d_buf, (unsigned)data->d_size);
    return true;
}

typedef struct {
    Elf *elf;
    GArray *position; /* Position, by section */
    Elf_Data *symbols, *indices;
    size_t names;
} Object;

static const Position *position_of(const Object *object, size_t section)
{
    return array_at(object->position, Position, section < object->position->len ? section : 0);
}

static uint64_t address_of(const Link *link, const Position *position, uint64_t offset)
{
    return position->part
               ? part_at(link, position->part)->header.sh_addr + position->offset + offset
               : ELSEWHERE;
}

/* Reads a symbol and turns its value into an address. NULL if there is no such symbol. */
static const Position *read_symbol(const Link *link, const Object *object, size_t index,
                                   GElf_Sym *symbol)
{
    GElf_Word section = 0;
    if (!gelf_getsymshndx(object->symbols, object->indices, (int)index, symbol, &section))
        return NULL;
    const Position *position =
        position_of(object, symbol->st_shndx < SHN_LORESERVE ? symbol->st_shndx
                            : symbol->st_shndx == SHN_XINDEX ? section
                                                             : 0);
    symbol->st_value = address_of(link, position, symbol->st_value);
    return position;
}

static void add_symbols(const Link *link, const Object *object)
{
    GElf_Sym symbol;
    const Position *position;
    for (size_t i = 1; (position = read_symbol(link, object, i, &symbol)); i++) {
        const char *name = elf_strptr(object->elf, object->names, symbol.st_name);
        if (position->part != PART_CODE || !name || !*name ||
            (GELF_ST_BIND(symbol.st_info) == STB_WEAK &&
             !g_hash_table_add(link->defined, g_strdup(name))))
            continue;
        symbol.st_name = add_name(link, name);
        symbol.st_shndx = PART_CODE;
        g_byte_array_append(part_at(link, PART_SYMBOLS)->bytes, (const uint8_t *)&symbol,
                            sizeof(symbol));
    }
}

static void relocate(const Link *link, const Object *object, const Position *target,
                     Elf_Data *table)
{
    GElf_Rela entry;
    GElf_Sym symbol;
    for (int i = 0; target->part && gelf_getrela(table, i, &entry); i++) {
        uint64_t type = GELF_R_TYPE(entry.r_info), size = type == R_X86_64_64 ? 8 : 4;
        bool is_relative = type == R_X86_64_PC32 || type == R_X86_64_PLT32;
        if (!(is_relative || type == R_X86_64_64 || type == R_X86_64_32 || type == R_X86_64_32S) ||
            target->size < size || entry.r_offset > target->size - size ||
            !read_symbol(link, object, GELF_R_SYM(entry.r_info), &symbol))
            continue;
        uint64_t value = symbol.st_value + (uint64_t)entry.r_addend -
                         (is_relative ? address_of(link, target, entry.r_offset) : 0);
        memcpy(part_at(link, target->part)->bytes->data + target->offset + entry.r_offset, &value,
               size);
    }
}

static bool is_object(Elf *elf)
{
    GElf_Ehdr header;
    return gelf_getehdr(elf, &header) && header.e_type == ET_REL && header.e_machine == EM_X86_64 &&
           header.e_ident[EI_CLASS] == ELFCLASS64;
}

/* gcc marks an object that holds only its intermediate code. */
static bool is_slim(const Object *object)
{
    GElf_Sym symbol;
    for (int i = 1; gelf_getsym(object->symbols, i, &symbol); i++)
        if (g_strcmp0(elf_strptr(object->elf, object->names, symbol.st_name), "__gnu_lto_slim") ==
            0)
            return true;
    return false;
}

static void leave_unread(const Link *link, const char *name, const char *why)
{
    g_ptr_array_add(link->unread, g_strdup_printf("%s %s", name, why));
}

static bool add_sections(const Link *link, Elf *elf, const char *name, GError **error)
{
    g_autoptr(GArray) position = g_array_set_size(array_new(Position), 1);
    Object object = {elf, position, NULL, NULL, 0};
    unsigned earlier_code = link->sections->len;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        g_array_set_size(position, position->len + 1);
        if (!place_section(link, elf, section, array_at(position, Position, position->len - 1),
                           error))
            return false;
        if (!gelf_getshdr(section, &header))
            continue;
        if (header.sh_type == SHT_SYMTAB_SHNDX)
            object.indices = elf_getdata(section, NULL);
        if (header.sh_type == SHT_SYMTAB) {
            object.symbols = elf_getdata(section, NULL);
            object.names = header.sh_link;
        }
    }
    if (is_slim(&object))
        leave_unread(link, name, BUILT_FOR_LTO);
    else if (!object.symbols && link->sections->len > earlier_code)
        leave_unread(link, name, "has no symbols");
    add_symbols(link, &object);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_RELA)
            relocate(link, &object, position_of(&object, header.sh_info),
                     elf_getdata(section, NULL));
    return true;
}

static bool add_object(const Link *link, Elf *elf, const char *name, GError **error)
{
    /* libelf takes a file whose table of sections is cut off for one that has none. */
    if (!elf_nextscn(elf, NULL))
        return fail(error, "it is cut short or damaged; copy or build it again");
    if (!elf_has_zstd_sections(elf))
        return add_sections(link, elf, name, error);
    g_autoptr(UnpackedElf) plain = unpacked_elf_new(elf, error);
    return plain && add_sections(link, plain->elf, name, error);
}

static bool add_member(const Link *link, Elf *member, GError **error)
{
    const Elf_Arhdr *header = elf_getarhdr(member);
    const char *name = header ? header->ar_name : "a member";
    size_t size = 0;
    const char *bytes = elf_rawfile(member, &size);
    if (is_object(member)) {
        bool added = add_object(link, member, name, error);
        g_prefix_error(error, "%s: ", name);
        return added;
    }
    if (size)
        leave_unread(link, name,
                     bytes && size >= 4 && memcmp(bytes, "BC\xc0\xde", 4) == 0
                         ? BUILT_FOR_LTO
                         : "is not an x86-64 object");
    return true;
}

static bool add_members(const Link *link, int fd, Elf *archive, GError **error)
{
    g_autoptr(GArray) offsets = archive_members(archive, error);
    if (!offsets)
        return false;
    array_each (size_t, offset, offsets) {
        g_autoptr(Elf) member = elf_rand(archive, *offset) == *offset
                                    ? elf_begin(fd, ELF_C_READ_MMAP_PRIVATE, archive)
                                    : NULL;
        if (!member)
            return fail(error, "its member at offset %zu is damaged (%s); copy or build it again",
                        *offset, elf_errmsg(-1));
        if (!add_member(link, member, error))
            return false;
    }
    return true;
}

static void link_clear(Link *link)
{
    array_each (Part, part, link->parts)
        g_byte_array_unref(part->bytes);
    g_array_unref(link->parts);
    g_clear_pointer(&link->sections, g_array_unref);
    g_hash_table_unref(link->defined);
    g_clear_pointer(&link->unread, g_ptr_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Link, link_clear)

static Link link_new(void)
{
    static const struct {
        const char *name;
        Elf64_Shdr header;
    } fixed[FIXED_PARTS] = {
        {"", {0}},
        {".text", {0, SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR, .sh_addr = CODE_ADDRESS}},
        {".rodata", {0, SHT_PROGBITS, SHF_ALLOC, .sh_addr = DATA_ADDRESS}},
        {".symtab",
         {0, SHT_SYMTAB, .sh_link = PART_NAMES, .sh_info = 1, .sh_entsize = sizeof(Elf64_Sym)}},
        {".strtab", {.sh_type = SHT_STRTAB}},
    };
    Link link = {array_new(Part), array_new(CodeSection),
                 g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                 g_ptr_array_new_with_free_func(g_free)};
    for (unsigned i = 0; i < FIXED_PARTS; i++)
        array_push(link.parts, Part, fixed[i].header, g_byte_array_new());
    for (unsigned i = 0; i < FIXED_PARTS; i++)
        part_at(&link, i)->header.sh_name = add_name(&link, fixed[i].name);
    g_byte_array_append(part_at(&link, PART_SYMBOLS)->bytes, (const uint8_t *)&(Elf64_Sym){0},
                        sizeof(Elf64_Sym));
    return link;
}

static bool write_link(const Link *link, int fd)
{
    struct {
        Elf64_Ehdr file;
        Elf64_Phdr segments[PART_DATA];
    } head = {.file = {{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                       ET_EXEC,
                       EM_X86_64,
                       EV_CURRENT,
                       0,
                       sizeof(Elf64_Ehdr),
                       sizeof(head),
                       0,
                       sizeof(Elf64_Ehdr),
                       sizeof(Elf64_Phdr),
                       PART_DATA,
                       sizeof(Elf64_Shdr),
                       (uint16_t)link->parts->len,
                       PART_NAMES}};
    uint64_t end = sizeof(head) + link->parts->len * sizeof(Elf64_Shdr);
    for (unsigned i = PART_CODE; i < link->parts->len; i++) {
        Part *part = part_at(link, i);
        Elf64_Shdr *header = &part->header;
        header->sh_offset = round_up(end, SECTION_ALIGNMENT);
        header->sh_size = part->bytes->len;
        end = header->sh_offset + header->sh_size;
        if (i <= PART_DATA)
            head.segments[i - PART_CODE] =
                (Elf64_Phdr){PT_LOAD,           PF_R | (i == PART_CODE ? PF_X : 0),
                             header->sh_offset, header->sh_addr,
                             header->sh_addr,   header->sh_size,
                             header->sh_size,   1};
        if (!file_write_at(fd, part->bytes->data, part->bytes->len, header->sh_offset) ||
            !file_write_at(fd, header, sizeof(*header), sizeof(head) + i * sizeof(*header)))
            return false;
    }
    return file_write_at(fd, &head, sizeof(head), 0);
}

static Image *open_linked(const char *path, int input, Elf *elf, GError **error)
{
    g_auto(Link) link = link_new();
    if (!(is_object(elf) ? add_object(&link, elf, "it", error)
                         : add_members(&link, input, elf, error))) {
        g_prefix_error(error, "cannot read %s: ", path);
        return NULL;
    }
    if (part_at(&link, PART_SYMBOLS)->bytes->len == sizeof(Elf64_Sym))
        return fail_null(
            error, "%s holds no x86-64 function that has a symbol%s%s; name the linked file", path,
            link.unread->len ? ": " : "", link.unread->len ? (char *)link.unread->pdata[0] : "");
    auto_fd int fd = file_open_scratch(error);
    if (fd < 0)
        return NULL;
    if (!write_link(&link, fd))
        return fail_null(error, "cannot write to %s: %s; set TMPDIR", g_get_tmp_dir(),
                         g_strerror(errno));
    g_autofree char *linked = g_strdup_printf("/proc/self/fd/%d", fd);
    Image *image = image_open(linked, error);
    if (image) {
        g_free(image->path);
        image->path = g_strdup(path);
        image->unlinked_sections = g_steal_pointer(&link.sections);
        image->unread_members = g_steal_pointer(&link.unread);
    }
    return image;
}

Image *image_open_any(const char *path, GError **error)
{
    auto_fd int fd = file_open_regular(path, &(struct stat){0}, error);
    if (fd < 0)
        return NULL;
    char magic[SARMAG];
    if (pread(fd, magic, SARMAG, 0) == SARMAG && memcmp(magic, "!<thin>\n", SARMAG) == 0)
        return fail_null(error, "%s is a thin archive; name the objects that it lists", path);
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP_PRIVATE, NULL);
    Image *image = elf_kind(elf) == ELF_K_AR || is_object(elf) ? open_linked(path, fd, elf, error)
                                                               : image_open(path, error);
    elf_end(elf);
    return image;
}

uint64_t image_alignment_at(const Image *image, uint64_t address)
{
    const CodeSection *section =
        image->unlinked_sections ? array_floor(image->unlinked_sections, address) : NULL;
    return section ? section->alignment : UINT64_MAX;
}
