/* Copies of hot binaries by build-id, so that a recording outlives the files that it ran. */
#pragma once

#include "core/binary/elf/image.h"

/* The most bytes that the cache may hold, from UOPSCOPE_CACHE_MB. 0 turns it off. */
bool cache_limit(uint64_t *limit, GError **error);

/* Where the copy lies, if there is one. The caller frees the path. */
char *cache_path(const BuildId *id);

/* Copies an image of at most `limit` bytes, making room by removing the least recently added. */
bool cache_add(const Image *image, uint64_t limit, GError **error);

/* The same for bytes that have no build-id. Returns their digest, which the caller frees. */
char *cache_add_bytes(GBytes *bytes, uint64_t limit, GError **error);

/* NULL if that is no digest. The caller frees the path. */
char *cache_path_of_digest(const char *digest);
