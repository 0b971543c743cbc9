#include "probes/record/drag.h"

#include "probes/host/host.h"

#define LONGEST_WAIT (25 * MILLISECOND)

/* The time that one burst may waste, which is about what its hits cost. */
#define ALLOWANCE (200 * MICROSECOND)

/* Nominal. Code that waits for memory is slowed less, and wide code more. */
static const double SLOWDOWN = 4;

void drag_note_sample(Drag *drag, const Sample *sample)
{
    drag->lines[drag->samples++ % DRAG_SAMPLES] = sample->ip / LINE_BYTES;
}

static bool watches_line(const Burst *burst, uint64_t line)
{
    return burst->at.address / LINE_BYTES == line ||
           burst->breakpoint.guard.address / LINE_BYTES == line;
}

uint64_t drag_patience(const Drag *drag, const Burst *burst)
{
    unsigned known = MIN(drag->samples, DRAG_SAMPLES), inside = 0;
    for (unsigned i = 0; i < known; i++)
        inside += watches_line(burst, drag->lines[i]);
    if (!drag->is_real || !inside)
        return LONGEST_WAIT;
    double added = (SLOWDOWN - 1) * inside / known;
    return MIN((uint64_t)(ALLOWANCE * (1 + added) / added), LONGEST_WAIT);
}

double drag_wasted_part(const Drag *drag, Burst *burst, const Sample *sample)
{
    bool was_armed = drag->is_real && burst->at.tid == (pid_t)sample->tid &&
                     watches_line(burst, sample->ip / LINE_BYTES) && sample->time >= burst->began &&
                     (!burst_drain(burst) || sample->time <= burst->last_hit);
    return was_armed ? 1 - 1 / SLOWDOWN : 0;
}
