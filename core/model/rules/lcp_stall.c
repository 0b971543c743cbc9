/* An operand-size prefix that shortens an immediate stalls the legacy decoders, and only them. */
#include "core/model/rules/rule.h"

static void find(const Layout *layout, GArray *hazards)
{
    if (!layout->has_length_prefix)
        return;
    for (const LayoutInsn *placed = layout->insns; placed < layout->insns + layout->count;
         placed++) {
        if (!placed->insn->changes_length)
            continue;
        Hazard hazard = {.address = placed->address,
                         .first = placed->index,
                         .last = placed->index,
                         .confidence = CONFIDENCE_LOW};
        double decoded = placed->mite;
        if (decoded < 0.5) {
            /* Capacity is not modelled, and only a tight loop is safe from eviction. */
            if (code_loop_is_tight(layout->code, code_loop_of(layout->code, placed->index)))
                continue;
            decoded = 0.1;
            hazard.doubt = "The code fits the uop cache, so it stalls only after being evicted.";
        } else if (placed->insn->mnemonic == ZYDIS_MNEMONIC_MOV) {
            hazard.doubt = "Some generations exempt mov.";
        } else {
            hazard.confidence = CONFIDENCE_HIGH;
        }
        hazard_add(layout, hazards, placed, decoded * SLOTS_LOST(layout, length_prefix), hazard);
    }
}

static char *describe(const Code *code, const Hazard *hazard)
{
    return g_strdup_printf(
        "The %s at 0x%" PRIx64 " has a 16-bit immediate, which stalls the legacy decoders for "
        "about 3 cycles.",
        ZydisMnemonicGetString(code_insn(code, hazard->first)->mnemonic), hazard->address);
}

const Rule lcp_stall_rule = {
    .kind = HAZARD_LCP_STALL,
    .find = find,
    .describe = describe,
    .evidence = EVIDENCE_LEGACY_DECODE,
    .remedy = "widen the operation to 32 bits, or keep the constant in a register",
};
