/*
 * Follows an address of code through the registers, on every path and into callees, to see whether
 * anything depends on where the code lies. What is stored to memory is lost from sight.
 */
#include "core/rewrite/survey/survey.h"

enum {
    MOST_STEPS = 1024,
    MOST_PATHS = 64,
    OPENING_INSNS = 16,
    CONTEXT_COUNTER_OFFSET = 0xa8 /* of the program counter in a ucontext_t */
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

/* What follows a call that never returns is some other path. */
static bool may_return(const Survey *survey, const Insn *call)
{
    static const char *const endings[] = {"abort",
                                          "exit",
                                          "_exit",
                                          "__stack_chk_fail",
                                          "__assert_fail",
                                          "_Unwind_Resume",
                                          "__cxa_throw",
                                          "__cxa_rethrow",
                                          NULL};
    const Relocation *slot = stubs_slot_behind(survey->stubs, call->target);
    if (slot)
        return !slot->symbol || !g_strv_contains(endings, slot->symbol);
    const Symbol *callee = image_function_at(survey->image, call->target);
    Insn insn = {.address = call->target};
    for (unsigned i = 0; callee && insn_end(&insn) < callee->end; i++)
        if (i > MOST_STEPS ||
            !insn_decode(image_bytes_at(survey->image, insn_end(&insn)), insn_end(&insn), &insn) ||
            insn.kind == INSN_RETURN || insn.kind == INSN_INDIRECT_JUMP ||
            (insn.kind == INSN_JUMP && image_function_at(survey->image, insn.target) != callee))
            return true;
    return !callee || (insn_falls_through(&insn) && !insn_is_call(&insn) && insn.kind != INSN_NOP);
}

static bool calls_reader(const Survey *survey, const Insn *call)
{
    static const char *const readers[] = {"memcpy", "memmove", "memcmp",   "bcmp", "__memcpy_chk",
                                          "write",  "fwrite",  "mprotect", NULL};
    const Relocation *slot = insn_is_direct(call) ? stubs_slot_behind(survey->stubs, call->target)
                             : call->relative_at  ? image_relocation_at(survey->image, call->target)
                                                  : NULL;
    return slot && slot->symbol && g_strv_contains(readers, slot->symbol);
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
        RegisterSet sources = register_bit(ZYDIS_REGISTER_RDI) | register_bit(ZYDIS_REGISTER_RSI);
        if (insn_is_branch(&insn) && (path.holders & sources) && calls_reader(survey, &insn))
            walk->use |= USE_READS;
        if (insn.kind == INSN_JUMP || insn.kind == INSN_CONDITIONAL)
            branch_off(walk,
                       (Route){insn.target, path.holders, path.was_compared, path.is_in_callee});
        if (insn.kind == INSN_CALL && !path.is_in_callee)
            branch_off(walk, (Route){insn.target, path.holders & ARGUMENT_REGISTERS, false, true});
        if (insn_is_call(&insn))
            path = (Route){path.address, held_after_call(survey, &insn, path.holders), false,
                           path.is_in_callee};
        if (!insn_falls_through(&insn) ||
            (insn.kind == INSN_CALL && path.holders && !may_return(survey, &insn)))
            return;
    }
}

static AddressUse follow_all(const Survey *survey, Route first)
{
    Walk walk = {.survey = survey};
    branch_off(&walk, first);
    for (unsigned i = 0, steps = 0; i < walk.path_count; i++)
        follow(&walk, walk.paths[i], &steps);
    return walk.use;
}

AddressUse survey_follow_registers(const Survey *survey, uint64_t address, RegisterSet holders)
{
    return follow_all(survey, (Route){.address = address, .holders = holders});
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
    AddressUse own = insn->mnemonic == ZYDIS_MNEMONIC_SUB   ? USE_BOUNDS
                     : insn->mnemonic == ZYDIS_MNEMONIC_ADD ? USE_COMPUTES
                                                            : 0;
    return own |
           follow_all(survey, (Route){insn_end(insn), takes ? register_bit(first->reg.value) : 0,
                                      insn->mnemonic == ZYDIS_MNEMONIC_CMP, false});
}

