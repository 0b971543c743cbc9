/*
 * A small workload with two front-end problems: a checksum loop that lies across a 64-byte line,
 * and an interpreter whose dispatch loop calls into a shared library through the PLT.
 */
#include "demo/mixer.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    WORDS = 2048,
    PROGRAM_LENGTH = 256
};
enum {
    OP_ADD,
    OP_SHIFT,
    OP_INVERT,
    OP_DOUBLE,
    OP_RESET,
    OP_MIX
};

static uint32_t words[WORDS];
static uint8_t program[PROGRAM_LENGTH];

/* The attribute stands in for a linker's bad luck: it puts the entry 32 bytes into a line. */
__attribute__((noinline, aligned(64), patchable_function_entry(32, 32))) uint32_t
checksum(const uint32_t *data, size_t count)
{
    uint32_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += (data[i] & 0xfff0fff) ^ 0x5a5a5a5a;
    return sum;
}

__attribute__((noinline)) uint32_t interpret(const uint8_t *code, size_t length, uint32_t value)
{
    for (size_t pc = 0; pc < length; pc++) {
        switch (code[pc]) {
        case OP_ADD:
            value += 17;
            break;
        case OP_SHIFT:
            value ^= value >> 3;
            break;
        case OP_INVERT:
            value = ~value;
            break;
        case OP_DOUBLE:
            value *= 2;
            break;
        case OP_RESET:
            value = (uint32_t)pc;
            break;
        case OP_MIX:
            value = mix(value) ^ mix((uint32_t)pc);
            break;
        }
    }
    return value;
}

int main(int argc, char **argv)
{
    long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 600000;
    for (uint32_t i = 0; i < WORDS; i++)
        words[i] = i * 2654435761U;
    for (int i = 0; i < PROGRAM_LENGTH; i++)
        program[i] = i % 8 < OP_RESET && i % 3 == 0 ? (uint8_t)(i % 8) : OP_MIX;

    uint32_t result = 0;
    for (long round = 0; round < rounds; round++) {
        words[round % WORDS] = result;
        result = interpret(program, PROGRAM_LENGTH, checksum(words, WORDS));
    }
    printf("%08" PRIx32 "\n", result);
    return 0;
}
