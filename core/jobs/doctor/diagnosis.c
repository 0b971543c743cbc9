#include "core/jobs/doctor/diagnosis.h"

#include <errno.h>
#include <math.h>

static const char validation[] =
    "The timer and breakpoints have run on real kernels. No hardware-counter path (cycles, uop "
    "sources, precise events, branch stacks, IBS) has yet run on real counters: those are tested "
    "against a stand-in kernel, and their codes against the vendors' tables.";

static void add_forms(Diagnosis *diagnosis, const EventPlan *plan, const PlannedEvent *event)
{
    bool lacks_pmu = diagnosis->can_record && event->cpu && !plan->has_pmu;
    for (unsigned step = 0; step < event->form_count; step++) {
        const EventForm *form = &event->forms[step];
        bool used = diagnosis->can_record && form == event->chosen;
        bool is_spare_timer = form->role == ROLE_TIMER && diagnosis->can_record;
        bool unusable = diagnosis->host && (!diagnosis->can_record || !event->chosen);
        const char *reason = lacks_pmu       ? "no hardware counters"
                             : form->refusal ? event_refusal(form->refusal)
                                             : NULL;
        bool from_table = event->cpu && cpu_event(event->cpu, form->role);
        array_push(diagnosis->events, DiagnosedEvent, .planned = event, .form = form,
                   .encoder = form->from_libpfm ? "libpfm4"
                              : from_table      ? "table"
                                                : "kernel",
                   .step = step, .used = used, .reason = reason,
                   .available = used || is_spare_timer ? ANSWER_YES
                                : reason || unusable   ? ANSWER_NO
                                                       : ANSWER_UNKNOWN);
    }
}

static const PlannedEvent *planned(const EventPlan *plan, EventRole role)
{
    pointers_each (PlannedEvent, event, plan->events)
        if (event_last_form(event)->role == role)
            return event;
    return NULL;
}

static const EventForm *chosen(const EventPlan *plan, EventRole role)
{
    const PlannedEvent *event = planned(plan, role);
    return event ? event->chosen : NULL;
}

static void add_capability(Diagnosis *diagnosis, const char *name, const char *title,
                           const char *basis, const char *detail)
{
    array_push(diagnosis->capabilities, Capability, name, title, basis, detail);
}

static void add_capabilities(Diagnosis *diagnosis, const EventPlan *plan)
{
    bool cycles = chosen(plan, ROLE_CYCLES);
    add_capability(diagnosis, "time", "Time per address", cycles ? "measured" : "sampled",
                   cycles ? "the cycle counter" : "the cpu-clock timer");

    bool uops = chosen(plan, ROLE_UOPS_DSB) && chosen(plan, ROLE_UOPS_MITE);
    bool fetches = chosen(plan, ROLE_OP_CACHE_HITS) && chosen(plan, ROLE_OP_CACHE_MISSES);
    add_capability(diagnosis, "uop_sources", "Uop cache against decoders",
                   uops || fetches ? "measured" : "modelled",
                   uops      ? "counters, per loop and function"
                   : fetches ? "op cache hits and misses: fetches, not uops"
                             : "the model of the uop cache");

    const EventForm *misses = chosen(plan, ROLE_DSB_MISS_ANY);
    if (!misses || !misses->attr.precise_ip)
        misses = chosen(plan, ROLE_IBS_FETCH);
    add_capability(diagnosis, "window_misses", "Uop cache misses per window",
                   misses ? "measured" : NULL,
                   misses ? misses->name : "needs PEBS (Skylake on) or IBS (Zen 4 on)");

    bool has_breakpoints = !isnan(diagnosis->host->breakpoint_microseconds);
    bool traced = plan->uses_breakpoints && has_breakpoints;
    add_capability(diagnosis, "branch_outcomes", "Taken rates and trip counts",
                   plan->uses_branch_stacks ? "measured"
                   : traced                 ? "traced"
                                            : NULL,
                   plan->uses_branch_stacks ? "hardware branch stacks"
                   : traced                 ? "bursts of breakpoint hits"
                                            : "needs branch stacks or breakpoints");

    const EventForm *mispredicts = chosen(plan, ROLE_MISPREDICTS);
    add_capability(diagnosis, "mispredicts", "Mispredicts", mispredicts ? "measured" : NULL,
                   !mispredicts                   ? "needs hardware counters"
                   : mispredicts->attr.precise_ip ? "a precise counter, per branch"
                                                  : "a counter that skids, per loop and function");

    const char *lack = has_breakpoints ? diagnosis->host->bpf_lack : "needs breakpoints";
    add_capability(diagnosis, "calls", "Targets and classes (--calls)", lack ? NULL : "traced",
                   lack ? lack : "BPF at breakpoint hits");

    bool has_namespaces = !diagnosis->host->namespace_refusal;
    add_capability(diagnosis, "library_copies", "Libraries in try and --count",
                   has_namespaces ? "measured" : NULL,
                   has_namespaces ? "copies, bind-mounted in a private namespace"
                                  : "needs user namespaces or root");
}

