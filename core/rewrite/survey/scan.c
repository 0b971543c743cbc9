/* One reading of all the code, for what it refers to. */
#include "core/binary/elf/relocations.h"
#include "core/rewrite/survey/survey.h"

enum {
    NEAR_BOUNDS = 4096
};

typedef struct {
    const Survey *survey;
    const Symbol *function;
    FunctionFacts *facts;
    const Findings *findings;
    GArray *taken; /* TakenAddress */
} Scan;

/* An address of code that an instruction puts in a register, or compares with one. */
typedef struct {
    uint64_t address;
    Insn insn;
    bool is_sure; /* it is not a number that only looks like one */
} TakenAddress;

/* Whether a movabs in the function holds the distance from `base` to the GOT. */
static bool has_distance_to_got(const Image *image, const Symbol *function, uint64_t base)
{
    GElf_Shdr got = {0};
    uint64_t plt_got = 0;
    image_section(image, ".got", &got);
    image_dynamic_entry(image, DT_PLTGOT, &plt_got);
    GElf_Shdr lazy_got = {0};
    image_section(image, ".got.plt", &lazy_got);
    Cursor rest = image_bytes_at(image, function->start),
           bytes = cursor_split(&rest, function->end - function->start);
    for (; cursor_left(&bytes) >= 10; bytes.at++) {
        if ((bytes.at[0] & 0xfe) != 0x48 || (bytes.at[1] & 0xf8) != 0xb8)
            continue;
        uint64_t sum = base + load_u64(bytes.at + 2, 0);
        if (sum && (sum == got.sh_addr || sum == lazy_got.sh_addr || sum == plt_got))
            return true;
    }
    return false;
}

static bool is_in_code(const Survey *survey, uint64_t address)
{
    return address <= survey->text_end && (image_function_at(survey->image, address) ||
                                           image_function_at(survey->image, address - 1));
}

/* The address that a word holds at first; 0 if it may be a mere number. */
static uint64_t pointer_in(Image *image, uint64_t word)
{
    const Relocation *relocation = image_relocation_at(image, word);
    if (relocation || image->header.e_type != ET_EXEC)
        return relocation ? relocation->value : 0;
    const Symbol *function = image_function_with_entry(image, image_pointer_at(image, word));
    return function ? function->start : 0;
}

static void note_operand(const Scan *scan, const Insn *insn)
{
    const Symbol *function = scan->function;
    Image *image = scan->survey->image;
    bool is_inside = insn->target >= function->start && insn->target < function->end;
    ReferenceKind kind = insn->kind == INSN_CALL                ? REFERENCE_CALL
                         : insn_is_direct(insn)                 ? REFERENCE_JUMP
                         : insn->mnemonic == ZYDIS_MNEMONIC_LEA ? REFERENCE_ADDRESS
                                                                : REFERENCE_LOAD;
    bool is_patchable = insn->relative_at && insn->length - insn->relative_at >= 4 &&
                        !insn->is_short && !function->is_inferred;
    if (kind == REFERENCE_JUMP && is_inside)
        return;
    /* Without a relocation, an offset from a register is as likely to be a number. */
    if (!insn->relative_at && image_function_at(image, insn->target))
        kind = kind == REFERENCE_LOAD ? kind : REFERENCE_CONSTANT;
    array_push(scan->findings->references, CodeReference, insn->target,
               insn->address + insn->relative_at, insn_end(insn), is_patchable ? 4 : 0, kind);
    uint64_t taken = kind == REFERENCE_ADDRESS ? insn->target
                     : kind == REFERENCE_LOAD && !insn_is_branch(insn)
                         ? pointer_in(image, insn->target)
                         : 0;
    if (taken && is_in_code(scan->survey, taken))
        array_push(scan->taken, TakenAddress, taken, *insn, true);
    if (kind == REFERENCE_ADDRESS && is_inside && insn->target <= insn->address)
        scan->facts->is_large_model |= has_distance_to_got(image, function, insn->target);
}

/* Code that is not position-independent holds addresses as immediates, which end an instruction. */
static void note_immediate(const Scan *scan, const Insn *insn, Cursor bytes)
{
    uint32_t value;
    InsnDetail detail;
    if (insn->length <= sizeof(value) || insn_is_branch(insn))
        return;
    memcpy(&value, bytes.at + insn->length - sizeof(value), sizeof(value));
    if ((value != scan->survey->text_end && !is_in_code(scan->survey, value)) ||
        !insn_decode_detail(bytes, &detail) || detail.head.raw.imm[0].size != 32)
        return;
    array_push(scan->findings->references, CodeReference, value, insn->address,
               .kind = REFERENCE_CONSTANT);
    const Symbol *holder = image_function_at(scan->survey->image, value);
    array_push(scan->taken, TakenAddress, value, *insn, !holder || holder->start == value);
}

static void fix(const Scan *scan, uint64_t start, uint64_t end, Obstacle obstacle,
                bool is_own_label)
{
    array_push(scan->findings->fixed, FixedCode, {start, end}, obstacle, is_own_label);
}

