/* A result for each benchmark of a suite, and one for them all. */
#include "core/experiment/experiment.h"

#include <math.h>

typedef struct {
    double sides[2];
    double step; /* the coarser of the two last printed digits, as a fraction */
    bool is_new; /* the baseline did not name it */
} PairFigures;

static double gain_of(const Bench *bench, const PairFigures *pair)
{
    return pair->sides[0] > 0 && pair->sides[1] > 0
               ? (bench_higher_is_better(bench) ? -1 : 1) * log(pair->sides[0] / pair->sides[1])
               : NAN;
}

static bool has_rows(const Bench *bench)
{
    return bench->results.harness || bench->results.benchmarks->len > 1;
}

static bool check_match(const Candidate *candidate, const Bench *bench, const Outcome outcomes[2],
                        GError **error)
{
    /*
     * Only compare's two commands need this: a copy's failures were checked against the original.
     */
    for (int side = 0; side < 2 && !candidate->variant->reference; side++) {
        const char *failure = bench_lone_failure(bench, &outcomes[side], &outcomes[!side]);
        if (failure)
            return fail(error,
                        "%s reports an error in %c and not in %c; mend that, or leave it out with "
                        "--benchmark",
                        failure, 'A' + side, 'B' - side);
    }
    return outcomes[0].numbering == outcomes[1].numbering ||
           fail(error, "the two runs report different numbers of figures under one name, so they "
                       "cannot be matched; with --metric, a group (?<name>...) gives the names");
}

/* Only what both reported counts: a benchmark that one side lacks must not move the mean. */
static double add_figures(Candidate *candidate, const Bench *bench, const Outcome outcomes[2])
{
    g_autoptr(GArray) gains = array_new(double);
    GArray *figures = array_new(PairFigures);
    g_ptr_array_add(candidate->figures, figures);
    for (unsigned i = 0; i < bench->results.benchmarks->len; i++) {
        PairFigures pair = {{outcomes[0].figures[i], outcomes[1].figures[i]},
                            MAX(outcomes[0].steps[i], outcomes[1].steps[i]),
                            !outcomes[0].is_listed[i]};
        g_array_append_val(figures, pair);
        if (!isnan(gain_of(bench, &pair)))
            array_push(gains, double, gain_of(bench, &pair));
        else if (pair.sides[0] > 0 || pair.sides[1] > 0)
            warn(bench->results.warnings, "one-sided-benchmark",
                 "%s had a figure only in %s, so those runs of it are not compared.",
                 (char *)bench->results.benchmarks->pdata[i],
                 pair.sides[0] > 0 ? "A (or the baseline)" : "B (or the changed copy)");
    }
    return mean_of(gains);
}

bool candidate_add_pair(Candidate *candidate, const Bench *bench, const Outcome outcomes[2],
                        GError **error)
{
    if (!check_match(candidate, bench, outcomes, error))
        return false;
    double gain = bench->results.benchmarks->len
                      ? add_figures(candidate, bench, outcomes)
                      : log(bench_cost(bench, &outcomes[0]) / bench_cost(bench, &outcomes[1]));
    if (isnan(gain))
        return fail(error, "the two runs report no benchmark of the same name; with --metric, a "
                           "group (?<name>...) gives the names");
    g_array_append_val(candidate->gains, gain);
    return true;
}

static const PairFigures *pair_in(const GArray *figures, unsigned index)
{
    static const PairFigures none;
    return index < figures->len ? array_at(figures, PairFigures, index) : &none;
}

GArray *candidate_benchmark_gains(const Candidate *candidate, const Bench *bench, unsigned index)
{
    GArray *gains = array_new(double);
    pointers_each (GArray, figures, candidate->figures)
        if (!isnan(gain_of(bench, pair_in(figures, index))))
            array_push(gains, double, gain_of(bench, pair_in(figures, index)));
    return gains;
}

