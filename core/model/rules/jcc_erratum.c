/* Since the microcode for erratum SKX102, a jump on a 32-byte boundary is never cached. */
#include "core/model/rules/rule.h"

static void find(const Layout *layout, GArray *hazards)
{
    layout_each_branch (jump, layout) {
        if (!jump->on_boundary)
            continue;
        const LayoutInsn *leader = fused_leader(jump);
        Hazard hazard = {.address = leader->address,
                         .first = leader->index,
                         .last = jump->index,
                         .confidence = CONFIDENCE_HIGH};
        if (jump->fused && jump->address % WINDOW_BYTES == 0) {
            hazard.confidence = CONFIDENCE_MEDIUM;
            hazard.doubt = "One measurement finds no penalty with the boundary between the pair.";
        }
        hazard_add(layout, hazards, jump,
                   penalty_of_uncached(layout, &layout->windows[jump->window]), hazard);
    }
}

static char *describe(const Code *code, const Hazard *hazard)
{
    const Insn *jump = code_insn(code, hazard->last);
    uint64_t boundary = round_down(insn_end(jump), WINDOW_BYTES);
    return g_strdup_printf("The %s%s at 0x%" PRIx64 " %s the 32-byte boundary at 0x%" PRIx64
                           ", so the JCC microcode keeps its line out of the uop cache.",
                           hazard->first == hazard->last ? "" : "fused pair ending in ",
                           insn_mnemonic(jump), jump->address,
                           boundary == insn_end(jump) ? "ends on" : "crosses", boundary);
}

const Rule jcc_erratum_rule = {
    .kind = HAZARD_JCC_ERRATUM,
    .find = find,
    .describe = describe,
    .evidence = EVIDENCE_UNCACHED,
};
