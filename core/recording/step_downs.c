/* Warnings for the events and features that the kernel refused an EventPlan. */
#include "core/recording/event_plan.h"

#include <errno.h>

const char *event_refusal(int number)
{
    switch (number) {
    case REFUSAL_NO_COUNTER:
        return "it opens but gets no counter";
    case REFUSAL_NO_COUNT:
        return "it opens but does not count";
    case EACCES:
    case EPERM:
        return "not allowed for this user";
    case ENOENT:
    case ENODEV:
    case EOPNOTSUPP:
        return "not offered by this machine";
    case EINVAL:
        return "rejected by the kernel";
    case EBUSY:
    case ENOSPC:
        return "in use by another tool";
    default:
        return g_strerror(number);
    }
}

static const char *cost_of_losing(EventRole role)
{
    switch (role) {
    case ROLE_UOPS_DSB:
    case ROLE_UOPS_MITE:
        return "uop sources are modelled, not measured";
    case ROLE_UOPS_LSD:
        return "uops from the loop buffer are not measured";
    case ROLE_UOPS_MS:
        return "uops from microcode are not measured";
    case ROLE_OP_CACHE_HITS:
    case ROLE_OP_CACHE_MISSES:
        return "op cache misses are not measured";
    case ROLE_DSB_MISS_ANY:
    case ROLE_IBS_FETCH:
        return "uop cache misses are not measured per window";
    case ROLE_BRANCHES:
    case ROLE_BRANCHES_PEBS:
        return "branches are not counted";
    case ROLE_MISPREDICTS:
    case ROLE_MISPREDICTS_PEBS:
        return "mispredicts are not counted";
    default:
        return "it is left out";
    }
}

static void warn_of_step_down(const EventPlan *plan, const PlannedEvent *event, GPtrArray *warnings)
{
    const EventForm *best = event->forms, *chosen = event->chosen;
    g_autofree char *name = event_form_name(event, chosen ? chosen : event_last_form(event));
    if (form_has_stack(best) && !(chosen && form_has_stack(chosen)) && plan->uses_branch_stacks)
        warn(warnings, "no-branch-stack",
             "%s gives no branch stacks, so taken rates cover only the other cores", name);
    if (!chosen && best->role != ROLE_BRANCHES_TAKEN) /* that event only triggers branch stacks */
        warn(warnings, "no-event", "%s is unavailable (%s), so %s", name,
             event_refusal(event_last_form(event)->refusal), cost_of_losing(best->role));
    else if (chosen && best->attr.precise_ip && !chosen->attr.precise_ip)
        warn(warnings, "no-precision",
             "%s cannot be sampled precisely (%s), so its samples land after their cause", name,
             event_refusal(best->refusal));
}

static void warn_of_branch_source(const EventPlan *plan, GPtrArray *warnings)
{
    if (plan->branches == BRANCHES_HARDWARE && !plan->uses_branch_stacks)
        warn(warnings, "no-branch-stack",
             "this machine gives no branch stacks, so there are no taken rates or trip counts; "
             "use --branches breakpoint");
    else if (plan->breakpoint_refusal)
        warn(warnings, "no-breakpoints",
             "breakpoints are unavailable (%s), so there are no taken rates or trip counts",
             event_refusal(plan->breakpoint_refusal));
    else if (plan->uses_breakpoints && plan->branches == BRANCHES_AUTO && plan->has_pmu)
        warn(warnings, "no-branch-stack",
             "this machine gives no branch stacks, so taken rates come from breakpoints and "
             "weigh by time");
}

void event_plan_warn(const EventPlan *plan, GPtrArray *warnings)
{
    if (!plan->has_pmu)
        warn(warnings, "no-pmu",
             "no hardware counters here: time is sampled with cpu-clock, and uop sources are "
             "modelled");
    else if (plan->cycles_failure)
        warn(warnings, "no-cycles",
             "the cycle counter is unusable (%s), so time is sampled with cpu-clock",
             plan->cycles_failure);
    if (plan->has_pmu && !plan->cpu->events)
        warn(warnings, "unknown-cpu",
             "this CPU is not in the table, so only the kernel's generic events are recorded");
    pointers_each (PlannedEvent, event, plan->events)
        if (event_is_optional(plan, event))
            warn_of_step_down(plan, event, warnings);
    warn_of_branch_source(plan, warnings);
}
