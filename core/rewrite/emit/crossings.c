/*
 * Where the old code of a moved function jumps to the new. Such a jump covers five bytes, so
 * nothing may be able to enter them but at the first.
 */
#include "core/rewrite/emit/emit.h"

enum {
    MOST_OLD_INSNS = 64, /* that may run before a crossing */
    HOP_BYTES = 2,
    LATEST_HOP = 64 /* from the entry */
};

typedef struct {
    const Survey *survey;
    const Code *code;
    CrossingRule rule;
    unsigned entry;   /* the first instruction, or the one after an endbr64 */
    bool *is_entered; /* by the function's own jumps and exceptions */
    GArray *crossings;
} Search;

/* Whether the function's old code can be reached only through its entry. */
static bool has_one_way_in(const Survey *survey, const Symbol *function)
{
    const FunctionFacts *facts = facts_of(survey, function);
    return !facts->fixed.kind && !facts->has_computed_jump &&
           !is_referred_to(survey, function->start + 1, function->end);
}

/*
 * Whether a reference can still reach the old code. A short jump from another function, as
 * mempcpy's into glibc's memcpy, never runs if that function jumps to new code at its entry.
 */
static bool can_arrive(const Search *search, const CodeReference *use, Crossing *crossing)
{
    const Symbol *source = image_function_at(search->survey->image, use->field);
    if (use->kind > REFERENCE_JUMP || code_index_at(search->code, use->target) < 0)
        return true;
    if (use->size)
        return false;
    if (!source || !has_one_way_in(search->survey, source) ||
        (crossing->needs && crossing->needs != source->start))
        return true;
    crossing->needs = source->start;
    return false;
}

/* No label lies among the pushes that open a function. */
static bool is_in_prologue(const Code *code, unsigned index)
{
    for (unsigned i = index; i <= code_block(code, 0)->last; i++)
        if (code_insn(code, i)->mnemonic == ZYDIS_MNEMONIC_PUSH)
            return true;
    return false;
}

static bool can_cover(const Search *search, unsigned index, Crossing *crossing)
{
    const Survey *survey = search->survey;
    const Code *code = search->code;
    const Symbol *function = image_function_at(survey->image, code->start);
    const FunctionFacts *facts = facts_of(survey, function);
    uint64_t end = crossing->address + JUMP_BYTES;
    bool is_entry = index == search->entry;
    /* A short function is usually followed by padding. */
    if (end > code->end &&
        (!is_entry || facts->may_run_on || !survey_is_padding(survey, (Extent){code->end, end})))
        return false;
    for (unsigned i = index + 1; i < code->insns->len && code_insn(code, i)->address < end; i++)
        if ((search->is_entered[i] && !(is_entry && has_one_way_in(survey, function))) ||
            (facts->has_hidden_labels && !is_in_prologue(code, i)))
            return false;
    references_each (use, survey, crossing->address + 1, end)
        if (can_arrive(search, use, crossing))
            return false;
    return true;
}

static bool cross_at(const Search *search, unsigned index)
{
    Crossing crossing = {code_insn(search->code, index)->address,
                         .is_at_entry = index == search->entry};
    if (!can_cover(search, index, &crossing) || (crossing.needs && search->rule != CROSS_AT_ENTRY))
        return false;
    g_array_append_val(search->crossings, crossing);
    return true;
}

static bool is_dead_padding(const Survey *survey, const Symbol *before, uint64_t end)
{
    const FunctionFacts *facts = facts_of(survey, before);
    return facts->is_decoded && !facts->may_run_on && !is_referred_to(survey, before->end, end) &&
           survey_is_padding(survey, (Extent){before->end, end});
}

/*
 * Finds padding for a five-byte jump, or returns 0. The start of each gap is reserved for the
 * function before it, unless that one is too long for a short jump to reach it.
 */
