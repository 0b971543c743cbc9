/* The hot functions of two builds, paired, and what changed in each. Pairs are old, then new. */
#pragma once

#include "core/match/matching.h"
#include "core/study/rows/rows.h"

typedef enum {
    CHANGE_UNKNOWN, /* its code cannot be read in one of the builds */
    CHANGE_SAME,
    CHANGE_MOVED,
    CHANGE_CHANGED,
    CHANGE_ADDED,
    CHANGE_REMOVED,
} Change;

const char *change_name(Change change);

/* A function in one build. Its module is NULL if the build lacks it. */
typedef struct {
    Location location;
    const Code *code;
    const CodeRow *row; /* from diff; NULL if it was too cold to be examined */
    double share, samples, instructions;
} Version;

Version version_at(const Profile *profile, Module *module, uint64_t start, uint64_t end);

/* A hot innermost loop that both builds have. */
typedef struct {
    Location location; /* in the new build */
    uint64_t old_address;
    unsigned offsets[2], lines[2], bytes; /* modulo 64; the 64-byte lines that it touches */
    double share;                         /* the larger of the two */
    bool is_tight;
} LoopPair;

typedef struct {
    Version versions[2];
    Change change;
    bool has_same_operations; /* at most its constants differ */
    char *summary;
    GArray *loops;      /* LoopPair, hottest first */
    GPtrArray *only[2]; /* Finding, from diff: those lost, and those gained */
} FunctionChange;

/* The new version, unless there is only an old one. */
static inline const Version *change_latest(const FunctionChange *function)
{
    return &function->versions[function->versions[1].location.module != NULL];
}

static inline double change_share(const FunctionChange *function)
{
    return __builtin_fmax(function->versions[0].share, function->versions[1].share);
}

/* Whether only its place makes a small loop touch another number of lines. */
static inline bool loop_changes_lines(const FunctionChange *function, const LoopPair *loop)
{
    return function->has_same_operations && loop->is_tight && loop->lines[0] != loop->lines[1];
}

typedef struct {
    Module *modules[2];
    Matching *matching;
} ModulePair;

typedef struct {
    Profile *profiles[2];
    GArray *module_pairs; /* ModulePair: those in which a function was sought */
    GArray *functions;    /* FunctionChange, hottest first */
} Changes;

/* `hot` has each build's Versions. The profiles must outlive the result. */
Changes *changes_between(Profile *const profiles[2], GArray *const hot[2]);
void changes_free(Changes *changes);

/* In counterparts.c. Fills the functions' versions. */
void changes_find_counterparts(Changes *changes, GArray *const hot[2]);
