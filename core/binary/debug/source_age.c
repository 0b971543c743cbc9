#include "core/binary/debug/source_age.h"

#include "core/binary/debug/debug_files.h"

#include <dwarf.h>

enum {
    MD5_BYTES = 16
};

/* Consumes one value of a line table's header. */
static Cursor take_value(Cursor *table, uint64_t form, size_t offset_size)
{
    switch (form) {
    case DW_FORM_string:
        cursor_string(table);
        break;
    case DW_FORM_udata:
        cursor_leb128(table, false);
        break;
    case DW_FORM_line_strp:
    case DW_FORM_strp:
        return cursor_split(table, offset_size);
    case DW_FORM_data16:
        return cursor_split(table, MD5_BYTES);
    default:
        cursor_take(table, UINT64_MAX, 1);
    }
    return cursor_over("", 0);
}

/* Consumes a list of directories or files. Returns the checksum of one entry, or NULL. */
static const uint8_t *take_list(Cursor *table, size_t offset_size, uint64_t wanted)
{
    unsigned columns = cursor_u8(table);
    const Cursor formats = *table;
    for (unsigned i = 0; i < 2 * columns; i++)
        cursor_leb128(table, false);
    uint64_t rows = cursor_leb128(table, false);
    for (uint64_t row = 0; row < rows && columns && !table->failed; row++) {
        Cursor format = formats;
        for (unsigned column = 0; column < columns; column++) {
            uint64_t content = cursor_leb128(&format, false);
            Cursor value = take_value(table, cursor_leb128(&format, false), offset_size);
            if (row == wanted && content == DW_LNCT_MD5 && cursor_left(&value) == MD5_BYTES)
                return value.at;
        }
    }
    return NULL;
}

/* libdw reads these checksums, but does not give them out. */
static const uint8_t *checksum_at(Image *image, uint64_t address)
{
    enum {
        BYTES_BEFORE_OPCODE_BASE = 5
    };
    uint64_t offset, file;
    if (!image_line_table_at(image, address, &offset, &file))
        return NULL;
    Cursor table = dwarf_section_bytes(image_dwarf(image), "line");
    cursor_take(&table, offset, 1);
    size_t offset_size = cursor_u32(&table) == UINT32_MAX ? 8 : 4;
    cursor_take(&table, offset_size == 8, 8);
    if (cursor_uint(&table, 2) != 5)
        return NULL;
    cursor_take(&table, 2 + offset_size + BYTES_BEFORE_OPCODE_BASE, 1);
    cursor_take(&table, cursor_u8(&table) - 1U, 1);
    take_list(&table, offset_size, UINT64_MAX);
    return take_list(&table, offset_size, file);
}

SourceAge source_age(Image *image, uint64_t address, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return SOURCE_CURRENT;
    const uint8_t *built = checksum_at(image, address);
    g_autoptr(GMappedFile) file = built ? g_mapped_file_new(path, FALSE, NULL) : NULL;
    if (!file) {
        const struct timespec *source = &status.st_mtim, *binary = &image->status.st_mtim;
        return (source->tv_sec == binary->tv_sec ? source->tv_nsec > binary->tv_nsec
                                                 : source->tv_sec > binary->tv_sec)
                   ? SOURCE_NEWER
                   : SOURCE_CURRENT;
    }
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_MD5);
    g_checksum_update(sum, (const uint8_t *)g_mapped_file_get_contents(file),
                      (gssize)g_mapped_file_get_length(file));
    uint8_t now[MD5_BYTES];
    g_checksum_get_digest(sum, now, &(gsize){sizeof(now)});
    return memcmp(now, built, sizeof(now)) == 0 ? SOURCE_CURRENT : SOURCE_CHANGED;
}
