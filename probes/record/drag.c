#include "probes/record/drag.h"

#include "probes/host/host.h"

/* The time that one burst may waste, which is about what its hits cost. */
#define ALLOWANCE (200 * MICROSECOND)

/* Nominal. Code that waits for memory is slowed less, and wide code more. */
static const double SLOWDOWN = 4;

void drag_note_sample(Drag *drag, const Sample *sample)
{
    unsigned place = drag->samples++ % DRAG_SAMPLES;
    drag->latest[place].tid = (pid_t)sample->tid;
    drag->latest[place].line = sample->ip / LINE_BYTES;
}

static bool watches_line(const Burst *burst, uint64_t line)
{
    return burst->at.address / LINE_BYTES == line ||
           (burst->breakpoint.guard.address / LINE_BYTES == line && burst->entries < GUARD_HITS);
}

uint64_t drag_patience(const Drag *drag, const Burst *burst)
{
    unsigned known = 0, inside = 0;
    for (unsigned i = 0; i < DRAG_SAMPLES; i++)
        if (drag->latest[i].tid == burst->at.tid) {
            known++;
            /* A loop's samples may all fall in one line, although it runs on into the next. */
            uint64_t line = drag->latest[i].line;
            inside += watches_line(burst, line - 1) || watches_line(burst, line) ||
                      watches_line(burst, line + 1);
        }
    if (!drag->is_real || !inside)
        return 0;
    double added = (SLOWDOWN - 1) * inside / known;
    return (uint64_t)(ALLOWANCE * (1 + added) / added);
}

double drag_wasted_part(const Drag *drag, Burst *burst, const Sample *sample)
{
    uint64_t line = sample->ip / LINE_BYTES;
    if (!drag->is_real || burst->at.tid != (pid_t)sample->tid || sample->time < burst->began ||
        !watches_line(burst, line))
        return 0;
    /* The drain may show that the guard is spent, so the line is tested again. */
    bool was_armed = !burst_drain(burst) || sample->time <= burst->last_hit;
    return was_armed && watches_line(burst, line) ? 1 - 1 / SLOWDOWN : 0;
}
