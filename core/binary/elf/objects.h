/* Object files and static libraries, linked just far enough that their code can be read. */
#pragma once

#include "core/binary/elf/image.h"

/* As image_open, but it takes such files too. Their addresses are then of our own choosing. */
Image *image_open_any(const char *path, GError **error);

/*
 * The alignment that any link preserves for the code at an address. UINT64_MAX for a linked file.
 */
uint64_t image_alignment_at(const Image *image, uint64_t address);

/* How many members of a static library may hold code that was not read. */
static inline unsigned image_unread_members(const Image *image)
{
    return image && image->unread_members ? image->unread_members->len : 0;
}
