/*
 * Loads for speed.py.
 *   load gaps        spins for half a second; prints the fraction of it that interruptions took
 *   load threads N   keeps N threads busy until it is killed
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <x86intrin.h>

/* In time-stamp ticks. A gap longer than an interruption is another program's turn on this CPU. */
enum {
    LENGTH = 1500000000,
    LONGEST_TURN = 2000,
    LONGEST_INTERRUPTION = 1500000
};

static void gaps(void)
{
    unsigned long last = __rdtsc(), total = 0, lost = 0, work = 3;
    while (total < LENGTH) {
        for (int i = 0; i < 50; i++)
            __asm__ volatile("imul %0, %0" : "+r"(work));
        unsigned long now = __rdtsc(), gap = now - last;
        total += gap < LONGEST_INTERRUPTION ? gap : 0;
        lost += gap > LONGEST_TURN && gap < LONGEST_INTERRUPTION ? gap : 0;
        last = now;
    }
    printf("%f\n", (double)lost / (double)total);
}

static void *spin(void *unused)
{
    for (volatile unsigned turns = 0;; turns++)
        continue;
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        gaps();
        return 0;
    }
    pthread_t thread;
    for (long count = strtol(argv[2], NULL, 10); count > 0; count--)
        pthread_create(&thread, NULL, spin, NULL);
    puts("ready");
    fflush(stdout);
    return pause();
}
