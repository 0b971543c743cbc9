/*
 * Makes copies of a binary in which functions lie elsewhere, in an added segment
 * (docs/rewriting.md). What cannot be proved safe to move stays where it is.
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
    double loop_share;         /* of the function's time */
    const ModuleOrder *layout; /* whose order and pads each placement has, or NULL */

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
