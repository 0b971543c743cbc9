/*
 * The perf.data container, as tools/perf/Documentation/perf.data-file-format.txt in Linux describes
 * it, and uopscope's additions, which perf ignores (docs/format.md).
 */
#pragma once

#include "core/base/base.h"

#include <linux/perf_event.h>

#define PERF_FILE_MAGIC UINT64_C(0x32454c4946524550) /* "PERFILE2" */

/* Opens the copy of the features that precedes the data, which a file cut short still has. */
#define PREAMBLE_MAGIC UINT64_C(0x45504f4353504f55) /* "UOPSCOPE" */

/* The version of the notes and of what breakpoint samples hold. */
enum {
    RECORDING_FORMAT = 1
};

typedef struct {
    uint64_t offset, size;
} FileSection;

enum {
    FEATURE_BITS = 256,
    PIPE_HEADER_SIZE = 16
};

typedef struct {
    uint64_t magic, size, attr_size;
    FileSection attrs, data, event_types;
    uint64_t features[FEATURE_BITS / 64];
} FileHeader;

typedef enum {
    FEATURE_BUILD_ID = 2,
    FEATURE_OS_RELEASE = 4,
    FEATURE_ARCH = 6,
    FEATURE_CPU_COUNT = 7,
    FEATURE_CPU_DESCRIPTION = 8,
    FEATURE_CPU_ID = 9,
    FEATURE_COMMAND_LINE = 11,
    FEATURE_EVENT_NAMES = 12,
    FEATURE_PMU_MAPPINGS = 16,
    FEATURE_GROUPS = 17,
    FEATURE_DIRECTORY = 24,
    FEATURE_COUNTS = 254, /* ours: see counts.h */
    FEATURE_NOTES = 255,  /* ours: JSON for what perf's format has no place for */
} Feature;

/* Records that the perf tool adds to the kernel's. */
enum {
    RECORD_ATTR = 64,
    RECORD_TRACING_DATA = 66,
    RECORD_BUILD_ID = 67,
    RECORD_FINISHED_ROUND = 68,
    RECORD_AUXTRACE = 71,
    RECORD_EVENT_UPDATE = 78,
    RECORD_FEATURE = 80,
    RECORD_COMPRESSED = 81,
    RECORD_COMPRESSED2 = 83,
};

enum {
    MISC_BUILD_ID_SIZE = 1 << 15,
    EVENT_UPDATE_NAME = 2
};

/* The raw data of a breakpoint sample at a call, as BPF read it; 0 for what could not be read. */
typedef struct {
    uint64_t target;
    uint64_t receiver_class; /* the first word of the first argument */
} CallCapture;
