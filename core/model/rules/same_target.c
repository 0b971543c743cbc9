/* Intel advises against two conditional branches with one target that end in one 16-byte block. */
#include "core/model/rules/rule.h"

static uint64_t block_of(const LayoutInsn *branch)
{
    return (layout_insn_end(branch) - 1) / TWIN_BLOCK_BYTES;
}

static void find(const Layout *layout, GArray *hazards)
{
    if (!layout->has_twin_branches)
        return;
    layout_each_branch (second, layout) {
        if (second->insn->kind != INSN_CONDITIONAL)
            continue;
        for (const LayoutInsn *first = second;
             first > layout->insns && block_of(--first) == block_of(second);) {
            if (first->insn->kind != INSN_CONDITIONAL ||
                first->insn->target != second->insn->target)
                continue;
            Hazard hazard = {
                .address = second->address,
                .first = first->index,
                .last = second->index,
                .confidence = CONFIDENCE_LOW,
                .doubt =
                    "Intel documents this rule, but nobody has published a measurement of it."};
            hazard_add(layout, hazards, first->weight < second->weight ? first : second,
                       SLOTS_LOST(layout, same_target), hazard);
            break;
        }
    }
}

static char *describe(const Code *code, const Hazard *hazard)
{
    const Insn *first = code_insn(code, hazard->first);
    return g_strdup_printf("The branches at 0x%" PRIx64 " and 0x%" PRIx64 " both go to 0x%" PRIx64
                           " and end in the same 16-byte block, which can confuse the predictor.",
                           first->address, hazard->address, first->target);
}

const Rule same_target_rule = {
    .kind = HAZARD_SAME_TARGET,
    .find = find,
    .describe = describe,
    .evidence = EVIDENCE_MISPREDICTS,
};
