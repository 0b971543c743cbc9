/* Where a branch gets its target. The BPF program includes this, so it uses no other header of
 * ours. */
#pragma once

#include <linux/types.h>

/* Registers go by their number in the instruction encoding. These two follow r15. */
enum {
    OPERAND_IP = 16,
    OPERAND_ZERO,
    OPERAND_REGISTERS
};

/* base + index * scale + displacement, or the word stored there. */
typedef struct {
    __s64 displacement;
    __u8 base, index, scale, in_memory;
} CallOperand;
