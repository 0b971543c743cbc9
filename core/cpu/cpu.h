/* What is known about each processor: how to recognise it, its front end and its events. */
#pragma once

#include "core/base/base.h"
#include "core/cpu/events.h"

enum {
    WINDOW_BYTES = 32,
    LINE_BYTES = 64,
    SMALL_PAGE_BYTES = 4096
};

typedef enum {
    VENDOR_OTHER,
    VENDOR_INTEL,
    VENDOR_AMD
} CpuVendor;

typedef struct {
    CpuVendor vendor;
    unsigned family, model, stepping;
} CpuId;

typedef enum {
    TRAIT_TIED_HALVES = 1 << 0,       /* an uncached window takes the rest of its line with it */
    TRAIT_JCC_ERRATUM = 1 << 1,       /* jumps on a 32-byte boundary are not cached */
    TRAIT_SAME_TARGET = 1 << 2,       /* Intel's rule on two branches with one target applies */
    TRAIT_LCP = 1 << 3,               /* length-changing prefixes stall the legacy decoder */
    TRAIT_SLOW_CARRY = 1 << 4,        /* cmov, adc and sbb are two uops */
    TRAIT_MICROCODED_DIV = 1 << 5,    /* integer division comes from microcode */
    TRAIT_PAIRED_BTB = 1 << 6,        /* a predictor entry holds two branches of a line */
    TRAIT_FOUR_JUMP_LIMIT = 1 << 7,   /* at most three branches predict well in 16 bytes */
    TRAIT_LINE_COST_SEEN = 1 << 8,    /* the cost of a loop across a line has been measured */
    TRAIT_FILL_UNCHECKED = 1 << 9,    /* the uop limit is measured; most filling rules are not */
    TRAIT_LIMIT_ASSUMED = 1 << 10,    /* the uop limit is carried over from an earlier core */
    TRAIT_PAIRED_NOPS = 1 << 11,      /* two nops share a slot */
    TRAIT_MOVE_FUSION = 1 << 12,      /* a register move fuses with the arithmetic that follows */
    TRAIT_SPANNING_ENTRIES = 1 << 13, /* an entry of the uop cache goes on into the next line */
    TRAIT_TWO_FETCHES = 1 << 14, /* a thread that has the core to itself gets two lines a cycle */
    TRAIT_LINE_COST_HIDES = 1 << 15, /* such a thread may not pay for a loop across a line */
} CpuTrait;

/* Which instructions fuse with a conditional branch that follows them. */
typedef enum {
    FUSION_NONE,
    FUSION_INTEL,
    FUSION_AMD_COMPARE,
    FUSION_AMD_ALU
} Fusion;

/* What each hazard costs, in cycles. */
typedef struct {
    double decode_switch;  /* the switch to the legacy decoders */
    double legacy_uop;     /* each uop from them, as a fraction of a uop's slot */
    double extra_line;     /* a needless 64-byte line in a tight loop */
    double length_prefix;  /* a length-changing prefix in the legacy decoders */
    double crowded_branch; /* each branch beyond what the predictor holds for its block */
    double same_target;    /* two branches of one 16-byte block with one target */
    double l1i_miss, itlb_miss,
        btb_miss; /* when the next level has it, or the decoders find the branch */
} Penalties;

typedef struct {
    unsigned window_bytes; /* the uop cache's unit; 0 without a known uop cache */
    unsigned way_limit;    /* ways that one window may use; 0 where no limit is known */
    unsigned way_slots;
    unsigned loop_buffer_uops; /* 0 where it is absent or usually switched off */
    unsigned issue_width;      /* the slots that one lost cycle is worth */
    Fusion fusion;
    unsigned traits;

    /* Capacities for one thread that runs alone; 0 where there is none or it is unknown. */
    unsigned uop_cache_ops;
    unsigned l1i_lines;   /* of 64 bytes */
    unsigned itlb_pages;  /* first-level entries for 4 KiB pages */
    unsigned btb_entries; /* in its largest level */
    unsigned uop_cache_sets;
    Penalties penalties;
    const struct Calibration *calibration; /* that these figures were adjusted to; or NULL */
} CpuCore;

typedef enum {
    STACK_NONE,
    STACK_LBR,
    STACK_BRS,
    STACK_LBR_V2
} BranchStackKind;

typedef struct {
    const char *name; /* as --cpu takes it */
    CpuVendor vendor;
    const CpuCore *core;
    const EventCode *events; /* ends with a NULL name; NULL for an unrecognised CPU */
    const char *libpfm_pmu;
    BranchStackKind branch_stack;
    bool ibs_op_cache; /* IBS fetch samples say whether the op cache missed */
} CpuModel;

/* Parses perf's form, "GenuineIntel,6,85,4". Anything else gives VENDOR_OTHER. */
CpuId cpu_id_parse(const char *text);

/* Never NULL: an unrecognised CPU gets the model "unknown". For a hybrid, its performance core. */
const CpuModel *cpu_model_for(CpuId id);

/* The same for the cores that a PMU serves, by its name in sysfs, which may be NULL. */
const CpuModel *cpu_model_of_pmu(CpuId id, const char *pmu);

/* False where nothing is published of its front end, even if its events are known. */
bool cpu_has_geometry(const CpuModel *cpu);

const CpuModel *cpu_model_named(const char *name, GError **error);

/* All models; the table ends with a NULL name. */
const CpuModel *cpu_models(void);

static inline bool cpu_has(const CpuModel *cpu, CpuTrait trait)
{
    return (cpu->core->traits & trait) != 0;
}

/* Where no limit on ways is known, the model has nothing to say of them or of MITE. */
static inline bool cpu_limits_ways(const CpuModel *cpu)
{
    return cpu->core->way_limit;
}

/* NULL if the model has no event for the role. */
const EventCode *cpu_event(const CpuModel *cpu, EventRole role);

/* What a raw event counts on this model; ROLE_OTHER if it is none of ours. */
EventRole cpu_event_role(const CpuModel *cpu, uint64_t config, uint64_t config1);
