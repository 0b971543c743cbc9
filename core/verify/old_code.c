/*
 * The old code may differ in two ways: an offset may lead to the moved twin of its target, and a
 * jump to an instruction's own twin may cover bytes that nothing enters.
 */
#include "core/base/parallel.h"
#include "core/binary/debug/source.h"
#include "core/verify/checker.h"

enum {
    JUMP = 0xe9,
    SHORT_JUMP = 0xeb,
    LONGEST_BEFORE_OFFSET = 4
};

/* Code whose instructions start at `start`; or a gap, in which any byte may start one. */
typedef struct {
    uint64_t start, end;
    bool is_function;
} Stretch;

typedef struct {
    Checker *checker;
    const Stretch *stretch;
    const uint8_t *old, *twin; /* at its start */
} Pair;

static GArray *stretches_of(Image *image)
{
    GArray *stretches = array_new(Stretch), *functions = image_functions(image);
    sections_each (section, image) {
        uint64_t at = section.sh_addr, end = at + section.sh_size;
        Cursor bytes = image_bytes_at(image, at);
        if (!(section.sh_flags & SHF_EXECINSTR) || cursor_left(&bytes) < section.sh_size)
            continue;
        for (unsigned i = array_count_up_to(functions, at - 1);
             i < array_count_up_to(functions, end - 1); i++) {
            const Symbol *function = array_at(functions, Symbol, i);
            array_push(stretches, Stretch, at, function->start, false);
            array_push(stretches, Stretch, function->start, at = MIN(function->end, end), true);
        }
        array_push(stretches, Stretch, at, end, false);
    }
    return stretches;
}

static Pair pair_of(Checker *checker, const Stretch *stretch)
{
    return (Pair){checker, stretch, image_bytes_at(checker->original, stretch->start).at,
                  image_bytes_at(checker->copy, stretch->start).at};
}

static void cover(Checker *checker, uint64_t start, uint64_t bytes, bool is_hop)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&checker->lock);
    array_push(checker->covered, Covered, start, start + bytes, is_hop);
}

/* Notes a jump that was put over the instruction at an address. */
static void note_crossing(const Pair *pair, uint64_t address)
{
    Checker *checker = pair->checker;
    uint64_t offset = address - pair->stretch->start;
    uint8_t opcode = pair->twin[offset];
    Insn jump, hop;
    if ((opcode != JUMP && opcode != SHORT_JUMP) || opcode == pair->old[offset] ||
        !decode_at(checker->copy, address, &jump))
        return;
    if (opcode == SHORT_JUMP && decode_at(checker->copy, jump.target, &hop) &&
        hop.kind == INSN_JUMP && is_new_code(checker, hop.target) &&
        !image_function_at(checker->original, hop.address) &&
        !image_function_at(checker->original, insn_end(&hop) - 1)) {
        cover(checker, hop.address, hop.length, true);
    } else if (opcode == SHORT_JUMP || !is_new_code(checker, jump.target)) {
        return;
    }
    cover(checker, address, jump.length, false);
}

static void find_in_stretch(void *item, void *checker)
{
    const Stretch *stretch = item;
    Pair pair = pair_of(checker, stretch);
    uint64_t size = stretch->end - stretch->start, last = 0;
    /* A byte that has become a jump's opcode is rare, so most functions need no decoding. */
    for (uint64_t at = 0; at < size; at++)
        if (pair.twin[at] != pair.old[at] && (pair.twin[at] | 2) == SHORT_JUMP)
            last = at + 1;
    Insn insn = {.length = 1};
    for (uint64_t at = 0; at < last; at += insn.length) {
        if (stretch->is_function &&
            !insn_decode(cursor_over(pair.old + at, size - at), stretch->start + at, &insn))
            return;
        note_crossing(&pair, stretch->start + at);
    }
}

/* A hop is listed twice, also as a plain jump. It sorts last, since a search finds the last. */
static int hops_last(const void *left, const void *right)
{
    const Covered *a = left, *b = right;
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->is_hop, b->is_hop);
}

void find_crossings(Checker *checker)
{
    g_autoptr(GArray) stretches = stretches_of(checker->original);
    parallel_each_element(stretches, find_in_stretch, checker);
    g_array_sort(checker->covered, hops_last);
    /* The end of one jump's offset, where it reaches into padding, may look like another jump. */
    Covered *first = array_at(checker->covered, Covered, 0), *kept = first;
    array_each (Covered, covered, checker->covered)
        if (kept == first || covered->start == kept[-1].start || covered->start >= kept[-1].end)
            *kept++ = *covered;
    g_array_set_size(checker->covered, (unsigned)(kept - first));
}

static const Covered *covering(const Checker *checker, uint64_t address)
{
    const Covered *covered = array_floor(checker->covered, address);
    return covered && address < covered->end ? covered : NULL;
}

static bool crosses_at_entry(const Checker *checker, uint64_t entry)
{
    Insn first;
    return covering(checker, entry) ||
           (decode_at(checker->original, entry, &first) &&
            first.mnemonic == ZYDIS_MNEMONIC_ENDBR64 && covering(checker, insn_end(&first)));
}

