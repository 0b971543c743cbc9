#include "core/binary/elf/relocations.h"

#include "core/base/sort.h"

bool image_dynamic_entry(const Image *image, int64_t tag, uint64_t *value)
{
    GElf_Phdr header;
    if (!image_program_header(image, PT_DYNAMIC, &header))
        return false;
    Cursor entries = image_bytes_at(image, header.p_vaddr);
    for (uint64_t each; (each = cursor_u64(&entries)) != DT_NULL;) {
        uint64_t content = cursor_u64(&entries);
        if (each == (uint64_t)tag) {
            *value = content;
            return true;
        }
    }
    return false;
}

static uint64_t entry_or(const Image *image, int64_t tag, uint64_t otherwise)
{
    image_dynamic_entry(image, tag, &otherwise);
    return otherwise;
}

bool image_is_library(const Image *image)
{
    return image->header.e_type == ET_DYN && !(entry_or(image, DT_FLAGS_1, 0) & DF_1_PIE);
}

bool image_uses_musl(const Image *image)
{
    Cursor rest = image_bytes_at(image, entry_or(image, DT_STRTAB, 0)),
           names = cursor_split(&rest, entry_or(image, DT_STRSZ, 0));
    while (cursor_left(&names) && !names.failed) {
        const char *name = cursor_string(&names);
        if (g_str_equal(name, "libc.so") || g_str_has_prefix(name, "libc.musl-") ||
            g_str_equal(name, "__dls3"))
            return true;
    }
    return false;
}

const char *image_soname(const Image *image)
{
    uint64_t offset;
    if (!image_dynamic_entry(image, DT_SONAME, &offset))
        return NULL;
    Cursor name = image_bytes_at(image, entry_or(image, DT_STRTAB, 0) + offset);
    const char *soname = cursor_string(&name);
    return *soname ? soname : NULL;
}

static void read_table(Image *image, uint64_t address, uint64_t size)
{
    uint64_t symbols = entry_or(image, DT_SYMTAB, 0), names = entry_or(image, DT_STRTAB, 0);
    Cursor rest = image_bytes_at(image, address), table = cursor_split(&rest, size);
    while (cursor_left(&table) >= sizeof(Elf64_Rela)) {
        Relocation relocation = {.file_offset = (uint64_t)(table.at - image->bytes)};
        relocation.address = cursor_u64(&table);
        uint64_t info = cursor_u64(&table);
        relocation.type = (uint16_t)ELF64_R_TYPE(info);
        relocation.value = cursor_u64(&table);
        if (ELF64_R_SYM(info)) {
            Cursor symbol = image_bytes_at(image, symbols + ELF64_R_SYM(info) * sizeof(Elf64_Sym));
            Cursor name = image_bytes_at(image, names + cursor_u32(&symbol));
            uint32_t kind = cursor_u32(&symbol);
            bool defined = kind >> 16 != SHN_UNDEF;
            relocation.symbol_type = ELF64_ST_TYPE(kind);
            relocation.symbol = cursor_string(&name);
            relocation.value = defined ? relocation.value + cursor_u64(&symbol) : 0;
        }
        g_array_append_val(image->relocations, relocation);
    }
}

/* DT_RELR: an address, and then bitmaps of the words after it. Each word holds its own addend. */
static void read_packed(Image *image)
{
    Cursor rest = image_bytes_at(image, entry_or(image, DT_RELR, 0)),
           table = cursor_split(&rest, entry_or(image, DT_RELRSZ, 0));
    for (uint64_t next = 0; cursor_left(&table) >= 8;) {
        uint64_t word = cursor_u64(&table), first = word & 1 ? next : word;
        next = first + (word & 1 ? 63 * 8 : 8);
        for (uint64_t bits = word & 1 ? word >> 1 : 1; bits; bits &= bits - 1) {
            uint64_t address = first + 8 * (uint64_t)__builtin_ctzll(bits);
            Cursor stored = image_bytes_at(image, address);
            array_push(image->relocations, Relocation, address, cursor_u64(&stored), 0, NULL,
                       R_X86_64_RELATIVE, STT_NOTYPE);
        }
    }
}

GArray *image_relocations(Image *image)
{
    if (image->relocations)
        return image->relocations;
    image->relocations = array_new(Relocation);
    read_table(image, entry_or(image, DT_RELA, 0), entry_or(image, DT_RELASZ, 0));
    read_table(image, entry_or(image, DT_JMPREL, 0), entry_or(image, DT_PLTRELSZ, 0));
    read_packed(image);
    /* A static executable applies its own IFUNC relocations, which only a section locates. */
    GElf_Shdr section;
    if (!image->relocations->len) {
        if (image_section(image, ".rela.plt", &section))
            read_table(image, section.sh_addr, section.sh_size);
        if (image_section(image, ".rela.dyn", &section))
            read_table(image, section.sh_addr, section.sh_size);
    }
    array_sort_by_key(image->relocations);
    return image->relocations;
}

const Relocation *image_relocation_at(Image *image, uint64_t address)
{
    const Relocation *relocation = array_floor(image_relocations(image), address);
    return relocation && relocation->address == address ? relocation : NULL;
}

uint64_t image_pointer_at(Image *image, uint64_t address)
{
    const Relocation *relocation = image_relocation_at(image, address);
    if (relocation)
        return relocation->type == R_X86_64_IRELATIVE ? 0 : relocation->value;
    Cursor stored = image_bytes_at(image, address);
    return cursor_u64(&stored);
}

bool image_uses_origin(const Image *image)
{
    uint64_t names, entry;
    if (!image_dynamic_entry(image, DT_STRTAB, &names) ||
        !(image_dynamic_entry(image, DT_RUNPATH, &entry) ||
          image_dynamic_entry(image, DT_RPATH, &entry)))
        return false;
    Cursor search_path = image_bytes_at(image, names + entry);
    return strstr(cursor_string(&search_path), "ORIGIN") != NULL;
}
