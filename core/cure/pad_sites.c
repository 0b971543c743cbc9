#include "core/cure/pad_sites.h"

#include "core/model/fusion.h"

#include <math.h>

enum {
    SHORT_JUMP_REACH = 130
};

bool pad_is_allowed(const Code *code, unsigned index)
{
    const Insn *insn = code_insn(code, index);
    return !(index && fusion_possible(insn - 1, insn)) &&
           !code_block(code, insn->block)->is_padding;
}

double pad_price(const Problem *problem, unsigned index)
{
    /*
     * Code without samples may still run, so nops there cost a little more than unreachable ones.
     */
    return code_is_fallen_into(problem->code, index) ? MAX(problem->heat[index].fall_in, 1e-12) : 0;
}

void pad_sites_for_hazard(const Problem *problem, const Hazard *hazard, unsigned earliest,
                          GArray *places)
{
    if (hazard->sprawls) {
        array_push(places, unsigned, 0);
        return;
    }
    double cheapest = INFINITY;
    for (unsigned index = hazard->last + 1;
         index-- > earliest && (cheapest > 0 || index >= hazard->first);) {
        double price = pad_price(problem, index);
        if (!pad_is_allowed(problem->code, index) || (index < hazard->first && price >= cheapest))
            continue;
        if (index <= hazard->first)
            cheapest = price;
        g_array_append_val(places, index);
    }
}

Layout *layout_around(const Problem *problem, unsigned first, unsigned last)
{
    const Code *code = problem->code;
    unsigned from = first, to = last;
    while (from > 0 &&
           code_span(code, from, first) <= SHORT_JUMP_REACH + ZYDIS_MAX_INSTRUCTION_LENGTH)
        from--;
    while (to + 1 < code->insns->len &&
           code_span(code, last, to) <= SHORT_JUMP_REACH + ZYDIS_MAX_INSTRUCTION_LENGTH)
        to++;
    return layout_new(code, problem->heat, from, to);
}
