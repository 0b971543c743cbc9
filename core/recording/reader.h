/*
 * Reads perf.data, ours or perf's, in two streaming passes. The first learns what was mapped when,
 * so the second can hand over samples in file order and nothing needs sorting or keeping.
 */
#pragma once

#include "core/recording/header.h"
#include "core/recording/spaces.h"

typedef struct {
    uint64_t samples; /* sample records of all events */
    uint64_t lost, throttles;
    uint64_t threads; /* that were started beside their processes' first */
    uint64_t branch_entries, mispredicted_entries;
    uint64_t first_time, last_time;
} RecordingTotals;

/* Where a sample fell. */
typedef struct {
    uint64_t time, ip;
    uint32_t pid;
} SamplePlace;

typedef struct {
    char *path;
    RecordingHeader *header;
    Spaces *spaces;
    RecordingTotals totals; /* complete after recording_read_samples */
    double modified;        /* the file's time, in seconds since the epoch */
    bool cut_short;
    GArray *preview; /* SamplePlace: up to 1,024 samples, spread evenly over the file */

    int fd;
    uint64_t size;
    FileSection data;
    GHashTable *event_by_id;
} Recording;

/* Makes the first pass. The path "-" is standard input. */
Recording *recording_open(const char *path, GError **error);
void recording_free(Recording *recording);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Recording, recording_free)

/* How long it ran, or else the time between its first and last samples. */
double recording_seconds(const Recording *recording);

typedef void SampleVisitor(void *context, const RecordedEvent *event, const Sample *sample);

/* In a sample-read group each member is visited in turn, with its increase as the period. */
bool recording_read_samples(Recording *recording, SampleVisitor *visit, void *context,
                            GError **error);
