/* Which of a recording's events feeds which figure, and how far they can be trusted. */
#include "core/profile/reading.h"

#include <math.h>

int measure_of(EventRole role)
{
    switch (role) {
    case ROLE_UOPS_DSB:
        return MEASURE_DSB;
    case ROLE_UOPS_MITE:
        return MEASURE_MITE;
    case ROLE_UOPS_LSD:
        return MEASURE_LSD;
    case ROLE_UOPS_MS:
        return MEASURE_MS;
    case ROLE_OP_CACHE_HITS:
        return MEASURE_OP_CACHE_HITS;
    case ROLE_OP_CACHE_MISSES:
        return MEASURE_OP_CACHE_MISSES;
    case ROLE_DSB_MISS_ANY:
    case ROLE_DSB_MISS_CRITICAL:
    case ROLE_IBS_FETCH:
        return MEASURE_DSB_MISSES;
    case ROLE_BRANCHES:
    case ROLE_BRANCHES_PEBS:
        return MEASURE_BRANCHES;
    case ROLE_MISPREDICTS:
    case ROLE_MISPREDICTS_PEBS:
        return MEASURE_MISPREDICTS;
    default:
        return -1;
    }
}

static bool is_time(const RecordedEvent *event)
{
    return event->role == ROLE_CYCLES || event->role == ROLE_TIMER;
}

static bool has_branch_trace(const RecordedEvent *event)
{
    return (event->attr.sample_type & PERF_SAMPLE_BRANCH_STACK) &&
           !(event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK);
}

static bool measures_the_same(const RecordedEvent *a, const RecordedEvent *b)
{
    return a->core_pmu == b->core_pmu && measure_of(a->role) == measure_of(b->role);
}

/*
 * If two events on one PMU have the same role, only the first is used, or the figure would double.
 */
static bool is_first_of_its_kind(const GPtrArray *events, const RecordedEvent *event,
                                 bool (*kind)(const RecordedEvent *))
{
    pointers_each (RecordedEvent, other, events)
        if (other->count != 0 &&
            (kind ? kind(other) && (other->core_pmu == event->core_pmu ||
                                    other->role == ROLE_TIMER || event->role == ROLE_TIMER)
                  : measures_the_same(other, event)))
            return other == event;
    return false;
}

static bool is_trace_by_count(const RecordedEvent *event)
{
    return has_branch_trace(event) && !is_time(event);
}

static bool any_event(const GPtrArray *events, bool (*kind)(const RecordedEvent *))
{
    pointers_each (RecordedEvent, event, events)
        if (event->count != 0 && kind(event))
            return true;
    return false;
}

static bool can_stand_for_time(const RecordedEvent *event)
{
    return event->role != ROLE_TRACKING && event->role != ROLE_BREAKPOINT &&
           event->role != ROLE_IBS_FETCH;
}

static bool share_a_unit(const RecordedEvent *a, const RecordedEvent *b)
{
    return a->role == b->role &&
           (is_time(a) || (a->attr.type == b->attr.type && a->attr.config == b->attr.config));
}

static void note_time_event(Profile *profile, const RecordedEvent *event, EventUse *use)
{
    const Tally *so_far = &profile->time_so_far;
    const RecordedEvent *first = profile->time_event ? profile->time_event : event;
    bool measured = event->attr.type != PERF_TYPE_SOFTWARE &&
                    (event == first || profile->time_basis == BASIS_MEASURED);
    profile->time_basis = measured ? BASIS_MEASURED : BASIS_SAMPLED;
    profile->time_event = first;
    if (!so_far->samples || share_a_unit(event, first))
        return;
    use->fixed_time = so_far->time / (double)so_far->samples;
    warn(profile->warnings, "mixed-rates",
         "One recording samples %s and another %s, whose periods cannot be added. A sample of each "
         "weighs alike, which is fair only if they were recorded at the same rate.",
         first->name, event->name);
}

void reading_assign_events(Reading *reading)
{
    Profile *profile = reading->profile;
    const GPtrArray *events = reading->recording->header->events;
    bool has_time = any_event(events, is_time) || reading->recording->header->format,
         by_count = any_event(events, is_trace_by_count);
    profile->branches_by_count |= by_count;
    pointers_each (RecordedEvent, event, events) {
        EventUse use = {
            .is_time = is_first_of_its_kind(events, event, has_time ? is_time : can_stand_for_time),
            .has_branch_trace = is_first_of_its_kind(
                events, event, by_count ? is_trace_by_count : has_branch_trace),
            .measure = is_first_of_its_kind(events, event, NULL) ? measure_of(event->role) : -1,
            .scale =
                event->running > 0 && event->role != ROLE_TIMER ? 1 / MIN(event->running, 1) : 1,
        };
        if (use.is_time)
            note_time_event(profile, event, &use);
        g_hash_table_insert(reading->uses, event, g_memdup2(&use, sizeof(use)));
        if (use.is_time && !has_time)
            warn(profile->warnings, "no-time-event",
                 "The recording has neither cycles nor a timer, so shares are of %s and "
                 "not of time.",
                 event->name);
    }
}

