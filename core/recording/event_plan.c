/*
 * The time event is pinned. The uop events form one group, so that they are multiplexed together;
 * on Skylake that group gets a fifth of the time. The branch stack rides on taken branches, so that
 * it weighs by executions.
 */
#include "core/recording/event_plan.h"

#include "core/cpu/libpfm.h"

/*
 * Events per sample at the default frequency: about a thousand samples a second from code that is
 * rich in the event. The periods are fixed because the kernel's frequency mode shortens the period
 * of a rare event until its next burst floods the buffer, and because BRS refuses that mode.
 */
enum {
    UOPS_PERIOD = 4000037,
    FETCH_PERIOD = 1000003,
    DSB_MISS_PERIOD = 200003,
    BRANCH_PERIOD = 1000003,
    MISPREDICT_PERIOD = 50021,
    SHORTEST_PERIOD = 5003,
    IBS_LONGEST_PERIOD = 0xffff0,
    IBS_PERIOD_UNIT = 16,
};

enum {
    STACK_BYTES = 64, /* inside a stub, the return address is among these */
    ZERO_SKID = 2
};

#define IBS_RANDOMISE (UINT64_C(1) << 57)
#define IBS_SOFTWARE_FILTER 1

/* One kind of core, and the PMU that serves it. */
typedef struct {
    EventPlan *plan;
    unsigned frequency;
    const CpuModel *cpu;
    const char *pmu; /* NULL unless the CPU is hybrid */
    uint32_t type;
} Core;

struct perf_event_attr perf_attr(uint32_t type, uint64_t config)
{
    return (struct perf_event_attr){
        .type = type,
        .size = sizeof(struct perf_event_attr),
        .config = config,
        .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
        .read_format = PERF_FORMAT_TOTAL_TIME_RUNNING,
        .disabled = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
}

static PlannedEvent *add_event(EventPlan *plan, const CpuModel *cpu, const char *pmu)
{
    PlannedEvent *event = g_new(PlannedEvent, 1);
    *event = (PlannedEvent){.cpu = cpu, .pmu = pmu};
    g_ptr_array_add(plan->events, event);
    return event;
}

static EventForm *add_form(PlannedEvent *event, EventForm form)
{
    event->forms[event->form_count] = form;
    return &event->forms[event->form_count++];
}

static void add_tracking(EventPlan *plan)
{
    EventForm form = {.role = ROLE_TRACKING,
                      .name = "dummy",
                      .attr = perf_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY)};
    form.attr.sample_period = 1;
    form.attr.mmap = form.attr.mmap2 = form.attr.comm = form.attr.comm_exec = form.attr.task = 1;
    PlannedEvent *event = add_event(plan, NULL, NULL);
    add_form(event, form)->attr.build_id = 1; /* from Linux 5.12 */
    add_form(event, form);
}

static EventForm by_frequency(EventForm form, unsigned frequency)
{
    form.attr.freq = 1;
    form.attr.sample_freq = frequency;
    form.attr.sample_type |= PERF_SAMPLE_PERIOD;
    return form;
}

/* The time event is never precise: PEBS reports an earlier moment than that of the stack copy. */
static EventForm as_time_event(EventForm form, unsigned frequency)
{
    form.attr.sample_type |= PERF_SAMPLE_STACK_USER;
    form.attr.sample_stack_user = STACK_BYTES;
    return by_frequency(form, frequency);
}

static void add_timer(EventPlan *plan, unsigned frequency)
{
    EventForm form = {.role = ROLE_TIMER,
                      .name = "cpu-clock",
                      .attr = perf_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK)};
    add_form(add_event(plan, NULL, NULL), as_time_event(form, frequency));
}

static uint64_t scaled_period(const Core *core, uint64_t period)
{
    return MAX(period * DEFAULT_FREQUENCY / core->frequency, SHORTEST_PERIOD) | 1;
}

