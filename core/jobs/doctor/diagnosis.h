/* What `doctor` found: what a machine can measure, why not the rest, and what to do about it. */
#pragma once

#include "core/jobs/doctor/self_test.h"
#include "core/recording/event_plan.h"
#include "core/recording/header.h"

/* What this machine answered, beyond what its probed plan holds. */
typedef struct {
    RecordingHeader *machine; /* its CPU and kernel */
    bool is_guest;
    double paranoid;                /* NAN if unknown */
    bool has_watchdog;              /* the NMI watchdog, which holds a counter */
    bool is_crowded;                /* the events outnumber the free counters */
    GError *failure;                /* why nothing can be recorded, or NULL */
    double breakpoint_microseconds; /* per hit; NAN without breakpoints */
    GArray *self_test;              /* EventCheck; NULL unless it was run */
    const char *bpf_lack;           /* what the program of --calls needs; NULL if it loads */
    const char *namespace_refusal;  /* why a private bind mount is refused, or NULL */
} HostFacts;

typedef enum {
    ANSWER_UNKNOWN,
    ANSWER_NO,
    ANSWER_YES
} Answer;

/* One form of a planned event. An event's forms follow each other, best first. */
typedef struct {
    const PlannedEvent *planned;
    const EventForm *form;
    const char *encoder;
    unsigned step; /* 0 for the best form */
    Answer available;
    bool used;
    const char *reason; /* why it is not available, or NULL */
} DiagnosedEvent;

typedef struct {
    const char *name; /* stable, for scripts */
    const char *title;
    const char *basis; /* how the figure will be known; NULL if it will not */
    const char *detail;
} Capability;

typedef struct {
    const EventPlan *plan;
    const HostFacts *host; /* NULL for the plan of another CPU, which has only `events` */
    bool can_record;
    GArray *capabilities;  /* Capability */
    GArray *events;        /* DiagnosedEvent */
    GPtrArray *next_steps; /* static text */
    GPtrArray *warnings;
    const char *validation; /* which ways of recording have been seen to work */
} Diagnosis;

/* Both arguments must outlive the result. */
Diagnosis *diagnose(const EventPlan *plan, const HostFacts *host);
void diagnosis_free(Diagnosis *diagnosis);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Diagnosis, diagnosis_free)
