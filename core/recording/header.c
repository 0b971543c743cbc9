#include "core/recording/header.h"

#include <math.h>

static void event_free(void *data)
{
    RecordedEvent *event = data;
    g_free(event->name);
    g_free(event);
}

RecordingHeader *header_new(void)
{
    RecordingHeader *header = g_new(RecordingHeader, 1);
    *header = (RecordingHeader){
        .events = g_ptr_array_new_with_free_func(event_free),
        .pmus = array_new(Pmu),
        .build_ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .exit_status = -1,
        .started = NAN,
        .seconds = NAN,
        .user_seconds = NAN,
        .kernel_seconds = NAN,
        .overhead_seconds = NAN,
        .gigahertz = NAN,
        .warnings = warnings_new(),
    };
    return header;
}

void header_free(RecordingHeader *header)
{
    if (!header)
        return;
    array_each (Pmu, pmu, header->pmus)
        g_free(pmu->name);
    g_array_unref(header->pmus);
    g_ptr_array_unref(header->events);
    g_ptr_array_unref(header->warnings);
    g_hash_table_unref(header->build_ids);
    g_free(header->arch);
    g_free(header->os_release);
    g_free(header->cpu_id);
    g_free(header->cpu_description);
    g_free(header->target);
    g_free(header->rerun);
    json_decref(header->calibration);
    json_decref(header->jit_maps);
    json_decref(header->jit_dumps);
    json_decref(header->sweeps);
    counts_free(header->counts);
    g_free(header);
}

RecordedEvent *header_add_event(RecordingHeader *header, const struct perf_event_attr *attr,
                                const char *name)
{
    RecordedEvent *event = g_new(RecordedEvent, 1);
    *event = (RecordedEvent){.attr = *attr, .name = g_strdup(name), .count = NAN, .running = NAN};
    g_ptr_array_add(header->events, event);
    return event;
}

static const char *pmu_name(const RecordingHeader *header, uint32_t type)
{
    array_each (Pmu, pmu, header->pmus)
        if (pmu->type == type)
            return pmu->name;
    return NULL;
}

void header_add_pmu(RecordingHeader *header, uint32_t type, const char *name)
{
    if (!pmu_name(header, type))
        array_push(header->pmus, Pmu, type, g_strdup(name));
}

void header_add_build_id(RecordingHeader *header, const char *path, BuildId id)
{
    g_hash_table_insert(header->build_ids, g_strdup(path), g_memdup2(&id, sizeof(id)));
}

static EventRole generic_role(uint64_t config)
{
    switch (config & PERF_HW_EVENT_MASK) {
    case PERF_COUNT_HW_CPU_CYCLES:
    case PERF_COUNT_HW_REF_CPU_CYCLES:
        return ROLE_CYCLES;
    case PERF_COUNT_HW_BRANCH_INSTRUCTIONS:
        return ROLE_BRANCHES;
    case PERF_COUNT_HW_BRANCH_MISSES:
        return ROLE_MISPREDICTS;
    default:
        return ROLE_OTHER;
    }
}

static EventRole role_of(const RecordedEvent *event, const char *pmu)
{
    const struct perf_event_attr *attr = &event->attr;
    if (attr->type == PERF_TYPE_SOFTWARE)
        return attr->config <= PERF_COUNT_SW_TASK_CLOCK ? ROLE_TIMER
               : attr->config == PERF_COUNT_SW_DUMMY    ? ROLE_TRACKING
                                                        : ROLE_OTHER;
    if (attr->type == PERF_TYPE_HARDWARE)
        return generic_role(attr->config);
    if (attr->type == PERF_TYPE_BREAKPOINT)
        return attr->sample_type & PERF_SAMPLE_REGS_USER ? ROLE_BREAKPOINT : ROLE_OTHER;
    if (g_strcmp0(pmu, "ibs_fetch") == 0)
        return event->cpu->ibs_op_cache && (attr->sample_type & PERF_SAMPLE_RAW) ? ROLE_IBS_FETCH
                                                                                 : ROLE_OTHER;
    if (attr->type == PERF_TYPE_RAW || event->core_pmu)
        return cpu_event_role(event->cpu, attr->config, attr->config1);
    return ROLE_OTHER;
}

void header_recognise_events(RecordingHeader *header)
{
    CpuId id = cpu_id_parse(header->cpu_id);
    pointers_each (RecordedEvent, event, header->events) {
        const struct perf_event_attr *attr = &event->attr;
        /* On a hybrid CPU a generic event names its PMU in the high half of its code. */
        bool generic = attr->type == PERF_TYPE_HARDWARE;
        uint32_t type = generic ? (uint32_t)(attr->config >> PERF_PMU_TYPE_SHIFT) : attr->type;
        const char *pmu = pmu_name(header, generic && !type ? PERF_TYPE_RAW : type);
        event->core_pmu = pmu && g_str_has_prefix(pmu, "cpu_") ? pmu : NULL;
        event->cpu = cpu_model_of_pmu(id, pmu);
        event->role = role_of(event, pmu);
        if (!event->name)
            event->name = event->role != ROLE_OTHER
                              ? g_strdup(event_role_name(event->role))
                              : g_strdup_printf("type %u, config 0x%llx", attr->type, attr->config);
    }
}

void event_warn_if_silent(const RecordedEvent *event, GPtrArray *warnings)
{
    /* The LSD event rightly stays at zero where the loop buffer is disabled. */
    if (event->role < ROLE_UOPS_DSB || event->role > ROLE_MISPREDICTS_PEBS || event->samples ||
        event->count > 0 || (event->role == ROLE_UOPS_LSD && !event->cpu->core->loop_buffer_uops))
        return;
    warn(warnings, "event-not-counted", "%s was not counted: %s, so its figures are unknown.",
         event->name,
         event->running == 0 ? "it never had a turn on a counter" : "it opened but gave nothing");
}
