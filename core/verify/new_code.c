/*
 * Each moved instruction must be its origin, and each way out of it must lead to the place that the
 * origin's did. The origins only say what to compare, so wrong ones make the check fail.
 */
#include "core/base/parallel.h"
#include "core/verify/checker.h"

enum {
    MOST_CHUNKS = 16,
    FEWEST_CHUNK_RUNS = 1024,
    INT3 = 0xcc
};

/* Runs of origins, from `first` up to `after`. */
typedef struct {
    const Origin *first, *after;
} Chunk;

typedef void InsnVisitor(Checker *checker, const Insn *insn, uint64_t origin, void *context);

static uint64_t start_of(const Checker *checker, const Origin *run)
{
    return run < array_at(checker->origins, Origin, checker->origins->len)
               ? checker->header.start + run->offset
               : checker->header.end;
}

static void each_insn(Checker *checker, const Chunk *chunk, InsnVisitor *visit, void *context)
{
    for (const Origin *run = chunk->first; run < chunk->after; run++) {
        uint64_t start = start_of(checker, run), end = start_of(checker, run + 1);
        Cursor rest = image_bytes_at(checker->copy, start),
               bytes = cursor_split(&rest, end - start);
        Insn insn;
        for (uint64_t address = start; address < end;
             address += insn.length, bytes.at += insn.length) {
            uint64_t origin = checker->header.lowest + run->old_offset + (address - start);
            /* What fills the gaps between functions stays unmarked, so nothing may lead there. */
            Cursor old = *bytes.at == INT3 ? image_bytes_at(checker->original, origin) : bytes;
            insn.length = 1;
            if (*bytes.at == INT3 && cursor_u8(&old) != INT3)
                continue;
            if (!insn_decode(bytes, address, &insn)) {
                checker_fault(checker, address, "the moved code does not decode");
                return;
            }
            visit(checker, &insn, origin, context);
        }
    }
}

/* Works on chunks in parallel. No chunk starts within the instructions that load a table entry. */
static void each_chunk(Checker *checker, GFunc work)
{
    g_autoptr(GArray) chunks = array_new(Chunk);
    size_t runs = MAX(checker->origins->len / MOST_CHUNKS, FEWEST_CHUNK_RUNS);
    const Origin *end = array_at(checker->origins, Origin, checker->origins->len);
    for (const Origin *first = array_at(checker->origins, Origin, 0), *after; first < end;
         first = after) {
        Insn insn;
        for (after = first + MIN(runs, (size_t)(end - first));
             after < end && decode_at(checker->copy, start_of(checker, after), &insn) &&
             (insn.mnemonic == ZYDIS_MNEMONIC_LEA || insn.kind == INSN_INDIRECT_JUMP);)
            after++;
        array_push(chunks, Chunk, first, after);
    }
    parallel_each_element(chunks, work, checker);
}

/* The last instruction, if it may be part of what stands for a table's load. */
typedef struct {
    uint64_t end, origin;
} Marking;

/* A table's load may become a movsxd, a lea and a jump. Only the first of those is marked. */
static void mark_insn(Checker *checker, const Insn *insn, uint64_t origin, void *context)
{
    Marking *last = context;
    bool goes_on = last->end == insn->address && last->origin == origin &&
                   (insn->mnemonic == ZYDIS_MNEMONIC_LEA || insn->kind == INSN_INDIRECT_JUMP);
    checker->marks[insn->address - checker->header.start] = insn_only_leads_on(insn) ? MARK_PASSAGE
                                                            : goes_on                ? MARK_NONE
                                                                                     : MARK_WORK;
    if (insn->mnemonic == ZYDIS_MNEMONIC_MOVSXD || (goes_on && insn_falls_through(insn)))
        *last = (Marking){insn_end(insn), origin};
}

static void mark_chunk(void *chunk, void *checker)
{
    each_insn(checker, chunk, mark_insn, &(Marking){0});
}

void mark_new_code(Checker *checker)
{
    checker->marks = g_new0(Mark, checker->header.end - checker->header.start);
    each_chunk(checker, mark_chunk);
}

typedef struct {
    TableCursor tables;
    FrameCursors frames;
    uint64_t instructions;
    uint64_t checked_end;
} Checking;

