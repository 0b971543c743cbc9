/* Time in two known functions, one of them through two levels of inlining. */
#include "busy.h"

#include <stdio.h>
#include <stdlib.h>

static volatile unsigned sink;

static inline __attribute__((always_inline)) unsigned scramble(unsigned value)
{
    return (value ^ value >> 7) * 2654435761U;
}

static inline __attribute__((always_inline)) unsigned twice(unsigned value)
{
    return scramble(scramble(value) + 1);
}

__attribute__((noinline)) unsigned inlining(unsigned value, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        value = twice(value + i);
    return value;
}

__attribute__((noinline)) unsigned plain(unsigned value, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        value = value * 33 + (value >> 3) + i;
    return value;
}

int main(int argc, char **argv)
{
    double seconds = argc > 1 ? strtod(argv[1], NULL) : 0.2;
    for (double end = seconds_from_now(seconds * 0.75); thread_seconds() < end;)
        sink = inlining(sink, 100000 + (unsigned)argc);
    for (double end = seconds_from_now(seconds * 0.25); thread_seconds() < end;)
        sink = plain(sink, 100000 + (unsigned)argc);
    puts("done");
    return 0;
}
