/* The copy that a sweep runs: functions in many placements, and a runtime that switches them. */
#include "core/rewrite/copy.h"
#include "core/rewrite/sweep_state.h"

#include <linux/perf_event.h>
#include <sys/ucontext.h>

static void put_word(Copy *copy, uint64_t address, uint64_t value)
{
    memcpy(copy_bytes_at(copy, address), &(uint32_t){(uint32_t)value}, sizeof(uint32_t));
}

static size_t context_offset(ZydisRegister name)
{
    static const int numbers[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                  REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                  REG_R12, REG_R13, REG_R14, REG_R15};
    return offsetof(ucontext_t, uc_mcontext.gregs) +
           sizeof(greg_t) * (size_t)numbers[name - ZYDIS_REGISTER_RAX];
}

/* A placement keeps the order of its instructions, and a pad comes before its origin. */
static uint64_t address_in(const Copy *copy, const Fragment *fragment, uint64_t origin)
{
    uint64_t offset = origin - copy->survey->lowest, address = 0;
    array_each (Origin, run, fragment->origins)
        if (run->old_offset <= offset)
            address = fragment->address + run->offset + offset - run->old_offset;
    return address;
}

static void describe_loop(Copy *copy, const NewFunction *function, const SweptFunction *plan,
                          uint64_t site)
{
    unsigned count = plan->interrupted_loop->len;
    uint64_t table = copy_here(copy);
    g_byte_array_set_size(copy->segment, copy->segment->len + 4 * count * plan->placements->len);
    array_each (Label, way, function->ways_in) {
        if (way_in_site(way->origin) != MOST_SITES)
            continue;
        const Fragment *fragment =
            new_function_fragment(function, (unsigned)function->places[way->block].part);
        uint64_t field = table + 4 * (uint64_t)count * way_in_placement(way->origin);
        array_each (uint64_t, insn, plan->interrupted_loop)
            put_word(copy,
                     field + 4 * (uint64_t)(insn - array_at(plan->interrupted_loop, uint64_t, 0)),
                     address_in(copy, fragment, *insn) - copy->runtime);
    }
    put_word(copy, site + SITE_LOOP_INSNS, count);
    put_word(copy, site + SITE_LOOP_TABLE, table - copy->runtime);
    put_word(copy, site + SITE_LOOP_TOTAL, (uint64_t)count * plan->placements->len);
    put_word(copy, site + SITE_COUNTER, context_offset(plan->loop_counter));
}

static void describe_sites(Copy *copy, const SweptFunction *plan, uint64_t first)
{
    const NewFunction *function = copy_function_at(copy, plan->entry);
    for (uint64_t site = first; site < first + (uint64_t)MOST_SITES * SITE_BYTES;
         site += SITE_BYTES) {
        put_word(copy, site + SITE_LANES, plan->lanes_offset);
        put_word(copy, site + SITE_SLICES, plan->slices_offset);
    }
    if (!function)
        return;
    array_each (Label, way, function->ways_in) {
        uint64_t site = way_in_site(way->origin), placement = way_in_placement(way->origin),
                 address = new_function_address(function, function->places[way->block]);
        if (placement < MOST_PLACEMENTS && site < MOST_SITES)
            put_word(copy, first + site * SITE_BYTES + SITE_WAYS + 4 * placement,
                     address - copy->runtime);
        for (uint64_t each = 0; site == MOST_SITES && each < MOST_SITES; each++)
            put_word(copy, first + each * SITE_BYTES + SITE_ENTRIES + 4 * placement,
                     address - copy->runtime);
    }
    if (plan->interrupted_loop->len)
        describe_loop(copy, function, plan, first);
}

/* The sites end in one that is empty. */
static void add_sites(Copy *copy, const SweptCopy *plan, RuntimeSettings *settings)
{
    const unsigned function_bytes = MOST_SITES * SITE_BYTES;
    uint64_t first = copy_here(copy);
    unsigned size = plan->functions->len * function_bytes + SITE_BYTES;
    g_byte_array_set_size(copy->segment, copy->segment->len + size);
    memset(copy_bytes_at(copy, first), 0, size);
    settings->sites_offset = first - copy->runtime;
    array_each (SweptFunction, function, plan->functions)
        describe_sites(copy, function, first + (uint64_t)function->number * function_bytes);
    copy->tables.end = copy_here(copy);
}

static RuntimeSettings settings_for(const SweptCopy *plan)
{
    RuntimeSettings settings = {.shared_size = plan->shared_size,
                                .slice_cycles = plan->slice_cycles,
                                .has_threads = plan->has_threads};
    struct perf_event_attr timer = {.type = PERF_TYPE_SOFTWARE,
                                    .size = TIMER_ATTRIBUTE_BYTES,
                                    .config = PERF_COUNT_SW_CPU_CLOCK,
                                    .sample_period = plan->timer_nanoseconds,
                                    .exclude_kernel = true,
                                    .exclude_hv = true};
    memcpy(settings.timer, &timer, sizeof(settings.timer));
    return settings;
}

static unsigned first_crossed(const Survey *survey, uint64_t entry)
{
    g_autoptr(Code) code = code_decode(survey->image, image_function_at(survey->image, entry));
    g_autoptr(GArray) crossings = code && code->insns->len
                                      ? crossings_find(survey, code, CROSS_FROM_ENTRY)
                                      : array_new(Crossing);
    const Crossing *first = crossings->len ? array_at(crossings, Crossing, 0) : NULL;
    return first && !first->is_at_entry ? (unsigned)code_index_at(code, first->address) : 0;
}

static void add_functions(Copy *copy, SweptCopy *plan)
{
    plan->shared_size =
        round_up(SHARED_DATA + (uint64_t)plan->functions->len * SWEEP_BYTES, SMALL_PAGE_BYTES);
    copy->shared_size = plan->shared_size;
    array_each (SweptFunction, function, plan->functions) {
        function->number = copy->functions->len;
        function->first_crossed = first_crossed(copy->survey, function->entry);
        function->has_threads = plan->has_threads;
        function->slices_offset = SHARED_DATA + (uint64_t)function->number * SWEEP_BYTES;
        function->lanes_offset = copy->shared_size;
        copy->shared_size += (uint64_t)LANES * LANE_BYTES;
        array_push(copy->functions, NewFunction, function->entry,
                   image_function_at(copy->image, function->entry), {{{pass_sweep, function}}},
                   .crossing_rule = CROSS_FROM_ENTRY, .owner = function);
    }
}

bool rewrite_swept(Survey *survey, SweptCopy *plan, const char *path, GError **error)
{
    g_auto(Copy) copy = copy_begin(survey, "sweeping");
    add_functions(&copy, plan);
    copy_emit_functions(&copy);
    array_each (NewFunction, function, copy.functions)
        ((SweptFunction *)function->owner)->obstacle = function->obstacle;
    if (!copy_place_code(&copy, error))
        return false;
    copy_redirect(&copy);
    RuntimeSettings settings = settings_for(plan);
    copy_add_runtime(&copy);
    copy_add_finaliser(&copy, runtime_drop_handler);
    copy_end_code(&copy);
    copy_add_tables(&copy);
    add_sites(&copy, plan, &settings);
    return copy_finish_with_runtime(&copy, &settings, plan->shared_path, path, error);
}
