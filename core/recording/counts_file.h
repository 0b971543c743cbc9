/*
 * The file in which a deployed counting copy keeps its counts: a description, which the copy
 * carries and writes, and then the memory that it shares (shared_file.h).
 */
#pragma once

#include "core/recording/reader.h"
#include "core/recording/readout.h"

/* In whole pages. `left` holds the Extent of each function that is not counted, by start. */
GByteArray *counts_file_describe(const char *path, const BuildId *id, const ProbeMap *map,
                                 const GArray *left);

bool is_counts_file(const Recording *recording);

/* Gives the recording one mapping and its counts, and no events. */
bool counts_file_read(Recording *recording, GError **error);
