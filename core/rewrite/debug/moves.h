/* Where each of the original's instructions lies in a copy, as read from the two files. */
#pragma once

#include "core/binary/elf/image.h"

/* Instructions that moved together. Only the last may have changed its size. */
typedef struct {
    Extent old, new;
    uint64_t dropped_end; /* it ran on into nops or a jump that the copy lacks, up to here */
    uint64_t reach;       /* the highest old end of this one and all before it */
    bool is_added;        /* a nop, jump or probe on the way to the instruction at `old` */
} Move;

typedef struct {
    const Image *copy;
    Extent new_code;
    GArray *moves;     /* Move, by old start */
    GArray *functions; /* Extent, by start: the old code of those that moved */
} CodeMoves;

CodeMoves *code_moves_new(Image *original, const Image *copy);
void code_moves_free(CodeMoves *moves);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CodeMoves, code_moves_free)

/* Appends the moves that hold a part of `old`, cut to that part, by old start. */
void code_moves_within(const CodeMoves *moves, Extent old, GArray *found);

/* Appends the new places of `old` as Extents. The first starts where `old` now does. */
void code_moves_map(const CodeMoves *moves, Extent old, GArray *extents);

/* Where an instruction now starts, or one now ends; the address itself if it did not move. */
uint64_t code_moves_start(const CodeMoves *moves, uint64_t address);
uint64_t code_moves_end(const CodeMoves *moves, uint64_t address);

bool code_moves_left_behind(const CodeMoves *moves, uint64_t address);

/* Whether an old address lies inside a jump to the new code, which a breakpoint there would spoil.
 */
bool code_moves_overwrote(const CodeMoves *moves, uint64_t address);

int move_by_new_start(const void *left, const void *right);
