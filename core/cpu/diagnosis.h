/* What `doctor` found: what a machine can measure, why not the rest, and what to do about it. */
#pragma once

#include "core/base/warnings.h"

typedef enum {
    ANSWER_UNKNOWN,
    ANSWER_NO,
    ANSWER_YES
} Answer;

/* One form of a planned event. An event's forms follow each other, best first. */
typedef struct {
    const char *role;
    const char *name;
    const char *cpu, *pmu; /* NULL where the event is not tied to one */
    const char *encoder;
    uint64_t config, config1;
    bool precise, branch_stack;
    unsigned step; /* 0 for the best form */
    Answer available;
    bool used;
    const char *reason; /* why it is not available, or NULL */
} DiagnosedEvent;

typedef struct {
    const char *name; /* stable, for scripts */
    const char *title;
    bool available;
    const char *basis; /* how the figure will be known; NULL if it will not */
    const char *detail;
} Capability;

typedef struct {
    const char *cpu, *efficiency_cpu;
    bool of_host; /* false for the plan of another CPU, which has only `cpu` and `events` */

    char *cpu_id, *cpu_description, *kernel;
    bool is_guest;
    double paranoid; /* NAN if unknown */
    bool can_record;
    double breakpoint_microseconds; /* per hit; NAN without breakpoints */
    GArray *capabilities;           /* Capability */

    GArray *events;        /* DiagnosedEvent */
    GPtrArray *next_steps; /* char */
    GPtrArray *warnings;
    const char *validation; /* which ways of recording have been seen to work */
} Diagnosis;
