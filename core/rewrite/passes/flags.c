/* Where the flags hold nothing that is needed, so that a counter may change them. */
#include "core/rewrite/survey/survey.h"

enum {
    LOOK_AHEAD = 48
};

bool flags_are_live_at(const Image *image, uint64_t address)
{
    Insn insn;
    for (unsigned i = 0;
         i < LOOK_AHEAD && insn_decode(image_bytes_at(image, address), address, &insn); i++) {
        if (insn.reads_flags || insn.kind == INSN_CONDITIONAL)
            return true;
        if (insn.sets_flags || (insn.kind >= INSN_TRAP && insn.kind != INSN_JUMP))
            return false;
        address = insn.kind == INSN_JUMP ? insn.target : insn_end(&insn);
    }
    return true;
}

/* What an instruction's way out of the function needs. Compilers pass no flags, but assembly may.
 */
static bool are_live_outside(const Survey *survey, const FunctionFacts *own, const Insn *insn)
{
    if (insn->kind == INSN_RETURN || insn->kind == INSN_INDIRECT_JUMP)
        return own->gives_flags;
    if (!insn_is_direct(insn) || insn->target_index >= 0)
        return false;
    const Symbol *callee = image_function_at(survey->image, insn->target);
    return (insn->kind != INSN_CALL && own->gives_flags) ||
           (callee && callee->start == insn->target
                ? facts_of(survey, callee)->takes_flags
                : flags_are_live_at(survey->image, insn->target));
}

/* A computed jump may go to any label that data holds, or that nothing else leads to. */
static bool are_live_after_switch(const Survey *survey, const Code *code, const bool *live)
{
    const Block *anywhere = code_block(code, code_block_count(code));
    for (unsigned i = 0; i < anywhere->edge_count; i++)
        if (live[code_block(code, code_successor(code, anywhere, i))->first])
            return true;
    references_each (label, survey, code->start + 1, code->end)
        if (label->kind > REFERENCE_JUMP && live[code_index_over(code, label->target)])
            return true;
    return false;
}

bool *flags_liveness(const Survey *survey, const Code *code)
{
    unsigned count = code->insns->len;
    const FunctionFacts *facts = facts_of(survey, image_function_at(code->image, code->start));
    bool *live = g_new0(bool, count + 1);
    const Insn *last = code_insn(code, count - 1);
    live[count] = insn_falls_through(last) && !insn_is_call(last) &&
                  flags_are_live_at(code->image, code->end);
    for (unsigned i = 0; i < count; i++)
        live[i] =
            code_insn(code, i)->reads_flags || are_live_outside(survey, facts, code_insn(code, i));
    for (bool grew = true; grew;) {
        bool after_switch = facts->has_switch && are_live_after_switch(survey, code, live);
        grew = false;
        for (unsigned i = count; i-- > 0;) {
            const Insn *insn = code_insn(code, i);
            bool after = (insn_falls_through(insn) && live[i + 1]) ||
                         (insn->target_index >= 0 && live[insn->target_index]) ||
                         (insn->kind == INSN_INDIRECT_JUMP && after_switch);
            if (after && !insn->sets_flags && !live[i])
                live[i] = grew = true;
        }
    }
    return live;
}
