/*
 * Reports a cost that is COST, and twice that if its hot function lies 32 bytes into a line. The
 * function is linked at OFFSET.
 */
#include <stdint.h>
#include <stdio.h>

#ifndef OFFSET
#define OFFSET 0
#define COST 1000
#endif
#ifndef FACTOR
#define FACTOR 33
#endif

uintptr_t seen_at;
unsigned result;

__attribute__((noinline)) void note_caller(void)
{
    seen_at = (uintptr_t)__builtin_return_address(0);
}

__attribute__((noinline, aligned(64), patchable_function_entry(OFFSET, OFFSET))) unsigned
hot(unsigned count)
{
    note_caller();
    unsigned value = 1;
    for (unsigned i = 0; i < count; i++)
        value = value * FACTOR + (value >> 3) + i;
    return value;
}

int main(int argc, char **argv)
{
    result = hot(argc > 1 ? 0 : 12000000);
    printf("cost: %d\n", seen_at % 64 / 16 == 2 ? 2 * COST : COST);
    return 0;
}
