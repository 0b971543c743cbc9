#include "core/model/layout.h"

static const Insn pad_nop = {
    .kind = INSN_NOP, .mnemonic = ZYDIS_MNEMONIC_NOP, .uops = 1, .target_index = -1};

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
                       .short_jumps = g_new(ShortJump, count)};
    for (unsigned i = first; i <= last; i++) {
        const Insn *insn = code_insn(code, i);
        layout->lengths[i - first] = insn->length;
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
    g_free(layout);
}

Layout *layout_as_built(const Code *code, const InsnHeat *heat)
{
    Layout *layout = layout_new(code, heat, 0, code->insns->len - 1);
    layout_place(layout, code->start, NULL);
    return layout;
}

/* Makes room for what follows the first `kept`, which is the instructions from `from` and pads. */
static void reserve(Layout *layout, unsigned kept, unsigned from)
{
    unsigned needed = kept + layout->last + 1 - from;
    for (unsigned i = from; i <= layout->last; i++)
        needed += (layout->pads[i - layout->first] + LONGEST_NOP - 1U) / LONGEST_NOP;
    if (needed <= layout->capacity)
        return;
    layout->capacity = needed;
    layout->insns = g_renew(LayoutInsn, layout->insns, needed);
    layout->windows = g_renew(CacheWindow, layout->windows, needed);
}

/* To instruction `from` with its pad, and all after it. */
static void assign_addresses(Layout *layout, unsigned from)
{
    /* Copies, since a stored byte may alias any field. */
    const unsigned first = layout->first, last = layout->last;
    const Insn *insns = code_insn(layout->code, 0);
    const InsnHeat *heat = layout->heat;
    const uint8_t *pads = layout->pads, *lengths = layout->lengths;
    unsigned *position = layout->position;

    unsigned count = from > first ? position[from - 1 - first] + 1 : 0;
    layout->modelled = MIN(layout->modelled, count);
    reserve(layout, count, from);
    LayoutInsn *placed = layout->insns;
    uint64_t address = count ? layout_insn_end(&placed[count - 1]) : layout->address;
    for (unsigned i = from; i <= last; i++) {
        for (unsigned left = pads[i - first]; left;) {
            uint8_t length = (uint8_t)MIN(left, LONGEST_NOP);
            placed[count++] = (LayoutInsn){.address = address,
                                           .insn = &pad_nop,
                                           .index = i,
                                           .length = length,
                                           .is_pad = true,
                                           .weight = heat[i].fall_in};
            address += length;
            left -= length;
        }
        uint8_t length = lengths[i - first];
        position[i - first] = count;
        placed[count++] = (LayoutInsn){.address = address,
                                       .insn = &insns[i],
                                       .index = i,
                                       .length = length,
                                       .weight = heat[i].weight};
        address += length;
    }
    layout->count = count;
}

/* Takes the new pads and shortens every jump. Returns how many instructions stay as they lie. */
static unsigned start_over(Layout *layout, uint64_t address, const uint8_t *pads)
{
    const unsigned first = layout->first, count = layout->last - first + 1;
    unsigned same = 0;
    if (layout->insns && address == layout->address)
        while (same < count && layout->pads[same] == (pads ? pads[first + same] : 0))
            same++;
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
    assign_addresses(layout, layout->first + (reaches ? same : 0));
    return reaches;
}
