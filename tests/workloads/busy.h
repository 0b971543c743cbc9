/* For workloads that run for a set CPU time, so that they draw as many samples on any machine. */
#pragma once

#include <time.h>

static inline double thread_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static inline double seconds_from_now(double seconds)
{
    return thread_seconds() + seconds;
}
