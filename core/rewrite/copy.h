/* One copy of a binary as it is put together. Private to core/rewrite. */
#pragma once

#include "core/rewrite/elf/sections.h"
#include "core/rewrite/emit/emit.h"
#include "core/rewrite/runtime.h"

typedef struct {
    const Survey *survey;
    Image *image;
    GArray *functions; /* NewFunction, by entry once they are emitted */
    GPtrArray *order;  /* those that move, in their new order */
    GPtrArray *placed; /* Fragment, by address */

    uint8_t *file;      /* the original's bytes, to be patched */
    uint64_t kept_size; /* how many of them keep their offsets */
    uint64_t damage;    /* the offset of a patch that would have hit the headers, plus 1; or 0 */
    GArray *headers, *sections; /* Elf64_Phdr, Section */
    unsigned code_section;      /* the number of the first that is added */

    GByteArray *segment;
    uint64_t base_alignment;
    uint64_t base, base_offset;           /* where that lies in memory, and in the file */
    Extent added_symbols, added_versions; /* the ends of .dynsym and .gnu.version */
    uint64_t tables_start;                /* from here on nothing is executable */
    Extent code, tables, exception_tables, frames, frame_index;

    const char *purpose; /* for people to read */

    /* What an instrumented copy adds; empty in others. */
    uint64_t runtime;
    GByteArray *runtime_rules; /* its unwind rules */
    uint64_t runtime_size, shared, shared_size;
    bool attaches_at_start; /* or else only when a probe first calls it */
} Copy;

static inline uint64_t copy_here(const Copy *copy)
{
    return copy->base + copy->segment->len;
}

static inline uint64_t copy_file_offset(const Copy *copy, uint64_t address)
{
    return copy->base_offset + address - copy->base;
}

static inline uint8_t *copy_bytes_at(const Copy *copy, uint64_t address)
{
    return copy->segment->data + (address - copy->base);
}

/* The steps, in their order. Functions are added in the order in which they are to lie. */
Copy copy_begin(const Survey *survey, const char *purpose);
void copy_emit_functions(Copy *copy);
void copy_align_to_huge_page(Copy *copy); /* optional, and only if there is enough code */
bool copy_place_code(Copy *copy, GError **error);
void copy_redirect(Copy *copy);
void copy_end_code(Copy *copy);
void copy_add_tables(Copy *copy);
void copy_add_dynamic_symbols(Copy *copy);
bool copy_add_frames(Copy *copy, GError **error);
bool copy_add_headers(Copy *copy, GError **error);
void copy_fix_up(Copy *copy);
void copy_clear(Copy *copy);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Copy, copy_clear)

typedef enum {
    COPY_PLAIN,
    COPY_WITH_ORIGINS /* and with symbols for the new code */
} CopyDetail;

bool copy_write(Copy *copy, CopyDetail detail, const char *path, GError **error);

/* In add_runtime.c. copy_finish_with_runtime replaces all steps after the tables. */
void copy_add_runtime(Copy *copy);
void copy_add_finaliser(Copy *copy, const uint8_t *routine); /* if the file has DT_FINI */
bool copy_finish_with_runtime(Copy *copy, RuntimeSettings *settings, const char *shared_path,
                              const char *path, GError **error);

/* In emit/link.c. The moved function that holds one of the original's addresses, or NULL. */
NewFunction *copy_function_at(const Copy *copy, uint64_t address);

/* Where a label of the original now lies; the address itself if it did not move. */
uint64_t copy_label(const Copy *copy, uint64_t address);

/* In emit/redirect.c. They change the original's bytes, and what the loader writes to them. */
void copy_patch(Copy *copy, uint64_t address, uint64_t value, unsigned size);
void copy_patch_pointer(Copy *copy, uint64_t address, uint64_t value);

/* In elf/. The first returns the table's address. */
uint64_t copy_add_exception_table(Copy *copy, const NewFunction *function, uint64_t start,
                                  const FrameSpan *span);
void copy_put_pointer(Copy *copy, uint8_t encoding, uint64_t value);
void copy_add_symbols(const Copy *copy, unsigned code_section);

/* A table that the loader finds by a dynamic entry alone can go to the added segment. */
bool copy_can_move_table(const Copy *copy, const Elf64_Shdr *section);
void copy_move_table(Copy *copy, Elf64_Shdr *section, Cursor content);

/* The address of a dynamic entry's value, or 0. */
uint64_t copy_dynamic_field(const Copy *copy, int64_t tag);
