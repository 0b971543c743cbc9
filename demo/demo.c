/*
 * A small workload with two front-end problems: a checksum loop that lies across a 64-byte line,
 * and an interpreter whose dispatch loop calls into a shared library through the PLT.
 */
#include "demo/mixer.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    WORDS = 2048
};
enum {
    OP_SHIFT,
    OP_INVERT,
    OP_MIX
};

static uint32_t words[WORDS];
uint8_t program[] = {OP_SHIFT, 3, OP_MIX, 200, OP_INVERT, 0, OP_MIX, 200};

/* The attribute stands in for a linker's bad luck: it puts the entry 32 bytes into a line. */
__attribute__((noinline, aligned(64), patchable_function_entry(32, 32))) uint32_t
checksum(const uint32_t *data, size_t count)
{
    uint32_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += (data[i] & 0xfff0fff) ^ 0x5a5a5a5a;
    return sum;
}

__attribute__((noinline, aligned(64))) uint32_t interpret(const uint8_t *code, size_t length,
                                                          uint32_t value)
{
    for (size_t pc = 0; pc < length; pc += 2) {
        switch (code[pc]) {
        case OP_SHIFT:
            value ^= value >> code[pc + 1];
            break;
        case OP_INVERT:
            value = ~value;
            break;
        default:
            for (int times = code[pc + 1]; times > 0; times--)
                value = mix(value);
        }
    }
    return value;
}

int main(int argc, char **argv)
{
    long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 600000;
    for (uint32_t i = 0; i < WORDS; i++)
        words[i] = i * 2654435761U;

    uint32_t result = 0;
    for (long round = 0; round < rounds; round++) {
        words[round % WORDS] = result;
        result = interpret(program, sizeof(program), checksum(words, WORDS));
    }
    printf("%08" PRIx32 "\n", result);
    return 0;
}
