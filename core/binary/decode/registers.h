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

/* The registers that each instruction uses. The caller frees the array. */
RegisterUse *registers_used_in(const Code *code);

/* A compiler may keep a value in any register across a call, if it sees the callee leave it. */
bool call_ends_value(Image *image, const Insn *call, RegisterSet holder);

typedef enum {
    /*
     * A register is live only if an instruction of the function names it. A partial write kills it.
     */
    LIVE_IF_NAMED,
    /* The same, but calls read arguments, and callers and other functions may read anything. */
    LIVE_IF_PASSED,
    /* A register is live unless it is seen to be overwritten before any read. */
    LIVE_UNLESS_OVERWRITTEN,
} LivenessRule;

/* The live registers before each instruction, and after the last. The caller frees the array. */
RegisterSet *registers_live(const Code *code, const RegisterUse *uses, LivenessRule rule);

/* The live registers at an address outside the function, judged by the next few instructions. */
RegisterSet registers_live_at(Image *image, uint64_t address, LivenessRule rule);