/* Where the lines cannot be read, as in a debug file that is not installed, any code may have one.
 */
static bool may_have_line(Checker *checker, uint64_t address)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&checker->lock);
    return !image_has_lines(checker->original) ||
           image_position_at(checker->original, address).line;
}

static bool check_crossing(Checker *checker, const Covered *covered, const Insn *old)
{
    CHECKER_COUNT(checker, crossings, 1);
    Insn jump;
    if (!decode_at(checker->copy, covered->start, &jump) ||
        !is_same_place(checker, jump.target, covered->start))
        return checker_fault(checker, covered->start, "the jump to the moved code leads elsewhere");
    return covered->end <= insn_end(old) || !checker->has_old_lines ||
           !image_function_at(checker->original, insn_end(old)) ||
           !may_have_line(checker, insn_end(old)) ||
           checker_fault(
               checker, covered->start,
               "the jump to the moved code overwrites an instruction, on which a debugger "
               "may put a line's breakpoint");
}

/* Whether the instruction is the same but for its offset. If so, checks where that leads. */
static bool check_offset(const Pair *pair, const Insn *old, bool may_run)
{
    Checker *checker = pair->checker;
    const uint8_t *before = pair->old + (old->address - pair->stretch->start),
                  *now = pair->twin + (old->address - pair->stretch->start);
    bool is_lea = old->mnemonic == ZYDIS_MNEMONIC_LEA;
    Insn twin = *old;
    if (memcmp(before, now, old->length) != 0 &&
        (!old->relative_at || !(is_lea || insn_is_direct(old)) ||
         memcmp(before, now, old->relative_at) != 0 ||
         !decode_at(checker->copy, old->address, &twin)))
        return false;
    if (is_lea && old->relative_at)
        check_pointer(checker, old->address, twin.target, old->target);
    else if (insn_is_direct(old) && (may_run || twin.target != old->target) &&
             !is_same_place(checker, twin.target, old->target))
        checker_fault(checker, old->address,
                      "%s leads to 0x%" PRIx64 ", which does not match the original's 0x%" PRIx64,
                      insn_mnemonic(old), twin.target, old->target);
    return true;
}

/* Checks a function's old code, and returns the address at which decoding stopped. */
static uint64_t check_function(const Pair *pair)
{
    Checker *checker = pair->checker;
    const Stretch *stretch = pair->stretch;
    /* If the entry jumps to the new code, the rest is reached only through stored labels. */
    bool may_run = !crosses_at_entry(checker, stretch->start);
    const Covered *covered = array_floor(checker->covered, stretch->end - 1);
    bool has_crossings = covered && covered->end > stretch->start;
    uint64_t address = stretch->start;
    for (Insn old;
         insn_decode(cursor_over(pair->old + (address - stretch->start), stretch->end - address),
                     address, &old);
         address += old.length) {
        covered = has_crossings ? covering(checker, address) : NULL;
        if (covered && covered->start == address)
            check_crossing(checker, covered, &old);
        else if (!covered && !check_offset(pair, &old, may_run))
            checker_fault(checker, address, "the old code has changed");
    }
    return address;
}

/* Without a function, a changed byte must belong to some instruction that accounts for it. */
static void check_gap(const Pair *pair, uint64_t from)
{
    Checker *checker = pair->checker;
    const Stretch *stretch = pair->stretch;
    for (uint64_t address = from; address < stretch->end; address++) {
        if (pair->twin[address - stretch->start] == pair->old[address - stretch->start])
            continue;
        const Covered *covered = covering(checker, address);
        Insn old;
        bool is_explained = covered;
        if (covered && covered->start == address && !covered->is_hop &&
            decode_at(checker->original, address, &old))
            check_crossing(checker, covered, &old);
        for (uint64_t start = address - 1;
             !is_explained && start >= from && start + LONGEST_BEFORE_OFFSET + 3 >= address;
             start--)
            if (decode_at(checker->original, start, &old) && old.relative_at && !old.is_short &&
                insn_end(&old) > address && insn_end(&old) <= stretch->end &&
                (is_explained = check_offset(pair, &old, true)))
                address = insn_end(&old) - 1;
        if (!is_explained)
            checker_fault(checker, address, "bytes among the old code have changed");
    }
}

static void check_stretch(void *item, void *checker)
{
    const Stretch *stretch = item;
    Pair pair = pair_of(checker, stretch);
    check_gap(&pair, stretch->is_function ? check_function(&pair) : stretch->start);
}

void check_old_code(Checker *checker)
{
    Image *original = checker->original;
    g_autoptr(GArray) stretches = stretches_of(original);
    parallel_each_element(stretches, check_stretch, checker);
    array_each (Symbol, function, image_functions(original))
        if (is_covered(checker, function->start))
            checker_fault(checker, function->start,
                          "a jump to the moved code overwrites a function");
}
