/*
 * SPIN names a function that works for a given CPU time. The program prints "ready" and calls it.
 */
#include "../busy.h"

#include <stdio.h>
#include <stdlib.h>

#ifndef SPIN
#define SPIN spin
#endif

__attribute__((noinline)) void SPIN(double seconds)
{
    static volatile unsigned turns;
    for (double end = seconds_from_now(seconds); thread_seconds() < end;)
        for (int turn = 0; turn < 100000; turn++)
            turns++;
}

int main(int argc, char **argv)
{
    puts("ready");
    fflush(stdout);
    SPIN(strtod(argv[1], NULL));
    return 0;
}
