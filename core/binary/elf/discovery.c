/*
 * The code between known functions is read in order. A function ends where execution cannot go on
 * and none of its own jumps leads further, or where something calls or points at what follows.
 */
#include "core/binary/elf/discovery.h"

#include "core/binary/decode/insn.h"
#include "core/binary/elf/relocations.h"

#include <emmintrin.h>

enum {
    SMALLEST_GAP = 16,
    FURTHEST_OWN_JUMP = 16 << 10,
    FEWEST_INSNS_BEFORE_DATA = 16, /* data seldom decodes for so long */
    /*
     * A large file is not searched if its gaps are only the few start-up routines that all files
     * have.
     */
    LARGE_FILE = 4 << 20,
    FEWEST_SOUGHT_BYTES = 1024
};

enum {
    CALL_OPCODE = 0xe8,
    LEA_OPCODE = 0x8d,
    RIP_MODRM_MASK = 0xc7,
    RIP_MODRM = 0x05
};

/* The evidence that an address is a function's entry, from the weakest to the strongest. */
typedef enum {
    EVIDENCE_NONE,
    EVIDENCE_STORED, /* a word of data holds it, which may be a switch's table */
    EVIDENCE_TAKEN,
    EVIDENCE_CALLED
} Evidence;

typedef struct {
    uint64_t start, end;
    const char *name;  /* of the sizeless export at its start, or NULL */
    uint8_t *evidence; /* Evidence, by byte */
} Gap;

static bool decode(const Image *image, uint64_t address, uint64_t end, Insn *insn)
{
    Cursor rest = image_bytes_at(image, address);
    return address < end && insn_decode(rest, address, insn) && insn_end(insn) <= end;
}

static uint64_t skip_padding(const Image *image, uint64_t address, uint64_t end)
{
    for (Insn insn; decode(image, address, end, &insn) && insn_is_filler(&insn);)
        address += insn.length;
    return address;
}

static void add_gap(const Image *image, GArray *gaps, Gap gap)
{
    if (!gap.name && gap.end < gap.start + SMALLEST_GAP)
        return;
    gap.start = gap.name ? gap.start : skip_padding(image, gap.start, gap.end);
    const Gap *last = gaps->len ? array_at(gaps, Gap, gaps->len - 1) : NULL;
    if (gap.start < gap.end && (!last || last->end <= gap.start)) {
        gap.evidence = g_new0(uint8_t, gap.end - gap.start);
        g_array_append_val(gaps, gap);
    }
}

static void gap_clear(void *gap)
{
    g_free(((Gap *)gap)->evidence);
}

static GArray *find_gaps(const Image *image, GArray *known)
{
    GArray *gaps = array_new(Gap);
    g_array_set_clear_func(gaps, gap_clear);
    sections_each (section, image) {
        uint64_t at = section.sh_addr, end = at + section.sh_size;
        const Segment *segment = image_segment_at(image, at);
        Cursor bytes = image_bytes_at(image, at);
        if (!(section.sh_flags & SHF_EXECINSTR) || !segment || !segment->executable ||
            cursor_left(&bytes) < section.sh_size ||
            strstr(image_section_name(image, &section), "plt"))
            continue;
        const Symbol *before = array_floor(known, at - 1);
        at = before ? MAX(at, before->end) : at;
        for (unsigned i = array_count_up_to(known, section.sh_addr - 1);
             i < array_count_up_to(known, end - 1); i++) {
            const Symbol *function = array_at(known, Symbol, i);
            add_gap(image, gaps, (Gap){.start = at, function->start});
            at = function->end;
            if (function->is_inferred && at <= end)
                add_gap(image, gaps, (Gap){function->start, at, .name = function->name});
        }
        add_gap(image, gaps, (Gap){.start = at, end});
    }
    return gaps;
}

static void note(GArray *gaps, uint64_t address, Evidence evidence)
{
    const Gap *gap = array_floor(gaps, address);
    if (gap && address < gap->end)
        gap->evidence[address - gap->start] =
            (uint8_t)MAX(gap->evidence[address - gap->start], evidence);
}

