/* The rows for functions and for 32-byte windows. */
#include "core/profile/runs.h"
#include "core/study/steps.h"

double measured_mite_share(const Profile *profile, const Tally *tally)
{
    if (!profile->counted[MEASURE_DSB] || !profile->counted[MEASURE_MITE] ||
        profile->ratios_distorted)
        return NAN;
    const double *uops = tally->events;
    /* AMD counts microcoded operations at retirement, where they repeat the other sources. */
    double microcode = profile->cpu && profile->cpu->vendor == VENDOR_AMD ? 0 : uops[MEASURE_MS];
    double all = uops[MEASURE_DSB] + uops[MEASURE_MITE] + uops[MEASURE_LSD] + microcode;
    return all > 0 ? uops[MEASURE_MITE] / all : NAN;
}

Delivery delivery_of(const Study *study, const Tally *tally, double modelled_mite, double ways)
{
    const Profile *profile = study->profile;
    double sums[MEASURE_COUNT];
    for (int i = 0; i < MEASURE_COUNT; i++)
        sums[i] = profile->counted[i] ? tally->events[i] : NAN;
    double mite = cpu_limits_ways(study_cpu(study)) ? modelled_mite : NAN;
    Delivery delivery = {
        .samples = tally->samples,
        .time = tally->time,
        .dsb_uops = sums[MEASURE_DSB],
        .mite_uops = sums[MEASURE_MITE],
        .lsd_uops = sums[MEASURE_LSD],
        .ms_uops = sums[MEASURE_MS],
        .dsb_misses = sums[MEASURE_DSB_MISSES],
        .mispredicts = sums[MEASURE_MISPREDICTS],
        .op_cache_miss_share = profile->ratios_distorted ? NAN
                                                         : sums[MEASURE_OP_CACHE_MISSES] /
                                                               (sums[MEASURE_OP_CACHE_HITS] +
                                                                sums[MEASURE_OP_CACHE_MISSES]),
        .op_cache_samples = (uint64_t)tally->readings[MEASURE_OP_CACHE_HITS] +
                            tally->readings[MEASURE_OP_CACHE_MISSES],
        .mite_share = mite,
        .modelled_mite_share = mite,
        .ways = ways,
        .simulated_mite_share = NAN,
        .switches = NAN,
        .basis = isnan(modelled_mite) ? profile->time_basis : BASIS_MODELLED,
    };
    for (int i = MEASURE_DSB; i <= MEASURE_MS; i++)
        delivery.uop_samples += tally->readings[i];
    if (profile->counted[MEASURE_DSB] || profile->counted[MEASURE_MITE]) {
        delivery.mite_share = measured_mite_share(profile, tally);
        delivery.basis = BASIS_MEASURED;
    }
    return delivery;
}

/*
 * Adds simulated figures, unless counters measured them. In a short run the counts also rank the
 * rows.
 */
void row_add_simulated(const Study *study, Row *row, Delivery *delivery, Simulated simulated)
{
    double uops = simulated_uops(&simulated);
    delivery->simulated = simulated;
    if (!(uops > 0))
        return;
    double part = uops / simulated_uops(&study->simulation->total);
    row->rank += part / (double)(study->profile->total.samples + 1) / 2; /* less than a sample */
    row->is_minor &= part < HOT_SHARE;
    if (!study_cpu(study)->core->uop_cache_sets)
        return;
    delivery->simulated_mite_share = simulated.uops.mite / uops;
    delivery->switches = simulated.switches;
    if (delivery->basis == BASIS_MEASURED && !isnan(delivery->mite_uops))
        return;
    delivery->dsb_uops = simulated.uops.dsb;
    delivery->mite_uops = simulated.uops.mite;
    delivery->lsd_uops = simulated.uops.lsd;
    delivery->ms_uops = simulated.uops.ms;
    delivery->mite_share = delivery->simulated_mite_share;
    delivery->basis = BASIS_SIMULATED;
}

