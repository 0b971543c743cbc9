/* Spins for a second or so, and prints the percentage of it that interruptions took. */
#include <stdio.h>
#include <x86intrin.h>

int main(void)
{
    const unsigned long length = 3000000000, longest_turn = 2000; /* in time-stamp ticks */
    unsigned long start = __rdtsc(), last = start, lost = 0, work = 3;
    while (last - start < length) {
        for (int i = 0; i < 50; i++)
            __asm__ volatile("imul %0, %0" : "+r"(work));
        unsigned long now = __rdtsc();
        lost += now - last > longest_turn ? now - last : 0;
        last = now;
    }
    printf("%.2f\n", 100.0 * (double)lost / (double)(last - start));
    return 0;
}
