/* All that leads to code in a binary, found once for all its copies. Private to core/rewrite. */
#pragma once

#include "core/binary/unwind.h"
#include "core/rewrite/rewriter.h"

typedef enum __attribute__((packed)) {
    REFERENCE_CALL,
    REFERENCE_JUMP,     /* from another function */
    REFERENCE_ADDRESS,  /* lea */
    REFERENCE_LOAD,     /* any other memory operand */
    REFERENCE_CONSTANT, /* bytes of code that look like the address of one of its own labels */
    REFERENCE_RELOCATION,
    REFERENCE_TABLE,   /* an entry of a jump table */
    REFERENCE_LANDING, /* from the exception table of another function */
} ReferenceKind;

/* `size` bytes at `field` hold `target` less `base`. */
typedef struct {
    uint64_t target, field, base;
    uint8_t size;
    ReferenceKind kind;
} Reference;

/* What is known of each of image_functions. */
typedef struct {
    bool is_decoded, has_switch;   /* to its end; a jump whose target is computed */
    bool takes_flags, gives_flags; /* from its callers, and back to them, as only assembly does */
    Obstacle fixed;                /* why its address matters to something else, or NULL */
    bool is_large_model;           /* it finds the GOT by its distance from its own code */
    bool ends_open; /* it seems to run on past its end, as when a symbol with no size takes in data
                     */
} FunctionFacts;

/* A USDT probe, and where its note holds the address. */
typedef struct {
    uint64_t address, file_offset;
} Tracepoint;

struct Survey {
    Image *image;
    Stubs *stubs;
    uint64_t lowest;
    GArray *references;  /* by target */
    GArray *frames;      /* FrameEntry */
    GArray *facts;       /* FunctionFacts */
    GArray *tracepoints; /* by address */
};

/* The first reference whose target is at least `address`. */
static inline const Reference *references_from(const Survey *survey, uint64_t address)
{
    return array_at(survey->references, Reference,
                    address ? array_count_up_to(survey->references, address - 1) : 0);
}

/* Walks those that lead to `start` and up to `end`. */
#define references_each(item, survey, start, end)                                                  \
    for (const Reference *item = references_from(survey, start),                                   \
                         *item##_after = references_from(survey, end);                             \
         item < item##_after; item++)

static inline FunctionFacts *facts_of(const Survey *survey, const Symbol *function)
{
    return array_at(survey->facts, FunctionFacts,
                    function - array_at(survey->image->functions, Symbol, 0));
}

/* In position-independent code, an absolute operand is only a number. */
static inline bool insn_names_address(const Insn *insn, const Image *image)
{
    return insn->relative_at || (insn->target && image->header.e_type == ET_EXEC);
}

extern bool survey_port_keeps;
Obstacle survey_check_function(const Survey *survey, const Code *code, GArray *entries);
/* In tables.c. Appends the entries of the function's jump tables, once all else is known. */
void tables_survey(const Survey *survey, const Symbol *function, GArray *references);

/* In exceptions.c. Appends the landing pads that lie outside their own functions. */
void exceptions_survey(const Survey *survey, GArray *references);

/* In tracepoints.c. */
GArray *tracepoints_find(const Image *image);
bool is_tracepoint(const Survey *survey, uint64_t address);

/* In flags.c. Whether code from here on may read flags that inc would change. */
bool flags_are_live_at(const Image *image, uint64_t address);

/* The same before each instruction of a function, and after its last. The caller frees it. */
bool *flags_liveness(const Survey *survey, const Code *code);
