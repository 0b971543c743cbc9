/*
 * Small loops of the kinds that codecs and parsers have. -DKERNEL picks one, and -DENTRY=K puts its
 * entry at K modulo 64 through the source, as fix does.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    COUNT = 2048
};

uint32_t words[COUNT + 1], out[COUNT + 1];
uint8_t bytes[COUNT + 1], table[256];

#ifndef KERNEL
#define KERNEL 0
#endif
#ifdef ENTRY
#define PLACE __attribute__((noinline, aligned(64), patchable_function_entry(ENTRY, ENTRY)))
#else
#define PLACE __attribute__((noinline))
#endif

PLACE uint32_t kernel(size_t count)
{
    uint32_t result = 0;
    for (size_t i = 0; i < count; i++) {
        if (KERNEL == 0) /* sum */
            result += words[i];
        else if (KERNEL == 1) /* masked checksum */
            result += (words[i] & 0xfff0fff) ^ 0x5a5a5a5a;
        else if (KERNEL == 2) /* count a byte */
            result += bytes[i] == ',';
        else if (KERNEL == 3) /* translate */
            out[i] = table[bytes[i]];
        else if (KERNEL == 4) /* scale */
            out[i] = words[i] * 5 + 3;
        else if (KERNEL == 5) /* prefix sum */
            out[i] = result += words[i];
        else if (KERNEL == 6 && bytes[i] == 0xff) /* scan */
            return (uint32_t)i;
        else if (KERNEL == 7) /* widen and sum */
            result += table[bytes[i]];
    }
    return result;
}

int main(int argc, char **argv)
{
    uint32_t result = 0;
    for (uint32_t i = 0; i < COUNT; i++)
        bytes[i] = (uint8_t)((words[i] = i * 2654435761U) % 127);
    for (long round = argc > 1 ? strtol(argv[1], NULL, 10) : 1; round > 0; round--) {
        __asm__ volatile("" ::: "memory");
        result += kernel(COUNT - 1 + (size_t)(argc > 1));
    }
    printf("%u\n", result + out[7]);
    return 0;
}
