#include "core/rewrite/debug/moves.h"

#include "core/binary/decode/insn.h"
#include "core/binary/elf/origins.h"
#include "core/binary/elf/symbols.h"
#include "core/rewrite/survey/survey.h"

enum {
    LONG_JUMP_OPCODE = 0xe9
};

static uint64_t size_of(Extent extent)
{
    return extent.end - extent.start;
}

static void add_instruction(GArray *moves, const Insn *old, const Insn *new)
{
    bool is_added = old->mnemonic != new->mnemonic &&
                    !(old->kind == INSN_CONDITIONAL && new->kind == INSN_CONDITIONAL);
    Move move = {{old->address, is_added ? old->address + 1 : insn_end(old)},
                 {new->address, insn_end(new)},
                 .is_added = is_added};
    if (!is_added && (old->kind == INSN_PLAIN || insn_is_call(old)))
        move.dropped_end = move.old.end;
    Move *last = moves->len ? array_at(moves, Move, moves->len - 1) : NULL;
    if (last && !last->is_added && !is_added && last->old.end == move.old.start &&
        last->new.end == move.new.start &&size_of(last->old) == size_of(last->new))
        *last = (Move){{last->old.start, move.old.end},
                       {last->new.start, move.new.end},
                       .dropped_end = move.dropped_end};
    else
        g_array_append_val(moves, move);
}

static void add_run(CodeMoves *all, const Image *original, Extent run, uint64_t origin)
{
    Insn new, old;
    for (uint64_t address = run.start; address < run.end; address += new.length) {
        Cursor now = image_bytes_at(all->copy, address),
               before = image_bytes_at(original, origin + address - run.start);
        if (!insn_decode(now, address, &new))
            return;
        old = new;
        old.address = origin + address - run.start;
        bool is_same = cursor_left(&before) >= new.length && !memcmp(now.at, before.at, new.length);
        /* int3 fills the gaps between functions. */
        if (is_same ||
            (new.mnemonic != ZYDIS_MNEMONIC_INT3 &&insn_decode(before, old.address, &old)))
            add_instruction(all->moves, &old, &new);
    }
}

static int by_old_start(const void *left, const void *right)
{
    const Move *a = left, *b = right;
    return a->old.start != b->old.start ? COMPARE(a->old.start, b->old.start)
                                        : COMPARE(a->new.start, b->new.start);
}

int move_by_new_start(const void *left, const void *right)
{
    return COMPARE(((const Move *)left)->new.start, ((const Move *)right)->new.start);
}

static void index_moves(CodeMoves *all, Image *original)
{
    g_array_sort(all->moves, by_old_start);
    uint64_t reach = 0, function_end = 0;
    Move *before = NULL;
    array_each (Move, move, all->moves) {
        move->reach = reach = MAX(reach, move->old.end);
        if (move->is_added)
            continue;
        if (before && before->dropped_end && move->old.start < function_end)
            before->dropped_end = MAX(before->dropped_end, move->old.start);
        before = move;
        for (const Symbol *function;
             function_end < move->old.end &&
             (function = image_function_at(original, MAX(move->old.start, function_end)));) {
            array_push(all->functions, Extent, function->start, function->end);
            function_end = function->end;
        }
    }
}

CodeMoves *code_moves_new(Image *original, const Image *copy)
{
    OriginsHeader header;
    g_autoptr(GArray) origins = image_origins(copy, &header);
    CodeMoves *all = g_new(CodeMoves, 1);
    *all = (CodeMoves){copy, {header.start, header.end}, array_new(Move), array_new(Extent)};
    array_each (Origin, origin, origins)
        add_run(all, original,
                (Extent){header.start + origin->offset,
                         origin + 1 < origin_after ? header.start + origin[1].offset : header.end},
                header.lowest + origin->old_offset);
    index_moves(all, original);
    return all;
}

void code_moves_free(CodeMoves *moves)
{
    g_array_unref(moves->moves);
    g_array_unref(moves->functions);
    g_free(moves);
}