static void add_step(Diagnosis *diagnosis, const char *text)
{
    g_ptr_array_add(diagnosis->next_steps, (char *)text);
}

static void add_next_steps(Diagnosis *diagnosis, const EventPlan *plan)
{
    add_step(diagnosis, "Profile something: uopscope run -- COMMAND");
    if (!plan->has_pmu && !diagnosis->host->is_guest)
        add_step(diagnosis, "The kernel found no PMU. Look for 'Performance Events' in dmesg; a "
                            "newer kernel or a firmware setting may bring it back.");
    else if (diagnosis->host->is_guest && !chosen(plan, ROLE_UOPS_DSB) &&
             !chosen(plan, ROLE_OP_CACHE_HITS))
        add_step(diagnosis,
                 "The hypervisor withholds counters. For measured uop sources use bare metal, an "
                 "AWS instance of a whole socket, a GCP C4 with its PMU enabled, or QEMU with "
                 "'-cpu host,pmu=on'.");
    else if (diagnosis->host->is_guest && !plan->uses_branch_stacks)
        add_step(diagnosis, "Guests seldom get precise events or branch stacks; bare metal does.");

    const PlannedEvent *ibs = planned(plan, ROLE_IBS_FETCH);
    if (ibs && !ibs->chosen)
        add_step(diagnosis,
                 event_last_form(ibs)->refusal == EACCES &&
                         strverscmp(diagnosis->host->machine->os_release, "6.2") >= 0
                     ? "This kernel cannot confine IBS to user space. For misses per window, run "
                       "as root or set kernel.perf_event_paranoid to 1."
                     : "For misses per window, IBS on a single process needs Linux 6.2 or later, "
                       "even for root.");
    if (diagnosis->host->is_crowded)
        add_step(diagnosis, "The events outnumber the free counters, and will take turns. Record "
                            "for longer, or with '--branches off'.");
    if (diagnosis->host->is_crowded && diagnosis->host->has_watchdog)
        add_step(diagnosis,
                 "The NMI watchdog holds a counter; 'sudo sysctl kernel.nmi_watchdog=0' frees it.");
    if (plan->has_pmu && !diagnosis->host->self_test)
        add_step(diagnosis,
                 "Check that each event counts what it should: uopscope doctor --self-test");
    if (!cpu_has_geometry(plan->cpu))
        add_step(diagnosis, "The geometry of this CPU's front end is not known; 'uopscope "
                            "calibrate' measures what a layout costs on it.");
    if (plan->has_pmu && !plan->cpu->events)
        add_step(diagnosis, "Add this CPU's own events with 'record -e EVENT'.");
    if (plan->efficiency_cpu)
        add_step(diagnosis, "Efficiency cores have no uop cache. Keep the target on the CPUs in "
                            "/sys/devices/cpu_core/cpus, with taskset.");
}

static void explain_refused_namespaces(Diagnosis *diagnosis)
{
    warn(diagnosis->warnings, "no-namespaces",
         "User and mount namespaces are refused here (%s), so a rewritten copy cannot be mounted "
         "over its original. try, --sweep, --count and compare --layouts then cover only the "
         "command's own executable: no library, no program that a script starts, and none that "
         "uses $ORIGIN. try --build does not work. Plain recording is not affected.",
         diagnosis->host->namespace_refusal);
    add_step(diagnosis,
             "To allow namespaces, run as root, or check the sysctls user.max_user_namespaces, "
             "kernel.unprivileged_userns_clone (Debian) and "
             "kernel.apparmor_restrict_unprivileged_userns (Ubuntu). A container needs "
             "CAP_SYS_ADMIN, and a security profile that permits mount.");
}

Diagnosis *diagnose(const EventPlan *plan, const HostFacts *host)
{
    Diagnosis *diagnosis = g_new(Diagnosis, 1);
    *diagnosis = (Diagnosis){.plan = plan,
                             .host = host,
                             .can_record = host && !host->failure,
                             .capabilities = array_new(Capability),
                             .events = array_new(DiagnosedEvent),
                             .next_steps = g_ptr_array_new(),
                             .warnings = warnings_new(),
                             .validation = validation};
    if (diagnosis->can_record) {
        event_plan_warn(plan, diagnosis->warnings);
        add_capabilities(diagnosis, plan);
        add_next_steps(diagnosis, plan);
    } else if (host) {
        warn(diagnosis->warnings, "cannot-record", "%s", host->failure->message);
        add_step(diagnosis, "'uopscope lint BINARY' needs no recording, and works here.");
    }
    if (host && host->namespace_refusal)
        explain_refused_namespaces(diagnosis);
    pointers_each (PlannedEvent, event, plan->events)
        if (event->forms[0].role != ROLE_TRACKING)
            add_forms(diagnosis, plan, event);
    return diagnosis;
}

void diagnosis_free(Diagnosis *diagnosis)
{
    if (!diagnosis)
        return;
    g_array_unref(diagnosis->capabilities);
    g_array_unref(diagnosis->events);
    g_ptr_array_unref(diagnosis->next_steps);
    g_ptr_array_unref(diagnosis->warnings);
    g_free(diagnosis);
}
