#include "core/binary/elf/archive.h"

#include "core/base/cursor.h"

#include <ar.h>

/* The index of symbols is "/" or "/SYM64/", the table of long names "//", and such a name "/12". */
static bool is_table(const struct ar_hdr *header)
{
    return header->ar_name[0] == '/' && !g_ascii_isdigit(header->ar_name[1]);
}

/* An archive cut between two members looks whole, except that its index points past the end. */
static bool index_points_beyond(Elf *archive, size_t size)
{
    size_t count = 0;
    const Elf_Arsym *symbols = elf_getarsym(archive, &count);
    for (size_t i = 0; symbols && i < count; i++)
        if (symbols[i].as_name && symbols[i].as_off >= size)
            return true;
    return false;
}

GArray *archive_members(Elf *archive, GError **error)
{
    size_t size = 0;
    const char *bytes = elf_rawfile(archive, &size);
    if (!bytes)
        return fail_null(error, "%s", elf_errmsg(-1));
    Cursor file = cursor_over(bytes, size);
    cursor_take(&file, SARMAG, 1);
    g_autoptr(GArray) offsets = array_new(size_t);
    while (!file.failed && cursor_left(&file)) {
        size_t offset = size - cursor_left(&file);
        const struct ar_hdr *header = (const void *)cursor_take(&file, 1, sizeof(*header));
        if (!header)
            break;
        g_autofree char *digits = g_strndup(header->ar_size, sizeof(header->ar_size));
        guint64 length;
        if (memcmp(header->ar_fmag, ARFMAG, sizeof(header->ar_fmag)) != 0 ||
            !g_ascii_string_to_unsigned(g_strstrip(digits), 10, 0, G_MAXUINT64, &length, NULL))
            return fail_null(error, "it is damaged at offset %zu; copy or build it again", offset);
        cursor_take(&file, length, 1);
        cursor_take(&file, MIN(length % 2, cursor_left(&file)), 1);
        if (!is_table(header))
            g_array_append_val(offsets, offset);
    }
    if (file.failed || index_points_beyond(archive, size))
        return fail_null(error, "it is cut short; copy or build it again");
    return g_steal_pointer(&offsets);
}
