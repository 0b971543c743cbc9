/* A jitdump: the bytes, names and lines of the code that a runtime generated, as perf defines it.
 */
#pragma once

#include "core/base/base.h"

#include <sys/stat.h>

/* One function at one address, from the time that it was put there. */
typedef struct {
    uint64_t start, end;
    uint64_t time;
    const char *name;
    const uint8_t *bytes; /* NULL if the runtime left them out */
    unsigned first_line, line_count;
    unsigned generation; /* higher than that of all earlier code at its addresses; from 0 */
    bool overlaps;       /* other code had some of its addresses, before or after */
} JitCode;

typedef struct {
    GBytes *file;
    struct stat status;
    GArray *code;          /* JitCode, in order of time */
    GArray *lines;         /* private */
    GStringChunk *scripts; /* private */
    unsigned bias;         /* private */
    bool uses_tsc;         /* its times are not CLOCK_MONOTONIC's */
    bool has_freed_names;  /* of files, as Node 18 and 20 write them */
    size_t damaged;        /* the offset at which reading had to stop; 0 if it is whole */
} JitDump;

/* Whether it is named jit-PID.dump. A runtime maps the file, so that recordings tell of it. */
bool path_is_jitdump(const char *path);

JitDump *jitdump_open(const char *path, GError **error);
JitDump *jitdump_ref(JitDump *dump);
void jitdump_unref(JitDump *dump);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JitDump, jitdump_unref)

/* The line of an address in that code, and its file. 0 if unknown. */
int jitdump_line_at(const JitDump *dump, const JitCode *code, uint64_t address, const char **file);
