/*
 * The best of 64 placements always looks good, so one half of the slices chooses and the other
 * measures the gain, pooled over the five offsets around the choice where they ran alike. The
 * choice prefers an offset whose neighbours gain too, and one that source can express. If none is
 * advised, the upper bound is the highest end of any interval.
 */
#include "core/cure/sweep.h"

/*
 * A placement is judged with its neighbours, so that a small edit to the source does not lose the
 * gain.
 */
enum {
    PLATEAU_REACH = 4,
    POOLED_REACH = 2
};

/* A placement that no source can give must win this much more than the best that one can. */
static const double UNBUILDABLE_MARGIN = 1.25;

/*
 * Halves that differ by this many median deviations are outliers: four standard deviations, if
 * normal.
 */
static const double UNUSUAL_MULTIPLE = 6;

/* Shares are sampled and runs are noisy, so smaller differences than these mean nothing. */
static const double WHOLLY_TIMED = 0.8, NOTABLE_SLOWDOWN = 1.5;

/* An interrupted loop's part of its function comes from one run's samples, so it is less noisy. */
static const double WHOLLY_IN_LOOP = 0.97;

static const double DILUTED = 2, GREATEST_DILUTED_GAIN = 2;

static const double LARGEST_COST = 10; /* a logarithm; a larger stored cost means a damaged file */

static const double ALIKE = 2.5; /* standard errors */

Sweep *sweep_new(Location entry, double share)
{
    return g_memdup2(&(Sweep){entry, .share = share, .slowdown = 1, .placements = cures_new()},
                     sizeof(Sweep));
}

void sweep_free(Sweep *sweep)
{
    if (!sweep)
        return;
    g_ptr_array_unref(sweep->placements);
    g_free(sweep->reason);
    g_free(sweep);
}

void sweep_add_offsets(Sweep *sweep, const Code *code)
{
    for (unsigned i = 0; i <= TWIN_PLACEMENT; i++)
        g_ptr_array_add(sweep->placements,
                        cure_moving(sweep->entry.module, code,
                                    i < TWIN_PLACEMENT ? i : sweep_present(sweep), NULL, false));
}

void sweep_refuse(Sweep *sweep, char *reason)
{
    g_free(sweep->reason);
    sweep->reason = reason;
    g_ptr_array_set_size(sweep->placements, 0);
}

double sweep_timed_part(const Sweep *sweep)
{
    double part = sweep->cover / sweep->share;
    return part < (sweep->is_interrupted ? WHOLLY_IN_LOOP : WHOLLY_TIMED) ? part : 1;
}

/* How much cheaper a placement is than the present one, averaged with its twin, as a logarithm. */
static double saving_in(const Sweep *sweep, int half, unsigned placement)
{
    const double *costs = sweep->costs[half];
    return (costs[sweep_present(sweep)] + costs[TWIN_PLACEMENT]) / 2 - costs[placement];
}

/*
 * The noise of a sweep, from the differences between its halves. They ran in different pages and at
 * different times, so they show every source of noise.
 */
typedef struct {
    double centre, limit; /* of the usual differences between a placement's two costs */
    double error;         /* standard, of one cost in one half */
    unsigned freedom;
} Scatter;

static double difference_of(const Sweep *sweep, unsigned placement)
{
    return sweep->costs[0][placement] - sweep->costs[1][placement];
}

/*
 * Outliers are left out: an unlucky page can double one placement's cost, which says nothing of the
 * others' error.
 */
static Scatter scatter_of(const Sweep *sweep)
{
    g_autoptr(GArray) differences = array_new(double), sizes = array_new(double),
                      usual = array_new(double);
    for (unsigned i = 0; i < sweep->placements->len; i++)
        array_push(differences, double, difference_of(sweep, i));
    Scatter scatter = {.centre = median_of(differences)};
    array_each (double, difference, differences)
        array_push(sizes, double, fabs(*difference - scatter.centre));
    scatter.limit = UNUSUAL_MULTIPLE * median_of(sizes);
    array_each (double, difference, differences)
        if (fabs(*difference - scatter.centre) <= scatter.limit)
            g_array_append_vals(usual, difference, 1);
    scatter.error = sqrt(variance_of(usual) / 2);
    scatter.freedom = usual->len - 1;
    return scatter;
}

/* How far an interval must be stretched to hold both costs of a placement whose halves disagree. */
static double stretch_for(const Sweep *sweep, Scatter scatter, unsigned placement)
{
    double size = fabs(difference_of(sweep, placement) - scatter.centre);
    return size > scatter.limit ? size / 2 : 0;
}

