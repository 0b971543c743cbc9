/*
 * The rules for filling the ways of the uop cache. D is documented by the vendor or in a compiler,
 * M is measured by others, and U is uncertain.
 *
 * R1.  A way holds consecutive instructions of one window (D).
 * R2.  A slot is a fused-domain uop. Read-modify-write takes two (M).
 * R3.  An instruction's uops stay in one way (D M).
 * R4.  An unconditional jump ends its way (D). So do calls and returns (U).
 * R5.  A way holds at most two branches (D).
 * R6.  An immediate beyond 32 bits, or beyond 16 beside a memory operand, takes a second slot (M).
 * R7.  A microcoded instruction takes a whole way (D M).
 * R8.  A window that needs too many ways is not cached at all (M).
 * R9.  On the Skylake family, neither is the other half of its line (M).
 * R10. Delivery stays with the legacy decoders until a taken branch (M).
 * R11. An instruction belongs to the window of its first byte (U).
 * R12. Executed padding takes slots too (M).
 * R13. The loop buffer takes a wholly cached loop without microcode, calls, pushes, pops or writes
 *      to AH, BH, CH or DH (M).
 */
#include "core/model/frontend.h"

#include "core/model/fusion.h"

/*
 * Only code that runs gets cached, so what is far colder than its neighbours, such as the code
 * before and after a loop, takes no room from them.
 */
static const double COLD_FRACTION = 0.12;

enum {
    BRANCHES_PER_WAY = 2
};

static bool shares_slot(const CpuModel *cpu, const LayoutInsn *before, const LayoutInsn *placed)
{
    if (!before->slots || placed->address % LINE_BYTES == 0)
        return false;
    if (placed->insn->kind == INSN_NOP)
        return cpu_has(cpu, TRAIT_PAIRED_NOPS) && before->insn->kind == INSN_NOP;
    if (before->insn->is_register_move && cpu_has(cpu, TRAIT_MOVE_FUSION))
        return placed->insn->fusion == FUSES_ADD_SUB || placed->insn->fusion == FUSES_AND ||
               placed->insn->fusion == FUSES_OR_XOR;
    return placed->insn->kind == INSN_CONDITIONAL && fusion_pairs(cpu, before->insn, placed->insn);
}

static void count_slots(Layout *layout, unsigned from)
{
    /*
     * This is the planner's hottest loop. The traits are read once, since a stored byte may alias
     * them.
     */
    const CpuModel *cpu = layout->cpu;
    const bool intel = cpu->vendor == VENDOR_INTEL, slow_carry = cpu_has(cpu, TRAIT_SLOW_CARRY),
               microcoded_div = cpu_has(cpu, TRAIT_MICROCODED_DIV),
               has_erratum = cpu_has(cpu, TRAIT_JCC_ERRATUM),
               pairs_others = cpu_has(cpu, TRAIT_PAIRED_NOPS) || cpu_has(cpu, TRAIT_MOVE_FUSION);
    LayoutInsn *first = layout->insns, *end = first + layout->count;
    bool follows_move = from && first[from - 1].insn->is_register_move;
    for (LayoutInsn *placed = first + from; placed < end; placed++) {
        const Insn *insn = placed->insn;
        bool is_branch = insn_is_branch(insn), microcoded = false;
        unsigned slots = intel ? insn->uops : 1;
        if (insn->uop_class == UOPS_CARRY) {
            slots += intel && slow_carry;
        } else if (insn->uop_class != UOPS_FIXED) {
            microcoded = insn->uop_class == UOPS_MICROCODE || microcoded_div;
            slots = intel ? 4 : 2;
        }
        bool may_pair = insn->kind == INSN_CONDITIONAL ||
                        (pairs_others && (insn->kind == INSN_NOP || follows_move));
        follows_move = insn->is_register_move;
        placed->fused = may_pair && placed > first && shares_slot(cpu, placed - 1, placed);
        placed->slots = placed->fused ? 0 : (uint8_t)slots;
        placed->microcoded = microcoded;
        placed->on_boundary =
            is_branch && has_erratum &&
            fused_leader(placed)->address / WINDOW_BYTES != layout_insn_end(placed) / WINDOW_BYTES;
        placed->way = 0;
        placed->in_loop_buffer = false;
        placed->mite = 0;
    }
}

