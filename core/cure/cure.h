/*
 * One change that may make a program faster: what moves or which flag, how to say it in source, and
 * what it should gain. Findings, plans, trials and patches all refer to these.
 */
#pragma once

#include "core/base/id.h"
#include "core/cure/build_flags.h"
#include "core/model/rules/rule.h"
#include "core/profile/profile.h"

typedef enum {
    CURE_SHIFT,      /* a function's entry at another offset */
    CURE_PADS,       /* the same, with nops inside */
    CURE_PLT_BYPASS, /* a function's calls through the GOT, as -fno-plt makes them */
    CURE_LAYOUT,     /* a whole module's blocks and functions in another order */
    CURE_FLAG,       /* for the compiler or linker */
    CURE_SOURCE,     /* that only the author can make */
} CureKind;

const char *cure_kind_name(CureKind kind);

/* Nops before an instruction and any label on it. Before the first one, they move the entry. */
typedef struct {
    uint64_t address;
    unsigned bytes;
    bool executed, in_loop;
    /* Filled by cure_read_source. */
    bool starts_line; /* no instruction before it comes from the same line; or it starts a loop */
    int line;
    const char *file;
} Pad;

Pad pad_before(const Code *code, unsigned index, unsigned bytes);

/* A speed-up of the whole command. Both ends are NAN without a profile. */
typedef struct {
    double low, high;
    Basis basis;
} Gain;

/*
 * A modelled gain. It runs from none, since other stalls hide most hazards, to saving all of this
 * share of the time.
 */
Gain gain_up_to(double share_saved);

/* A hazard that a plan clears, or leaves or adds. */
typedef struct {
    const char *rule;
    uint64_t address; /* in the function as built */
    Confidence confidence;
    bool is_new;
} PlanHazard;

/* Compilers align code within a function to 16 bytes, which absorbs any other shift. */
enum {
    COMPILER_ALIGNMENT = 16
};

/* Where a cure puts a hot loop. */
typedef struct {
    unsigned index; /* among the function's loops */
    unsigned offset, bytes;
    /* For assembly: its first lines in the function's file, the rest 0; and its label, or NULL. */
    const char *file, *label;
    int lines[8];
    bool starts_line; /* it starts with the first of those */
} PinnedLoop;

/* All that is needed to write a cure into source and check it later, without the old binary. */
typedef struct {
    const char *module, *symbol, *linkage_name;
    const char *file, *producer; /* where it is defined and what compiled it; NULL if unknown */
    int line;
    double built;      /* the binary's modification time, in seconds since the epoch */
    bool reproducible; /* by a compiler or assembler */
    GArray *loops;     /* PinnedLoop */
} CureSource;

typedef struct {
    /* A function's entry, a stub or a whole module. The module is NULL if it came from a file. */
    Location location;
    CureKind kind;
    unsigned offset;  /* of the entry, modulo 64 */
    GArray *pads;     /* Pad, by address */
    BuildFlags flags; /* that give the same change in a build, or 0 */

    /* Words for the reader. Nothing is decided from them. */
    char *how;        /* a sentence; cure_read_source writes it for a cure that moves code */
    const char *risk; /* or NULL */

    double share; /* of the time, in the code that it changes */
    Gain gain;
    double speedup; /* NAN unless it was timed */
    Confidence confidence;
    bool worth_trying;
    Id id, alternative_to; /* the second is empty unless another cure is the advice for this code */

    /* From the planner; the arrays are NULL for any other cure. */
    double saving;           /* in the units of a hazard's cost */
    double time_saved;       /* `saving` without its discount for low confidence */
    GArray *clears, *leaves; /* PlanHazard */

    struct ModuleOrder *order; /* of a layout that is ready to be written; else NULL */
    CureSource source;         /* filled by cure_read_source */
} Cure;

/* Takes over `how`. */
Cure *cure_new(CureKind kind, Location location, char *how);

/*
 * A flag or a change to source. `cause` is a fixed name, such as a rule's, that tells it from other
 * advice for the same place. Takes over `how`.
 */
Cure *cure_advising(CureKind kind, Location location, const char *cause, BuildFlags flags,
                    char *how);

/* A rebuild with exactly these flags. */
Cure *cure_building_with(Location location, BuildFlags flags);

/* A shift, pads or a bypass. `pads` has the bytes before each instruction, or is NULL. */
Cure *cure_moving(Module *module, const Code *code, unsigned offset, const uint8_t *pads,
                  bool bypass_plt);

/* A copy for a job to change. The cure must have no `order` yet. */
Cure *cure_copy(const Cure *cure);

void cure_free(Cure *cure);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Cure, cure_free)

/* An array that owns its cures. */
GPtrArray *cures_new(void);

/* Whether it moves one function, which the rewriter can do with no profile. */
static inline bool cure_moves_code(const Cure *cure)
{
    return cure->kind <= CURE_PLT_BYPASS;
}

/*
 * Adds a cure to a set that is to be applied at once, unless it conflicts with a member; so offer
 * the best first. Two cures conflict if they make the same kind of edit to the same code, as two
 * placements of one function do, or if they share a flag.
 */
bool cures_join(GPtrArray *joined, Cure *cure);

/* The bytes before each instruction, as layout_place takes them. The caller frees them. */
uint8_t *cure_pad_bytes(const Cure *cure, const Code *code);

/* In source.c. Reads debug information, so it is left until a cure is shown; not thread-safe. */
void cure_read_source(Cure *cure);

typedef enum {
    ASSEMBLY_NONE,
    ASSEMBLY_GNU,
    ASSEMBLY_NASM,
    ASSEMBLY_GO
} Assembly;

Assembly cure_assembly(const Cure *cure);

static inline bool cure_is_in_assembly(const Cure *cure)
{
    return cure_assembly(cure) != ASSEMBLY_NONE;
}

bool cure_is_in_rust(const Cure *cure);

/* Go's code can be neither moved in a copy nor placed by its compiler. The module may be NULL. */
bool module_is_go(const Module *module);

/* The caller frees these. The first is for a table: "entry at 16, nops in 2 places". */
char *cure_brief(const Cure *cure);
char *pad_phrase(Module *module, const Pad *pad);
