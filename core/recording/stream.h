/* The records of a data section in file order, with compressed ones unpacked, in fixed memory. */
#pragma once

#include "core/recording/records.h"

typedef struct RecordStream RecordStream;

RecordStream *stream_new(int fd, FileSection data);
void stream_free(RecordStream *stream);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RecordStream, stream_free)

/* The record lasts until the next call. False at the end, and then `error` is set if it is damaged.
 */
bool stream_next(RecordStream *stream, Record *record, GError **error);

/* Where the last record, or the compressed record that held it, lies in the file. */
uint64_t stream_offset(const RecordStream *stream);

/* Whether the data ended inside a record. */
bool stream_was_cut(const RecordStream *stream);
