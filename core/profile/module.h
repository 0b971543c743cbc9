/* One binary of a profile, or one region of code without a file, and all that was seen in it. */
#pragma once

#include "core/binary/calls/stubs.h"
#include "core/binary/decode/code.h"
#include "core/cpu/events.h"

typedef enum {
    MEASURE_DSB,
    MEASURE_MITE,
    MEASURE_LSD,
    MEASURE_MS,
    MEASURE_OP_CACHE_HITS, /* of fetches, not of uops */
    MEASURE_OP_CACHE_MISSES,
    MEASURE_DSB_MISSES,
    MEASURE_BRANCHES,
    MEASURE_MISPREDICTS,
    MEASURE_COUNT,
} Measure;

typedef struct {
    uint64_t samples;                 /* time samples: how much evidence there is */
    double time;                      /* the sum of their periods, which is what shares are of */
    double events[MEASURE_COUNT];     /* sums of periods, corrected for multiplexing */
    uint32_t readings[MEASURE_COUNT]; /* the samples behind each sum */
} Tally;

/* What an event of that role measures, or -1. */
int measure_of(EventRole role);

void tally_add(Tally *sum, const Tally *part);

typedef struct {
    uint64_t address;
    Tally tally;
    const Stub *stub;  /* that it lies in, or NULL */
    int return_offset; /* see stubs_return_offset */
} Site;

typedef enum {
    MODULE_FILE,
    MODULE_ANONYMOUS,
    MODULE_KERNEL,
    MODULE_UNMAPPED
} ModuleKind;

/*
 * A file's addresses are ELF addresses, or file offsets if it has no image. Other modules have
 * run-time addresses.
 */
typedef struct {
    char *path;
    const char *name; /* for display: its file's, or that of the link by which a command ran it */
    BuildId build_id;
    ModuleKind kind;
    Image *image;
    char *absence; /* why a file has no image */
    ErrorCode absence_code;
    Stubs *stubs;
    GArray *jit_symbols; /* Symbol, or NULL */
    GStringChunk *names;
    struct NameIndex *name_index; /* NULL until a C++ name is shortened */

    uint64_t samples;
    double time;
    GHashTable *site_by_address;
    GArray *sites;        /* Site by address, once the profile is finished */
    GHashTable *branches; /* BranchSite by address */
    GArray *runs;         /* Run by start, once the profile is finished */
    GHashTable *left;     /* the entries of functions that were not counted; NULL if none was */
    GHashTable *sources;  /* SourceLocation by address */
    struct SourceLocation *last_source; /* the last of those to be added, or NULL */
    GHashTable *code;                   /* decoded functions by start */
} Module;

/* Takes over the image, which may be NULL. */
Module *module_new(const char *path, ModuleKind kind, Image *image);
void module_free(Module *module);

/* Whether it is code from a jitdump, which can be examined but has no file to copy or rebuild. */
static inline bool module_is_generated(const Module *module)
{
    return module && module->image && module->image->generated;
}

/* Finds or adds the site. For use until module_finish. */
Site *module_site(Module *module, uint64_t address);
void module_finish(Module *module);

/* The sum over the sites from `start` up to `end`. */
Tally module_tally(const Module *module, uint64_t start, uint64_t end);

/* The time in instructions `first` to `last`. */
double module_time_in(const Module *module, const Code *code, unsigned first, unsigned last);

/* Takes over the text, which may be NULL. */
const char *module_keep(Module *module, char *text);

const Symbol *module_function_at(Module *module, uint64_t address);

/* The decoded function that holds an address, kept by the module; NULL if there is none. */
const Code *module_code_at(Module *module, uint64_t address);

/* Takes over a function that was decoded elsewhere, for module_code_at to give. */
void module_keep_code(Module *module, Code *code);

/*
 * Whether `wanted` is the module's file name, with or without a suffix, or the end of its path.
 * Cheap and thread-safe.
 */
bool module_is_named(const Module *module, const char *wanted);

/* The same, or by its soname or build-id, or by any link to it, copy of it or command that runs it.
 */
bool module_matches(const Module *module, const char *wanted);

/* The address of a location that stands for a whole module, or for all its code without symbols. */
#define NO_ADDRESS UINT64_MAX

typedef struct {
    Module *module;
    uint64_t address;
} Location;

guint location_hash(gconstpointer location);
gboolean location_equal(gconstpointer left, gconstpointer right);
