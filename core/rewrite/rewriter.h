/*
 * Makes copies of a binary in which functions lie elsewhere, in an added segment
 * (docs/rewriting.md). What cannot be proved safe to move stays where it is.
 *
 * A copy has two more read-only segments: one of code, and one with its jump and exception tables
 * and a new .eh_frame. Every instruction has an origin in the original, which gives it its unwind
 * rule, call site and source line. The folders run in this order:
 *
 * - survey: what refers to what, and so what may move.
 * - plan: which functions a layout moves, and their offsets and pads.
 * - passes: a file for each change to a function's IR.
 * - emit: sizes and addresses, unwind rules, and the jumps from old code to new.
 * - elf: segments, sections, symbols, and unwind and exception tables.
 * - debug: DWARF, made from the origins when a copy is saved, so that no pass need know of it.
 *
 * Every copy obeys four rules:
 *
 * 1. The program's data keeps its bytes, but for words that a relocation or symbol declares to be a
 *    function's address. A moved switch or computed goto reads a table of its own. Where no check
 *    bounds the index, that table goes on until 256 entries in a row lead nowhere in the function,
 *    not counting empty and repeated ones.
 * 2. An address that the program can see keeps its meaning. Labels keep their values. In a
 *    reordered PIE or library, a function's pointers and dynamic symbols all take the new address
 *    or none do, and keep their alignment.
 * 3. Old code is overwritten only where nothing can enter. The jump from old code to new covers no
 *    symbol, label or fall-through, and nothing that undecoded bytes could branch to. No row of the
 *    copy's line tables lies under it.
 * 4. The file takes the form that every reader accepts. Landing pads are counted from their own
 *    unwind entry, and data that was appended to the file still ends it.
 */
#pragma once

#include "core/cure/order.h"
#include "core/recording/readout.h"
#include "core/rewrite/obstacle.h"

typedef struct Survey Survey;

/* Reads all the binary's code once. Fails, with the reason, if none of it can safely be moved. */
Survey *survey_new(Image *image, Stubs *stubs, GError **error);
void survey_free(Survey *survey);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Survey, survey_free)

/* What keeps the function at an address in place in any copy; or no obstacle. */
Obstacle survey_obstacle_at(const Survey *survey, uint64_t address);

/* A function that a copy leaves as it was. */
typedef struct {
    uint64_t entry;
    Obstacle obstacle;
} LeftAlone;

/* A cure to write, and where its code went. */
typedef struct {
    const Cure *cure;

    /* Filled by rewrite_cures. */
    uint64_t start, end;
    uint64_t crossing;  /* the first jump from its function's old code to the new, or 0 */
    unsigned functions; /* that it moved */
    double fewer_taken; /* the taken branches that this saves */
} WrittenCure;

/*
 * Creates the file, which must not exist. Fails, with the reason, where a function's own cure
 * cannot be shown to be safe; a layout leaves such functions where they are. Appends them
 * to `left`, as LeftAlone.
 */
bool rewrite_cures(Survey *survey, WrittenCure *cures, unsigned count, GArray *left,
                   const char *path, GError **error);

/* Gives a layout cure its order, with the planner's offsets and pads for its hot loops. */
void rewrite_plan_layout(const Survey *survey, Cure *cure, const GPtrArray *cpus,
                         bool binds_own_calls);

/* A copy that counts its branches, or notes its path, in a file that it shares (shared_file.h). */
typedef struct {
    const char *shared_path;
    bool notes_path;
    bool is_atomic;      /* several threads or processes may count at once */
    unsigned number;     /* of the module, for a path's steps */
    GHashTable *entries; /* a set: only these functions; or NULL for all */
    bool is_deployed;    /* the copy creates that file, and `shared_path` is a prefix */
    GArray *sampled;     /* by a leading address: code that is known to run */

    /* Filled by rewrite_instrumented. */
    ProbeMap map;
    GArray *left;        /* LeftAlone, by entry */
    GArray *labels;      /* uint64_t, sorted: the old labels that a computed jump finds anew */
    GArray *trampolines; /* uint64_t, sorted: the old entries that lead to new code */
    uint64_t shared_size;
} Instrumentation;

bool rewrite_instrumented(Survey *survey, Instrumentation *instrumentation, const char *path,
                          GError **error);
void instrumentation_clear(Instrumentation *instrumentation);

/* A function that a copy holds in many placements. Addresses are the original's. */
typedef struct {
    uint64_t entry;
    GPtrArray *placements;    /* Cure: shifts, pads and bypasses */
    GArray *order;            /* unsigned: indexes of placements, in address order */
    GArray *hot_blocks;       /* uint64_t: an address in each */
    GPtrArray *tick_places;   /* GArray of the same; it ticks in the first of each that has room */
    GArray *interrupted_loop; /* uint64_t: the instructions of one that a timer is to interrupt */
    ZydisRegister loop_counter;
    double loop_share; /* of the function's time */

    /* Filled by rewrite_swept. */
    Obstacle obstacle;
    unsigned number;
    unsigned first_crossed; /* the instruction at which calls enter the copy, and tick */
    bool has_threads;
    uint64_t slices_offset, lanes_offset; /* from the start of the shared file */
} SweptFunction;

/* A copy that times slices of some functions' work, in a file that it shares (shared_file.h). */
typedef struct {
    const char *shared_path;
    GArray *functions; /* SweptFunction */
    bool has_threads;
    uint64_t slice_cycles, timer_nanoseconds; /* what a slice should last, by ticks and by timer */
    uint64_t shared_size;                     /* filled by rewrite_swept */
} SweptCopy;

bool rewrite_swept(Survey *survey, SweptCopy *plan, const char *path, GError **error);
