/* The section table of a file that is being written. */
#pragma once

#include "core/base/cursor.h"

#include <gelf.h>

typedef struct {
    char *name;
    Elf64_Shdr header;
    GBytes *content; /* NULL if it lies in a segment, where its header says, or has no bytes */
    bool is_dropped;
} Section;

/* Their contents point into `file`, which holds the bytes of `elf` and must outlive them. */
GArray *sections_read(Elf *elf, const uint8_t *file, size_t size);

/* NULL if there is none, or it is dropped. The result lasts until a section is added. */
Section *sections_named(GArray *sections, const char *name);
Section *sections_of_type(GArray *sections, uint32_t type);

/* Both take over the content, which may be NULL. The first returns the section's number. */
unsigned sections_add(GArray *sections, const char *name, Elf64_Shdr header, GBytes *content);
void section_set_content(Section *section, GBytes *content);

static inline Cursor section_bytes(const Section *section)
{
    gsize size = 0;
    const void *bytes =
        section && section->content ? g_bytes_get_data(section->content, &size) : NULL;
    return cursor_over(bytes ? bytes : "", size);
}

/* DWARF, an index of it, or a link to it. */
bool section_is_debug_info(const Section *section);

/*
 * Writes the contents, names and table from `offset` on, and then the file's header. Loaded
 * sections are numbered first, since strip does not renumber dynamic symbols. Returns where the
 * table ends; or 0, and errno says why.
 */
uint64_t sections_write(GArray *sections, Elf64_Ehdr header, int fd, uint64_t offset);
