/*
 * The functions that must stay where they are, and why.
 *
 * None of a function's bytes may change if code reads through its address, computes with it, or
 * compares it with a bound or a signal's program counter; a section lists places in it; it lies
 * between two such bounds, or in a section with __start_ and __stop_ symbols; an address inside it
 * is taken for anything but its own computed goto; its callee reads the bytes after the call; it
 * starts with nops that may be patched; it does not decode; it is a signal's return path, a V8
 * builtin or in a CFI jump table; or it holds a restartable sequence.
 *
 * It also stays if it reads its own address with a call, if its unwind entry or exception table has
 * an unknown form, or, when reordering, if a hot computed jump would lead back to the old code.
 */
#include "core/binary/elf/relocations.h"
#include "core/rewrite/survey/survey.h"

enum {
    LARGEST_LIST = 1 << 20,
    NARROW_RANGE = 1 << 16
};

/* The size of the slot of a CFI jump table that lies here, or 0. */
static unsigned cfi_slot_at(const Image *image, uint64_t address)
{
    Cursor bytes = image_bytes_at(image, address);
    bool is_marked = cursor_left(&bytes) >= 16 && memcmp(bytes.at, "\xf3\x0f\x1e\xfa", 4) == 0;
    unsigned size = is_marked ? 16 : 8, jump = is_marked ? 4 : 0;
    bool is_slot = address % size == 0 && cursor_left(&bytes) >= size && bytes.at[jump] == 0xe9 &&
                   memcmp(bytes.at + jump + 5, "\xcc\xcc\xcc", 3) == 0;
    return is_slot ? size : 0;
}

/* A lone tail call with padding after it looks like a slot, but does not own the padding. */
static bool is_cfi_table(const Image *image, const Symbol *function)
{
    unsigned size = cfi_slot_at(image, function->start);
    return size &&
           (function->end - function->start >= size || cfi_slot_at(image, function->start + size) ||
            cfi_slot_at(image, function->start - size));
}

static void fix(const Survey *survey, uint64_t address, Obstacle obstacle)
{
    FunctionFacts *facts = facts_at(survey, address);
    if (facts && !facts->fixed.kind)
        facts->fixed = obstacle;
}

static void fix_all(const Survey *survey, Extent extent, Obstacle obstacle)
{
    GArray *functions = image_functions(survey->image);
    fix(survey, extent.start, obstacle);
    for (unsigned i = array_count_up_to(functions, extent.start);
         i < array_count_up_to(functions, extent.end - 1); i++)
        fix(survey, array_at(functions, Symbol, i)->start, obstacle);
}

/* The kernel knows a restartable sequence by the address in its struct rseq_cs. */
static void fix_sequences(const Survey *survey)
{
    enum {
        RECORD_BYTES = 32,
        START_FIELD = 8
    };
    Image *image = survey->image;
    GElf_Shdr section;
    if (image_section(image, "__rseq_cs", &section))
        for (uint64_t at = 0; at < MIN(section.sh_size, image->size); at += RECORD_BYTES)
            fix(survey, image_pointer_at(image, section.sh_addr + at + START_FIELD),
                OBSTACLE(RESTARTABLE, 0));
}

/* The linker gives a section whose name has no dot the bounds __start_NAME and __stop_NAME. */
static void fix_bounded_sections(const Survey *survey)
{
    sections_each (section, survey->image) {
        const char *name = image_section_name(survey->image, &section);
        if ((section.sh_flags & SHF_EXECINSTR) && section.sh_size && !strchr(name, '.'))
            fix_all(survey, (Extent){section.sh_addr, section.sh_addr + section.sh_size},
                    OBSTACLE(BOUNDED_SECTION, section.sh_addr));
    }
}

/*
 * A section of the program's own may list places in its code, by address or by offset, as tables
 * of faulting instructions and their fix-ups do.
 */
