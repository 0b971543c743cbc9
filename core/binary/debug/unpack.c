#include "core/binary/debug/unpack.h"

#include "core/base/cursor.h"

#include <errno.h>
#include <libdeflate.h>
#include <sys/mman.h>
#include <zstd.h>

enum {
    COMPRESSION_ZSTD = 2,
    MOST_EXPANSION = 4000,
    SECTION_ALIGNMENT = 8
};

typedef struct {
    GElf_Shdr header;
    uint64_t header_offset;
    uint32_t method;
    uint64_t plain_offset, plain_size;
    Cursor bytes; /* after the compression header */
} PackedSection;

static GArray *packed_sections(Elf *elf)
{
    GArray *all = array_new(PackedSection);
    size_t size = 0;
    const char *bytes = elf_rawfile(elf, &size);
    GElf_Ehdr head;
    if (!bytes || gelf_getclass(elf) != ELFCLASS64 || !gelf_getehdr(elf, &head))
        return all;
    for (Elf_Scn *each = NULL; (each = elf_nextscn(elf, each));) {
        PackedSection section = {.header_offset =
                                     head.e_shoff + elf_ndxscn(each) * sizeof(Elf64_Shdr)};
        if (!gelf_getshdr(each, &section.header) || !(section.header.sh_flags & SHF_COMPRESSED) ||
            section.header_offset > size - sizeof(Elf64_Shdr))
            continue;
        Cursor file = cursor_over(bytes, size);
        cursor_take(&file, section.header.sh_offset, 1);
        section.bytes = cursor_split(&file, section.header.sh_size);
        section.method = cursor_u32(&section.bytes);
        cursor_u32(&section.bytes);
        section.plain_size = cursor_u64(&section.bytes);
        cursor_u64(&section.bytes);
        if (section.method == ELFCOMPRESS_ZLIB || section.method == COMPRESSION_ZSTD)
            g_array_append_val(all, section);
    }
    return all;
}

bool elf_has_zstd_sections(Elf *elf)
{
    g_autoptr(GArray) sections = packed_sections(elf);
    array_each (PackedSection, section, sections)
        if (section->method == COMPRESSION_ZSTD)
            return true;
    return false;
}

static const char *method_name(const PackedSection *section)
{
    return section->method == COMPRESSION_ZSTD ? "zstd" : "zlib";
}

/* Returns NULL, or the reason why it failed. */
static const char *decompress(const PackedSection *section, uint8_t *plain)
{
    size_t size = cursor_left(&section->bytes);
    if (section->method == COMPRESSION_ZSTD) {
        size_t got = ZSTD_decompress(plain, section->plain_size, section->bytes.at, size);
        return ZSTD_isError(got)            ? ZSTD_getErrorName(got)
               : got != section->plain_size ? "it is too short"
                                            : NULL;
    }
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    if (!inflater)
        return g_strerror(ENOMEM);
    enum libdeflate_result result = libdeflate_zlib_decompress(inflater, section->bytes.at, size,
                                                               plain, section->plain_size, NULL);
    libdeflate_free_decompressor(inflater);
    return result == LIBDEFLATE_SUCCESS ? NULL : "it is damaged";
}

void unpacked_elf_free(UnpackedElf *copy)
{
    if (!copy)
        return;
    elf_end(copy->elf);
    munmap(copy->bytes, copy->size);
    g_free(copy);
}

/* Copies a file but for its compressed sections, whose pages in the copy then take no memory. */
static void copy_around(const GArray *sections, const char *file, size_t size, uint8_t *copy)
{
    size_t done = 0;
    array_each (PackedSection, section, sections)
        if (section->header.sh_offset >= done) {
            memcpy(copy + done, file + done, section->header.sh_offset - done);
            done = section->header.sh_offset + section->header.sh_size;
        }
    memcpy(copy + done, file + done, size - done);
}

/* The plain sections follow the file's own bytes, and their headers are pointed at them. */
UnpackedElf *unpacked_elf_new(Elf *elf, GError **error)
{
    size_t file_size = 0;
    const char *file = elf_rawfile(elf, &file_size);
    g_autoptr(GArray) sections = packed_sections(elf);
    size_t size = file_size;
    array_each (PackedSection, section, sections) {
        if (section->bytes.failed ||
            section->plain_size / MOST_EXPANSION > cursor_left(&section->bytes))
            return fail_null(error, "a section that is compressed with %s is damaged",
                             method_name(section));
        section->plain_offset = round_up(size, SECTION_ALIGNMENT);
        size = section->plain_offset + section->plain_size;
    }
    void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (bytes == MAP_FAILED)
        return fail_null(error, "%s", g_strerror(errno));
    g_autoptr(UnpackedElf) copy = g_new(UnpackedElf, 1);
    *copy = (UnpackedElf){NULL, bytes, size};
    copy_around(sections, file, file_size, copy->bytes);
    array_each (PackedSection, section, sections) {
        const char *reason = decompress(section, copy->bytes + section->plain_offset);
        if (reason)
            return fail_null(error, "a section that is compressed with %s cannot be unpacked (%s)",
                             method_name(section), reason);
        section->header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
        section->header.sh_offset = section->plain_offset;
        section->header.sh_size = section->plain_size;
        memcpy(copy->bytes + section->header_offset, &section->header, sizeof(section->header));
    }
    copy->elf = elf_memory(bytes, size);
    return copy->elf ? g_steal_pointer(&copy) : fail_null(error, "%s", elf_errmsg(-1));
}
