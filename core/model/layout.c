#include "core/model/layout.h"

static const Insn pad_nop = {
    .kind = INSN_NOP, .mnemonic = ZYDIS_MNEMONIC_NOP, .uops = 1, .target_index = -1};

/* Pads and grown jumps only part branches, so twins that are too far apart as built stay so. */
static bool has_near_twin(const Layout *layout, const Insn *branch)
{
    for (unsigned i = layout->branch_count; branch->kind == INSN_CONDITIONAL && i-- > 0;) {
        const Insn *earlier = code_insn(layout->code, layout->branches[i]);
        if (insn_end(branch) - insn_end(earlier) >= TWIN_BLOCK_BYTES)
            break;
        if (earlier->kind == INSN_CONDITIONAL && earlier->target == branch->target)
            return true;
    }
    return false;
}

Layout *layout_new(const Code *code, const InsnHeat *heat, unsigned first, unsigned last)
{
    Layout *layout = g_new(Layout, 1);
    unsigned count = last - first + 1;
    *layout = (Layout){.code = code,
                       .heat = heat,
                       .first = first,
                       .last = last,
                       .position = g_new(unsigned, count),
                       .lengths = g_new(uint8_t, count),
                       .pads = g_new(uint8_t, count),
                       .offsets = g_new(uint32_t, count + 1),
                       .short_jumps = g_new(ShortJump, count),
                       .branches = g_new(unsigned, count),
                       .last_wanted = last};
    for (unsigned i = first; i <= last; i++) {
        const Insn *insn = code_insn(code, i);
        layout->lengths[i - first] = insn->length;
        layout->has_length_prefix |= insn->changes_length;
        if (!insn_is_branch(insn))
            continue;
        layout->has_twin_branches |= has_near_twin(layout, insn);
        layout->branches[layout->branch_count++] = i;
        if (insn->is_short && insn->target_index >= (int)first && insn->target_index <= (int)last)
            layout->short_jumps[layout->short_jump_count++] =
                (ShortJump){i - first, (unsigned)insn->target_index - first, insn->length,
                            (uint8_t)insn_grown_length(insn), false};
    }
    return layout;
}

void layout_free(Layout *layout)
{
    if (!layout)
        return;
    g_free(layout->insns);
    g_free(layout->windows);
    g_free(layout->position);
    g_free(layout->lengths);
    g_free(layout->pads);
    g_free(layout->offsets);
    g_free(layout->short_jumps);
    g_free(layout->branches);
    g_free(layout);
}

Layout *layout_as_built(const Code *code, const InsnHeat *heat)
{
    Layout *layout = layout_new(code, heat, 0, code->insns->len - 1);
    layout_place(layout, code->start, NULL);
    return layout;
}

static void reserve(Layout *layout, unsigned needed)
{
    if (needed <= layout->capacity)
        return;
    layout->capacity = layout->capacity ? needed + needed / 8 : needed;
    layout->insns = g_renew(LayoutInsn, layout->insns, layout->capacity);
    layout->windows = g_renew(CacheWindow, layout->windows, layout->capacity);
}

/* Appends the nops of the pad before an instruction, and returns the address after them. */
static uint64_t place_pad(Layout *layout, unsigned index, uint64_t address)
{
    unsigned left = layout->pads[index - layout->first];
    reserve(layout, layout->count + left / LONGEST_NOP + 1 + (layout->last + 1 - index));
    while (left) {
        uint8_t length = (uint8_t)MIN(left, LONGEST_NOP);
        layout->insns[layout->count++] = (LayoutInsn){.address = address,
                                                      .insn = &pad_nop,
                                                      .index = index,
                                                      .length = length,
                                                      .is_pad = true,
                                                      .weight = layout->heat[index].fall_in};
        address += length;
        left -= length;
    }
    return address;
}

/* Places further instructions with their pads, until `count` of the run's are placed. */
static void place_up_to(Layout *layout, unsigned count)
{
    /* These are copied, since the compiler must assume that a stored byte aliases any field. */
    const unsigned first = layout->first;
    const Insn *insns = code_insn(layout->code, first);
    const InsnHeat *heat = layout->heat + first;
    const uint8_t *pads = layout->pads, *lengths = layout->lengths;
    unsigned *position = layout->position, at = layout->count;
    LayoutInsn *placed = layout->insns;
    uint64_t address = at ? layout_insn_end(&placed[at - 1]) : layout->address;
    for (unsigned i = layout->placed; i < count; i++) {
        if (pads[i]) {
            layout->count = at;
            address = place_pad(layout, first + i, address);
            at = layout->count;
            placed = layout->insns;
        }
        position[i] = at;
        placed[at++] = (LayoutInsn){.address = address,
                                    .insn = &insns[i],
                                    .index = first + i,
                                    .length = lengths[i],
                                    .weight = heat[i].weight};
        address += lengths[i];
    }
    layout->count = at;
    layout->placed = MAX(layout->placed, count);
}

/* Keeps the first `kept` of the run's instructions where they are, and places the wanted rest. */
static void assign_addresses(Layout *layout, unsigned kept)
{
    enum {
        STEP = 4
    };
    unsigned all = layout->last + 1 - layout->first;
    layout->placed = MIN(layout->placed, kept);
    layout->count = layout->placed ? layout->position[layout->placed - 1] + 1 : 0;
    layout->modelled = MIN(layout->modelled, layout->count);
    reserve(layout, layout->count + all - layout->placed);
    place_up_to(layout, layout->last_wanted + 1 - layout->first);
    unsigned end = layout->position[layout->last_wanted - layout->first];
    uint64_t line_end = round_up(layout_insn_end(&layout->insns[end]), LINE_BYTES);
    while (layout->placed < all && layout->insns[layout->count - 1].address < line_end)
        place_up_to(layout, MIN(layout->placed + STEP, all));
    /* The first instruction past the line is kept, since it may fuse with the one before. */
    while (end + 1 < layout->count && layout->insns[end].address < line_end)
        end++;
    layout->count = end + 1;
}

/* Takes the new pads and shortens every jump. Returns how many instructions have not moved. */
static unsigned start_over(Layout *layout, uint64_t address, const uint8_t *pads)
{
    const unsigned first = layout->first, count = layout->last - first + 1;
    unsigned same = 0;
    if (layout->placed && address == layout->address) {
        while (pads && same + 8 <= count &&
               memcmp(layout->pads + same, pads + first + same, 8) == 0)
            same += 8;
        while (same < count && layout->pads[same] == (pads ? pads[first + same] : 0))
            same++;
    }
    layout->address = address;
    if (pads)
        memcpy(layout->pads, pads + first, count);
    else
        memset(layout->pads, 0, count);
    for (unsigned i = 0; i < layout->short_jump_count; i++) {
        const ShortJump *jump = &layout->short_jumps[i];
        if (layout->lengths[jump->at] != jump->length)
            same = MIN(same, jump->at);
        layout->lengths[jump->at] = jump->length;
    }
    return same;
}

bool layout_place(Layout *layout, uint64_t address, const uint8_t *pads)
{
    unsigned same = start_over(layout, address, pads);
    Relaxation run = {
        layout->last - layout->first + 1, layout->lengths, layout->pads, layout->short_jumps,
        layout->short_jump_count,         layout->offsets};
    bool reaches = !pads || !run.jump_count || relax_jumps(&run, &same);
    assign_addresses(layout, reaches ? same : 0);
    return reaches;
}
