/* Which general registers an instruction uses, and where their values are still needed. */
#pragma once

#include "core/binary/decode/code.h"

/* A bit for each of the 16, in the order of their encodings. */
typedef uint16_t RegisterSet;

enum {
    ALL_REGISTERS = 0xffff,
    RAX_REGISTER = 1,
    RDX_REGISTER = 4,
    ARGUMENT_REGISTERS = 0x03c6,
    CALLER_SAVED_REGISTERS = 0x0fc7
};

/* Empty for anything but a general register or a part of one. */
RegisterSet register_bit(ZydisRegister name);

typedef struct {
    RegisterSet reads, writes;
    RegisterSet kills; /* surely written whole */
} RegisterUse;

RegisterUse registers_used(const InsnDetail *detail);

/* By instruction. The caller frees it. */
RegisterUse *registers_used_in(const Code *code);

/* A compiler may keep a value in any register across a call, if it sees the callee leave it. */
bool call_ends_value(Image *image, const Insn *call, RegisterSet holder);

typedef enum {
    /* Only an instruction of the function that names it reads it; a write to a part ends it. */
    LIVE_IF_NAMED,
    /* The same, but calls read arguments, and callers and other functions may read anything. */
    LIVE_IF_PASSED,
    /* Everything may read it that is not seen to overwrite it first. */
    LIVE_UNLESS_OVERWRITTEN,
} LivenessRule;

/* Before each instruction, and after the last. The caller frees it. */
RegisterSet *registers_live(const Code *code, const RegisterUse *uses, LivenessRule rule);

/* At an address outside the function, from the few instructions that follow it. */
RegisterSet registers_live_at(Image *image, uint64_t address, LivenessRule rule);