static Interval stretched(Interval interval, double stretch)
{
    interval.low *= exp(-stretch);
    interval.high *= exp(stretch);
    return interval;
}

/* The part of the CPU time that slices would hold, were they all of the present place. */
static double present_cover(const Sweep *sweep)
{
    if (sweep->is_interrupted)
        return sweep->cover;
    double slowdown = 0;
    for (unsigned i = 0; i < sweep->placements->len; i++)
        slowdown +=
            exp(-(saving_in(sweep, 0, i) + saving_in(sweep, 1, i)) / 2) / sweep->placements->len;
    return sweep->cover / slowdown / (1 + MIN(sweep->cover, 1) * (1 / slowdown - 1));
}

/* Converts a speed-up of the slices to that of a whole in which they have this weight. */
static Interval weighted(Interval slices, double weight)
{
    double *ends[] = {&slices.speedup, &slices.low, &slices.high};
    for (size_t i = 0; i < G_N_ELEMENTS(ends); i++) {
        double left = 1 - weight * (1 - 1 / *ends[i]);
        *ends[i] = left > 0 ? 1 / left : NAN;
    }
    return slices;
}

/* A cost in the second half, as the mean of so many placements. */
typedef struct {
    double cost, count;
} Pooled;

/*
 * Averages a placement's cost in the second half with the neighbouring offsets that matched it in
 * the first. That evens out unlucky pages.
 */
static Pooled pool_around(const Sweep *sweep, Scatter scatter, unsigned centre)
{
    g_autoptr(GArray) firsts = array_new(double);
    Pooled own = {sweep->costs[1][centre], 1}, all = {0, 2 * POOLED_REACH + 1};
    for (unsigned step = 0; step < all.count && centre < TWIN_PLACEMENT; step++) {
        unsigned offset = (centre + step - POOLED_REACH) % LINE_BYTES;
        if (stretch_for(sweep, scatter, offset) > 0)
            return own;
        array_push(firsts, double, sweep->costs[0][offset]);
        all.cost += sweep->costs[1][offset] / all.count;
    }
    double usual = median_of(firsts);
    array_each (double, cost, firsts)
        if (fabs(*cost - usual) > ALIKE * scatter.error)
            return own;
    return firsts->len ? all : own;
}

/* A saving, as a logarithm; with its standard error, and what stretch_for adds to that. */
typedef struct {
    double saving, error, stretch;
    unsigned freedom;
} Estimate;

static Estimate from_fresh_slices(const Sweep *sweep, Scatter scatter, unsigned placement)
{
    unsigned present = sweep_present(sweep);
    bool is_apart = (placement - present + 2 * POOLED_REACH) % LINE_BYTES > 4 * POOLED_REACH;
    Pooled own = {sweep->costs[1][placement], 1}, now = {sweep->costs[1][present], 1};
    if (is_apart || placement > TWIN_PLACEMENT) {
        own = pool_around(sweep, scatter, placement);
        now = pool_around(sweep, scatter, present);
    }
    double cost = (now.cost * now.count + sweep->costs[1][TWIN_PLACEMENT]) / (now.count + 1);
    return (Estimate){cost - own.cost, scatter.error * sqrt(1 / own.count + 1 / (now.count + 1)), 0,
                      scatter.freedom};
}

static Estimate estimate_of(const Sweep *sweep, unsigned placement, SliceChoice choice)
{
    Scatter scatter = scatter_of(sweep);
    unsigned present = sweep_present(sweep);
    if (placement == present)
        return (Estimate){.freedom = scatter.freedom};
    double fresh = saving_in(sweep, 1, placement),
           all = (saving_in(sweep, 0, placement) + fresh) / 2;
    /* If the halves disagree, the interval is widened to hold both, since either may be right. */
    double stretch =
        MIN(stretch_for(sweep, scatter, placement) + (stretch_for(sweep, scatter, present) +
                                                      stretch_for(sweep, scatter, TWIN_PLACEMENT)) /
                                                         2,
            fabs(all - fresh));
    if (choice == FROM_FRESH_SLICES && stretch == 0)
        return from_fresh_slices(sweep, scatter, placement);
    return (Estimate){all, scatter.error * sqrt(choice == FROM_FRESH_SLICES ? 1.5 : 0.75), stretch,
                      scatter.freedom};
}

static Interval gain_of_slices(const Sweep *sweep, unsigned placement, SliceChoice choice)
{
    Estimate estimate = estimate_of(sweep, placement, choice);
    return stretched(
        interval_around(estimate.saving, estimate.error, estimate.freedom, sweep->slices),
        estimate.stretch);
}

