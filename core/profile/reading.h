/* The state of adding one recording to a profile. Private to core/profile. */
#pragma once

#include "core/profile/jit_code.h"

enum {
    OPEN_BURSTS = 32
};

/* The hits so far of one breakpoint. */
typedef struct {
    uint64_t stream_id;
    uint64_t hits, taken;
    uint64_t last_hit_with[2]; /* by outcome; 0 for none yet */
    struct CacheReplay *replay;
} Burst;

typedef struct {
    Profile *profile;
    Recording *recording;
    const BinarySearch *search;

    JitSources *jit;      /* or NULL */
    GHashTable *supplied; /* for locate_image */
    GHashTable *opened;   /* see reading_open_hot; or NULL */
    GHashTable *uses;     /* EventUse by RecordedEvent */
    GHashTable *runs;     /* straight runs between taken branches: a set of StackRun */
    Burst bursts[OPEN_BURSTS];
    unsigned next_burst;
} Reading;

/* What an event's samples are good for. */
typedef struct {
    bool is_time, has_branch_trace;
    int measure;       /* or -1 */
    double scale;      /* of its periods, for the turns that it missed */
    double fixed_time; /* what each time sample weighs, if its period is in another unit; or 0 */
} EventUse;

/* What tells the file behind a mapping from all others in the profile. The caller frees it. */
char *reading_identity_of(const Reading *reading, const Mapping *mapping);

/*
 * In preview.c. The first opens the binaries that hold many samples and starts to read their DWARF,
 * and returns the table for `opened`. The second hands one of them over, or returns NULL.
 */
GHashTable *reading_open_hot(Reading *reading);
Image *reading_take_opened(Reading *reading, const char *identity, const Mapping *mapping);

Module *reading_module_of(Reading *reading, Mapping *mapping);

/* Where a run-time address lay at the time of a sample. */
Location reading_locate(Reading *reading, const Sample *sample, uint64_t address);

/*
 * In events.c. The first fills `uses`. The second runs after the samples, and warns of skid,
 * multiplexing and other flaws of the events.
 */
void reading_assign_events(Reading *reading);
void reading_review_events(Reading *reading);

/* In branch_stacks.c. */
void reading_add_branch_stack(Reading *reading, const RecordedEvent *event, const Sample *sample);
void reading_count_not_taken(Reading *reading);

/* In counted.c. */
void reading_take_counts(Reading *reading);

/* In breakpoint_hits.c. */
void reading_add_hit(Reading *reading, const Sample *sample);

/* In caller_samples.c. */
GHashTable *caller_samples_new(void);
void reading_add_caller(Reading *reading, const RecordedEvent *event, const Sample *sample,
                        Location in_stub, Site site, double time);