/* For a CPU without a table, where a raw code could mean anything. */
static EventForm generic_form(const Core *core, EventRole role)
{
    static const struct {
        const char *name;
        uint64_t config;
    } generic[ROLE_COUNT] = {
        [ROLE_CYCLES] = {"cycles", PERF_COUNT_HW_CPU_CYCLES},
        [ROLE_BRANCHES] = {"branches", PERF_COUNT_HW_BRANCH_INSTRUCTIONS},
        [ROLE_MISPREDICTS] = {"branch-misses", PERF_COUNT_HW_BRANCH_MISSES},
    };
    uint64_t pmu = core->pmu ? (uint64_t)core->type << PERF_PMU_TYPE_SHIFT : 0;
    return (EventForm){.role = role,
                       .name = generic[role].name,
                       .attr = perf_attr(PERF_TYPE_HARDWARE, pmu | generic[role].config)};
}

static EventForm encoded_form(EventRole role, const char *name, Encoding encoding)
{
    EventForm form = {role, name, perf_attr(encoding.type, encoding.config), encoding.from_libpfm,
                      0};
    form.attr.config1 = encoding.config1;
    form.attr.config2 = encoding.config2;
    form.attr.precise_ip = encoding.precise & 3;
    form.attr.sample_period = encoding.period;
    return form;
}

/* The form's name is NULL if the core has no event for the role. */
static EventForm form_for(const Core *core, EventRole role, uint64_t period)
{
    const EventCode *code = cpu_event(core->cpu, role);
    EventForm form = {0};
    if (code) {
        form = encoded_form(role, code->name, encoding_of(core->cpu, code));
        form.attr.type = core->type;
        form.attr.precise_ip = code->precise ? ZERO_SKID : 0;
        form.attr.exclusive = role == ROLE_DSB_MISS_ANY; /* Intel marks it "taken alone" */
    } else if (!core->cpu->events) {
        form = generic_form(core, role);
    }
    form.attr.sample_period = scaled_period(core, period);
    form.attr.pinned = role == ROLE_CYCLES; /* only time must never be multiplexed */
    return form;
}

/* The uop source events form a group, so multiplexing cannot skew their ratio. */
static void add_uop_sources(const Core *core)
{
    unsigned group = core->plan->events->len;
    for (EventRole role = ROLE_UOPS_DSB; role <= ROLE_OP_CACHE_MISSES; role++) {
        EventForm form = form_for(core, role, role > ROLE_UOPS_MS ? FETCH_PERIOD : UOPS_PERIOD);
        if (!form.name)
            continue;
        PlannedEvent *event = add_event(core->plan, core->cpu, core->pmu);
        event->group = group;
        add_form(event, form);
    }
}

static void add_precise_first(PlannedEvent *event, EventForm precise, EventForm plain, bool stack)
{
    unsigned first = event->form_count;
    if (precise.attr.precise_ip)
        add_form(event, precise);
    add_form(event, plain)->attr.precise_ip = 0;
    for (unsigned i = first; stack && i < event->form_count; i++) {
        event->forms[i].attr.sample_type |= PERF_SAMPLE_BRANCH_STACK;
        event->forms[i].attr.branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_ANY;
    }
}

/* `precise_role` names the event's precise twin, where that has a code of its own. */
static void add_sampled(const Core *core, EventRole role, EventRole precise_role, uint64_t period,
                        bool stack)
{
    EventForm plain = form_for(core, role, period), precise = form_for(core, precise_role, period);
    if (!plain.name)
        return;
    PlannedEvent *event = add_event(core->plan, core->cpu, core->pmu);
    if (stack)
        add_precise_first(event, precise.name ? precise : plain, plain, true);
    if (role != ROLE_BRANCHES_TAKEN) /* that event only triggers branch stacks */
        add_precise_first(event, precise.name ? precise : plain, plain, false);
}