static bool is_bypass(const Sweep *sweep, unsigned placement)
{
    return placement > TWIN_PLACEMENT &&
           ((const Cure *)sweep->placements->pdata[placement])->kind == CURE_PLT_BYPASS;
}

/* No placement can save more than all of the function's time, and its stubs' for a bypass. */
static double greatest_gain(const Sweep *sweep, unsigned placement, double running)
{
    return is_bypass(sweep, placement) ? INFINITY : 1 / MAX(1 - sweep->share * running, 0);
}

/* Each half alone must show the gain, so that a widened interval cannot pass by its width. */
bool sweep_shows_gain(const Sweep *sweep, unsigned placement, SliceChoice slices)
{
    Estimate estimate = estimate_of(sweep, placement, slices);
    double least = estimate.saving - estimate.stretch;
    /* Slices that are mostly other code have wilder noise, which can look like a vast gain. */
    bool is_diluted = sweep->cover > DILUTED * sweep->share && !is_bypass(sweep, placement);
    if (is_diluted && !(sweep_function_gain(sweep, placement).speedup < GREATEST_DILUTED_GAIN))
        return false;
    return least > 0 &&
           is_significant(least, estimate.error, estimate.freedom, is_diluted ? 10 : 1);
}

Interval sweep_command_gain(const Sweep *sweep, unsigned placement, SliceChoice slices,
                            double running)
{
    Interval gain =
        weighted(gain_of_slices(sweep, placement, slices), present_cover(sweep) * running);
    double *ends[] = {&gain.speedup, &gain.low, &gain.high};
    for (size_t i = 0; i < G_N_ELEMENTS(ends); i++)
        *ends[i] = fmin(*ends[i], greatest_gain(sweep, placement, running));
    return gain;
}

Interval sweep_function_gain(const Sweep *sweep, unsigned placement)
{
    return weighted(gain_of_slices(sweep, placement, FROM_ALL_SLICES),
                    present_cover(sweep) / sweep->share);
}

Interval sweep_self_check(const Sweep *sweep)
{
    double difference = saving_in(sweep, 0, TWIN_PLACEMENT) + saving_in(sweep, 1, TWIN_PLACEMENT);
    Scatter scatter = scatter_of(sweep);
    return weighted(
        stretched(interval_around(difference, scatter.error, scatter.freedom, sweep->slices),
                  stretch_for(sweep, scatter, sweep_present(sweep)) +
                      stretch_for(sweep, scatter, TWIN_PLACEMENT)),
        present_cover(sweep));
}

static double merit_of(const Sweep *sweep, unsigned placement, double error)
{
    double own = saving_in(sweep, 0, placement), around = 0;
    if (placement >= TWIN_PLACEMENT)
        return own;
    for (unsigned step = 1; step <= PLATEAU_REACH; step++)
        around += saving_in(sweep, 0, (placement + step) % LINE_BYTES) +
                  saving_in(sweep, 0, (placement - step) % LINE_BYTES);
    around /= 2 * PLATEAU_REACH;
    /* If noise could explain its difference from its neighbours, their mean gets more weight. */
    return fabs(own - around) < ALIKE * error ? (own + 2 * around) / 3 : (3 * own + around) / 4;
}

unsigned sweep_choose(const Sweep *sweep)
{
    unsigned best = sweep_present(sweep), buildable = best;
    double most = -INFINITY, most_buildable = -INFINITY, error = scatter_of(sweep).error;
    for (unsigned i = 0; i < sweep->placements->len; i++) {
        Cure *cure = sweep->placements->pdata[i];
        if (i == TWIN_PLACEMENT || i == sweep_present(sweep) || cure->kind == CURE_PLT_BYPASS)
            continue;
        cure_read_source(cure);
        double merit = merit_of(sweep, i, error);
        if (merit > most) {
            most = merit;
            best = i;
        }
        if (cure->source.reproducible && merit > most_buildable) {
            most_buildable = merit;
            buildable = i;
        }
    }
    double own = saving_in(sweep, 0, buildable);
    return buildable == sweep_present(sweep) ||
                   saving_in(sweep, 0, best) > UNBUILDABLE_MARGIN * MAX(own, 0) + 2 * error
               ? best
               : buildable;
}

double sweep_bound(const Sweep *sweep, double running)
{
    double bound = 1;
    for (unsigned i = 0; i < sweep->placements->len; i++) {
        double high = sweep_command_gain(sweep, i, FROM_ALL_SLICES, running).high;
        /*
         * If the ticks slowed a tiny function down, they also diluted its gains, so the bound is
         * raised.
         */
        if (sweep->slowdown > NOTABLE_SLOWDOWN)
            high = 1 + (high - 1) * sweep->slowdown;
        if (i != TWIN_PLACEMENT)
            bound = MAX(bound, fmin(high, greatest_gain(sweep, i, running)));
    }
    return bound;
}