static bool check_edge(Checker *checker, const Insn *twin, uint64_t to, uint64_t old)
{
    /* Nearly always the next instruction of the same run. */
    if (is_new_code(checker, to) && checker->marks[to - checker->header.start] == MARK_WORK &&
        image_origin_of(checker->copy, to) == old)
        return true;
    return is_same_place(checker, to, old) ||
           checker_fault(checker, twin->address,
                         "%s leads to 0x%" PRIx64
                         ", which does not match the original's 0x%" PRIx64,
                         insn_mnemonic(twin), to, old);
}

/* Whether two instructions are equal apart from their relative offsets. */
static bool has_same_bytes(const Checker *checker, const Insn *twin, const Insn *old)
{
    const uint8_t *a = image_bytes_at(checker->copy, twin->address).at,
                  *b = image_bytes_at(checker->original, old->address).at;
    size_t after = twin->relative_at ? MIN(twin->relative_at + 4U, twin->length) : 0;
    return twin->length == old->length && memcmp(a, b, twin->relative_at) == 0 &&
           memcmp(a + after, b + after, twin->length - after) == 0;
}

static bool is_call_through_slot(const Checker *checker, const Insn *twin, const Insn *old)
{
    return twin->kind == INSN_INDIRECT_CALL && old->kind == INSN_CALL && twin->length == 6 &&
           memcmp(image_bytes_at(checker->copy, twin->address).at, "\xff\x15", 2) == 0 &&
           is_slot_behind(checker, twin->target, old->target);
}

/* Returns the end of the new code that replaces the old instruction; 0 if they do not match. */
static uint64_t match(Checker *checker, Checking *checking, const Insn *twin, const Insn *old)
{
    if (is_call_through_slot(checker, twin, old))
        return insn_end(twin);
    bool is_same = has_same_bytes(checker, twin, old);
    if (is_same && insn_is_direct(twin))
        check_edge(checker, twin, twin->target, old->target);
    else if (is_same && twin->relative_at && twin->mnemonic == ZYDIS_MNEMONIC_LEA &&
             (twin->target == old->target || is_new_code(checker, twin->target)))
        check_pointer(checker, twin->address, twin->target, old->target);
    else if (!is_same || (twin->relative_at && twin->target != old->target))
        return check_table_use(checker, &checking->tables, twin, old);
    return insn_end(twin);
}

static void check_insn(Checker *checker, const Insn *twin, uint64_t origin, void *context)
{
    Checking *checking = context;
    Mark mark = checker->marks[twin->address - checker->header.start];
    if (twin->address < checking->checked_end ||
        !check_unwinding(checker, &checking->frames, twin, origin) || mark == MARK_PASSAGE)
        return;
    checking->instructions++;
    Insn old;
    bool is_decoded = mark && decode_at(checker->original, origin, &old);
    if (is_decoded && twin->condition != CONDITION_NONE &&
        (twin->condition | 1) == (old.condition | 1)) {
        bool is_inverted = twin->condition != old.condition;
        if (check_edge(checker, twin, twin->target, is_inverted ? insn_end(&old) : old.target))
            check_edge(checker, twin, insn_end(twin), is_inverted ? old.target : insn_end(&old));
        return;
    }
    uint64_t end = checking->checked_end = is_decoded ? match(checker, checking, twin, &old) : 0;
    if (!end) {
        g_autofree char *text =
            insn_text(image_bytes_at(checker->copy, twin->address), twin->address);
        checker_fault(checker, twin->address,
                      "'%s' is not the original's instruction at 0x%" PRIx64, text, origin);
    } else if (insn_falls_through(&old)) {
        check_edge(checker, twin, end, insn_end(&old));
    }
}

static void check_chunk(void *chunk, void *context)
{
    Checker *checker = context;
    Checking checking = {0};
    each_insn(checker, chunk, check_insn, &checking);
    CHECKER_COUNT(checker, instructions, checking.instructions);
    table_cursor_clear(&checking.tables);
    frame_cursors_clear(&checking.frames);
}

void check_new_code(Checker *checker)
{
    each_chunk(checker, check_chunk);
}
