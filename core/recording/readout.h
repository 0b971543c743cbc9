/* Reads what an instrumented copy left in its shared file, in the terms of the original. */
#pragma once

#include "core/ir/ir.h"
#include "core/recording/counts.h"

/* What each part of the shared file stands for. */
typedef struct {
    GArray *counters, *notes; /* Probe; the second by site */
    uint64_t runtime;         /* its address, from which the shared file's addresses are counted */
    uint64_t table_offset;
    unsigned table_bits;
} ProbeMap;

/* The runs that executed, by start. */
void readout_runs(const ProbeMap *map, const uint8_t *shared, GArray *runs);

/* One target of an indirect branch. */
typedef struct {
    uint64_t site, count;
    uint64_t address; /* as if the copy lay at its own addresses; it may be in another module */
} SeenTarget;

GArray *readout_targets(const ProbeMap *map, const uint8_t *shared);

/* Whether any targets were lost because the table was full. */
bool readout_dropped_targets(const uint8_t *shared);

/* A process that ran the copy, and what it added to the copy's addresses. */
typedef struct {
    uint32_t pid;
    uint64_t bias;
} SeenProcess;

/* The last few thousand processes that ran the copy. */
GArray *readout_processes(const ProbeMap *map, const uint8_t *shared);

/* The note at a site, which is counted from the runtime; or NULL. */
const Probe *readout_note(const ProbeMap *map, int64_t site);