static void fix_listed_labels(const Survey *survey)
{
    Image *image = survey->image;
    sections_each (section, image) {
        const char *name = image_section_name(image, &section);
        if (section.sh_type != SHT_PROGBITS || section.sh_size > LARGEST_LIST ||
            (section.sh_flags & (SHF_ALLOC | SHF_EXECINSTR)) != SHF_ALLOC ||
            (*name == '.' && !strstr(name, "ex_table") && !strstr(name, "extable")))
            continue;
        Cursor words = image_section_bytes(image, &section);
        for (uint64_t field = section.sh_addr; cursor_left(&words) >= 4; field += 4) {
            uint32_t word = cursor_u32(&words);
            uint64_t places[] = {field + (uint64_t)(int32_t)word,
                                 image->header.e_type == ET_EXEC ? word : 0};
            for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
                const Symbol *function = image_function_at(image, places[i]);
                if (function && places[i] > function->start)
                    fix(survey, places[i], OBSTACLE(LABEL_TAKEN, field));
            }
        }
    }
}

/* The first instruction, or the one after an endbr64. */
static bool starts_with_nop(const Image *image, uint64_t address)
{
    Insn insn;
    return insn_decode(image_bytes_at(image, address), address, &insn) &&
           (insn.mnemonic == ZYDIS_MNEMONIC_ENDBR64 ? starts_with_nop(image, insn_end(&insn))
                                                    : insn.kind == INSN_NOP);
}

static bool is_pointer(const Survey *survey, const Symbol *function, const CodeReference *use)
{
    return use->kind == REFERENCE_ADDRESS || use->kind == REFERENCE_RELOCATION ||
           (use->kind == REFERENCE_CONSTANT &&
            (use->target == function->start ||
             image_function_at(survey->image, use->field) == function));
}

static Obstacle check_uses(const Survey *survey, const Symbol *function, bool lists_entries)
{
    const FunctionFacts *facts = facts_of(survey, function);
    bool is_pointed_to = lists_entries;
    references_each (use, survey, function->start, function->end) {
        bool is_call = use->kind == REFERENCE_CALL && use->target == function->start;
        if (is_call && facts->reads_after_call)
            fix(survey, use->field, OBSTACLE(INLINE_ARGUMENTS, use->field - 1));
        if (is_call && facts->returns_caller &&
            (survey_follow_registers(survey, use->base, facts->returns_caller) &
             (USE_READS | USE_COMPUTES)))
            fix(survey, use->field, OBSTACLE(READS_OWN_ADDRESS, use->field - 1));
        if (use->kind == REFERENCE_LOAD)
            return OBSTACLE(READ_AS_DATA, use->field);
        if (!is_pointer(survey, function, use))
            continue;
        /* Only the function's own computed jumps give a label another use. */
        if (use->target > function->start &&
            (!facts->jumps_to_labels || (use->kind == REFERENCE_ADDRESS &&
                                         image_function_at(survey->image, use->field) != function)))
            return OBSTACLE(LABEL_TAKEN, use->field);
        is_pointed_to = true;
    }
    return is_pointed_to && starts_with_nop(survey->image, function->start) &&
                   !is_tracepoint(survey, function->start)
               ? OBSTACLE(PATCHABLE, function->start)
               : NO_OBSTACLE;
}

static bool is_called_or_exported(const Survey *survey, uint64_t address)
{
    references_each (use, survey, address, address + 1)
        if (use->kind <= REFERENCE_JUMP || use->kind == REFERENCE_SYMBOL)
            return true;
    return false;
}

/*
 * Whether the obstacle holds. Two distant functions are no range: a JIT measures its distance to
 * each.
 */
static bool counts(const Survey *survey, const FixedCode *code)
{
    if (code->obstacle.kind == OBSTACLE_ADDRESS_BOUND &&
        code->extent.end - code->extent.start > NARROW_RANGE)
        return !is_called_or_exported(survey, code->extent.start) &&
               !is_called_or_exported(survey, code->extent.end);
    return !code->is_own_label || !facts_at(survey, code->extent.start)->jumps_to_labels;
}

