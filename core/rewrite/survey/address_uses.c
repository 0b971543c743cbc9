/*
 * Follows an address of code through the registers, on every path and into callees, to see whether
 * anything depends on where the code lies. What is stored to memory is lost from sight.
 */
#include "core/binary/registers.h"
#include "core/rewrite/survey/survey.h"

enum {
    MOST_STEPS = 1024,
    MOST_PATHS = 64
};

typedef struct {
    uint64_t address;
    RegisterSet holders;
    bool was_compared; /* the flags are from a comparison of it */
    bool is_in_callee;
} Route;

typedef struct {
    const Survey *survey;
    Route paths[MOST_PATHS];
    unsigned path_count;
    AddressUse use;
} Walk;

static void branch_off(Walk *walk, Route path)
{
    for (unsigned i = 0; i < walk->path_count; i++)
        if (walk->paths[i].address == path.address && !(path.holders & ~walk->paths[i].holders))
            return;
    if (walk->path_count < MOST_PATHS && (path.holders || path.was_compared))
        walk->paths[walk->path_count++] = path;
}

static bool asks_for_order(const InsnDetail *detail)
{
    const ZydisAccessedFlags *flags = detail->head.cpu_flags;
    return flags && (flags->tested & (ZYDIS_CPUFLAG_CF | ZYDIS_CPUFLAG_OF));
}

/* A pointer to a C++ method is an offset if its low bit is set, and only then is it added. */
static bool tests_for_virtual(const InsnDetail *detail)
{
    const ZydisDecodedOperand *mask = &detail->operands[1];
    return (detail->head.mnemonic == ZYDIS_MNEMONIC_TEST ||
            detail->head.mnemonic == ZYDIS_MNEMONIC_AND) &&
           mask->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && mask->imm.value.u == 1;
}

static void step(Walk *walk, Route *path, const InsnDetail *detail, const Insn *insn)
{
    RegisterUse use = registers_used(detail);
    RegisterSet holders = use.reads & path->holders;
    bool is_whole = false;
    if (path->was_compared && asks_for_order(detail))
        walk->use |= USE_BOUNDS;
    for (const ZydisDecodedOperand *operand = detail->operands;
         holders && operand < detail->operands + detail->head.operand_count; operand++) {
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
            is_whole |= (register_bit(operand->reg.value) & holders) && operand->size >= 32 &&
                        (operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ);
        else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
                 ((register_bit(operand->mem.base) | register_bit(operand->mem.index)) & holders))
            walk->use |= insn->mnemonic == ZYDIS_MNEMONIC_LEA ? USE_COMPUTES : USE_READS;
    }
    path->holders &= (RegisterSet)~use.writes;
    if (insn->sets_flags)
        path->was_compared = is_whole && insn->mnemonic == ZYDIS_MNEMONIC_CMP;
    if (holders && tests_for_virtual(detail))
        path->holders = 0;
    if (!is_whole)
        return;
    bool adds = insn->mnemonic == ZYDIS_MNEMONIC_ADD || insn->mnemonic == ZYDIS_MNEMONIC_INC ||
                insn->mnemonic == ZYDIS_MNEMONIC_DEC;
    walk->use |= adds ? USE_COMPUTES : 0;
    if (insn->mnemonic == ZYDIS_MNEMONIC_SUB || insn->mnemonic == ZYDIS_MNEMONIC_NEG)
        walk->use |= USE_BOUNDS;
    if (adds || insn->mnemonic == ZYDIS_MNEMONIC_MOV ||
        detail->head.meta.category == ZYDIS_CATEGORY_CMOV)
        path->holders |= use.writes;
}

/* Of what a callee overwrites, code reads only its results afterwards. */
static RegisterSet held_after_call(const Survey *survey, const Insn *call, RegisterSet holders)
{
    if (call->kind != INSN_CALL || stubs_in_plt(survey->stubs, call->target))
        return holders & (RegisterSet)~CALLER_SAVED_REGISTERS;
    for (const RegisterSet *result = (RegisterSet[]){RAX_REGISTER, RDX_REGISTER, 0}; *result;
         result++)
        if ((holders & *result) && call_ends_value(survey->image, call, *result))
            holders &= (RegisterSet) ~*result;
    return holders;
}

static void follow(Walk *walk, Route path, unsigned *steps)
{
    const Survey *survey = walk->survey;
    const Symbol *function = image_function_at(survey->image, path.address);
    InsnDetail detail;
    Insn insn;
    for (; function && path.address < function->end && (path.holders || path.was_compared) &&
           ++*steps < MOST_STEPS;
         path.address += insn.length) {
        Cursor bytes = image_bytes_at(survey->image, path.address);
        if (!insn_decode(bytes, path.address, &insn) || !insn_decode_detail(bytes, &detail))
            return;
        step(walk, &path, &detail, &insn);
        if (insn.kind == INSN_JUMP || insn.kind == INSN_CONDITIONAL)
            branch_off(walk,
                       (Route){insn.target, path.holders, path.was_compared, path.is_in_callee});
        if (insn.kind == INSN_CALL && !path.is_in_callee)
            branch_off(walk, (Route){insn.target, path.holders & ARGUMENT_REGISTERS, false, true});
        if (insn_is_call(&insn))
            path = (Route){path.address, held_after_call(survey, &insn, path.holders), false,
                           path.is_in_callee};
        if (!insn_falls_through(&insn))
            return;
    }
}

AddressUse survey_follow_address(const Survey *survey, const Insn *insn)
{
    InsnDetail detail;
    if (!insn_decode_detail(image_bytes_at(survey->image, insn->address), &detail))
        return 0;
    const ZydisDecodedOperand *first = detail.operands;
    bool takes = (insn->mnemonic == ZYDIS_MNEMONIC_LEA || insn->mnemonic == ZYDIS_MNEMONIC_MOV ||
                  insn->mnemonic == ZYDIS_MNEMONIC_POP) &&
                 first->type == ZYDIS_OPERAND_TYPE_REGISTER;
    Walk walk = {survey, .use = insn->mnemonic == ZYDIS_MNEMONIC_SUB   ? USE_BOUNDS
                                : insn->mnemonic == ZYDIS_MNEMONIC_ADD ? USE_COMPUTES
                                                                       : 0};
    branch_off(&walk, (Route){insn_end(insn), takes ? register_bit(first->reg.value) : 0,
                              insn->mnemonic == ZYDIS_MNEMONIC_CMP, false});
    for (unsigned i = 0, steps = 0; i < walk.path_count; i++)
        follow(&walk, walk.paths[i], &steps);
    return walk.use;
}
