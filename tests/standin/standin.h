/* What the two halves of the stand-in kernel share. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define REAL(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))

enum {
    MOST_FDS = 16384,
    ATOM_TYPE = 10,
    IBS_TYPE = 11
};

typedef struct {
    bool open, hardware;
    struct perf_event_attr attr; /* as it was asked for */
    uint64_t id, members;
    uint64_t rate;  /* events per microsecond */
    uint64_t share; /* it counts for one part in this many */
    /* The kernel's ring, and the one that the profiler sees. */
    struct perf_event_mmap_page *ring, *shown;
    size_t ring_size;
} Event;

#pragma GCC visibility push(hidden)

extern Event events[MOST_FDS];

/* The number that STANDIN gives this name, or 0. */
uint64_t trait(const char *name);

#pragma GCC visibility pop

static inline Event *event_at(int fd)
{
    return fd >= 0 && fd < MOST_FDS && events[fd].open ? &events[fd] : NULL;
}