json_t *sweep_encode(const Sweep *sweep)
{
    json_t *costs = json_array(), *others = json_array();
    for (unsigned i = 0; i < sweep->placements->len; i++) {
        const Cure *cure = sweep->placements->pdata[i];
        json_array_append_new(costs, json_pack("[ff]", sweep->costs[0][i], sweep->costs[1][i]));
        if (i <= TWIN_PLACEMENT)
            continue;
        json_t *pads = json_array();
        array_each (Pad, pad, cure->pads)
            json_array_append_new(pads,
                                  json_pack("[Ii]", (json_int_t)pad->address, (int)pad->bytes));
        json_array_append_new(others, json_pack("{si sb so}", "offset", (int)cure->offset, "bypass",
                                                cure->kind == CURE_PLT_BYPASS, "pads", pads));
    }
    return json_pack(
        "{so sI so sf si sb sf sf so so}", "module", json_text(sweep->entry.module->path),
        "address", (json_int_t)sweep->entry.address, "reason", json_text(sweep->reason), "share",
        sweep->share, "slices", (int)sweep->slices, "interrupted", sweep->is_interrupted, "cover",
        sweep->cover, "slowdown", sweep->slowdown, "costs", costs, "others", others);
}

static bool decode_other(Sweep *sweep, const Code *code, json_t *stored)
{
    int offset, bypasses, bytes;
    json_t *pads, *pad;
    json_int_t address;
    size_t i;
    if (json_unpack(stored, "{si sb so}", "offset", &offset, "bypass", &bypasses, "pads", &pads) !=
        0)
        return false;
    g_autofree uint8_t *padding = g_new0(uint8_t, code->insns->len);
    json_array_foreach(pads, i, pad)
    {
        if (json_unpack(pad, "[Ii]", &address, &bytes) != 0 ||
            code_index_at(code, (uint64_t)address) <= 0)
            return false;
        padding[code_index_at(code, (uint64_t)address)] = (uint8_t)bytes;
    }
    g_ptr_array_add(sweep->placements,
                    cure_moving(sweep->entry.module, code, (unsigned)offset, padding, bypasses));
    return true;
}

static bool decode_placements(Sweep *sweep, const Code *code, const json_t *stored)
{
    json_t *costs = json_object_get(stored, "costs"), *others = json_object_get(stored, "others");
    if (json_array_size(costs) != TWIN_PLACEMENT + 1 + json_array_size(others) ||
        json_array_size(costs) > MOST_PLACEMENTS || !(sweep->share > 0 && sweep->share < 2) ||
        !(sweep->cover > 0 && sweep->cover < LARGEST_COST) || !(sweep->slowdown > 0))
        return false;
    sweep_add_offsets(sweep, code);
    for (size_t i = 0; i < json_array_size(others); i++)
        if (!decode_other(sweep, code, json_array_get(others, i)))
            return false;
    for (size_t i = 0; i < json_array_size(costs); i++)
        if (json_unpack(json_array_get(costs, i), "[FF]", &sweep->costs[0][i],
                        &sweep->costs[1][i]) != 0 ||
            fabs(sweep->costs[0][i]) + fabs(sweep->costs[1][i]) > LARGEST_COST)
            return false;
    return true;
}

Sweep *sweep_decode(const json_t *stored, const Profile *profile)
{
    Location entry = {NULL, (uint64_t)json_integer_value(json_object_get(stored, "address"))};
    pointers_each (Module, module, profile->modules) {
        json_auto_t *path = json_text(module->path);
        if (!entry.module && json_equal(path, json_object_get(stored, "module")))
            entry.module = module;
    }
    if (!entry.module)
        return NULL;
    g_autoptr(Sweep) sweep = sweep_new(entry, json_get_figure(stored, "share"));
    sweep->reason = g_strdup(json_get_text(stored, "reason"));
    sweep->slices = (unsigned)json_integer_value(json_object_get(stored, "slices"));
    sweep->is_interrupted = json_is_true(json_object_get(stored, "interrupted"));
    sweep->cover = json_get_figure(stored, "cover");
    sweep->slowdown = json_get_figure(stored, "slowdown");
    const Code *code = sweep->reason ? NULL : module_code_at(entry.module, entry.address);
    if (!sweep->reason && (!code || code->start != entry.address))
        sweep_refuse(sweep, g_strdup("it was swept, but the file that ran is not at hand"));
    return sweep->reason || decode_placements(sweep, code, stored) ? g_steal_pointer(&sweep) : NULL;
}
