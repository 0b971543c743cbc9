/* One decoded instruction: what it does to control flow, and what it costs the front end. */
#pragma once

#include "core/base/cursor.h"

#include <Zydis/Zydis.h>

typedef enum __attribute__((packed)) {
    INSN_PLAIN,
    INSN_NOP,
    INSN_TRAP, /* execution does not continue */
    INSN_CONDITIONAL,
    INSN_JUMP,
    INSN_INDIRECT_JUMP,
    INSN_RETURN,
    INSN_CALL,
    INSN_INDIRECT_CALL,
} InsnKind;

/* What an instruction can be in a fused pair with a conditional branch. */
typedef enum __attribute__((packed)) {
    FUSES_NEVER,
    FUSES_TEST,
    FUSES_AND,
    FUSES_CMP,
    FUSES_ADD_SUB,
    FUSES_INC_DEC,
    FUSES_OR_XOR,
} FusionClass;

/* The low nibble of a conditional jump's opcode. loop and jrcxz have none. */
enum {
    CONDITION_NONE = 16
};

enum {
    LOCK_PREFIX = 0xf0,
    LONGEST_INSN = 15
};

/* Every CPU decodes nops of up to this length at full speed. */
enum {
    LONGEST_NOP = 10
};

const uint8_t *nop_bytes(unsigned length);

/* Uop counts that depend on the CPU. */
typedef enum __attribute__((packed)) {
    UOPS_FIXED,
    UOPS_CARRY,
    UOPS_DIVIDE,
    UOPS_MICROCODE
} UopClass;

typedef struct {
    uint64_t address;
    uint64_t target; /* of a direct branch, or of a memory operand that gives one; else 0 */
    uint16_t mnemonic;
    uint8_t length;
    InsnKind kind;
    uint8_t condition;
    uint8_t uops; /* in the fused domain */
    UopClass uop_class;
    FusionClass fusion;
    uint8_t relative_at; /* where a displacement from the next instruction lies; 0 if none does */
    bool is_short : 1;   /* that displacement is one byte */
    bool wide_constant : 1;  /* it takes a second slot in the uop cache */
    bool changes_length : 1; /* it has a length-changing prefix */
    bool avoids_loop_buffer : 1;
    bool is_register_move : 1;
    bool releases_frame : 1; /* as an epilogue does */
    /* Whether it reads any status flag but the carry, and whether it always writes all of those. */
    bool reads_flags : 1, sets_flags : 1;

    /* Filled in for the instructions of a Code. */
    int target_index; /* the branch's target in the same function, or -1 */
    unsigned block;
} Insn;

/* Decodes the start of `bytes`. False if that is no instruction. */
bool insn_decode(Cursor bytes, uint64_t address, Insn *insn);

typedef struct {
    ZydisDecodedInstruction head;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
} InsnDetail;

/* Decodes every operand too, which is much slower. */
bool insn_decode_detail(Cursor bytes, InsnDetail *detail);

/* The mnemonic, with conditional jumps spelled as objdump spells them. */
const char *insn_mnemonic(const Insn *insn);

/* In AT&T syntax, as perf and objdump show it. The caller frees it. */
char *insn_text(Cursor bytes, uint64_t address);

/* Whether a conditional branch is taken, given the registers just before it. */
bool insn_is_taken(const Insn *insn, uint64_t flags, uint64_t rcx);

static inline uint64_t insn_end(const Insn *insn)
{
    return insn->address + insn->length;
}

/* An entry of a jump table that lies among instructions. Like a trap, it leads nowhere. */
static inline bool insn_is_data(const Insn *insn)
{
    return insn->mnemonic == ZYDIS_MNEMONIC_INVALID;
}

/* Whether it is a nop, int3 or data, which is padding unless execution reaches it. */
static inline bool insn_is_filler(const Insn *insn)
{
    return insn->kind == INSN_NOP || insn->mnemonic == ZYDIS_MNEMONIC_INT3 || insn_is_data(insn);
}

static inline bool insn_is_branch(const Insn *insn)
{
    return insn->kind >= INSN_CONDITIONAL;
}

static inline bool insn_is_call(const Insn *insn)
{
    return insn->kind >= INSN_CALL;
}

static inline bool insn_is_indirect(const Insn *insn)
{
    return insn->kind == INSN_INDIRECT_JUMP || insn->kind == INSN_INDIRECT_CALL;
}

static inline bool insn_is_direct(const Insn *insn)
{
    return insn->kind == INSN_CONDITIONAL || insn->kind == INSN_JUMP || insn->kind == INSN_CALL;
}

static inline bool insn_falls_through(const Insn *insn)
{
    return insn->kind != INSN_TRAP && (insn->kind < INSN_JUMP || insn->kind > INSN_RETURN);
}

static inline ZydisRegister register_widened(ZydisRegister part)
{
    return ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part);
}
