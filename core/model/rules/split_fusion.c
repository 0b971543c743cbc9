/* A compare and its branch are two uops, not one, when a line boundary or a nop parts them. */
#include "core/model/fusion.h"
#include "core/model/rules/rule.h"

static void find(const Layout *layout, GArray *hazards)
{
    layout_each_branch (branch, layout) {
        if (branch->insn->kind != INSN_CONDITIONAL || branch->fused || branch == layout->insns)
            continue;
        const LayoutInsn *first = branch - 1;
        while (first > layout->insns && first->insn->kind == INSN_NOP)
            first--;
        if (first->insn->block != branch->insn->block ||
            !fusion_pairs(layout->cpu, first->insn, branch->insn))
            continue;
        Hazard hazard = {.address = first->address,
                         .first = first->index,
                         .last = branch->index,
                         .confidence = CONFIDENCE_MEDIUM};
        hazard_add(layout, hazards, branch, 1, hazard);
    }
}

static char *describe(const Code *code, const Hazard *hazard)
{
    const Insn *first = code_insn(code, hazard->first), *branch = code_insn(code, hazard->last);
    return g_strdup_printf("The %s at 0x%" PRIx64 " and its %s do not fuse, because %s.",
                           ZydisMnemonicGetString(first->mnemonic), first->address,
                           insn_mnemonic(branch),
                           branch == first + 1 ? "the branch starts on a 64-byte boundary"
                                               : "a nop lies between them");
}

const Rule split_fusion_rule = {
    .kind = HAZARD_SPLIT_FUSION,
    .find = find,
    .describe = describe,
    .remedy = "make the two adjacent, with any nop before the pair",
};
