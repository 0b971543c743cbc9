/* What a recording says about itself: its events, its machine and how the target ended. */
#pragma once

#include "core/base/build_id.h"
#include "core/base/warnings.h"
#include "core/cpu/cpu.h"
#include "core/recording/counts.h"
#include "core/recording/format.h"

typedef struct {
    struct perf_event_attr attr;
    char *name;
    double count;   /* its total at the end; NAN if that was not recorded */
    double running; /* the fraction of the time that it held a counter; NAN if not recorded */
    unsigned group; /* events that share a non-zero value were scheduled together */

    /* Filled by header_recognise_events. */
    EventRole role;
    const CpuModel *cpu;
    const char *core_pmu; /* on a hybrid CPU, the PMU whose cores it counts on; else NULL */

    /* Filled by reading. */
    uint64_t samples, throttles;
} RecordedEvent;

typedef struct {
    uint32_t type;
    char *name;
} Pmu;

typedef struct {
    GPtrArray *events;     /* RecordedEvent */
    GArray *pmus;          /* Pmu */
    GHashTable *build_ids; /* path to BuildId */
    char *arch, *os_release, *cpu_id, *cpu_description;
    bool is_directory; /* the samples are in other files (perf record --threads) */

    /* Known only while recording. */
    unsigned cpu_count;
    bool has_ibs_extensions; /* those of Zen 4 */
    unsigned first_stored;   /* the event that the file lists first */
    GStrv command_line;      /* the recorder's own; borrowed */

    /* The notes, which only uopscope's own recordings have. */
    int format;      /* 0 without notes */
    bool finished;   /* the recorder reached its end */
    char *rerun;     /* the options and command that repeat a run with hooks or a server; or NULL */
    char *target;    /* the command or process, for people to read */
    int exit_status; /* -1 if unknown */
    int signal;      /* 0 if none */
    double started;  /* seconds since the epoch; NAN if unknown */
    double seconds;  /* the wall time of the recorded span; NAN if unknown */
    /*
     * The CPU time of all recorded threads in that span is the sum of these; NAN if unknown.
     * The overhead is what our interrupts and breakpoints cost them.
     */
    double user_seconds, kernel_seconds, overhead_seconds;
    double queued_seconds; /* that it could have run, had a CPU been free; 0 if unknown */
    double gigahertz;      /* the clock when recording began; NAN if unknown */
    json_t *calibration;   /* that the host had stored; or NULL */
    GPtrArray *warnings;

    json_t *jit_maps;  /* the text of perf maps by pid, or NULL */
    json_t *jit_dumps; /* the digests under which jitdumps were cached, or NULL */
    json_t *sweeps;    /* as sweep_encode gives each; or NULL */
    Counts *counts;    /* or NULL */
} RecordingHeader;

RecordingHeader *header_new(void);
void header_free(RecordingHeader *header);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RecordingHeader, header_free)

RecordedEvent *header_add_event(RecordingHeader *header, const struct perf_event_attr *attr,
                                const char *name);
void header_add_pmu(RecordingHeader *header, uint32_t type, const char *name);
void header_add_build_id(RecordingHeader *header, const char *path, BuildId id);

/* Gives each event its role, from the CPU and the event's code. Names play no part. */
void header_recognise_events(RecordingHeader *header);

/* Adds a warning if a recognised hardware event that feeds a figure gave nothing. */
void event_warn_if_silent(const RecordedEvent *event, GPtrArray *warnings);

static inline bool header_saw_exit(const RecordingHeader *header)
{
    return header->exit_status >= 0 || header->signal;
}

static inline RecordedEvent *header_event(const RecordingHeader *header, unsigned index)
{
    return header->events->pdata[index];
}

/* The event at a place in the file's lists. samply takes the first for time, whatever it is. */
static inline unsigned header_stored_at(const RecordingHeader *header, unsigned place)
{
    return place == 0 ? header->first_stored : place == header->first_stored ? 0 : place;
}

/* In our own files each event has this one id, in place of the kernel's id per thread and CPU. */
static inline uint64_t header_event_id(unsigned index)
{
    return (uint64_t)index + 1;
}
