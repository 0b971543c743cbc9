/* One recording, from the event plan to the finished file. */
#pragma once

#include "probes/host/launch.h"
#include "probes/host/signals.h"
#include "probes/record/attach.h"
#include "probes/record/event_probe.h"

typedef struct {
    const char *path;
    EventOptions plan;
    bool calls;               /* watch dispatch sites above all, with BPF if it is allowed */
    double branch_budget;     /* a fraction of the target's run time */
    double delay, duration;   /* in seconds; a duration of 0 sets no limit */
    uint64_t cache_limit;     /* in bytes; with 0, no binaries are kept */
    char **command;           /* NULL to attach */
    const LaunchSetup *setup; /* for the command; may be NULL */
    Attachment attachment;
    char *rerun;         /* as RecordingHeader has it */
    char **command_line; /* our own */
} RecorderOptions;

typedef struct {
    RecordSink sink; /* the header and the totals so far; its members are ours */
    Launch *launch;  /* NULL when attached */

    const RecorderOptions *options;
    Signals *signals;
    Sampler *sampler;
    CallsBpf *calls; /* NULL without BPF */
    uint64_t sampling_from;
    uint64_t seen_alive; /* when the target was last known to run */
    bool sampling;
} Recorder;

/* Starts the target, or attaches. A failure leaves no child, and earlier recordings intact. */
Recorder *recorder_start(const RecorderOptions *options, GError **error);

/* Kills a command that is still running. */
void recorder_free(Recorder *recorder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Recorder, recorder_free)

/*
 * Records until the target ends, the time is up or a signal asks us to stop, and then lets go of
 * the target. False if the file could not be written.
 */
bool recorder_run(Recorder *recorder, GError **error);

/*
 * Waits for a command that outlives the recording, passing on signals: for a moment, or else until
 * it ends or an interrupt kills it. True if none is running.
 */
bool recorder_wait(Recorder *recorder, bool briefly);

/* Caches the hot binaries, and completes the file with the way the command ended. */
bool recorder_finish(Recorder *recorder, GError **error);
