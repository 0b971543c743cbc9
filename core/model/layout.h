/*
 * A run of a function's instructions at given addresses, perhaps with nops added, and what a CPU's
 * front end makes of them there. The function as it lies and every candidate for it are layouts.
 */
#pragma once

#include "core/cpu/cpu.h"
#include "core/ir/relax.h"
#include "core/model/heat.h"

/* Two conditional branches with one target conflict if they end in one block of this size. */
enum {
    TWIN_BLOCK_BYTES = 16
};

typedef struct {
    uint64_t address;
    const Insn *insn; /* a nop of our own for a pad */
    unsigned index;   /* in the function; for a pad, of the instruction after it */
    uint8_t length;   /* which differs from the instruction's once a short jump has grown */
    bool is_pad;
    double weight;

    /* Filled by frontend_model. */
    unsigned window; /* its cache window, in Layout.windows */
    uint8_t slots;   /* 0 when it shares the slot of the instruction before */
    uint8_t way;     /* from 1 within its window; 0 if it is too cold there to be cached */
    bool fused;      /* with the instruction before */
    bool microcoded, on_boundary, in_loop_buffer;
    double mite; /* the fraction of its executions that the legacy decoders serve */
} LayoutInsn;

/* One unit of the uop cache: 32 or 64 bytes, by CPU. */
typedef struct {
    uint64_t address;
    unsigned first, last; /* in Layout.insns */
    unsigned ways, slots;
    double weight; /* of its hottest instruction */
    bool overflows, has_boundary_jump, cached;
} CacheWindow;

typedef struct {
    const Code *code;
    const InsnHeat *heat;
    unsigned first, last; /* instructions, inclusive */
    LayoutInsn *insns;
    unsigned count, capacity;
    unsigned *position; /* see layout_of */
    uint64_t address;
    uint8_t *pads, *lengths; /* by instruction, from `first` */
    uint32_t *offsets;       /* likewise, for the relaxation */
    ShortJump *short_jumps;  /* those within the run, which pads can make grow */
    unsigned short_jump_count;
    unsigned *branches; /* the run's, as indexes in the function, so that rules need not search */
    unsigned branch_count;
    bool has_length_prefix, has_twin_branches; /* false if no layout of the run can have one */

    /*
     * The last instruction whose hazards matter; at first the run's last. Code after its line only
     * decides which jumps grow, so `insns` ends with the first instruction past that line.
     */
    unsigned last_wanted;
    unsigned placed; /* how many of the run's instructions have an address and a position */

    bool is_candidate; /* only its hazards are wanted, so what no rule reads is not modelled */
    const CpuModel *cpu;
    unsigned modelled; /* so many of `insns` have not moved since they were modelled for it */
    CacheWindow *windows;
    unsigned window_count;
} Layout;

Layout *layout_new(const Code *code, const InsnHeat *heat, unsigned first, unsigned last);
void layout_free(Layout *layout);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Layout, layout_free)

/* The whole function as it lies. */
Layout *layout_as_built(const Code *code, const InsnHeat *heat);

/*
 * Lays the run out from `address`, with pads[i] bytes of nops before instruction i and any label on
 * it; `pads` may be NULL. Short jumps grow as an assembler would grow them. False if one cannot.
 * What lies before the first change is kept, with its model.
 */
bool layout_place(Layout *layout, uint64_t address, const uint8_t *pads);

static inline LayoutInsn *layout_of(const Layout *layout, unsigned index)
{
    return &layout->insns[layout->position[index - layout->first]];
}

/* Whether an instruction of the run is among `insns`. */
static inline bool layout_holds(const Layout *layout, unsigned index)
{
    return index - layout->first < layout->placed &&
           layout->position[index - layout->first] < layout->count;
}

/* Walks the branches among `insns`, in order. */
#define layout_each_branch(branch, layout)                                                         \
    for (const LayoutInsn *branch, *branch##_once = (layout)->insns; branch##_once;                \
         branch##_once = NULL)                                                                     \
        for (const unsigned *branch##_at = (layout)->branches;                                     \
             branch##_at < (layout)->branches + (layout)->branch_count &&                          \
             layout_holds(layout, *branch##_at) && (branch = layout_of(layout, *branch##_at));     \
             branch##_at++)

static inline bool layout_holds_loop(const Layout *layout, const Loop *loop)
{
    return loop->first >= layout->first && layout_holds(layout, loop->last);
}

static inline uint64_t layout_insn_end(const LayoutInsn *placed)
{
    return placed->address + placed->length;
}

/* The first instruction of a fused pair, or else the instruction itself. */
static inline const LayoutInsn *fused_leader(const LayoutInsn *placed)
{
    return placed->fused ? placed - 1 : placed;
}