/* IBS reports the fetch itself. PEBS at level 1 reports the instruction after. */
static bool skids(const RecordedEvent *event)
{
    return event->role != ROLE_IBS_FETCH && event->attr.precise_ip < 2;
}

static void warn_of_turns(const Reading *reading)
{
    double least = 1;
    bool is_multiplexed = false;
    pointers_each (RecordedEvent, event, reading->recording->header->events)
        if (measure_of(event->role) >= 0 && event->count > 0) {
            is_multiplexed |= event->running < 0.95;
            least = event->group ? fmin(least, event->running) : least;
        }
    if (is_multiplexed)
        warn(reading->profile->warnings, "multiplexed",
             "The events took turns on the counters, so their sums are scaled up to the whole "
             "run.%s",
             least < 0.45 ? " The uop events had under half of it; --branches off, or 'sysctl "
                            "kernel.nmi_watchdog=0', leaves them more."
                          : "");
}

static void review_event(Reading *reading, const RecordedEvent *event)
{
    Profile *profile = reading->profile;
    const EventUse *use = g_hash_table_lookup(reading->uses, event);
    int measure = measure_of(event->role);
    bool counted = event->samples || event->count > 0;
    if (use->measure >= 0 && counted) {
        profile->counted[measure] = true;
        profile->skids[measure] |= skids(event);
    }
    if (use->measure >= MEASURE_DSB_MISSES && event->samples && skids(event))
        warn(profile->warnings, "imprecise",
             "The samples of the branch or miss counters land some way after their cause, so "
             "their figures are for loops and functions, and not for branches or windows.");
    bool core_was_used = !(isnan(event->count) && reading->recording->header->finished);
    if (measure >= 0 && !counted && !core_was_used)
        warn(profile->warnings, "core-not-used",
             "The target never ran on the %s cores, so their events were not counted.",
             event->core_pmu ? event->core_pmu : event->cpu->name);
    else if (measure >= 0)
        event_warn_if_silent(event, profile->warnings);
    if (use->measure >= 0 && use->measure <= MEASURE_OP_CACHE_MISSES &&
        event->throttles * 100 > event->samples)
        profile->ratios_distorted = true;
    if ((event->attr.sample_type & PERF_SAMPLE_BRANCH_STACK) && !has_branch_trace(event))
        warn(profile->warnings, "call-stack-lbr",
             "The branch records of %s are call stacks, not a trace, so they give no branch "
             "figures; record with -b for those.",
             event->name);
}

/* perf does not store how long each event held a counter, so only a group's ratios are safe. */
static bool may_be_unevenly_multiplexed(const RecordingHeader *header)
{
    enum {
        FEWEST_COUNTERS = 4
    };
    const RecordedEvent *dsb = NULL, *mite = NULL;
    unsigned counters = 0;
    pointers_each (RecordedEvent, event, header->events) {
        counters += event->attr.type != PERF_TYPE_SOFTWARE && event->role != ROLE_CYCLES;
        dsb = event->role == ROLE_UOPS_DSB ? event : dsb;
        mite = event->role == ROLE_UOPS_MITE ? event : mite;
    }
    return dsb && mite && isnan(dsb->running) && counters > FEWEST_COUNTERS;
}

void reading_review_events(Reading *reading)
{
    Profile *profile = reading->profile;
    const Recording *recording = reading->recording;
    const RecordingTotals *totals = &recording->totals;
    warnings_add_all(profile->warnings, recording->header->warnings);
    pointers_each (RecordedEvent, event, recording->header->events)
        review_event(reading, event);
    warn_of_turns(reading);
    if (recording->cut_short)
        warn(profile->warnings, "cut-short",
             "%s is cut short: its recorder was killed, ran out of space or is still running. The "
             "report covers what was written.",
             recording->path);
    if (may_be_unevenly_multiplexed(recording->header))
        warn(profile->warnings, "multiplexing-unknown",
             "The events may have taken turns on the counters, and the recording does not say for "
             "how long; sums may be low, and ratios hold only within a group.");
    if (totals->lost) {
        double fraction = (double)totals->lost / (double)(totals->lost + totals->samples);
        profile->ratios_distorted |= fraction > 0.05;
        warn(profile->warnings, "lost-samples",
             "%" PRIu64 " sample%s (%.1f%%) did not fit the kernel's buffers; a lower 'uopscope "
             "record -F' avoids that.",
             totals->lost, plural(totals->lost), 100 * fraction);
    }
    if (totals->throttles)
        warn(profile->warnings, "throttled",
             "The kernel throttled sampling %" PRIu64
             " time%s, so busy stretches are undercounted; a lower rate avoids that.",
             totals->throttles, plural(totals->throttles));
}