/* Branch stacks are sampled by branch count, not by cycles, so that they weigh by executions. */
static void add_branches(const Core *core)
{
    BranchMode mode = core->plan->branches;
    if (mode == BRANCHES_OFF)
        return;
    bool stack = mode != BRANCHES_BREAKPOINT && core->cpu->branch_stack != STACK_NONE;
    bool on_taken = stack && cpu_event(core->cpu, ROLE_BRANCHES_TAKEN);
    add_sampled(core, ROLE_BRANCHES, ROLE_BRANCHES_PEBS, BRANCH_PERIOD, stack && !on_taken);
    add_sampled(core, ROLE_MISPREDICTS, ROLE_MISPREDICTS_PEBS, MISPREDICT_PERIOD, false);
    if (on_taken)
        add_sampled(core, ROLE_BRANCHES_TAKEN, ROLE_BRANCHES_TAKEN, BRANCH_PERIOD, true);
}

/* IBS cannot leave out the kernel. Recent kernels filter for it; with older ones we must. */
static void add_ibs_fetch(const Core *core, uint32_t type)
{
    EventForm form = {
        .role = ROLE_IBS_FETCH, .name = "ibs_fetch", .attr = perf_attr(type, IBS_RANDOMISE)};
    form.attr.sample_type |= PERF_SAMPLE_RAW;
    form.attr.sample_period = round_down(
        MIN(scaled_period(core, IBS_LONGEST_PERIOD), IBS_LONGEST_PERIOD), IBS_PERIOD_UNIT);
    PlannedEvent *event = add_event(core->plan, core->cpu, NULL);
    add_form(event, form)->attr.config2 = IBS_SOFTWARE_FILTER;
    form.attr.exclude_kernel = form.attr.exclude_hv = 0;
    add_form(event, form);
}

static const Core *core_named(const Core *cores, unsigned count, const char *pmu)
{
    for (const Core *core = cores; core < cores + count; core++)
        if (g_strcmp0(core->pmu, pmu) == 0)
            return core;
    return NULL;
}

/* Takes libpfm4's names, and perf's cpu_atom/r1e6/ for one kind of core of a hybrid CPU. */
static bool add_extra(const Core *cores, unsigned count, const char *name, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(name, "/", -1);
    bool names_pmu = g_strv_length(parts) == 3 && g_str_has_prefix(name, "cpu_") && !*parts[2];
    Encoding encoding;
    if (!encoding_parse(names_pmu ? parts[1] : name, &encoding, error))
        return false;
    bool is_generic = encoding.type == PERF_TYPE_HARDWARE || encoding.type == PERF_TYPE_HW_CACHE,
         on_core = is_generic || encoding.type == PERF_TYPE_RAW;
    if (names_pmu && !(on_core && encoding.suits_any_core))
        return fail(error,
                    "cannot use the event '%s': %s/../ takes a raw code, such as r1e6, or a "
                    "generic hardware event, such as branch-misses",
                    name, parts[0]);
    /* The kernel gives an event that names no PMU to the performance cores alone. */
    const char *pmu = names_pmu                          ? parts[0]
                      : encoding.is_for_efficiency_cores ? "cpu_atom"
                      : on_core                          ? cores->pmu
                                                         : NULL;
    const Core *core = pmu ? core_named(cores, count, pmu) : NULL;
    if (pmu && !core)
        return fail(error, "cannot use the event '%s': this machine has no %s cores", name, pmu);
    if (core && is_generic)
        encoding.config |= (uint64_t)core->type << PERF_PMU_TYPE_SHIFT;
    else if (core)
        encoding.type = core->type;
    EventForm form = encoded_form(ROLE_OTHER, name, encoding);
    if (!encoding.period)
        form = by_frequency(form, cores->frequency);
    add_precise_first(add_event(cores->plan, NULL, core ? core->pmu : NULL), form, form, false);
    return true;
}

static EventPlan *plan_new(const CpuModel *cpu, BranchMode branches)
{
    EventPlan *plan = g_new(EventPlan, 1);
    *plan = (EventPlan){
        .events = g_ptr_array_new_with_free_func(g_free), .cpu = cpu, .branches = branches};
    return plan;
}