static uint64_t place_in(const Move *move, uint64_t address)
{
    return address >= move->old.end
               ? move->new.end
               : MIN(move->new.start + address - move->old.start, move->new.end);
}

/* The first move that may hold the address, or else the first after it. */
static const Move *first_reaching(const CodeMoves *moves, uint64_t address)
{
    unsigned number = array_count_up_to(moves->moves, address);
    while (number && array_at(moves->moves, Move, number - 1)->reach > address)
        number--;
    return array_at(moves->moves, Move, number);
}

void code_moves_within(const CodeMoves *moves, Extent old, GArray *found)
{
    const Move *after = array_at(moves->moves, Move, moves->moves->len);
    for (const Move *move = first_reaching(moves, old.start);
         move < after && move->old.start < old.end; move++) {
        Extent part = {MAX(old.start, move->old.start), MIN(old.end, move->old.end)};
        Extent new = {place_in(move, part.start), place_in(move, part.end)};
        if (part.start < part.end && new.start < new.end)
            array_push(found, Move, part, new, MIN(move->dropped_end, old.end),
                       .is_added = move->is_added);
    }
}

void code_moves_map(const CodeMoves *moves, Extent old, GArray *extents)
{
    const Extent *function = old.end ? array_floor(moves->functions, old.end - 1) : NULL;
    if (!function || function->end <= old.start)
        return;
    g_autoptr(GArray) found = array_new(Move);
    code_moves_within(moves, old, found);
    uint64_t entry = code_moves_start(moves, old.start);
    g_array_sort(found, move_by_new_start);
    unsigned first = 0, before = extents->len;
    while (first < found->len && array_at(found, Move, first)->new.start < entry)
        first++;
    for (unsigned i = 0; i < found->len; i++) {
        Extent new = array_at(found, Move, (first + i) % found->len)->new;
        if (extents->len > before && array_at(extents, Extent, extents->len - 1)->end == new.start)
            array_at(extents, Extent, extents->len - 1)->end = new.end;
        else
            g_array_append_val(extents, new);
    }
}

static const Extent *function_at(const CodeMoves *moves, uint64_t address)
{
    const Extent *function = array_floor(moves->functions, address);
    return function && address < function->end ? function : NULL;
}

bool code_moves_left_behind(const CodeMoves *moves, uint64_t address)
{
    return function_at(moves, address);
}

/*
 * The move that holds an instruction; or the next in its function, if that one was dropped. A
 * function starts with any code that was added there.
 */
static const Move *twin_of(const CodeMoves *moves, uint64_t address)
{
    const Extent *function = function_at(moves, address);
    const Move *after = array_at(moves->moves, Move, moves->moves->len);
    for (const Move *move = function ? first_reaching(moves, address) : after;
         move < after && move->old.start < function->end; move++)
        if (move->old.end > address && (!move->is_added || address == function->start))
            return move;
    return NULL;
}

uint64_t code_moves_start(const CodeMoves *moves, uint64_t address)
{
    const Move *move = twin_of(moves, address);
    return move ? place_in(move, MAX(address, move->old.start)) : address;
}

uint64_t code_moves_end(const CodeMoves *moves, uint64_t address)
{
    const Move *move = twin_of(moves, address - 1);
    return move && move->old.start < address ? place_in(move, address) : address;
}

bool code_moves_overwrote(const CodeMoves *moves, uint64_t address)
{
    for (uint64_t start = address - JUMP_BYTES + 1; start < address; start++) {
        Cursor bytes = image_bytes_at(moves->copy, start);
        if (cursor_u8(&bytes) != LONG_JUMP_OPCODE)
            continue;
        uint64_t target = start + JUMP_BYTES + (uint64_t)(int32_t)cursor_u32(&bytes);
        if (target >= moves->new_code.start && target < moves->new_code.end)
            return true;
    }
    return false;
}
