/*
 * The code between known functions is read in order. A function ends where execution cannot go on
 * and none of its own jumps leads further, or where something calls or points at what follows.
 */
#include "core/binary/elf/discovery.h"

#include "core/binary/decode/insn.h"
#include "core/binary/elf/relocations.h"

enum {
    SMALLEST_GAP = 16,
    FURTHEST_OWN_JUMP = 16 << 10,
    FEWEST_INSNS_BEFORE_DATA = 16, /* data seldom decodes for so long */
    /* A large file is not searched for the sake of the few start-up routines that all files have.
     */
    LARGE_FILE = 4 << 20,
    FEWEST_SOUGHT_BYTES = 1024
};

/* That something enters code at an address, from the weakest. */
typedef enum {
    EVIDENCE_NONE,
    EVIDENCE_STORED, /* a word of data holds it, which may be a switch's table */
    EVIDENCE_TAKEN,
    EVIDENCE_CALLED
} Evidence;

typedef struct {
    uint64_t start, end;
    const char *name;  /* of an export with no size that it starts with, or NULL */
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

/* By the bytes alone, which is fast. A false match counts only if it hits the end of a function. */
static void search_segment(const Image *image, const Segment *segment, GArray *gaps)
{
    const uint8_t *bytes = image->bytes + segment->offset;
    bool is_absolute = image->header.e_type == ET_EXEC;
    uint64_t lowest = array_at(gaps, Gap, 0)->start,
             span = array_at(gaps, Gap, gaps->len - 1)->end - lowest;
    for (uint64_t at = 2; at + 4 <= segment->file_size; at++) {
        int32_t value;
        memcpy(&value, bytes + at, sizeof(value));
        uint64_t target = segment->address + at + 4 + (uint64_t)value;
        if (segment->executable && bytes[at - 1] == 0xe8)
            note(gaps, target, EVIDENCE_CALLED);
        else if (segment->executable && bytes[at - 2] == 0x8d && (bytes[at - 1] & 0xc7) == 5)
            note(gaps, target, EVIDENCE_TAKEN);
        if (is_absolute && (uint32_t)value - lowest < span)
            note(gaps, (uint32_t)value, segment->executable ? EVIDENCE_TAKEN : EVIDENCE_STORED);
    }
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

/* Whether a user's program could hold it. Two zero bytes decode, but nothing emits them. */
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
    /* A call may never return, but only padding after it suggests that. */
    if (insn_is_call(last) && next == insn_end(last))
        return false;
    if (reach->has_computed_jump)
        return evidence == EVIDENCE_TAKEN;
    return evidence || (reach->perhaps < next && !insn_is_call(last) && !gap->name);
}

/* Gives `start` if there is no function. */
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
