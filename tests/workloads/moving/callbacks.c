/* A function that is only called through a pointer, and one with a short hot loop. */
#include <stdio.h>

static long step(long value)
{
    return value * 3 + 1;
}

static long (*volatile callback)(long) = step;

__attribute__((noinline)) long sum(const volatile long *values, long count)
{
    long total = 0;
    for (long i = 0; i < count; i++)
        total = total * 5 + (values[i] ^ 0x1234567) + (values[i] >> 3) * 0x7654321;
    return total;
}

int main(void)
{
    static long values[16];
    long value = 0;
    for (long i = 0; i < 5000000; i++)
        value = callback(value & 0xffff) + (sum(values, 16) & 1);
    printf("%ld\n", value);
    return 0;
}
