/* What the checks of one copy share. Private to core/verify. */
#pragma once

#include "core/binary/calls/stubs.h"
#include "core/binary/decode/code.h"
#include "core/binary/elf/origins.h"
#include "core/binary/unwind/exception_table.h"
#include "core/verify/verify.h"

/* What starts at a byte of the new code. */
typedef enum __attribute__((packed)) {
    MARK_NONE,
    MARK_PASSAGE, /* a nop or an unconditional jump */
    MARK_WORK,
} Mark;

/* Old bytes that a jump to the new code overwrote. Only the first may be a branch target. */
typedef struct {
    uint64_t start, end;
    bool is_hop; /* it lies between functions, and a short jump leads to it */
} Covered;

typedef struct {
    Image *original, *copy;
    Stubs *stubs; /* the original's */
    OriginsHeader header;
    GArray *origins;                 /* Origin */
    GArray *old_frames, *new_frames; /* FrameEntry */
    bool has_old_lines;
    Mark *marks;
    GArray *covered; /* by start */

    GMutex lock;          /* of all below */
    GHashTable *pointers; /* from an address of the original's code to what pointers now hold */
    Verified verified;
    char *fault; /* the one at the lowest address */
    uint64_t fault_address;
} Checker;

/* Notes that something is wrong at one of the copy's addresses. Always false. Thread-safe. */
bool checker_fault(Checker *checker, uint64_t address, const char *format, ...) G_GNUC_PRINTF(3, 4);

#define CHECKER_COUNT(checker, what, amount)                                                       \
    __atomic_fetch_add(&(checker)->verified.what, amount, __ATOMIC_RELAXED)

static inline bool is_new_code(const Checker *checker, uint64_t address)
{
    return address >= checker->header.start && address < checker->header.end;
}

static inline bool decode_at(const Image *image, uint64_t address, Insn *insn)
{
    return insn_decode(image_bytes_at(image, address), address, insn);
}

/* In places.c. */
bool insn_only_leads_on(const Insn *insn);
bool is_covered(const Checker *checker, uint64_t address);

/* Whether a jump to `twin` in the copy does what a jump to `old` does in the original. */
bool is_same_place(Checker *checker, uint64_t twin, uint64_t old);

/* The same for an indirect branch, which must find an endbr64 where it did. */
bool is_same_landing(Checker *checker, uint64_t twin, uint64_t old);

/* Whether a call through this GOT slot is one to that address of the original. */
bool is_slot_behind(const Checker *checker, uint64_t slot, uint64_t old);

/* For the pointer at `at`: all pointers to one place must hold one value. */
bool check_pointer(Checker *checker, uint64_t at, uint64_t twin, uint64_t old);

/* In new_code.c. The first marks instruction starts, which all other checks of code need. */
void mark_new_code(Checker *checker);
void check_new_code(Checker *checker);

/* In old_code.c. The first fills `covered`. */
void find_crossings(Checker *checker);
void check_old_code(Checker *checker);

/* In tables.c. What one thread knows of the function that it is in. */
typedef struct {
    Code *code;
    GHashTable *checked; /* a set of new tables */
} TableCursor;

/*
 * Checks an instruction that differs from its origin as a use of a new jump table. Returns the end
 * of the instructions that replace `old`, or 0.
 */
uint64_t check_table_use(Checker *checker, TableCursor *cursor, const Insn *twin, const Insn *old);
void table_cursor_clear(TableCursor *cursor);

/* In frames.c. One file's unwind entry, as a thread walks through it. */
typedef struct {
    const FrameEntry *frame;
    GArray *rows;
    ExceptionTable table;
    const void *row, *site; /* that were last compared */
} FrameCursor;

typedef struct {
    FrameCursor twin, old;
} FrameCursors;

bool check_unwinding(Checker *checker, FrameCursors *cursors, const Insn *twin, uint64_t origin);
void frame_cursors_clear(FrameCursors *cursors);
void check_old_frames(Checker *checker);

/* In data.c. */
void check_headers(Checker *checker);
void check_data(Checker *checker);
