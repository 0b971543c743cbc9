/*
 * Writes perf.data. The file is private to the user, and is valid after every flush. It takes its
 * final name only at writer_publish, so a start that fails leaves earlier recordings alone.
 */
#pragma once

#include "core/recording/header.h"
#include "core/recording/records.h"

typedef struct Writer Writer;

/* Creates the temporary file. Fails at once if it could not later be renamed to `path`. */
Writer *writer_new(const char *path, GError **error);

/* Removes the file unless it was published. */
void writer_free(Writer *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Writer, writer_free)

/* The header's events are fixed from here on. Each must sample IDENTIFIER, TID and TIME. */
bool writer_begin(Writer *writer, const RecordingHeader *header, GError **error);

/* Gives the file its name. A file that had the name becomes NAME.old. */
bool writer_publish(Writer *writer, GError **error);

/* Appends one of the kernel's records as coming from the event at this index. */
void writer_add(Writer *writer, unsigned event, Record record);

/* Append records as the kernel would have written them for this event. */
void writer_add_map(Writer *writer, unsigned event, const MapRecord *map, uint64_t time);
void writer_add_thread_name(Writer *writer, unsigned event, uint32_t pid, uint32_t tid,
                            const char *name);

/*
 * Call after each pass over the rings. After a failure nothing more is written, and the file keeps
 * all earlier flushes.
 */
bool writer_flush(Writer *writer, GError **error);

bool writer_finish(Writer *writer, const RecordingHeader *header, GError **error);
