/* The events worth recording on a CPU, each in the forms to try, best first. */
#pragma once

#include "core/recording/header.h"

typedef enum {
    BRANCHES_AUTO,
    BRANCHES_HARDWARE,
    BRANCHES_BREAKPOINT,
    BRANCHES_OFF,
    BRANCHES_COUNTED /* by hardware if it can, but no breakpoints: a counting copy will follow */
} BranchMode;

enum {
    DEFAULT_FREQUENCY = 997, /* a prime, so as not to beat with work done each millisecond */
    MOST_FORMS = 4
};

/* An event may open and still be useless. */
enum {
    REFUSAL_NO_COUNTER = -1,
    REFUSAL_NO_COUNT = -2
};

typedef struct {
    EventRole role;
    const char *name;
    struct perf_event_attr attr;
    bool from_libpfm;
    int refusal; /* the errno that it was refused with, one of the two below, or 0 */
} EventForm;

typedef struct {
    const CpuModel *cpu; /* NULL for the kernel's software events and the user's own */
    const char *pmu;     /* the PMU whose CPUs it is confined to, or NULL */
    unsigned group;      /* events that share a non-zero value are scheduled together */
    EventForm forms[MOST_FORMS];
    unsigned form_count;
    const EventForm *chosen; /* the best that opened; NULL if the event is left out */
} PlannedEvent;

typedef struct {
    GPtrArray *events; /* PlannedEvent: tracking, then cycles and the timer, then the rest */
    const CpuModel *cpu, *efficiency_cpu;
    BranchMode branches;
    bool is_timer_only;

    /* What the kernel answered. */
    bool has_pmu, uses_branch_stacks, uses_breakpoints;
    const char *cycles_failure; /* why the cycle counter is unusable, or NULL */
    int breakpoint_refusal;     /* the errno, or 0 */
} EventPlan;

enum {
    TRACKING_EVENT = 0 /* never samples; reports maps, forks and execs, and how long tasks ran */
};

typedef struct {
    unsigned frequency; /* time samples per second; the other periods scale with it */
    BranchMode branches;
    char **extra_events; /* in libpfm4's syntax; may be NULL */
    bool is_timer_only;  /* so that each sample stands for the same CPU time */
} EventOptions;

/* A disabled event of user space, whose records say who wrote them and when. */
struct perf_event_attr perf_attr(uint32_t type, uint64_t config);

/* For the machine that a header describes. */
EventPlan *event_plan_for_host(const RecordingHeader *machine, const EventOptions *options,
                               GError **error);

/* The plan for another CPU model, assuming that its kernel offers every feature. */
EventPlan *event_plan_for_model(const CpuModel *cpu);

void event_plan_free(EventPlan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EventPlan, event_plan_free)

/* The name of one form, with its PMU on a hybrid CPU. */
char *event_form_name(const PlannedEvent *event, const EventForm *form);

/* Adds a warning for all that a probed plan had to give up. */
void event_plan_warn(const EventPlan *plan, GPtrArray *warnings);

/* Why an event was refused, in a few words. */
const char *event_refusal(int number);

/* Whether the event is probed after the time event, and the recording can do without it. */
bool event_is_optional(const EventPlan *plan, const PlannedEvent *event);

static inline const EventForm *event_last_form(const PlannedEvent *event)
{
    return &event->forms[event->form_count - 1];
}

static inline bool form_has_stack(const EventForm *form)
{
    return (form->attr.sample_type & PERF_SAMPLE_BRANCH_STACK) != 0;
}
