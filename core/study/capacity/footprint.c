/*
 * Code exceeds the caches when 3% of the time lies beyond the L1i, or 10% beyond the uop cache or
 * the iTLB, and that part has 20 samples. It fits when 99% is within the L1i and 90% within the
 * others. The uop cache's size is converted to lines by the bytes per uop of the hot functions.
 */
#include "core/study/steps.h"

enum {
    FITTING_ROUNDS = 300
};

/* The rates of samples per unit that are fitted. Below the lowest, samples cannot tell them apart.
 */
static const double LOWEST_RATE = 0.07, RATE_STEP = 1.3;

/*
 * If more of the time than this is in lines that no sample hit, the code is not known to fit the
 * caches.
 */
static const double MOST_UNSEEN = 0.05;

/* One noisy percentile is no evidence: this much of the time and samples must lie beyond a cache.
 */
static const double LEAST_BEYOND_L1I = 0.03, FEWEST_BEYOND = 20;

/* A line or page with this many samples needs no estimate. */
static const double WELL_SAMPLED = 30;

/* A line or a page. Where periods vary, its time does not follow from its count of samples. */
typedef struct {
    double count, time;
} Sampled;

/* Units with one count of samples and about one period: all their samples, and part of the time. */
typedef struct {
    double count, period_class, samples, share;
} Tier;

/* Units that are equally hot. The heat is the part of the time in each. */
typedef struct {
    double heat, share;
} Group;

static double rate_at(unsigned step)
{
    return LOWEST_RATE * pow(RATE_STEP, step);
}

/*
 * Counting sampled lines finds an eighth of a compiler's, since most get one sample or none. But
 * the other samples on a sample's own line follow a Poisson law at that line's rate, so a mixture
 * of rates can be fitted to the counts (by expectation-maximisation). Adds a group for each rate of
 * each tier: the counts tell how many units there are, and the periods how much time they hold.
 */
static void fit_rates(const GArray *tiers, GArray *groups)
{
    unsigned rates = (unsigned)ceil(log(WELL_SAMPLED / LOWEST_RATE) / log(RATE_STEP));
    g_autofree double *likelihood = g_new(double, (size_t)tiers->len *rates),
                      *next = g_new(double, rates), *shares = g_new(double, rates);
    for (unsigned r = 0; r < rates; r++) {
        double rate = rate_at(r);
        shares[r] = 1.0 / rates;
        for (unsigned t = 0; t < tiers->len; t++) {
            double others = array_at(tiers, Tier, t)->count - 1;
            likelihood[t * rates + r] = pow(rate, others) * exp(-rate); /* up to a factor */
        }
    }
    for (unsigned round = 1; round <= FITTING_ROUNDS; round++) {
        memset(next, 0, rates * sizeof(*next));
        for (unsigned t = 0; t < tiers->len; t++) {
            const Tier *tier = array_at(tiers, Tier, t);
            const double *row = likelihood + (size_t)t * rates;
            double all = 0;
            for (unsigned r = 0; r < rates; r++)
                all += shares[r] * row[r];
            for (unsigned r = 0; r < rates; r++) {
                double share = tier->share * shares[r] * row[r] / all;
                next[r] += share;
                if (round == FITTING_ROUNDS)
                    array_push(groups, Group, rate_at(r) * tier->share / tier->samples, share);
            }
        }
        memcpy(shares, next, rates * sizeof(*next));
    }
}

static int hottest_first(const void *a, const void *b)
{
    return COMPARE(((const Group *)b)->heat, ((const Group *)a)->heat);
}

static void add_to_tier(GArray *tiers, double count, double period, double share)
{
    double period_class = round(log2(period));
    array_each (Tier, tier, tiers)
        if (tier->count == count && tier->period_class == period_class) {
            tier->samples += count;
            tier->share += share;
            return;
        }
    array_push(tiers, Tier, count, period_class, count, share);
}

typedef struct {
    Spread spread;
    double capacity, units, share;
} Walk;

/* Takes in the next hottest units, which are equally hot. */
static void walk_on(Walk *walk, double units, double share)
{
    for (unsigned part = 0; part < FOOTPRINT_PARTS; part++)
        if (walk->share < FOOTPRINT_SHARES[part] && walk->share + share >= FOOTPRINT_SHARES[part])
            walk->spread.holding[part] =
                ceil(walk->units + units * (FOOTPRINT_SHARES[part] - walk->share) / share - 1e-9);
    walk->units += units;
    walk->share += share;
    if (walk->units > walk->capacity && units > 0)
        walk->spread.share_beyond += share * MIN(1, (walk->units - walk->capacity) / units);
}

/* `units` has a Sampled for each that was hit. Allows for those that were missed. */
static Spread spread_estimate(const GArray *units, double capacity)
{
    Walk walk = {
        {{NAN, NAN, NAN}, units->len ? 0 : NAN, units->len && capacity > 0 ? 0 : NAN, units->len},
        capacity,
        0,
        0};
    g_autoptr(GArray) groups = array_new(Group), tiers = array_new(Tier);
    double time = 0;
    array_each (Sampled, unit, units)
        time += unit->time;
    array_each (Sampled, unit, units) {
        double share = unit->time / time;
        if (unit->count >= WELL_SAMPLED)
            array_push(groups, Group, share, share);
        else
            add_to_tier(tiers, unit->count, unit->time / unit->count, share);
        walk.spread.unseen_share += unit->count == 1 ? share : 0; /* Good and Turing's estimate */
    }
    if (tiers->len)
        fit_rates(tiers, groups);
    g_array_sort(groups, hottest_first);
    array_each (Group, group, groups)
        walk_on(&walk, group->share / group->heat, group->share);
    return walk.spread;
}