/* Notes what the four bytes at `at` lead to, as the operand of a call or lea, or as a pointer. */
static void note_operand(const Image *image, const Segment *segment, uint64_t at, GArray *gaps)
{
    const uint8_t *bytes = image->bytes + segment->offset;
    int32_t value;
    memcpy(&value, bytes + at, sizeof(value));
    uint64_t target = segment->address + at + 4 + (uint64_t)value;
    if (segment->executable && bytes[at - 1] == CALL_OPCODE)
        note(gaps, target, EVIDENCE_CALLED);
    else if (segment->executable && bytes[at - 2] == LEA_OPCODE &&
             (bytes[at - 1] & RIP_MODRM_MASK) == RIP_MODRM)
        note(gaps, target, EVIDENCE_TAKEN);
    if (image->header.e_type == ET_EXEC)
        note(gaps, (uint32_t)value, segment->executable ? EVIDENCE_TAKEN : EVIDENCE_STORED);
}

typedef uint8_t Lanes __attribute__((vector_size(16)));

static Lanes lanes_at(const uint8_t *bytes)
{
    Lanes lanes;
    memcpy(&lanes, bytes, sizeof(lanes));
    return lanes;
}

/* Tests 16 places at once for one byte of a number, which must lie between those of two bounds. */
static Lanes byte_is_between(const uint8_t *bytes, unsigned byte, uint32_t low, uint32_t high)
{
    low >>= 8 * byte;
    high >>= 8 * byte;
    return (Lanes)(lanes_at(bytes + byte) - (uint8_t)low <= (uint8_t)MIN(high - low, UINT8_MAX));
}

/*
 * Finds calls and pointers by their bytes, without decoding. A false match does harm only if it
 * hits the end of a function.
 */
static void search_segment(const Image *image, const Segment *segment, GArray *gaps)
{
    const uint8_t *bytes = image->bytes + segment->offset;
    uint32_t low = (uint32_t)MIN(array_at(gaps, Gap, 0)->start, UINT32_MAX),
             high = (uint32_t)MIN(array_at(gaps, Gap, gaps->len - 1)->end, UINT32_MAX);
    bool has_code = segment->executable, has_pointers = image->header.e_type == ET_EXEC;
    uint64_t at = 2;
    for (; at + sizeof(Lanes) + 3 <= segment->file_size; at += sizeof(Lanes)) {
        Lanes before = lanes_at(bytes + at - 1), found = {0};
        if (has_code)
            found = (Lanes)((before == CALL_OPCODE) | ((lanes_at(bytes + at - 2) == LEA_OPCODE) &
                                                       ((before & RIP_MODRM_MASK) == RIP_MODRM)));
        if (has_pointers)
            found |= byte_is_between(bytes + at, 3, low, high) &
                     byte_is_between(bytes + at, 2, low, high);
        for (int places = _mm_movemask_epi8((__m128i)found); places; places &= places - 1)
            note_operand(image, segment, at + (unsigned)__builtin_ctz((unsigned)places), gaps);
    }
    for (; at + 4 <= segment->file_size; at++)
        note_operand(image, segment, at, gaps);
}

static void gather_evidence(Image *image, GArray *gaps)
{
    uint64_t sought = 0;
    array_each (Gap, gap, gaps)
        sought += gap->end - gap->start;
    if (!sought || (image->size > LARGE_FILE && sought < FEWEST_SOUGHT_BYTES))
        return;
    array_each (Segment, segment, image->segments)
        if (segment->executable || image->header.e_type == ET_EXEC)
            search_segment(image, segment, gaps);
    array_each (Relocation, relocation, image_relocations(image))
        note(gaps, relocation->value, EVIDENCE_STORED);
}

/*
 * Whether user-space code could hold the instruction. Two zero bytes decode, but no compiler emits
 * them.
 */
static bool is_plausible(const Image *image, const Insn *insn)
{
    static const ZydisMnemonic odd[] = {
        ZYDIS_MNEMONIC_IN,    ZYDIS_MNEMONIC_OUT,   ZYDIS_MNEMONIC_INSB,  ZYDIS_MNEMONIC_INSD,
        ZYDIS_MNEMONIC_OUTSB, ZYDIS_MNEMONIC_OUTSD, ZYDIS_MNEMONIC_IRETD, ZYDIS_MNEMONIC_CLI,
        ZYDIS_MNEMONIC_STI,   ZYDIS_MNEMONIC_INT1,  ZYDIS_MNEMONIC_XLAT};
    for (size_t i = 0; i < G_N_ELEMENTS(odd); i++)
        if (insn->mnemonic == odd[i])
            return false;
    const uint8_t *bytes = image_bytes_at(image, insn->address).at;
    const Segment *target = insn_is_direct(insn) ? image_segment_at(image, insn->target) : NULL;
    return !(insn->length == 2 && !bytes[0] && !bytes[1]) &&
           (!insn_is_direct(insn) || (target && target->executable));
}

