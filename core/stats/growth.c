/*
 * Start-up comes from solving time = start-up + a * n^b through the smallest size and the next two
 * that stand clear of it. The exponent is a least-squares fit to what is left.
 */
#include "core/stats/growth.h"

#include "core/stats/interval.h"

#include <math.h>

/* A quarter of a cycle. No loop that handles its elements one by one costs less. */
static const double LEAST_LOOP_SECONDS = 0.05e-9;
/* About what a scan loses between the first cache and main memory. */
static const double MOST_CACHE_SLOWDOWN = 16;
static const double LEAST_JUMP = 1.5;
/* Exponents. */
static const double FLAT = 0.05, BELOW_LINEAR = 0.8, ABOVE_LINEAR = 1.25, STEEP = 1.4, HIGHEST = 16;

const char *growth_verdict_name(GrowthVerdict verdict)
{
    return (const char *[]){"inconclusive", "flat", "sublinear", "linear", "superlinear"}[verdict];
}

Estimate estimate_of(const GArray *values)
{
    /* Noise multiplies times, so they are averaged as logarithms. The shift admits a 0. */
    double shift = G_MINDOUBLE + mean_of(values) * (median_of(values) > 0 ? 0.01 : 1);
    g_autoptr(GArray) logarithms = array_new(double);
    array_each (double, value, values)
        array_push(logarithms, double, log1p(*value / shift));
    Interval mean = interval_of(logarithms);
    return (Estimate){shift * (mean.speedup - 1), mean.low < 1 ? 0 : shift * (mean.low - 1),
                      shift * (mean.high - 1)};
}

/* The square root of a Poisson count has a standard deviation of about a half. */
Estimate estimate_of_samples(uint64_t samples, unsigned runs, double period)
{
    double count = (double)samples, unit = period / runs;
    return (Estimate){unit * count, unit * pow(fmax(sqrt(count) - 0.98, 0), 2),
                      unit * pow(sqrt(count + 1) + 0.98, 2)};
}

double growth_most_per_element(const GrowthPoint *first, const GrowthPoint *last)
{
    /* Noise can put the last below the first, which proves no more than equality would. */
    double rise = fmax(last->time.value - first->time.value, 0);
    return (rise + (last->time.high - last->time.value) + (first->time.value - first->time.low)) /
           (last->size - first->size);
}

typedef struct {
    GrowthPoint *points;
    unsigned count;
    unsigned clear; /* from here on the points stand clear of the first; `count` if none does */
    unsigned used;  /* from here on they are fitted: `clear`, or 0 if start-up hides little */
} Series;

static double reach_of(const GrowthPoint *point)
{
    return (point->time.high - point->time.low) / 2;
}

static bool stands_clear(const GrowthPoint *point, const GrowthPoint *first)
{
    double rise = point->time.value - first->time.value;
    return point->time.low - first->time.high > rise / 4 && rise > 0.15 * first->time.value;
}

/*
 * Solves time = start-up + a * size^b through the first point and the next two clear ones. Larger
 * sizes are left out because they may have outgrown a cache.
 */
static double start_up_of(const Series *series, const double *times)
{
    unsigned p = series->clear, q = p + 1;
    if (q >= series->count)
        return 0;
    double near = series->points[p].size / series->points[0].size,
           far = series->points[q].size / series->points[0].size;
    double wanted = (times[q] - times[0]) / (times[p] - times[0]), low = 0.001, high = HIGHEST;
    while (high - low > 1e-9) {
        double middle = (low + high) / 2;
        if ((pow(far, middle) - 1) / (pow(near, middle) - 1) < wanted)
            low = middle;
        else
            high = middle;
    }
    return fmax(times[0] - (times[p] - times[0]) / (pow(near, low) - 1), 0);
}

