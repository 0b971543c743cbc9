/* The file in which a running copy leaves what it counted or timed. */
#pragma once

#include "core/base/base.h"

typedef struct {
    uint8_t *bytes;
    uint64_t size;
} SharedFile;

/* Creates the file, with all its blocks: a copy that wrote to a full disk would get SIGBUS. */
bool shared_file_create(SharedFile *file, const char *path, uint64_t size, GError **error);
void shared_file_clear(SharedFile *file);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SharedFile, shared_file_clear)