/* Two bounds in one function may be those of a range, with which a program counter is compared. */
static void follow_addresses(const Scan *scan)
{
    const TakenAddress *lowest = NULL, *highest = NULL;
    bool has_counter =
        scan->taken->len && survey_reads_signal_context(scan->survey, scan->function);
    array_each (TakenAddress, taken, scan->taken) {
        AddressUse use = survey_follow_address(scan->survey, &taken->insn);
        uint64_t address = taken->address, at = taken->insn.address;
        /* A label keeps its old address in a copy; the passes handle the jumps to it. */
        bool is_own_label = image_function_at(scan->survey->image, address) == scan->function &&
                            !(address == scan->function->start && (use & USE_BOUNDS));
        if (taken->is_sure && (use & USE_READS))
            fix(scan, address, address + 1, OBSTACLE(READ_AS_DATA, at), false);
        else if (has_counter)
            fix(scan, address, address + 1, OBSTACLE(SIGNAL_CONTEXT, at), false);
        else if (taken->is_sure && use)
            fix(scan, address, address + 1, OBSTACLE(ADDRESS_ARITHMETIC, at), is_own_label);
        if (use && is_own_label)
            scan->facts->keeps_address = true;
        if (!(use & USE_BOUNDS) || is_own_label)
            continue;
        lowest = !lowest || address < lowest->address ? taken : lowest;
        highest = !highest || address > highest->address ? taken : highest;
    }
    if (lowest && lowest->address < highest->address &&
        ((lowest->is_sure && highest->is_sure) || highest->address - lowest->address < NEAR_BOUNDS))
        fix(scan, lowest->address, highest->address, OBSTACLE(ADDRESS_BOUND, lowest->insn.address),
            false);
}

void survey_scan(const Survey *survey, const Symbol *function, const Findings *findings)
{
    const Image *image = survey->image;
    FunctionFacts *facts = facts_of(survey, function);
    g_autoptr(GArray) taken = array_new(TakenAddress);
    Scan scan = {survey, function, facts, findings, taken};
    Cursor rest = image_bytes_at(image, function->start),
           bytes = cursor_split(&rest, function->end - function->start);
    Insn insn;
    for (uint64_t address = function->start; insn_decode(bytes, address, &insn);
         address += insn.length, bytes.at += insn.length) {
        if (insn_names_address(&insn, image))
            note_operand(&scan, &insn);
        if (image->header.e_type == ET_EXEC)
            note_immediate(&scan, &insn, bytes);
        facts->has_computed_jump |= insn.kind == INSN_INDIRECT_JUMP && !insn.relative_at;
        if (insn.kind != INSN_NOP || address == function->start) {
            facts->may_run_on = insn_falls_through(&insn);
            facts->ends_open = facts->may_run_on && !insn_is_call(&insn);
        }
    }
    facts->is_decoded = !cursor_left(&bytes) && !function->is_inferred;
    if (cursor_left(&bytes))
        facts->fixed = OBSTACLE(UNDECODED, function->end - cursor_left(&bytes));
    facts->keeps_address |= function->is_inferred;
    FlagsFate fate = flags_fate_at(image, function->start);
    facts->takes_flags = fate == FLAGS_READ;
    facts->kills_flags = fate == FLAGS_SET;
    follow_addresses(&scan);
    survey_follow_return_address(survey, function);
}

bool survey_is_padding(const Survey *survey, Extent extent)
{
    Insn insn;
    for (uint64_t address = extent.start; address < extent.end; address += insn.length)
        if (image_function_at(survey->image, address) ||
            !insn_decode(image_bytes_at(survey->image, address), address, &insn) ||
            (insn.kind != INSN_NOP && insn.mnemonic != ZYDIS_MNEMONIC_INT3))
            return false;
    return true;
}

static bool is_short_branch(uint8_t opcode)
{
    return (opcode & 0xf0) == 0x70 || (opcode & 0xfc) == 0xe0 || opcode == 0xeb;
}

/* Any byte may start an instruction, so every offset that they could hold is followed. */
static void note_unread(const Survey *survey, Extent extent, GArray *references)
{
    if (survey_is_padding(survey, extent))
        return;
    Cursor rest = image_bytes_at(survey->image, extent.start);
    uint64_t size = MIN(cursor_left(&rest), extent.end - extent.start);
    for (uint64_t at = 0; at < size; at++) {
        Cursor wide = cursor_over(rest.at + at, size - at);
        uint64_t field = extent.start + at,
                 targets[] = {field + 4 + (uint64_t)(int32_t)cursor_u32(&wide),
                              field + 1 + (uint64_t)(int8_t)rest.at[at]};
        bool is_possible[] = {!wide.failed, at && is_short_branch(rest.at[at - 1])};
        for (unsigned i = 0; i < G_N_ELEMENTS(targets); i++)
            if (is_possible[i] && (targets[i] < extent.start || targets[i] >= extent.end) &&
                image_function_at(survey->image, targets[i]))
                array_push(references, CodeReference, targets[i], field, .kind = REFERENCE_UNREAD);
    }
    /* It may be data that is found from the next function, as -fsanitize=function's types are. */
    array_push(references, CodeReference, extent.end, extent.start, .kind = REFERENCE_UNREAD);
}

void survey_unread_code(const Survey *survey, GArray *references)
{
    GArray *functions = image_functions(survey->image);
    sections_each (section, survey->image) {
        uint64_t read = section.sh_addr, end = section.sh_addr + section.sh_size;
        if (!(section.sh_flags & SHF_EXECINSTR) || stubs_in_plt(survey->stubs, read))
            continue;
        for (unsigned i = array_count_up_to(functions, read - 1); i < functions->len; i++) {
            const Symbol *function = array_at(functions, Symbol, i);
            if (function->end <= end && facts_of(survey, function)->is_decoded) {
                note_unread(survey, (Extent){read, function->start}, references);
                read = function->end;
            }
        }
        note_unread(survey, (Extent){read, end}, references);
    }
}
