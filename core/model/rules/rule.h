/* Rules find hazards in a modelled layout. Each is a file here and a row in rules.c. */
#pragma once

#include "core/cpu/calibration.h"
#include "core/model/frontend.h"
#include "core/model/trip.h"

typedef enum {
    CONFIDENCE_LOW,
    CONFIDENCE_MEDIUM,
    CONFIDENCE_HIGH
} Confidence;

const char *confidence_name(Confidence confidence);

/* What a hazard's cost is multiplied by, so that doubtful ones rank lower. */
double confidence_factor(Confidence confidence);

/* The measurement that can confirm or refute a rule's hazards. */
typedef enum {
    EVIDENCE_NONE,
    EVIDENCE_UNCACHED,      /* the hazard is what keeps the code out of the uop cache */
    EVIDENCE_LEGACY_DECODE, /* it costs only where something else does that */
    EVIDENCE_MISPREDICTS
} Evidence;

typedef struct Rule Rule;

typedef struct {
    const Rule *rule;
    const CpuModel *cpu;
    uint64_t address;     /* where to point the user, in the layout that it was found in */
    unsigned first, last; /* the instructions that cause it */
    double cost;          /* in the units of the weights, and scaled by confidence */
    double loss;          /* the most that it could cost, however doubtful */
    Confidence confidence;
    unsigned found, limit; /* the rule's own two figures, for its message */
    const char *doubt;     /* the uncertain fact that it rests on, or NULL */
    bool is_stranded;  /* of a straddle: the last line holds too little to start a cache entry */
    bool has_rare_end; /* of a straddle: many iterations skip the loop's first or last bytes */
    bool sprawls;      /* over so much code that only a shift of the entry is sought for it */
} Hazard;

struct Rule {
    HazardKind kind;
    void (*find)(const Layout *layout, GArray *hazards);
    /* The hazard was found in the function as built. The caller frees the text. */
    char *(*describe)(const Code *code, const Hazard *hazard);
    Evidence evidence;
    bool regional; /* about a stretch of addresses, so a shift changes which instructions it has */
    const char *remedy; /* other than a pad; or NULL */
};

extern const Rule dsb_overflow_rule, same_target_rule, jcc_erratum_rule, loop_straddle_rule,
    split_fusion_rule, lcp_stall_rule, branch_density_rule;

/* Ends with NULL. */
extern const Rule *const all_rules[];

/* Models the layout for the CPU and appends the hazards of every rule that applies to it. */
void rules_find(Layout *layout, const CpuModel *cpu, GArray *hazards);

/* Whether two hazards, perhaps from different layouts of one function, are the same trouble. */
bool hazard_is_same(const Hazard *a, const Hazard *b);

/* Whether the same trouble on the same CPU is among them. */
bool hazards_include(const GArray *hazards, const Hazard *hazard);

/* For rules: adds a hazard that loses `penalty` issue slots each time that `at` executes. */
void hazard_add(const Layout *layout, GArray *hazards, const LayoutInsn *at, double penalty,
                Hazard hazard);

#define DOUBT_BACK_END                                                                             \
    "The loop waits for its own results or for an execution unit, which hides this."

/* For rules: the slots lost when a window's code has to come from the legacy decoders. */
double penalty_of_uncached(const Layout *layout, const CacheWindow *window);

/* One of the CPU's Penalties, in issue slots. */
#define SLOTS_LOST(layout, penalty)                                                                \
    ((layout)->cpu->core->penalties.penalty * (layout)->cpu->core->issue_width)
