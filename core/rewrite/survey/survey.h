/*
 * All that leads to code in a binary, and so what may be moved, found once for all its copies.
 * Private to core/rewrite.
 */
#pragma once

#include "core/binary/decode/registers.h"
#include "core/binary/unwind/unwind.h"
#include "core/rewrite/rewriter.h"

enum {
    JUMP_BYTES = 5
};

typedef enum __attribute__((packed)) {
    REFERENCE_CALL,
    REFERENCE_JUMP,    /* from another function */
    REFERENCE_ADDRESS, /* lea */
    REFERENCE_LOAD,    /* any other memory operand */
    REFERENCE_RELOCATION,
    REFERENCE_CONSTANT, /* an immediate that may be an address, in code that has no relocations */
    REFERENCE_DATA,     /* an entry of a jump table, or data that may be one */
    REFERENCE_LANDING,  /* from the exception table of another function */
    REFERENCE_SYMBOL,   /* an export, or a second entry */
    REFERENCE_UNREAD,   /* bytes that did not decode may branch there, or take its address */
} ReferenceKind;

/* The bytes at `field` hold `target` less `base`. `size` is 0 if they may not be changed. */
typedef struct {
    uint64_t target, field, base;
    uint8_t size;
    ReferenceKind kind;
} CodeReference;

/* What is known of each of image_functions. */
typedef struct {
    Obstacle fixed;     /* if there is one, it stays and none of its bytes change */
    unsigned alignment; /* that pointers to it must keep */
    bool is_decoded;    /* to its end, and known to be code */
    bool ends_open;     /* it seems to run on past its end, as when a symbol takes in data */
    bool may_run_on;    /* the same, or it ends in a call, which might return */
    bool has_computed_jump;
    bool jumps_to_labels;   /* a computed jump is neither a tail call nor a switch by offsets */
    bool has_hidden_labels; /* code that only a jump with no known table can reach */
    bool takes_flags, kills_flags; /* it reads its caller's flags, as assembly may; it sets them */
    bool reads_after_call;         /* it reads data at its return address */
    RegisterSet returns_caller;    /* these hold its return address when it returns */
    bool is_large_model;           /* it finds the GOT by its distance from its own code */
    bool keeps_address;            /* not all pointers to it are known, so none may change */
} FunctionFacts;

/* A USDT probe, and where its note holds the address. */
typedef struct {
    uint64_t address, file_offset;
} Tracepoint;

struct Survey {
    bool has_debug_info; /* in the file or beside it */
    Image *image;
    Stubs *stubs;
    uint64_t lowest;
    uint64_t text_end;            /* what the linker calls etext */
    bool passes_flags_by_pointer; /* a function that takes flags may be called indirectly */
    GArray *references;           /* by target */
    GArray *frames;               /* FrameEntry */
    GArray *facts;                /* FunctionFacts */
    GArray *tracepoints;          /* by address */
};

/* The first reference whose target is at least `address`. */
static inline const CodeReference *references_from(const Survey *survey, uint64_t address)
{
    return array_at(survey->references, CodeReference,
                    address ? array_count_up_to(survey->references, address - 1) : 0);
}

/* Walks those that lead to `start` and up to `end`. */
#define references_each(item, survey, start, end)                                                  \
    for (const CodeReference *item = references_from(survey, start),                               \
                             *item##_after = references_from(survey, end);                         \
         item < item##_after; item++)

static inline bool is_referred_to(const Survey *survey, uint64_t start, uint64_t end)
{
    return references_from(survey, start) < references_from(survey, end);
}

static inline FunctionFacts *facts_of(const Survey *survey, const Symbol *function)
{
    return array_at(survey->facts, FunctionFacts,
                    function - array_at(survey->image->functions, Symbol, 0));
}

/* NULL if no function holds the address. */
static inline FunctionFacts *facts_at(const Survey *survey, uint64_t address)
{
    const Symbol *function = image_function_at(survey->image, address);
    return function ? facts_of(survey, function) : NULL;
}

/* In position-independent code, an absolute operand is only a number. */
static inline bool insn_names_address(const Insn *insn, const Image *image)
{
    return insn->relative_at || (insn->target && image->header.e_type == ET_EXEC);
}

static inline bool is_v8_builtin(const Symbol *function)
{
    return function->name && (g_str_has_prefix(function->name, "Builtins_") ||
                              g_str_equal(function->name, "v8_Default_embedded_blob_code_"));
}

/* In refusals.c. They fail where no copy could be right: from the file, and from its code. */
bool survey_check_file(Image *image, GError **error);
bool survey_check_code(const Survey *survey, GError **error);

/* What one function's code shows about others. */
typedef struct {
    GArray *references;
    GArray *fixed; /* FixedCode */
} Findings;

/* The functions that hold any of these bytes stay as they are. */
typedef struct {
    Extent extent;
    Obstacle obstacle;
    bool is_own_label; /* then it does not count if the function jumps to labels */
} FixedCode;

/* In scan.c. Reads the function once, and fills its facts. Thread-safe. */
void survey_scan(const Survey *survey, const Symbol *function, const Findings *findings);

/* Appends what the executable bytes that did not decode could lead to. */
void survey_unread_code(const Survey *survey, GArray *references);

/* Whether the bytes are nops and traps that belong to no function. */
bool survey_is_padding(const Survey *survey, Extent extent);

/* What code does with an address of code. */
typedef enum {
    USE_READS = 1,    /* through it */
    USE_COMPUTES = 2, /* another address from it */
    USE_BOUNDS = 4,   /* subtracts it, or asks which of two is the lower */
} AddressUse;

/* In address_uses.c. Follows the value that an instruction makes or compares. Thread-safe. */
AddressUse survey_follow_address(const Survey *survey, const Insn *insn);

/* The same for what these registers hold before the instruction at an address. */
AddressUse survey_follow_registers(const Survey *survey, uint64_t address, RegisterSet holders);

/* Fills what the function does with its return address. Thread-safe. */
void survey_follow_return_address(const Survey *survey, const Symbol *function);

/* Whether it reads the program counter from a signal's context. Thread-safe. */
bool survey_reads_signal_context(const Survey *survey, const Symbol *function);

/* In labels.c. Appends the labels that data may hold, once the references of code are known. */
void survey_labels(const Survey *survey, const Symbol *function, GArray *references);
void survey_absolute_labels(const Survey *survey, GArray *references);
void survey_foreign_landings(const Survey *survey, GArray *references);

/* Appends the function's landing pads, as addresses. */
Obstacle survey_landings(const Survey *survey, const Code *code, GArray *landings);

/* In obstacles.c. Fixes the functions whose addresses matter, once all references are known. */
void survey_fix_functions(const Survey *survey, const GArray *fixed);

/* Why it must stay. If it need not, appends the addresses in it that other code may lead to. */
Obstacle survey_check_function(const Survey *survey, const Code *code, GArray *entries);

/* In pins.c. Fills keeps_address and alignment. */
void survey_pin_addresses(const Survey *survey);

/* In tracepoints.c. */
GArray *tracepoints_find(const Image *image);
bool is_tracepoint(const Survey *survey, uint64_t address);

/* In flags.c. What the code from here on does first with the flags that inc would change. */
typedef enum {
    FLAGS_READ, /* or it is not known */
    FLAGS_SET,
    FLAGS_PASSED_ON, /* to a caller or callee */
} FlagsFate;

FlagsFate flags_fate_at(const Image *image, uint64_t address);

/* By instruction, and after the last: whether code may read those flags. The caller frees it. */
bool *flags_liveness(const Survey *survey, const Code *code);
