#include "core/binary/elf/origins.h"

static OriginsHeader take_header(Cursor *section)
{
    OriginsHeader header = {0};
    if (cursor_left(section) >= sizeof(header))
        memcpy(&header, cursor_take(section, 1, sizeof(header)), sizeof(header));
    return header;
}

uint64_t image_origin_of(const Image *image, uint64_t address)
{
    Cursor section = image->origins;
    OriginsHeader header = take_header(&section);
    if (address < header.start || address >= header.end)
        return address;
    uint64_t offset = address - header.start, found = address;
    for (size_t low = 0, high = cursor_left(&section) / sizeof(Origin); low < high;) {
        size_t middle = low + (high - low) / 2;
        Origin origin;
        memcpy(&origin, section.at + middle * sizeof(origin), sizeof(origin));
        if (origin.offset <= offset) {
            found = header.lowest + origin.old_offset + offset - origin.offset;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return found;
}

GArray *image_origins(const Image *image, OriginsHeader *header)
{
    Cursor section = image->origins;
    *header = take_header(&section);
    return g_array_append_vals(array_new(Origin), section.at,
                               (unsigned)(cursor_left(&section) / sizeof(Origin)));
}

Cursor image_provenance(const Image *image)
{
    GElf_Shdr section;
    return image_section(image, MAKER_SECTION, &section) ? image_section_bytes(image, &section)
                                                         : cursor_over("", 0);
}

BuildId image_original_build_id(const Image *image)
{
    Cursor section = image->origins;
    OriginsHeader header = take_header(&section);
    return build_id_from(header.build_id, MIN(header.build_id_size, BUILD_ID_MAX));
}
