/* What the dynamic loader writes into an image, and the pointers that result. */
#pragma once

#include "core/binary/elf/image.h"

typedef struct {
    uint64_t address;
    uint64_t value;       /* the address in this image that it resolves to by default, or 0 */
    uint64_t file_offset; /* of the Elf64_Rela; 0 if it is packed, with its addend in place */
    const char *symbol;   /* NULL if it has none */
    uint16_t type;
    uint8_t symbol_type; /* STT_FUNC and so on */
} Relocation;

/* Relocations by address. */
GArray *image_relocations(Image *image);

const Relocation *image_relocation_at(Image *image, uint64_t address);

/* The pointer into this image that is stored at an address once it is loaded; 0 if unknown. */
uint64_t image_pointer_at(Image *image, uint64_t address);

/* False if the dynamic section has no such entry. */
bool image_dynamic_entry(const Image *image, int64_t tag, uint64_t *value);

/* Whether it looks for libraries relative to its own path. */
bool image_uses_origin(const Image *image);

bool image_is_library(const Image *image);

/* Whether it is musl's libc, or is linked against that. */
bool image_uses_musl(const Image *image);

/* NULL if it has none. */
const char *image_soname(const Image *image);