static uint64_t find_hop(const Search *search, uint64_t from)
{
    const Survey *survey = search->survey;
    const Symbol *own = image_function_at(survey->image, from),
                 *before = array_floor(image_functions(survey->image), own->start - 1);
    if (own->end - (from + HOP_BYTES) <= INT8_MAX &&
        is_dead_padding(survey, own, own->end + JUMP_BYTES))
        return own->end;
    bool is_shared = before && before->end - before->start <= LATEST_HOP + HOP_BYTES + INT8_MAX;
    return before && own->start - before->end >= (uint64_t)(is_shared ? 2 : 1) * JUMP_BYTES &&
                   is_dead_padding(survey, before, own->start)
               ? own->start - JUMP_BYTES
               : 0;
}

/* A two-byte jump fits in nearly any instruction, and can reach a long one in padding nearby. */
static bool cross_by_hop(const Search *search)
{
    const Code *code = search->code;
    for (unsigned i = search->entry; i < code->insns->len; i++) {
        const Insn *insn = code_insn(code, i);
        if ((search->rule == CROSS_FROM_ENTRY && i > search->entry) ||
            insn->address - code->start > LATEST_HOP || !insn_falls_through(insn))
            break;
        if (insn->length < HOP_BYTES ||
            is_referred_to(search->survey, insn->address + 1, insn->address + HOP_BYTES))
            continue;
        uint64_t hop = find_hop(search, insn->address);
        if (hop)
            array_push(g_array_set_size(search->crossings, 0), Crossing, insn->address, .hop = hop,
                       .is_at_entry = i == search->entry);
        return hop;
    }
    return false;
}

/* Puts a jump as early as possible on each path. False if old code may still run for long. */
static bool cross_on_paths(const Search *search)
{
    const Code *code = search->code;
    g_autofree bool *is_seen = g_new0(bool, code->insns->len);
    g_autoptr(GArray) waiting = g_array_append_vals(array_new(unsigned), &search->entry, 1);
    bool is_brief = true;
    for (unsigned next = 0; next < waiting->len; next++) {
        unsigned index = g_array_index(waiting, unsigned, next);
        const Insn *insn = code_insn(code, index);
        if (is_seen[index])
            continue;
        is_seen[index] = true;
        bool leaves =
            insn->kind == INSN_RETURN || (insn->kind == INSN_JUMP && insn->target_index < 0);
        if (leaves || cross_at(search, index))
            continue;
        is_brief &= code_loop_of(code, index) < 0 && !code_is_computed_jump(code, index);
        if (next >= MOST_OLD_INSNS)
            return false;
        if (insn_falls_through(insn) && index + 1 < code->insns->len)
            array_push(waiting, unsigned, index + 1);
        if (insn->target_index >= 0)
            array_push(waiting, unsigned, (unsigned)insn->target_index);
    }
    return is_brief;
}

GArray *crossings_find(const Survey *survey, const Code *code, CrossingRule rule)
{
    g_autoptr(GArray) landings = array_new(uint64_t);
    survey_landings(survey, code, landings);
    g_autofree bool *is_entered = ir_find_entered(code, landings);
    Search search = {survey,     code,
                     rule,       code_insn(code, 0)->mnemonic == ZYDIS_MNEMONIC_ENDBR64,
                     is_entered, array_new(Crossing)};
    bool is_open = search.entry < code->insns->len && !cross_at(&search, search.entry);
    if (is_open &&
        (rule == CROSS_FROM_ENTRY || (rule == CROSS_ANYWHERE && !cross_on_paths(&search))))
        is_open = !cross_by_hop(&search);
    /* A label may leave no room at the entry, as in glibc's memcpy. */
    for (unsigned i = search.entry + 1;
         is_open && rule == CROSS_FROM_ENTRY && i < code->insns->len &&
         code_insn(code, i - 1)->kind == INSN_PLAIN;
         i++)
        is_open = !cross_at(&search, i);
    g_array_sort(search.crossings, compare_leading_u64);
    return search.crossings;
}
