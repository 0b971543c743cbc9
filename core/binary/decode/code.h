/* A decoded function: its instructions, basic blocks and loops. */
#pragma once

#include "core/binary/decode/insn.h"
#include "core/binary/elf/symbols.h"

/* A longer loop touches so many cache lines that one more hardly matters. */
enum {
    SMALL_LOOP_BYTES = 128
};

typedef struct {
    unsigned first, last; /* instructions, inclusive */
    int loop;             /* the innermost one, or -1 */
    bool is_padding;      /* nops or data that nothing reaches */
    unsigned first_edge, edge_count;
} Block;

typedef struct {
    unsigned first, last; /* its lowest and highest instructions; others' may lie between */
    int parent;           /* or -1; parents come before their children */
    unsigned depth;       /* 1 for an outermost loop */
    unsigned header;      /* the block where it is entered; in a rotated loop, not the first */
    bool is_innermost, has_call;
    bool
        is_split; /* its only way round leads through another part of the function; see detours.h */
} Loop;

enum {
    MOST_TABLE_ENTRIES = 65536
};

/* The table behind one jump of a switch or a computed goto; see jump_tables.h. */
typedef struct {
    unsigned jump, load; /* instructions; they may be the same */
    uint64_t address;
    unsigned entry_size;   /* 4 for offsets from the table, 8 for pointers */
    unsigned most_entries; /* that its index can reach; MOST_TABLE_ENTRIES if nothing says */
    unsigned entry_count;
    unsigned first_user; /* the first of the function's tables with these very targets */
    GArray *targets;     /* unsigned: the instructions in this function; shared with that one */
} JumpTable;

typedef struct {
    Image *image; /* NULL for code that came from memory */
    Cursor bytes;
    uint64_t start, end; /* `end` is early if undecodable bytes were met */
    bool complete;
    GArray *insns; /* Insn */
    /*
     * A last, empty block stands for "wherever an unresolved indirect jump may go". Thousands of
     * jumps through one table go by way of it too.
     */
    GArray *blocks; /* Block */
    GArray *edges;  /* unsigned: each block's successors */
    GArray *loops;  /* Loop */
    GArray *tables; /* JumpTable, by jump */
} Code;

/* NULL if not even one instruction decodes. Thread-safe once the image's relocations are read. */
Code *code_decode(Image *image, const Symbol *function);
Code *code_decode_bytes(const uint8_t *bytes, size_t size, uint64_t address);

/* Builds a Code from decoded instructions and their bytes. Takes over the array. */
Code *code_of_insns(GArray *insns, Cursor bytes);
void code_free(Code *code);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Code, code_free)

static inline Insn *code_insn(const Code *code, unsigned index)
{
    return array_at(code->insns, Insn, index);
}

static inline Block *code_block(const Code *code, unsigned index)
{
    return array_at(code->blocks, Block, index);
}

static inline Loop *code_loop(const Code *code, int index)
{
    return array_at(code->loops, Loop, index);
}

static inline unsigned code_successor(const Code *code, const Block *block, unsigned which)
{
    return g_array_index(code->edges, unsigned, block->first_edge + which);
}

/* The number of blocks, without the last, empty one. */
static inline unsigned code_block_count(const Code *code)
{
    return code->blocks->len - 1;
}

/* The innermost loop that holds an instruction, or -1. */
static inline int code_loop_of(const Code *code, unsigned index)
{
    return code_block(code, code_insn(code, index)->block)->loop;
}

/* Whether `inner` is `outer` or lies within it. -1, the whole function, holds every loop. */
static inline bool code_loop_within(const Code *code, int inner, int outer)
{
    while (inner > outer)
        inner = code_loop(code, inner)->parent;
    return inner == outer;
}

static inline uint64_t code_span(const Code *code, unsigned first, unsigned last)
{
    return insn_end(code_insn(code, last)) - code_insn(code, first)->address;
}

static inline bool code_loop_is_tight(const Code *code, int index)
{
    const Loop *loop = index < 0 ? NULL : code_loop(code, index);
    return loop && loop->is_innermost &&
           code_span(code, loop->first, loop->last) <= SMALL_LOOP_BYTES;
}

/* The instruction that starts at an address, or -1. */
int code_index_at(const Code *code, uint64_t address);

/* The instruction that holds an address, or -1. */
int code_index_over(const Code *code, uint64_t address);

/* The table through which an instruction jumps, or NULL. */
const JumpTable *code_table_of(const Code *code, unsigned jump);

/* Whether it is a jump through a register or memory that may stay within the function. */
bool code_is_computed_jump(const Code *code, unsigned index);

/*
 * Code that is not position-independent holds addresses as plain numbers. Returns where in the
 * instruction four bytes look like one, or 0.
 */
unsigned code_absolute_address(const Code *code, unsigned index, uint64_t *address);

/* The address outside the code that an instruction names, or 0. */
uint64_t code_data_address(const Code *code, unsigned index);

Cursor code_bytes_of(const Code *code, unsigned index);

/* As insn_text, or a directive for data. The caller frees it. */
char *code_text_of(const Code *code, unsigned index);

/* Whether execution can run into this instruction from the one before it. */
static inline bool code_is_fallen_into(const Code *code, unsigned index)
{
    const Insn *before = index ? code_insn(code, index - 1) : NULL;
    return before && insn_falls_through(before) && !code_block(code, before->block)->is_padding;
}