static bool names_word(const InsnDetail *detail, ZydisRegister base, int64_t offset)
{
    for (unsigned i = 0; i < detail->head.operand_count_visible; i++) {
        const ZydisDecodedOperandMem *memory = &detail->operands[i].mem;
        if (detail->operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY &&
            memory->type == ZYDIS_MEMOP_TYPE_MEM && memory->base == base && !memory->index &&
            memory->disp.value == offset)
            return true;
    }
    return false;
}

/* How far the instruction lowers the stack pointer, as a prologue does. */
static int64_t growth_of_stack(const InsnDetail *detail)
{
    const ZydisDecodedOperand *first = detail->operands;
    if (detail->head.mnemonic == ZYDIS_MNEMONIC_PUSH || detail->head.mnemonic == ZYDIS_MNEMONIC_POP)
        return detail->head.mnemonic == ZYDIS_MNEMONIC_PUSH ? 8 : -8;
    return detail->head.mnemonic == ZYDIS_MNEMONIC_SUB &&
                   first->type == ZYDIS_OPERAND_TYPE_REGISTER &&
                   first->reg.value == ZYDIS_REGISTER_RSP &&
                   first[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE
               ? first[1].imm.value.s
               : 0;
}

/* Some routines take arguments from after the call, and some tell their caller where it lies. */
void survey_follow_return_address(const Survey *survey, const Symbol *function)
{
    FunctionFacts *facts = facts_of(survey, function);
    RegisterSet holders = 0;
    int64_t depth = 0, frame_depth = -1;
    InsnDetail detail;
    Insn insn = {.address = function->start};
    for (unsigned i = 0; i < OPENING_INSNS && !insn_is_branch(&insn); i++) {
        Cursor bytes = image_bytes_at(survey->image, insn_end(&insn));
        if (insn_end(&insn) >= function->end || !insn_decode(bytes, insn_end(&insn), &insn) ||
            !insn_decode_detail(bytes, &detail))
            return;
        RegisterUse use = registers_used(&detail);
        holders &= (RegisterSet)~use.writes;
        bool names_it = names_word(&detail, ZYDIS_REGISTER_RSP, depth) ||
                        (frame_depth >= 0 && names_word(&detail, ZYDIS_REGISTER_RBP, frame_depth));
        if ((names_it && insn.mnemonic == ZYDIS_MNEMONIC_MOV) ||
            (!depth && insn.mnemonic == ZYDIS_MNEMONIC_POP)) {
            holders |= use.writes & (RegisterSet)~register_bit(ZYDIS_REGISTER_RSP);
            facts->reads_after_call |= (survey_follow_address(survey, &insn) & USE_READS) != 0;
        } else if (names_it && *bytes.at != LOCK_PREFIX) { /* with one, it is a memory barrier */
            facts->reads_after_call |=
                insn.mnemonic == ZYDIS_MNEMONIC_ADD || insn.mnemonic == ZYDIS_MNEMONIC_XCHG;
        }
        if (use.writes == register_bit(ZYDIS_REGISTER_RBP))
            frame_depth =
                insn.is_register_move && use.reads == register_bit(ZYDIS_REGISTER_RSP) ? depth : -1;
        depth += growth_of_stack(&detail);
    }
    facts->returns_caller = insn.kind == INSN_RETURN ? holders : 0;
}

bool survey_reads_signal_context(const Survey *survey, const Symbol *function)
{
    InsnDetail detail;
    uint64_t address = function->start;
    for (unsigned i = 0; i < OPENING_INSNS && address < function->end &&
                         insn_decode_detail(image_bytes_at(survey->image, address), &detail);
         i++, address += detail.head.length) {
        if (names_word(&detail, ZYDIS_REGISTER_RDX, CONTEXT_COUNTER_OFFSET))
            return true;
        if ((registers_used(&detail).writes & RDX_REGISTER) ||
            detail.head.mnemonic == ZYDIS_MNEMONIC_CALL)
            break;
    }
    return false;
}