/* Least squares on logarithms. */
static double exponent_of(const Series *series, const double *times)
{
    double start_up = start_up_of(series, times), count = series->count - series->used;
    double x = 0, y = 0, xx = 0, xy = 0;
    for (unsigned i = series->used; i < series->count; i++) {
        double size = log(series->points[i].size), work = log(times[i] - start_up);
        x += size;
        y += work;
        xx += size * size;
        xy += size * work;
    }
    return (count * xy - x * y) / (count * xx - x * x);
}

/* Moves each time to its bounds in turn, and adds the effects as independent errors. */
static Estimate fit_exponent(const Series *series, double *times)
{
    double exponent = exponent_of(series, times), below = 0, above = 0;
    for (unsigned i = 0; i < series->count; i++) {
        const Estimate *time = &series->points[i].time;
        times[i] = time->low;
        double one = exponent_of(series, times) - exponent;
        times[i] = time->high;
        double other = exponent_of(series, times) - exponent;
        times[i] = time->value;
        if (!isfinite(one + other))
            return (Estimate){exponent, NAN, NAN};
        below = hypot(below, fmin(one, other));
        above = hypot(above, fmax(one, other));
    }
    return (Estimate){exponent, exponent - below, exponent + above};
}

static void divide_by_size(const Series *series, double start_up)
{
    for (unsigned i = series->used; i < series->count; i++) {
        GrowthPoint *point = &series->points[i];
        const Estimate *time = &point->time;
        double doubt = i ? reach_of(series->points) : 0, work = time->value - start_up;
        point->start_up = start_up;
        point->per_element = (Estimate){
            work / point->size, fmax(work - hypot(time->value - time->low, doubt), 0) / point->size,
            (work + hypot(time->high - time->value, doubt)) / point->size};
        if (i > series->used && point->per_element.low > point[-1].per_element.high &&
            point->per_element.value >= LEAST_JUMP * point[-1].per_element.value)
            point->jump = point->per_element.value / point[-1].per_element.value;
    }
}

/* The exponent between a point and the one before it. */
static double step_to(const GrowthPoint *point)
{
    return 1 + log(point->per_element.value / point[-1].per_element.value) /
                   log(point->size / point[-1].size);
}

/* A cache makes the time per element rise and level off. A worse algorithm keeps it rising. */
static GrowthVerdict judge(const Series *series, Estimate exponent)
{
    const GrowthPoint *first = &series->points[series->used],
                      *last = &series->points[series->count - 1], *foot = last;
    while (foot > first && step_to(foot) > ABOVE_LINEAR)
        foot--;
    bool is_steep = true, has_level = false;
    for (const GrowthPoint *point = first + 1; point <= last; point++) {
        is_steep &= step_to(point) > STEEP;
        has_level |= step_to(point) >= BELOW_LINEAR && step_to(point) <= ABOVE_LINEAR;
    }
    if ((is_steep && exponent.low > ABOVE_LINEAR) ||
        (exponent.low > 1 && last->per_element.low > MOST_CACHE_SLOWDOWN * foot->per_element.high))
        return GROWTH_SUPERLINEAR;
    /* Large blocks get huge pages, which can halve what an element costs. */
    if (exponent.high < BELOW_LINEAR && last->per_element.value < first->per_element.value / 2)
        return GROWTH_SUBLINEAR;
    bool caches_explain =
        last->per_element.value <= MOST_CACHE_SLOWDOWN * foot->per_element.value &&
        (exponent.high < STEEP || (has_level && exponent.high - exponent.low < 0.5));
    return exponent.value >= BELOW_LINEAR && exponent.low > BELOW_LINEAR - 0.1 && caches_explain
               ? GROWTH_LINEAR
               : GROWTH_INCONCLUSIVE;
}

/* The bits of the points from `first` to the last. */
static uint32_t points_from(const Series *series, unsigned first)
{
    uint32_t bits = 0;
    for (unsigned i = first; i < series->count; i++)
        bits |= 1U << i;
    return bits;
}

