/*
 * Where the flags hold nothing that is needed, so that a counter may change them. Compilers pass
 * none between functions, but assembly may, so they are live at every way out that is not seen.
 */
#include "core/rewrite/survey/survey.h"

enum {
    LOOK_AHEAD = 48
};

FlagsFate flags_fate_at(const Image *image, uint64_t address)
{
    Insn insn;
    for (unsigned i = 0;
         i < LOOK_AHEAD && insn_decode(image_bytes_at(image, address), address, &insn); i++) {
        if (insn.reads_flags || insn.kind == INSN_CONDITIONAL)
            return FLAGS_READ;
        if (insn.sets_flags || insn.kind == INSN_TRAP)
            return FLAGS_SET;
        if (insn.kind > INSN_JUMP)
            return FLAGS_PASSED_ON;
        address = insn.kind == INSN_JUMP ? insn.target : insn_end(&insn);
    }
    return FLAGS_READ;
}

/* The loader changes the flags as it binds a PLT entry, so none pass through one. */
static FlagsFate fate_outside(const Survey *survey, uint64_t address)
{
    const Symbol *function = image_function_with_entry(survey->image, address);
    if (stubs_in_plt(survey->stubs, address))
        return FLAGS_SET;
    if (!function)
        return flags_fate_at(survey->image, address);
    const FunctionFacts *facts = facts_of(survey, function);
    return facts->takes_flags ? FLAGS_READ : facts->kills_flags ? FLAGS_SET : FLAGS_PASSED_ON;
}

static FlagsFate fate_in(const Survey *survey, const Insn *insn)
{
    if (insn->reads_flags || insn->kind == INSN_RETURN || insn->kind == INSN_INDIRECT_JUMP)
        return FLAGS_READ;
    if (insn->kind == INSN_INDIRECT_CALL)
        return survey->passes_flags_by_pointer ? FLAGS_READ : FLAGS_PASSED_ON;
    if (insn->kind == INSN_CALL)
        return fate_outside(survey, insn->target);
    if (insn_is_direct(insn) && insn->target_index < 0 &&
        fate_outside(survey, insn->target) != FLAGS_SET)
        return FLAGS_READ;
    return insn->sets_flags ? FLAGS_SET : FLAGS_PASSED_ON;
}

bool *flags_liveness(const Survey *survey, const Code *code)
{
    unsigned count = code->insns->len;
    g_autofree FlagsFate *fates = g_new(FlagsFate, count);
    bool *live = g_new0(bool, count + 1);
    const Insn *last = code_insn(code, count - 1);
    live[count] = insn_falls_through(last) && !insn_is_call(last) &&
                  flags_fate_at(code->image, code->end) != FLAGS_SET;
    for (unsigned i = 0; i < count; i++)
        live[i] = (fates[i] = fate_in(survey, code_insn(code, i))) == FLAGS_READ;
    for (bool grew = true; grew;) {
        grew = false;
        for (unsigned i = count; i-- > 0;) {
            const Insn *insn = code_insn(code, i);
            bool after = (insn_falls_through(insn) && live[i + 1]) ||
                         (insn->target_index >= 0 && live[insn->target_index]);
            if (after && fates[i] == FLAGS_PASSED_ON && !live[i])
                live[i] = grew = true;
        }
    }
    return live;
}