void study_withhold_modelled_mite(Study *study)
{
    for (ListKind list = LIST_FUNCTIONS; list <= LIST_LOOPS; list++)
        for (unsigned i = 0; i < study->lists[list]->len; i++) {
            Delivery *delivery = list == LIST_LOOPS
                                     ? &array_at(study->lists[list], LoopRow, i)->delivery
                                     : &array_at(study->lists[list], CodeRow, i)->delivery;
            delivery->modelled_mite_share = NAN;
            if (delivery->basis == BASIS_MODELLED) {
                delivery->mite_share = NAN;
                delivery->basis = study->profile->time_basis;
            }
        }
}

static Row code_row(const Study *study, Location location, const Tally *tally)
{
    /* Code where many misses were measured is of interest even if little time was. */
    double misses = study->profile->total.events[MEASURE_DSB_MISSES];
    double share = profile_share(study->profile, tally->time);
    Row row = row_at(location.module, location.address, share, share);
    row.is_minor = study->scope.has_no_profile ||
                   (!(share >= HOT_SHARE) && (!isnan(share) || study->simulation) &&
                    !(misses > 0 && tally->events[MEASURE_DSB_MISSES] >= 0.05 * misses));
    return row;
}

void row_rank_by_counts(const Study *study, Row *row, double instructions)
{
    if (!profile_has_only_counts(study->profile) || isnan(instructions))
        return;
    row->rank = instructions / (double)MAX(study->profile->instructions, 1);
    row->is_minor = row->rank < HOT_SHARE;
}

CodeRow function_row(const Study *study, Module *module, const Symbol *extent,
                     const ModelledFunction *function)
{
    Tally tally = module_tally(module, extent->start, extent->end);
    CodeRow row = {
        code_row(study, (Location){module, extent->start}, &tally),
        delivery_of(study, &tally, function ? modelled_mite_share(function, -1) : NAN,
                    function ? modelled_most_ways(function, -1) : NAN),
        extent->start,
        extent->end,
        NAN,
        function && !study->scope.has_no_profile ? function_calls(module, function->code) : NAN,
        function && !study->scope.has_no_profile && code_has_got_calls(function->code),
        function && !study->scope.has_no_profile ? counted_instructions(function, -1) : NAN};
    row_rank_by_counts(study, &row.row, row.instructions);
    row_add_simulated(study, &row.row, &row.delivery,
                      simulation_sum(study->simulation, module, extent->start, extent->end));
    return row;
}

/* A window can hold the end of one function and the start of the next, so its parts are summed. */
typedef struct {
    uint64_t address;
    double ways, line_ways, mite_uops, uops;
} WindowModel;

GArray *window_models_new(void)
{
    return array_new(WindowModel);
}

void windows_model(const Study *study, const ModelledFunction *function, GArray *models)
{
    if (study->scope.has_no_profile && !study->scope.symbol)
        return;
    const Layout *layout = function->layout;
    for (unsigned first = 0, last; first < layout->count; first = last + 1) {
        uint64_t address = round_down(fused_leader(&layout->insns[first])->address, WINDOW_BYTES);
        UopSources sources = {0};
        unsigned lowest = UINT8_MAX, highest = 0;
        for (last = first;; last++) {
            const LayoutInsn *placed = &layout->insns[last];
            frontend_add_sources(placed, &sources);
            lowest = placed->way ? MIN(lowest, placed->way) : lowest;
            highest = MAX(highest, placed->way);
            if (last + 1 == layout->count ||
                fused_leader(placed + 1)->address >= address + WINDOW_BYTES)
                break;
        }
        const CacheWindow *window = &layout->windows[layout->insns[first].window];
        if (highest && window->weight > 0)
            array_push(models, WindowModel, address, highest - lowest + 1,
                       layout->cpu->core->window_bytes == LINE_BYTES ? (double)window->ways : NAN,
                       sources.mite, sources.dsb + sources.mite + sources.lsd + sources.ms);
    }
}