static Growth fit_series(Series *series)
{
    double times[MOST_SIZES] = {0};
    for (unsigned i = 0; i < series->count; i++)
        times[i] = series->points[i].time.value;
    double start_up = start_up_of(series, times);
    bool first_shows_work = times[0] - start_up > MAX(times[0] / 2, 2 * reach_of(series->points));
    series->used = series->clear == 1 && first_shows_work ? 0 : series->clear;
    Growth growth = {.exponent = fit_exponent(series, times),
                     .start_up = start_up,
                     .fitted = points_from(series, series->used)};
    divide_by_size(series, start_up);
    growth.verdict = judge(series, growth.exponent);
    if (!growth.verdict)
        growth.doubt = "The exponent is too uncertain, or lies between two verdicts. Add larger "
                       "sizes, or raise --budget.";
    return growth;
}

/* Start-up may be all that the earlier sizes show, so the exponent has only a lower bound. */
static Growth bound_from_last(Series *series)
{
    const GrowthPoint *first = series->points, *last = first + series->count - 1,
                      *before = last - 1;
    double most_before =
        before == first ? first->time.high : growth_most_per_element(first, before) * before->size;
    double least_last = last->time.low - (before == first ? 0 : first->time.high);
    double low = log(least_last / most_before) / log(last->size / before->size);
    series->used = series->clear;
    divide_by_size(series, first->time.value);
    if (low > STEEP)
        return (Growth){
            GROWTH_SUPERLINEAR, {NAN, low, NAN}, NAN, NULL, points_from(series, series->count - 2)};
    return (Growth){GROWTH_INCONCLUSIVE, NO_ESTIMATE, NAN,
                    "Only the largest size stands clear of start-up and noise: the other runs are "
                    "too short to judge. Add larger sizes.",
                    0};
}

static Estimate slope_between(const GrowthPoint *first, const GrowthPoint *last)
{
    double span = log(last->size / first->size);
    if (!(first->time.low > 0 && last->time.low > 0))
        return NO_ESTIMATE;
    return (Estimate){log(last->time.value / first->time.value) / span,
                      log(last->time.low / first->time.high) / span,
                      log(last->time.high / first->time.low) / span};
}

/* Equal times are not enough: with small sizes, start-up would hide real work too. */
static bool is_flat(const Series *series, FigureKind kind)
{
    const GrowthPoint *first = series->points, *last = first + series->count - 1;
    Estimate slope = slope_between(first, last);
    if (kind == FIGURE_OF_HARNESS)
        return slope.high < FLAT && last->size >= 10 * first->size;
    return growth_most_per_element(first, last) < LEAST_LOOP_SECONDS &&
           (series->clear == series->count || slope.high < FLAT);
}

Growth growth_fit(GrowthPoint *points, unsigned count, FigureKind kind)
{
    Series series = {points, count, count, count};
    for (unsigned i = 0; i < count; i++) {
        points[i].per_element = NO_ESTIMATE;
        points[i].jump = points[i].start_up = NAN;
    }
    while (series.clear > 1 && stands_clear(&points[series.clear - 1], points))
        series.clear--;
    if (is_flat(&series, kind)) {
        Estimate slope = slope_between(points, &points[count - 1]);
        return (Growth){GROWTH_FLAT, slope, NAN, NULL,
                        isnan(slope.value) ? 0 : 1 | points_from(&series, count - 1)};
    }
    if (series.clear == count)
        return (Growth){GROWTH_INCONCLUSIVE, NO_ESTIMATE, NAN,
                        "The runs are too short to judge: no growth shows, but at these sizes "
                        "start-up, noise or rounding would hide real work too. Add larger sizes.",
                        0};
    /* With two sizes, a figure that leaves out the start of the process is taken as all work. */
    bool is_all_work =
        count == 2 && kind != FIGURE_OF_COMMAND && points->time.value > 2 * reach_of(points);
    return series.clear + 1 < count || is_all_work ? fit_series(&series) : bound_from_last(&series);
}