static void add_standard_events(const Core *cores, unsigned count)
{
    add_tracking(cores->plan);
    for (const Core *core = cores; core < cores + count; core++)
        add_form(add_event(core->plan, core->cpu, core->pmu),
                 as_time_event(form_for(core, ROLE_CYCLES, 0), core->frequency));
    add_timer(cores->plan, cores->frequency);
    for (const Core *core = cores; core < cores + count; core++) {
        add_uop_sources(core);
        add_sampled(core, ROLE_DSB_MISS_ANY, ROLE_DSB_MISS_ANY, DSB_MISS_PERIOD, false);
        add_branches(core);
    }
}

EventPlan *event_plan_for_model(const CpuModel *cpu)
{
    Core core = {plan_new(cpu, BRANCHES_AUTO), DEFAULT_FREQUENCY, cpu, NULL, PERF_TYPE_RAW};
    add_standard_events(&core, 1);
    if (cpu->ibs_op_cache)
        add_ibs_fetch(&core, PERF_TYPE_MAX); /* the real type is the machine's own */
    return core.plan;
}

static const Pmu *pmu_named(const RecordingHeader *machine, const char *name)
{
    array_each (Pmu, pmu, machine->pmus)
        if (g_str_equal(pmu->name, name))
            return pmu;
    return NULL;
}

EventPlan *event_plan_for_host(const RecordingHeader *machine, const EventOptions *options,
                               GError **error)
{
    CpuId id = cpu_id_parse(machine->cpu_id);
    g_autoptr(EventPlan) plan = plan_new(cpu_model_for(id), options->branches);

    static const char *const hybrid_pmus[] = {"cpu_core", "cpu_atom", "cpu_lowpower"};
    Core cores[G_N_ELEMENTS(hybrid_pmus)] = {
        {plan, options->frequency, plan->cpu, NULL, PERF_TYPE_RAW}};
    unsigned count = 0;
    for (unsigned i = 0; i < G_N_ELEMENTS(hybrid_pmus); i++) {
        const Pmu *pmu = pmu_named(machine, hybrid_pmus[i]);
        if (!pmu)
            continue;
        const CpuModel *cpu = cpu_model_of_pmu(id, pmu->name);
        if (i > 0 && !plan->efficiency_cpu)
            plan->efficiency_cpu = cpu;
        cores[count++] = (Core){plan, options->frequency, cpu, hybrid_pmus[i], pmu->type};
    }
    plan->has_pmu = count || pmu_named(machine, "cpu");
    plan->is_timer_only = options->is_timer_only;
    if (plan->is_timer_only) {
        add_tracking(plan);
        add_timer(plan, options->frequency);
        return g_steal_pointer(&plan);
    }
    add_standard_events(cores, MAX(count, 1));
    const Pmu *ibs = pmu_named(machine, "ibs_fetch");
    if (plan->cpu->ibs_op_cache && ibs && machine->has_ibs_extensions)
        add_ibs_fetch(cores, ibs->type);
    for (char **name = options->extra_events; name && *name; name++)
        if (!add_extra(cores, count, *name, error))
            return NULL;
    return g_steal_pointer(&plan);
}

void event_plan_free(EventPlan *plan)
{
    if (!plan)
        return;
    g_ptr_array_unref(plan->events);
    g_free(plan);
}

char *event_form_name(const PlannedEvent *event, const EventForm *form)
{
    return event->pmu && !g_str_has_prefix(form->name, event->pmu)
               ? g_strdup_printf("%s/%s/", event->pmu, form->name)
               : g_strdup(form->name);
}

bool event_is_optional(const EventPlan *plan, const PlannedEvent *event)
{
    EventRole role = event->forms[0].role;
    return role == ROLE_OTHER ||
           (plan->has_pmu && role != ROLE_TRACKING && role != ROLE_CYCLES && role != ROLE_TIMER);
}