static void add_units(const Module *module, uint64_t unit, GHashTable *numbers, GArray *units)
{
    array_each (Site, site, module->sites) {
        if (!(site->tally.time > 0))
            continue;
        uint64_t number = (uintptr_t)g_hash_table_lookup(numbers, KEY(site->address / unit));
        if (!number) {
            array_push(units, Sampled, 0, 0);
            g_hash_table_insert(numbers, KEY(site->address / unit), KEY(number = units->len));
        }
        Sampled *sampled = array_at(units, Sampled, number - 1);
        sampled->count += (double)site->tally.samples;
        sampled->time += site->tally.time;
    }
}

/* The whole program shares the caches, whatever the scope. The kernel's code is left out. */
static Spread spread_of(const Profile *profile, uint64_t unit, double capacity)
{
    g_autoptr(GArray) units = array_new(Sampled);
    g_autoptr(GHashTable) by_space =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref);
    pointers_each (Module, module, profile->modules) {
        /* Code that a runtime generated at one address, in turn, needs the room only once. */
        void *space = module_is_generated(module) ? (void *)module->image->dump : module;
        if (!g_hash_table_contains(by_space, space))
            g_hash_table_insert(by_space, space, g_hash_table_new(NULL, NULL));
        if (module->kind != MODULE_KERNEL)
            add_units(module, unit, g_hash_table_lookup(by_space, space), units);
    }
    return spread_estimate(units, capacity);
}

/*
 * The uops per byte of the whole program's hot functions, whatever the scope; without a run, of all
 * those examined.
 */
static double uops_per_byte(const Study *study, const Coverage *examined)
{
    Study whole = *study;
    whole.scope = (Scope){.cpus = study->scope.cpus};
    Coverage hot = {0};
    pointers_each (Module, module, study->profile->modules) {
        uint64_t covered = 0;
        array_each (Site, site, module->sites) {
            const Symbol *symbol = module->image && site->address >= covered
                                       ? module_function_at(module, site->address)
                                       : NULL;
            if (!symbol)
                continue;
            covered = symbol->end;
            double share =
                profile_share(study->profile, module_tally(module, symbol->start, covered).time);
            const Code *code = share >= KEPT_SHARE ? module_code_at(module, site->address) : NULL;
            g_autoptr(ModelledFunction) function = code ? modelled_new(&whole, module, code) : NULL;
            if (function)
                coverage_add(&hot, function);
        }
    }
    const Coverage *known = study->profile->total.samples ? &hot : examined;
    return known->bytes > 0 ? known->uops / known->bytes : 0.25; /* which is usual */
}

void study_measure_footprint(Study *study, const Coverage *coverage)
{
    const CpuCore *core = study_cpu(study)->core;
    Footprint *footprint = &study->footprint;
    double line_uops = LINE_BYTES * uops_per_byte(study, coverage);
    double samples = (double)study->profile->total.samples;
    *footprint = (Footprint){
        .lines = spread_of(study->profile, LINE_BYTES, core->l1i_lines),
        .pages = spread_of(study->profile, SMALL_PAGE_BYTES, core->itlb_pages),
        .uop_cache_lines = core->uop_cache_ops ? round(core->uop_cache_ops / line_uops) : NAN,
    };
    double *lines = footprint->lines.holding, *pages = footprint->pages.holding;
    for (unsigned part = 0; part < FOOTPRINT_PARTS; part++)
        lines[part] = fmin(lines[part], pages[part] * SMALL_PAGE_BYTES / LINE_BYTES);
    if (lines[2] <= core->l1i_lines)
        footprint->lines.share_beyond =
            fmin(footprint->lines.share_beyond, 1 - FOOTPRINT_SHARES[2]);
    /*
     * An L1i miss costs several times what the others do, so a smaller share of the time counts as
     * too much.
     */
    footprint->exceeds_l1i =
        footprint->lines.share_beyond >= fmax(LEAST_BEYOND_L1I, FEWEST_BEYOND / samples);
    bool is_solid = (1 - FOOTPRINT_SHARES[1]) * samples >= FEWEST_BEYOND;
    footprint->exceeds_uop_cache = is_solid && lines[1] > footprint->uop_cache_lines;
    footprint->exceeds_itlb = is_solid && core->itlb_pages && pages[1] > core->itlb_pages;
    bool may_exceed = lines[2] > core->l1i_lines || lines[1] > footprint->uop_cache_lines ||
                      (core->itlb_pages && pages[1] > core->itlb_pages);
    /* Without a run, only code that fits as a whole is known to fit. */
    bool is_shown =
        study->profile->total.samples
            ? footprint->lines.unseen_share <= MOST_UNSEEN
            : (double)coverage->lines <= fmin(core->l1i_lines, footprint->uop_cache_lines);
    if (footprint->exceeds_l1i || footprint->exceeds_uop_cache || footprint->exceeds_itlb)
        footprint->fit = FIT_BEYOND;
    else if (is_shown && !may_exceed && core->l1i_lines)
        footprint->fit = FIT_WITHIN;
}
