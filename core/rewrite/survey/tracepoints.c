/* USDT probes: nops that notes name by address, for a debugger or tracer to put a trap on. */
#include "core/rewrite/survey/survey.h"

enum {
    NT_STAPSDT = 3
};

GArray *tracepoints_find(const Image *image)
{
    GArray *found = array_new(Tracepoint);
    GElf_Shdr section;
    Cursor file = cursor_over(image->bytes, image->size);
    if (!image_section(image, ".note.stapsdt", &section) ||
        !cursor_take(&file, section.sh_offset, 1))
        return found;
    for (Cursor notes = cursor_split(&file, section.sh_size); cursor_left(&notes);) {
        uint32_t name_size = cursor_u32(&notes), size = cursor_u32(&notes),
                 type = cursor_u32(&notes);
        cursor_take(&notes, round_up(name_size, 4), 1);
        Cursor content = cursor_split(&notes, round_up(size, 4));
        if (type == NT_STAPSDT && cursor_left(&content) >= sizeof(uint64_t)) {
            uint64_t file_offset = (uint64_t)(content.at - image->bytes);
            array_push(found, Tracepoint, cursor_u64(&content), file_offset);
        }
    }
    g_array_sort(found, compare_leading_u64);
    return found;
}

bool is_tracepoint(const Survey *survey, uint64_t address)
{
    const Tracepoint *point = array_floor(survey->tracepoints, address);
    return point && point->address == address;
}
