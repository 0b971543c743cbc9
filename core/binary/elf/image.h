/* An x86-64 ELF executable or shared library. Addresses are ELF virtual addresses. */
#pragma once

#include "core/base/build_id.h"
#include "core/base/cursor.h"
#include "core/binary/jit/jitdump.h"

#include <elfutils/libdwfl.h>
#include <gelf.h>
#include <sys/stat.h>

typedef struct {
    uint64_t address, memory_size, offset, file_size;
    bool executable, writable;
} Segment;

typedef struct DebugFiles DebugFiles;
typedef struct SourceIndex SourceIndex;

typedef struct {
    char *path;
    struct stat status;
    Elf *elf;
    GElf_Ehdr header;
    const uint8_t *bytes; /* the whole file */
    size_t size;
    GArray *segments; /* Segment */
    BuildId build_id;
    Cursor origins;            /* empty unless it is a copy of ours; see origins.h */
    GArray *unlinked_sections; /* NULL unless it was made of objects; see objects.h */
    GPtrArray *unread_members; /* likewise: a clause for each, with its name and the reason */

    /* NULL unless it is generated code; see jit_image.h. */
    JitDump *dump;
    GArray *generated; /* JitCode by start */

    /* These are read on first use. */
    DebugFiles *debug;
    SourceIndex *sources;
    bool lacks_descriptors; /* to look for its debug file */
    GArray *functions, *objects, *labels, *relocations;
} Image;

/* Cheap: symbols and debug information are read when first asked for. Keeps no descriptor. */
Image *image_open(const char *path, GError **error);
void image_free(Image *image);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Image, image_free)

/* The address of a byte of code, by the executable segment that holds it. */
bool image_address_of(const Image *image, uint64_t file_offset, uint64_t *address);

const Segment *image_segment_at(const Image *image, uint64_t address);

/* The bytes from an address to the end of its segment; failed if the file has none there. */
Cursor image_bytes_at(const Image *image, uint64_t address);

bool image_section(const Image *image, const char *name, GElf_Shdr *section);
const char *image_section_name(const Image *image, const GElf_Shdr *section);

/* The section's bytes in the file; failed if it has none there. */
Cursor image_section_bytes(const Image *image, const GElf_Shdr *section);

/* Walks the section headers, without the null one. `break` only ends the present turn. */
#define sections_each(header, image)                                                               \
    for (Elf_Scn *header##_at = NULL; (header##_at = elf_nextscn((image)->elf, header##_at));)     \
        for (GElf_Shdr header, *header##_once = gelf_getshdr(header##_at, &header); header##_once; \
             header##_once = NULL)

/* Walks a section's symbols; there are none unless it is a symbol table. */
#define symbols_each(symbol, image, section)                                                       \
    for (Cursor symbol##_at = image_section_bytes(image, section);                                 \
         ((section)->sh_type == SHT_SYMTAB || (section)->sh_type == SHT_DYNSYM) &&                 \
         cursor_left(&symbol##_at) >= sizeof(Elf64_Sym);                                           \
         symbol##_at.at += sizeof(Elf64_Sym))                                                      \
        for (Elf64_Sym symbol, *symbol##_once = memcpy(&symbol, symbol##_at.at, sizeof(symbol));   \
             symbol##_once; symbol##_once = NULL)

static inline bool symbol_has_address(const Elf64_Sym *symbol)
{
    return symbol->st_shndx != SHN_UNDEF && symbol->st_shndx < SHN_LORESERVE &&
           ELF64_ST_TYPE(symbol->st_info) != STT_TLS;
}

static inline bool symbol_is_function(const Elf64_Sym *symbol)
{
    return symbol_has_address(symbol) && (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC ||
                                          ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC);
}

/* The bytes after all segments and sections, such as a self-extractor's archive. */
Cursor image_appended_data(const Image *image);

/* How much of the file's start the program headers describe. */
uint64_t image_loaded_size(const Image *image);

bool image_program_header(const Image *image, uint32_t type, GElf_Phdr *header);

/*
 * A digest of the code, which identifies a file without a build-id. Stripping does not change it.
 */
char *image_code_digest(const Image *image);