/* Filling one window's ways, an instruction or fused pair at a time. */
typedef struct {
    const LayoutInsn *end; /* after the layout's last instruction */
    unsigned way_slots;
    bool only_jumps_close;
    unsigned ways, slots, free_slots, branches;
} Fill;

static Fill fill_for(const Layout *layout)
{
    return (Fill){.end = layout->insns + layout->count, .way_slots = layout->cpu->core->way_slots};
}

static inline void fill_add(Fill *fill, const LayoutInsn *placed)
{
    const LayoutInsn *closing = placed + (placed + 1 < fill->end && placed[1].fused);
    unsigned way_slots = fill->way_slots;
    unsigned slots =
        placed->microcoded ? way_slots : placed->slots + (unsigned)placed->insn->wide_constant;
    bool is_branch = insn_is_branch(closing->insn);
    if (slots > fill->free_slots || (is_branch && fill->branches == BRANCHES_PER_WAY)) {
        fill->ways++;
        fill->free_slots = way_slots;
        fill->branches = 0;
    }
    fill->slots += slots;
    fill->free_slots -= slots;
    fill->branches += is_branch;
    InsnKind kind = closing->insn->kind;
    if (kind == INSN_JUMP || kind == INSN_INDIRECT_JUMP ||
        (is_branch && kind != INSN_CONDITIONAL && !fill->only_jumps_close))
        fill->free_slots = 0;
}

static inline bool is_resident(const Layout *layout, double window_weight, const LayoutInsn *placed)
{
    if (window_weight > 0)
        return placed->weight >= COLD_FRACTION * window_weight;
    return !placed->is_pad && !code_block(layout->code, placed->insn->block)->is_padding;
}

static void fill_window(Layout *layout, CacheWindow *window)
{
    const CpuCore *core = layout->cpu->core;
    const double weight = window->weight;
    Fill fill = fill_for(layout);
    bool has_boundary_jump = false, resides = false;
    for (LayoutInsn *placed = layout->insns + window->first, *last = layout->insns + window->last;
         placed <= last; placed++) {
        if (!placed->fused) { /* a window never starts within a pair */
            resides = is_resident(layout, weight, placed);
            if (resides)
                fill_add(&fill, placed);
        }
        placed->way = resides ? (uint8_t)fill.ways : 0;
        has_boundary_jump |= resides & placed->on_boundary;
    }
    window->has_boundary_jump = has_boundary_jump;
    window->ways = fill.ways;
    window->slots = fill.slots;
    window->overflows = core->way_limit && fill.ways > core->way_limit;
    window->cached = !window->overflows && !window->has_boundary_jump;
}

bool frontend_still_overflows(const Layout *layout, const CacheWindow *window, OtherReading reading)
{
    Fill fill = fill_for(layout);
    fill.only_jumps_close = reading == READING_CALLS_LEAVE_WAY_OPEN;
    for (unsigned i = window->first ? window->first - 1 : 0; i <= window->last; i++) {
        const LayoutInsn *placed = &layout->insns[i];
        uint64_t owning_byte =
            reading == READING_LAST_BYTE_OWNS ? layout_insn_end(placed) - 1 : placed->address;
        if (!placed->fused && is_resident(layout, window->weight, placed) &&
            owning_byte - window->address < layout->cpu->core->window_bytes)
            fill_add(&fill, placed);
    }
    return fill.ways > layout->cpu->core->way_limit;
}

/* Appends the cache windows of the instructions from `from` on. */
static void find_windows(Layout *layout, unsigned from)
{
    uint64_t bytes = layout->cpu->core->window_bytes ? layout->cpu->core->window_bytes : LINE_BYTES;
    LayoutInsn *insns = layout->insns;
    for (unsigned i = from, count = layout->count; i < count;) {
        unsigned number = layout->window_count++, first = i;
        uint64_t address = insns[first].address & -bytes;
        double weight = 0;
        for (; i < count && (insns[i].fused || insns[i].address - address < bytes); i++) {
            weight = MAX(weight, insns[i].weight);
            insns[i].window = number;
        }
        layout->windows[number] = (CacheWindow){
            .address = address, .first = first, .last = i - 1, .weight = weight, .cached = true};
    }
}

static bool spoils_line(const CacheWindow *window, const CacheWindow *other)
{
    return (window->overflows || window->has_boundary_jump) &&
           window->weight >= COLD_FRACTION * other->weight;
}

