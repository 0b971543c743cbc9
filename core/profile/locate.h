/* Finds the very file that a recording ran. Another build would give advice from the wrong bytes.
 */
#pragma once

#include "core/profile/module.h"
#include "core/recording/reader.h"

typedef struct {
    char **directories;      /* --binary-dir; may be NULL */
    const char *binary;      /* one file that the user named, or NULL */
    const GPtrArray *copies; /* paths of files that stood in for others of their name, or NULL */
    bool needs_proof;        /* without a build-id, the user's word for a file is not enough */
    bool reads_ahead; /* source lines will be wanted, so hot binaries' DWARF is read meanwhile */
} BinarySearch;

/* The build-id that the recording gives for a mapping; of size 0 if none. */
BuildId mapping_build_id(const Recording *recording, const Mapping *mapping);

/*
 * Opens the file that a mapping ran. Fails if no file can be shown to be it, or `search` is NULL.
 * `supplied` starts as NULL, and keeps the list of the search's directories for later calls.
 */
Image *locate_image(const Recording *recording, const Mapping *mapping, const BinarySearch *search,
                    GHashTable **supplied, GError **error);
