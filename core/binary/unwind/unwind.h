/* The unwind tables (.eh_frame), which even stripped binaries keep. */
#pragma once

#include "core/binary/elf/image.h"

enum {
    DWARF_RSP = 7
};

/* One frame description entry, with what it needs of its common entry. */
typedef struct {
    uint64_t start, end; /* the code that it describes */
    uint64_t address, common_address;
    uint64_t code_alignment, return_register;
    int64_t data_alignment;
    uint8_t pointer_encoding, lsda_encoding, personality_encoding;
    bool has_augmentation, is_signal_frame;
    uint64_t lsda;                          /* the exception table, or 0 */
    uint64_t lsda_field, personality_field; /* where those pointers lie, or 0 */
    Cursor common_instructions, instructions;
} FrameEntry;

/* All entries that can be read, by start. The caller frees the array. */
GArray *unwind_entries(const Image *image);

/* The entry among `entries` that covers an address, or NULL. */
static inline const FrameEntry *unwind_entry_at(GArray *entries, uint64_t address)
{
    const FrameEntry *entry = array_floor(entries, address);
    return entry && address < entry->end ? entry : NULL;
}

/* The size of a DW_EH_PE value; 0 unless that is fixed, at 4 or 8 bytes. */
unsigned unwind_pointer_size(uint8_t encoding);

/* Whether a pointer in that encoding can be written anywhere, with no dynamic relocation. */
bool unwind_can_write(const Image *image, uint8_t encoding);

/* Reads a DW_EH_PE value from a cursor into the image. For an indirect one, gives its slot. */
uint64_t unwind_read_pointer(const Image *image, Cursor *cursor, uint8_t encoding);

/* The return address's offset from the stack pointer; -1 if the frame is not based on that. */
int unwind_return_offset(Image *image, uint64_t address);
