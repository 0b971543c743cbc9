/* One copy of a binary as it is put together. Private to core/rewrite. */
#pragma once

#include "core/rewrite/emit/emit.h"

enum {
    JUMP_BYTES = 5,
    INT3 = 0xcc
};

typedef struct {
    uint64_t start, end;
} Extent;

typedef struct {
    const Survey *survey;
    Image *image;
    Instrumentation *instrumentation; /* PORT */
    GArray *functions;                /* NewFunction, by entry once they are emitted */
    GPtrArray *order;                 /* the same as they are to lie, without those that stay */

    uint8_t *file;         /* the original's bytes, to be patched */
    uint64_t damage;       /* the offset of a patch that would have hit the headers, plus 1; or 0 */
    uint64_t lowest, base; /* addresses: the original's first, and the added segment's */
    GByteArray *segment;
    Extent code, exception_tables, frames, frame_index;
    uint64_t runtime, shared;
    GArray *headers, *sections; /* Elf64_Phdr, Elf64_Shdr */
} Copy;

static inline uint64_t copy_here(const Copy *copy)
{
    return copy->base + copy->segment->len;
}

static inline uint64_t copy_file_offset(const Copy *copy, uint64_t address)
{
    return round_up(copy->image->size, SMALL_PAGE_BYTES) + address - copy->base;
}

NewFunction *copy_function_at(const Copy *copy, uint64_t address);
uint64_t copy_label(const Copy *copy, uint64_t address);
void copy_patch(Copy *copy, uint64_t address, uint64_t value, unsigned size);
void copy_patch_pointer(Copy *copy, uint64_t address, uint64_t value);
bool copy_is_padding(const Copy *copy, Extent extent);
void copy_choose_entries(Copy *copy);
void copy_place(Copy *copy);
bool copy_add_runtime(Copy *copy, GError **error);
void copy_redirect(Copy *copy);
void copy_move_tracepoints(Copy *copy);
bool copy_add_frames(Copy *copy, GError **error);
bool copy_add_headers(Copy *copy, GError **error);
void copy_fix_up(Copy *copy);
void copy_finish_instrumentation(Copy *copy);
bool copy_write(Copy *copy, const char *path, GError **error);
uint64_t copy_add_runtime_frame(Copy *copy);
uint64_t copy_add_exception_table(Copy *copy, const FrameSpan *span);
void copy_put_pointer(Copy *copy, uint8_t encoding, uint64_t value);
uint64_t copy_dynamic_field(const Copy *copy, int64_t tag);
Passes passes_for_layout(const FunctionOrder *order, const ModuleOrder *module);