void survey_fix_functions(const Survey *survey, const GArray *fixed)
{
    Image *image = survey->image;
    GElf_Shdr list;
    bool lists_entries = image_section(image, "__patchable_function_entries", &list) ||
                         image_section(image, "__mcount_loc", &list);
    array_each (FixedCode, code, fixed)
        if (counts(survey, code))
            fix_all(survey, code->extent, code->obstacle);
    fix_sequences(survey);
    fix_bounded_sections(survey);
    fix_listed_labels(survey);
    array_each (Symbol, function, image_functions(image)) {
        const FrameEntry *frame = unwind_entry_at(survey->frames, function->start);
        Obstacle obstacle = check_uses(survey, function, lists_entries);
        fix(survey, function->start,
            frame && frame->is_signal_frame ? OBSTACLE(SIGNAL_RETURN, 0)
            : is_v8_builtin(function)       ? OBSTACLE(V8_BUILTIN, 0)
            : is_cfi_table(image, function) ? OBSTACLE(CFI_TABLE, 0)
                                            : obstacle);
    }
}

static Obstacle check_insn(const Code *code, const Insn *insn)
{
    bool is_inside = insn_names_address(insn, code->image) && insn->target >= code->start &&
                     insn->target < code->end;
    if (is_inside && insn->kind == INSN_CALL && insn->target == insn_end(insn))
        return OBSTACLE(READS_OWN_ADDRESS, insn->address);
    if (is_inside && insn->target_index < 0 && code_index_at(code, insn->target) < 0)
        return OBSTACLE(INSIDE_INSTRUCTION, insn->address);
    if (insn_is_direct(insn) && !insn->is_short && insn->length - insn->relative_at != 4)
        return OBSTACLE(NARROW_BRANCH, insn->address);
    return NO_OBSTACLE;
}

/* Another function's immediate that is the address of an instruction, and no mask or round size. */
static bool looks_like_label(const Survey *survey, const Symbol *function, const CodeReference *use)
{
    int bits = __builtin_popcountll(use->target);
    return use->kind == REFERENCE_CONSTANT && use->target % 256 && bits > 3 &&
           bits < (int)g_bit_storage(use->target) - 3 &&
           image_function_at(survey->image, use->field) != function;
}

Obstacle survey_check_function(const Survey *survey, const Code *code, GArray *entries)
{
    const Symbol *function = image_function_at(survey->image, code->start);
    Obstacle obstacle = facts_of(survey, function)->fixed;
    if (obstacle.kind || !code->complete)
        return obstacle.kind ? obstacle : OBSTACLE(UNDECODED, code->end);
    array_each (Insn, insn, code->insns) {
        if ((obstacle = check_insn(code, insn)).kind)
            return obstacle;
        if (insn->kind == INSN_NOP && is_tracepoint(survey, insn->address))
            g_array_append_val(entries, insn->address);
    }
    references_each (label, survey, code->start + 1, code->end) {
        /* Speculative load hardening takes the address after a call, to check the return. */
        int index = code_index_at(code, label->target);
        if (index > 0 && insn_is_call(code_insn(code, (unsigned)index - 1)) &&
            label->kind != REFERENCE_RELOCATION && is_pointer(survey, function, label))
            return OBSTACLE(LABEL_TAKEN, label->field);
        if (index > 0 && looks_like_label(survey, function, label))
            return OBSTACLE(LABEL_TAKEN, label->field);
        if (label->kind != REFERENCE_UNREAD)
            g_array_append_val(entries, label->target);
    }
    return survey_landings(survey, code, entries);
}

Obstacle survey_obstacle_at(const Survey *survey, uint64_t address)
{
    const Symbol *function = image_function_at(survey->image, address);
    if (!function)
        return OBSTACLE(NO_FUNCTION, address);
    g_autoptr(Code) code = code_decode(survey->image, function);
    g_autoptr(GArray) entries = array_new(uint64_t);
    return code ? survey_check_function(survey, code, entries)
                : OBSTACLE(UNDECODED, function->start);
}