static void tie_halves(Layout *layout, unsigned from)
{
    for (CacheWindow *low = layout->windows + from;
         low + 1 < layout->windows + layout->window_count; low++) {
        CacheWindow *high = low + 1;
        if (low->address / LINE_BYTES != high->address / LINE_BYTES)
            continue;
        low->cached &= !spoils_line(high, low);
        high->cached &= !spoils_line(low, high);
    }
}

/* Once the legacy decoders have taken over, only a taken branch returns to the cache. */
static double carried_past(const LayoutInsn *placed)
{
    return insn_falls_through(placed->insn) && !insn_is_call(placed->insn) ? placed->mite : 0;
}

static void follow_delivery(Layout *layout, unsigned from)
{
    double carried = from ? carried_past(&layout->insns[from - 1]) : 0;
    for (LayoutInsn *placed = layout->insns + from; placed < layout->insns + layout->count;
         placed++) {
        if (carried > 0 && !placed->is_pad && placed->weight > 0)
            carried *= layout->heat[placed->index].fall_in / placed->weight;
        placed->in_loop_buffer = false;
        placed->mite = layout->windows[placed->window].cached ? carried : 1;
        carried = placed->mite > 0 ? carried_past(placed) : 0;
    }
}

static void try_loop_buffer(Layout *layout, int loop)
{
    const Code *code = layout->code;
    LayoutInsn *first = layout_of(layout, code_loop(code, loop)->first),
               *last = layout_of(layout, code_loop(code, loop)->last);
    unsigned slots = 0;
    for (const LayoutInsn *placed = first; placed <= last; placed++) {
        if (!placed->way || code_loop_of(code, placed->index) != loop)
            continue;
        slots += placed->slots;
        if (slots > layout->cpu->core->loop_buffer_uops || placed->microcoded ||
            placed->insn->avoids_loop_buffer || !layout->windows[placed->window].cached)
            return;
    }
    for (LayoutInsn *placed = first; placed <= last; placed++)
        if (code_loop_of(code, placed->index) == loop) {
            placed->in_loop_buffer = true;
            placed->mite = 0;
        }
}

/*
 * Counts the windows whose model still holds: those in lines before the last unmoved instruction's.
 */
static unsigned count_settled_windows(const Layout *layout, unsigned unmoved)
{
    unsigned window = unmoved ? layout->insns[unmoved - 1].window : 0;
    while (window && layout->windows[window - 1].address / LINE_BYTES ==
                         layout->windows[window].address / LINE_BYTES)
        window--;
    return window;
}

void frontend_model(Layout *layout, const CpuModel *cpu)
{
    if (layout->cpu == cpu && layout->modelled == layout->count && !layout->is_candidate)
        return;
    unsigned unmoved = layout->cpu == cpu ? MIN(layout->modelled, layout->count) : 0;
    layout->cpu = cpu;
    layout->modelled = layout->count;
    if (layout->is_candidate && !cpu->core->way_limit) {
        count_slots(layout, unmoved);
        layout->window_count = 0;
        return;
    }
    unsigned settled = layout->window_count = count_settled_windows(layout, unmoved),
             from = settled ? layout->windows[settled].first : 0;
    count_slots(layout, from);
    find_windows(layout, from);
    for (unsigned i = settled; cpu->core->window_bytes && i < layout->window_count; i++)
        fill_window(layout, &layout->windows[i]);
    if (cpu_has(cpu, TRAIT_TIED_HALVES))
        tie_halves(layout, settled);
    /* Of the rules, only that for length prefixes asks which decoder serves an instruction. */
    if (cpu->core->loop_buffer_uops)
        follow_delivery(layout, 0); /* a change anywhere in a loop may take it out of the buffer */
    else if (!layout->is_candidate || layout->has_length_prefix)
        follow_delivery(layout, from);
    for (int i = 0; cpu->core->loop_buffer_uops && i < (int)layout->code->loops->len; i++) {
        const Loop *loop = code_loop(layout->code, i);
        if (loop->is_innermost && layout_holds_loop(layout, loop))
            try_loop_buffer(layout, i);
    }
}

void frontend_add_sources(const LayoutInsn *placed, UopSources *sources)
{
    double uops = placed->weight * placed->slots;
    if (placed->microcoded) {
        sources->ms += uops;
    } else if (placed->in_loop_buffer) {
        sources->lsd += uops;
    } else {
        sources->mite += uops * placed->mite;
        sources->dsb += uops * (1 - placed->mite);
    }
}
