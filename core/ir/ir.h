/*
 * A function as blocks, edges and instructions with symbolic targets. It has no addresses and no
 * jump sizes, so a pass can add, drop and reorder code freely; emit works those out afterwards.
 */
#pragma once

#include "core/binary/decode/code.h"

typedef enum __attribute__((packed)) {
    TARGET_NONE,
    TARGET_BLOCK,   /* by its number in the function */
    TARGET_CODE,    /* the instruction at an address of the original, wherever it now is */
    TARGET_POINTER, /* what pointers to an address of the original now hold */
    TARGET_ADDRESS, /* an address of the original, unchanged */
    TARGET_TABLE,   /* by its number in the function */
    TARGET_COUNTER, /* likewise */
    TARGET_RUNTIME, /* an offset in the code that an instrumented copy carries */
} IrTargetKind;

typedef struct {
    uint64_t value;
    IrTargetKind kind;
    bool skips_lock; /* it leads past the lock prefix of that instruction */
} IrTarget;

/*
 * Every instruction has an origin: the index of one of the original's, which gives it its unwind
 * rule, call site and source line. An added instruction has the origin that it runs just before.
 */
typedef struct {
    uint8_t bytes[LONGEST_INSN], length;
    unsigned origin;
    bool is_added;
    uint8_t depth; /* how far added code has lowered the stack pointer when this runs */
    uint8_t field; /* the offset in `bytes` of the 32-bit field that names the target */
    bool has_base; /* that field is relative to `base`, and not to the next instruction */
    unsigned note; /* the number of the note that its call makes, plus 1; or 0 */
    IrTarget target;
    uint64_t base;
} IrInsn;

enum {
    CONDITION_ALWAYS = CONDITION_NONE + 1
};

/* An edge out of a block. It becomes a jump, unless it can fall through to the next block. */
typedef struct {
    IrTarget target;
    unsigned origin;
    uint8_t condition; /* CONDITION_NONE for loop and jrcxz, whose opcode is then in `prefix` */
    uint8_t prefix[LONGEST_INSN], prefix_length;
    bool is_long, is_kept; /* keep a 32-bit offset; keep the jump even to the next block */
} IrEdge;

typedef struct {
    GArray *insns;        /* IrInsn, without the jumps that end it */
    IrEdge taken, next;   /* a conditional jump's edge, and the other. Either may be empty */
    unsigned first, last; /* the original's instructions that it stands for */
    bool is_label;        /* references to `first` resolve to this block */
    unsigned pad;         /* bytes of nops before it, which a jump to it passes over */
} IrBlock;

/* Blocks that lie in one piece, at `offset` modulo `alignment`. */
typedef struct {
    GArray *blocks; /* unsigned */
    bool is_cold, starts_page;
    unsigned alignment, offset;
} IrPart;

/* A jump table of the copy's own. Each entry is its target less `base`, or less the table. */
typedef struct {
    GArray *entries; /* IrTarget */
    unsigned entry_size;
    unsigned before; /* how many of them lie before its address */
    bool is_from_itself;
    uint64_t base;
} IrTable;

/* The block that stands for one of the original's addresses. */
typedef struct {
    uint64_t origin;
    unsigned block;
} Label;

/* An added counter or trace call, and the original's instructions that it measures. */
typedef struct {
    uint64_t site;        /* in the copy: where a note's call returns to; 0 for a counter */
    uint64_t start, last; /* the first and last instructions of a straight run */
    bool is_conditional;  /* the run ends in a jcc; the next counter is its fall-through */
    bool is_edge;         /* it counts only a fall-through */
} Probe;

typedef struct {
    const Code *code;   /* the original */
    GPtrArray *blocks;  /* IrBlock by number; the entry is 0 */
    unsigned *block_of; /* by the original's instruction: the block that it was lifted into */
    bool *is_entered;   /* likewise: whether it is reached other than by fall-through */
    GArray *parts;      /* IrPart; the first starts with the entry. Other blocks are dropped */
    GArray *tables;     /* IrTable */
    GArray *counters, *notes; /* Probe */
    GArray *ways_in;          /* Label: where a jump that looks up a label arrives */
} IrFunction;

/*
 * The function as it is, in one part, with the encodings that it has. `entries` holds the addresses
 * in it that anything but its own jumps leads to. The code must outlive the result.
 */
IrFunction *ir_lift(const Code *code, const GArray *entries);

/* As IrFunction.is_entered. The caller frees it. */
bool *ir_find_entered(const Code *code, const GArray *entries);

/* Only for a function that no pass has changed yet. */
IrFunction *ir_clone(const IrFunction *function);

/* Moves all of `other`, which is of the same code, into the function. Its blocks get no labels. */
void ir_absorb(IrFunction *function, IrFunction *other);

void ir_free(IrFunction *function);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(IrFunction, ir_free)

static inline IrBlock *ir_block(const IrFunction *function, uint64_t number)
{
    return function->blocks->pdata[number];
}

static inline IrPart *ir_part(const IrFunction *function, unsigned number)
{
    return array_at(function->parts, IrPart, number);
}

static inline IrTarget ir_to_block(unsigned number)
{
    return (IrTarget){.value = number, .kind = TARGET_BLOCK};
}

static inline bool ir_leads_to(const IrEdge *edge, unsigned block)
{
    return edge->target.kind == TARGET_BLOCK && edge->target.value == block &&
           !edge->target.skips_lock;
}

/* Adds an empty block that is in no part yet, and returns its number. */
unsigned ir_add_block(IrFunction *function, unsigned origin);

/* The result lasts until the next part is added. */
IrPart *ir_add_part(IrFunction *function);

/* The function's cold part, which is added if it has none. */
IrPart *ir_cold_part(IrFunction *function);

/* The edge that falls, or else jumps, to one of the original's instructions or past its last. */
IrEdge ir_edge_to(const IrFunction *function, unsigned index);

/* The result lasts until the block's next instruction is added. */
IrInsn *ir_append(IrBlock *block, IrInsn insn, unsigned origin);

/* What the front end makes of an instruction, were it to lie at `address`. A branch leads nowhere.
 */
Insn ir_describe(const IrFunction *function, const IrInsn *insn, uint64_t address);
