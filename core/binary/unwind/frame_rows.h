/* Runs an unwind entry's call frame instructions, and gives the table of rules that results. */
#pragma once

#include "core/binary/unwind/unwind.h"

enum {
    FRAME_REGISTERS = 33 /* up to xmm15, which Windows' convention saves */
};

/* The call frame instruction that set a rule, by its place in the file. Empty for no rule. */
typedef struct {
    uint32_t offset, size;
} FrameRule;

/* How to unwind from `address` up to the next row's. */
typedef struct {
    uint64_t address;
    uint64_t cfa_register, cfa_offset, args_size;
    FrameRule cfa_expression, registers[FRAME_REGISTERS];
} FrameRow;

/* The first row is the common entry's, at address 0. NULL for a program that is not understood. */
GArray *frame_rows(const Image *image, const FrameEntry *frame);