static double median_figure(const Candidate *candidate, unsigned index, int side)
{
    g_autoptr(GArray) values = array_new(double);
    pointers_each (GArray, figures, candidate->figures)
        if (pair_in(figures, index)->sides[side] > 0)
            array_push(values, double, pair_in(figures, index)->sides[side]);
    return median_of(values);
}

/*
 * The typical rounding step of `count` benchmarks from `first`. It takes medians, since some
 * formats drop trailing zeros.
 */
static double usual_step(const Candidate *candidate, unsigned first, unsigned count)
{
    g_autoptr(GArray) medians = array_new(double);
    for (unsigned i = first; i < first + count; i++) {
        g_autoptr(GArray) steps = array_new(double);
        pointers_each (GArray, figures, candidate->figures)
            if (pair_in(figures, i)->sides[0] > 0 && pair_in(figures, i)->sides[1] > 0)
                array_push(steps, double, pair_in(figures, i)->step);
        if (steps->len)
            array_push(medians, double, median_of(steps));
    }
    return mean_of(medians);
}

static Doubt doubt_of(const Bench *bench, const GArray *gains, double step, unsigned tests)
{
    return step > bench->options.threshold
               ? DOUBT_ROUNDING
               : doubt_of_trimming(gains, bench->options.threshold, tests);
}

void candidate_judge(Candidate *candidate, const Bench *bench, Interval interval)
{
    interval.doubt = doubt_of(bench, candidate->gains,
                              usual_step(candidate, 0, bench->results.benchmarks->len), 1);
    candidate->interval = interval;
    candidate->verdict = verdict_of(interval, bench->options.threshold);
}

GArray *candidate_benchmarks(const Candidate *candidate, const Bench *bench)
{
    GArray *rows = array_new(BenchmarkRow);
    unsigned count = candidate && candidate->figures->len && has_rows(bench)
                         ? bench->results.benchmarks->len
                         : 0;
    for (unsigned i = 0; i < count; i++) {
        g_autoptr(GArray) gains = candidate_benchmark_gains(candidate, bench, i);
        Interval interval = interval_of(gains);
        interval.doubt = doubt_of(bench, gains, usual_step(candidate, i, 1), count);
        bool is_new = !gains->len;
        pointers_each (GArray, figures, candidate->figures)
            is_new &= pair_in(figures, i)->is_new;
        array_push(rows, BenchmarkRow, bench->results.benchmarks->pdata[i],
                   {median_figure(candidate, i, 0), median_figure(candidate, i, 1)}, interval,
                   gains->len ? verdict_among(interval, bench->options.threshold, count)
                              : VERDICT_NOT_TRIED,
                   is_new);
    }
    return rows;
}

static void warn_of_doubt(GPtrArray *warnings, Doubt doubt, const char *name)
{
    if (doubt == DOUBT_ROUNDING)
        warn(warnings, "coarse-figure",
             "The last printed place of %s is worth more than the threshold, so rounding can hide "
             "or enlarge a difference. Print more digits, or do more work.",
             name);
    else if (doubt)
        warn(warnings, "lopsided-outliers",
             "In some pairs %s is far worse for %s, too one-sidedly for noise. The interval is of "
             "the usual pairs and leaves those out; put many runs in one command to count them.",
             name, doubt == DOUBT_RARE_LOSSES ? "B (or the changed copy)" : "A (or the baseline)");
}

void candidate_warn(const Candidate *candidate, const Bench *bench, GPtrArray *warnings)
{
    if (!candidate->interval.pairs)
        return;
    bool is_named = false;
    g_autoptr(GArray) rows = candidate_benchmarks(candidate, bench);
    array_each (BenchmarkRow, row, rows) {
        warn_of_doubt(warnings, row->interval.doubt, row->name);
        is_named |= row->interval.doubt == candidate->interval.doubt;
    }
    if (!is_named)
        warn_of_doubt(warnings, candidate->interval.doubt,
                      bench_has_metric(bench) ? "the figure" : "the time");
}
