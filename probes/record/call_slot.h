/* The memory that the BPF program shares with the recorder: one slot for each running burst. */
#pragma once

#include "core/binary/calls/call_operand.h"

enum {
    CALL_SLOTS = 4,
    MOST_CALL_HITS = 1024
};

typedef struct {
    CallOperand operand;
    __u64 registers[OPERAND_REGISTERS]; /* BPF may index these, unlike its context */
    __u64 hits;
    struct {
        __u64 target, receiver_class;
    } captures[MOST_CALL_HITS];
} CallSlot;
