#include "core/binary/debug/zstd_sections.h"

#include "core/base/cursor.h"
#include "core/base/files.h"

#include <errno.h>
#include <sys/mman.h>
#include <zstd.h>

enum {
    COMPRESSION_ZSTD = 2,
    MOST_EXPANSION = 4000
};

/* Gives the section's header, and its bytes after the compression header. */
static bool is_packed(Elf *elf, Elf_Scn *section, GElf_Shdr *header, Cursor *packed)
{
    size_t size = 0;
    const char *bytes = elf_rawfile(elf, &size);
    if (!bytes || gelf_getclass(elf) != ELFCLASS64 || !gelf_getshdr(section, header) ||
        !(header->sh_flags & SHF_COMPRESSED))
        return false;
    Cursor file = cursor_over(bytes, size);
    cursor_take(&file, header->sh_offset, 1);
    *packed = cursor_split(&file, header->sh_size);
    return cursor_u32(packed) == COMPRESSION_ZSTD;
}

bool zstd_sections_exist(Elf *elf)
{
    GElf_Shdr header;
    Cursor packed;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (is_packed(elf, section, &header, &packed))
            return true;
    return false;
}

/* Appends the plain bytes at `*end`, and makes the header describe them. */
static bool unpack(Cursor packed, GElf_Shdr *header, int fd, uint64_t *end, GError **error)
{
    cursor_u32(&packed);
    uint64_t size = cursor_u64(&packed);
    cursor_u64(&packed);
    if (packed.failed || size / MOST_EXPANSION > cursor_left(&packed))
        return fail(error, "a section that is compressed with zstd is damaged");
    g_autofree uint8_t *plain = g_malloc(size + 1);
    size_t got = ZSTD_decompress(plain, size, packed.at, cursor_left(&packed));
    if (got != size)
        return fail(error, "a section that is compressed with zstd cannot be unpacked (%s)",
                    ZSTD_isError(got) ? ZSTD_getErrorName(got) : "it is too short");
    header->sh_flags &= ~(uint64_t)SHF_COMPRESSED;
    header->sh_offset = round_up(*end, 8);
    header->sh_size = size;
    *end = header->sh_offset + size;
    return file_write_at(fd, plain, size, header->sh_offset) ||
           fail(error, "%s", g_strerror(errno));
}

int zstd_sections_unpack(Elf *elf, GError **error)
{
    size_t size = 0;
    const char *bytes = elf_rawfile(elf, &size);
    GElf_Ehdr file;
    auto_fd int fd = memfd_create("unpacked", MFD_CLOEXEC);
    bool written = fd >= 0 && gelf_getehdr(elf, &file) && file_write_at(fd, bytes, size, 0);
    uint64_t end = size;
    for (Elf_Scn *section = NULL; written && (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        Cursor packed;
        if (!is_packed(elf, section, &header, &packed))
            continue;
        if (!unpack(packed, &header, fd, &end, error))
            return -1;
        written = file_write_at(fd, &header, sizeof(header),
                                file.e_shoff + elf_ndxscn(section) * sizeof(header));
    }
    return written || fail(error, "%s", g_strerror(errno)) ? g_steal_fd(&fd) : -1;
}