/* How far the jumps of a function lead. A long `jmp` may be a tail call. */
typedef struct {
    uint64_t surely, perhaps;
    bool has_computed_jump;
} Reach;

static void extend(Reach *reach, const Gap *gap, const Insn *insn)
{
    reach->has_computed_jump |= insn->kind == INSN_INDIRECT_JUMP && !insn->relative_at;
    if (!insn_is_direct(insn) || insn_is_call(insn) || insn->target >= gap->end ||
        insn->target - insn->address > FURTHEST_OWN_JUMP ||
        gap->evidence[insn->target - gap->start] >= EVIDENCE_TAKEN)
        return;
    uint64_t *furthest =
        insn->kind == INSN_CONDITIONAL || insn->is_short ? &reach->surely : &reach->perhaps;
    *furthest = MAX(*furthest, insn->target);
}

static bool starts_another(const Gap *gap, const Reach *reach, const Insn *last, uint64_t next)
{
    Evidence evidence = next < gap->end ? gap->evidence[next - gap->start] : EVIDENCE_CALLED;
    if (evidence == EVIDENCE_CALLED || reach->surely >= next)
        return evidence == EVIDENCE_CALLED;
    /* A call ends the function only if padding follows it, which suggests that it never returns. */
    if (insn_is_call(last) && next == insn_end(last))
        return false;
    if (reach->has_computed_jump)
        return evidence == EVIDENCE_TAKEN;
    return evidence || (reach->perhaps < next && !insn_is_call(last) && !gap->name);
}

/* Returns the end of the function at `start`, or `start` if the bytes there are no function. */
static uint64_t find_end(const Image *image, const Gap *gap, uint64_t start)
{
    Reach reach = {0};
    uint64_t end = start;
    unsigned insns = 0, insns_to_end = 0;
    Insn insn;
    for (uint64_t at = start; decode(image, at, gap->end, &insn) && is_plausible(image, &insn);
         at += insn.length) {
        insns++;
        extend(&reach, gap, &insn);
        if (insn_falls_through(&insn) ? !insn_is_call(&insn) : insn_is_filler(&insn))
            continue;
        if (starts_another(gap, &reach, &insn, skip_padding(image, insn_end(&insn), gap->end)))
            return insn_end(&insn);
        if (!insn_is_call(&insn)) {
            end = insn_end(&insn);
            insns_to_end = insns;
        }
    }
    return insns_to_end >= FEWEST_INSNS_BEFORE_DATA ||
                   gap->evidence[start - gap->start] == EVIDENCE_CALLED
               ? end
               : start;
}

static void split_gap(Image *image, const Gap *gap, GArray *found)
{
    for (uint64_t at = gap->start; at < gap->end;) {
        uint64_t end = find_end(image, gap, at);
        bool is_export = at == gap->start && gap->name;
        if (is_export && end == at)
            end = gap->end;
        if (end > at)
            array_push(found, Symbol, at, end, is_export ? gap->name : image_label_at(image, at),
                       .is_inferred = !is_export);
        bool is_lost = end == at;
        at = is_lost ? at + 1 : skip_padding(image, end, gap->end);
        while (is_lost && at < gap->end && !gap->evidence[at - gap->start])
            at++;
    }
}

GArray *functions_discover(Image *image, GArray *known)
{
    g_autoptr(GArray) gaps = find_gaps(image, known);
    gather_evidence(image, gaps);
    GArray *functions = array_new(Symbol);
    unsigned next = 0;
    array_each (Symbol, function, known) {
        for (; next < gaps->len && array_at(gaps, Gap, next)->start <= function->start; next++)
            split_gap(image, array_at(gaps, Gap, next), functions);
        if (!next || array_at(gaps, Gap, next - 1)->start != function->start)
            array_push(functions, Symbol, function->start, function->end, function->name,
                       .is_inferred = false);
    }
    for (; next < gaps->len; next++)
        split_gap(image, array_at(gaps, Gap, next), functions);
    return functions;
}