static void add_window(Study *study, Location inside, GArray *models)
{
    uint64_t start = round_down(inside.address, WINDOW_BYTES), end = start + WINDOW_BYTES;
    WindowModel sum = {0};
    for (unsigned i = array_count_up_to(models, start);
         i-- > 0 && array_at(models, WindowModel, i)->address == start;) {
        const WindowModel *part = array_at(models, WindowModel, i);
        sum = (WindowModel){start, sum.ways + part->ways, sum.line_ways + part->line_ways,
                            sum.mite_uops + part->mite_uops, sum.uops + part->uops};
    }
    Tally tally = module_tally(inside.module, start, end);
    CodeRow row = {code_row(study, inside, &tally),
                   delivery_of(study, &tally, sum.uops > 0 ? sum.mite_uops / sum.uops : NAN,
                               sum.ways > 0 ? sum.ways : NAN),
                   start,
                   end,
                   sum.ways > 0 ? sum.line_ways : NAN,
                   NAN,
                   false,
                   NAN};
    /* A skid can be many windows long. */
    row.delivery.op_cache_miss_share = NAN;
    if (study->profile->skids[MEASURE_DSB_MISSES])
        row.delivery.dsb_misses = NAN;
    if (study->profile->skids[MEASURE_MISPREDICTS])
        row.delivery.mispredicts = NAN;
    row_add_simulated(study, &row.row, &row.delivery,
                      simulation_sum(study->simulation, inside.module, start, end));
    g_array_append_val(study->lists[LIST_WINDOWS], row);
}

static void add_sampled_windows(Study *study, Module *module, GArray *models)
{
    const Site *end = array_at(module->sites, Site, module->sites->len);
    for (const Site *site = array_at(module->sites, Site, 0); site < end;) {
        const Site *hottest = site;
        for (; site < end && site->address / WINDOW_BYTES == hottest->address / WINDOW_BYTES;
             site++)
            hottest = site->tally.time > hottest->tally.time ? site : hottest;
        if (study_covers(study, (Location){module, hottest->address}))
            add_window(study, (Location){module, hottest->address}, models);
    }
}

/*
 * Adds the unsampled windows that ran often. A large program runs hundreds of thousands, most only
 * a few times.
 */
static void add_simulated_windows(Study *study, Module *module, GArray *models)
{
    const double least_part = study->scope.symbol ? 0 : 1e-5;
    GArray *sites = simulation_sites(study->simulation, module);
    uint64_t latest = NO_ADDRESS;
    for (unsigned i = 0; sites && i < sites->len; i++) {
        Location inside = {module, array_at(sites, SimulatedSite, i)->address};
        uint64_t start = round_down(inside.address, WINDOW_BYTES);
        const Site *sampled = array_floor(module->sites, start + WINDOW_BYTES - 1);
        if (start == latest || (sampled && sampled->address >= start) ||
            !study_covers(study, inside))
            continue;
        latest = start;
        Simulated simulated =
            simulation_sum(study->simulation, module, start, start + WINDOW_BYTES);
        if (simulated_uops(&simulated) >= least_part * simulated_uops(&study->simulation->total))
            add_window(study, inside, models);
        else
            study->unlisted_windows++;
    }
}

void study_add_windows(Study *study, Module *module, GArray *models)
{
    g_array_sort(models, compare_leading_u64);
    if (!study->scope.has_no_profile) {
        if (module->kind < MODULE_KERNEL)
            add_sampled_windows(study, module, models);
        add_simulated_windows(study, module, models);
        return;
    }
    array_each (CodeRow, function, study->lists[LIST_FUNCTIONS])
        for (uint64_t window = round_down(function->start, WINDOW_BYTES);
             function->row.location.module == module && window < function->end;
             window += WINDOW_BYTES)
            if (study->scope.symbol)
                add_window(study, (Location){module, MAX(window, function->start)}, models);
            else
                study->unlisted_windows++;
}
