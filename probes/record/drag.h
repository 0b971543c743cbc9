/*
 * What a breakpoint costs while it only waits. On Zen 3, code runs about four times slower while
 * its 64-byte line holds an armed breakpoint, as a hot loop's line may for the branch after it.
 */
#pragma once

#include "probes/record/burst.h"

enum {
    DRAG_SAMPLES = 64
};

typedef struct {
    bool is_real; /* on this CPU */
    struct {
        pid_t tid;
        uint64_t line;
    } latest[DRAG_SAMPLES]; /* of the time samples */
    unsigned samples;
} Drag;

void drag_note_sample(Drag *drag, const Sample *sample);

/*
 * For how many nanoseconds its thread may run while the burst waits for hits, given how hot its
 * lines are there. 0 if they set no limit.
 */
uint64_t drag_patience(const Drag *drag, const Burst *burst);

/* The part of a time sample's period that the burst's breakpoints wasted. May drain the burst. */
double drag_wasted_part(const Drag *drag, Burst *burst, const Sample *sample);
