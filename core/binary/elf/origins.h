/* Where the moved code of a rewritten copy came from. */
#pragma once

#include "core/binary/elf/image.h"

#define MOVED_CODE_SECTION ".text.uopscope"
#define MOVED_TABLES_SECTION ".rodata.uopscope"
#define ADDED_SYMBOLS_SECTION                                                                      \
    ".dynsym.uopscope" /* which only the loader takes for a part of .dynsym */
#define MAKER_SECTION ".comment.uopscope"
#define COUNTERS_SECTION ".bss.uopscope" /* only an instrumented copy has one */
#define OLD_SECTION_PREFIX ".old"        /* for one whose name an added section took */
#define OLD_SYMBOL_PREFIX "old."         /* for a function whose name went to its new code */
#define ORIGINS_SECTION ".uopscope.origins"

/* The section opens with this. Origins follow, by address. */
typedef struct {
    uint64_t start, end; /* of the moved code */
    uint64_t lowest;     /* the original's lowest address */
    uint8_t build_id_size, build_id[BUILD_ID_MAX], unused[3];
} OriginsHeader;

/* A run of bytes that moved together: from `start`, and from `lowest`. */
typedef struct {
    uint32_t offset, old_offset;
} Origin;

/* The original's address for an address in moved code. Any other address is returned as it is. */
uint64_t image_origin_of(const Image *image, uint64_t address);

/* Returns all origins, and fills in the section's header. The caller frees the array. */
GArray *image_origins(const Image *image, OriginsHeader *header);

/* Strings: what wrote the copy and what kind it is, and then what it was made from. May be empty.
 */
Cursor image_provenance(const Image *image);

/* The build-id of a copy's original. Its size is 0 if the image is no copy. */
BuildId image_original_build_id(const Image *image);
