/*
 * Passes the kernel's records to the file and to the modules that track them, and adds those that
 * the kernel leaves out.
 */
#pragma once

#include "probes/record/accounting.h"
#include "probes/record/burst_scheduler.h"
#include "probes/record/execs.h"
#include "probes/record/jit_files.h"

/* Owns none of its members. */
typedef struct {
    RecordingHeader *header;
    Writer *writer;
    Accounting *accounting;
    BurstScheduler *bursts; /* NULL without breakpoints */
    /*
     * Each mapped Image by its build-id in hex, held while it can be reached; NULL without a cache.
     * Copying them before the end would keep the recorder from its rings.
     */
    GHashTable *images;
    GHashTable *execs, *jit_files;
    GArray *jit_dumps; /* HeldDump, to be cached with the images */
    uint64_t time_samples, lost;
    uint64_t last_exit; /* the time at which a thread last ended */
} RecordSink;

/* `index` is that of the header's event which wrote the record. */
void sink_take(RecordSink *sink, unsigned index, Record record);

/* For a target that was running before us: what the kernel would have reported by now. */
void sink_describe_process(RecordSink *sink, pid_t pid);
