/* From the pairs to the sizes of code and layout, and to what --check says. */
#include "core/jobs/compare/comparison.h"
#include "core/stats/placements.h"

#include <math.h>

enum {
    THE_WHOLE = -1
};

static Sizes sizes_of(const Comparison *result, int benchmark, const Interval *as_built)
{
    const Bench *bench = result->experiment->bench;
    g_autoptr(GPtrArray) gains = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    for (unsigned i = 0; i < result->placement_count; i++) {
        const Candidate *candidate = result->placements[i].candidate;
        g_ptr_array_add(gains, benchmark == THE_WHOLE ? g_array_ref(candidate->gains)
                                                      : candidate_benchmark_gains(
                                                            candidate, bench, (unsigned)benchmark));
    }
    Sizes sizes = {.code = interval_over_placements((GArray **)gains->pdata, gains->len)};
    sizes.code.doubt = as_built->doubt == DOUBT_ROUNDING ? DOUBT_ROUNDING : DOUBT_NONE;
    sizes.layout = interval_ratio(as_built, &sizes.code);
    unsigned tests = benchmark == THE_WHOLE ? 1 : result->benchmarks->len;
    if (sizes.code.pairs) {
        sizes.code_verdict = verdict_among(sizes.code, bench->options.threshold, tests);
        sizes.layout_verdict = verdict_among(sizes.layout, bench->options.threshold, tests);
    }
    return sizes;
}

/* Adds one interval to the gate. One that is doubtful or missing gives no bound on the loss. */
static void weigh(Gate *gate, const Interval *interval, Verdict verdict, const char *benchmark)
{
    double loss = interval->doubt == DOUBT_NONE || interval->doubt == DOUBT_RARE_GAINS ||
                          verdict == VERDICT_FASTER
                      ? 1 / interval->low - 1
                      : NAN;
    bool is_worse = !isnan(gate->most_loss) && !(loss <= gate->most_loss);
    if (verdict == VERDICT_SLOWER ? !gate->is_regression || !gate->benchmark
                                  : !gate->is_regression && is_worse)
        gate->benchmark = benchmark;
    gate->is_regression |= verdict == VERDICT_SLOWER;
    gate->most_loss = is_worse ? loss : gate->most_loss;
}

static void weigh_all(Comparison *result)
{
    const Candidate *as_built = result->as_built;
    bool is_placed = result->placement_count > 0;
    weigh(&result->gate, is_placed ? &result->sizes.code : &as_built->interval,
          is_placed ? result->sizes.code_verdict : as_built->verdict, NULL);
    for (unsigned i = 0; i < result->benchmarks->len; i++) {
        const BenchmarkRow *row = array_at(result->benchmarks, BenchmarkRow, i);
        const Sizes *sizes = is_placed ? array_at(result->benchmark_sizes, Sizes, i) : NULL;
        if (!row->is_new) /* a benchmark that only B has cannot have regressed */
            weigh(&result->gate, sizes ? &sizes->code : &row->interval,
                  sizes ? sizes->code_verdict : row->verdict, row->name);
    }
}

void comparison_judge(Comparison *result, bool layouts)
{
    const Bench *bench = result->experiment->bench;
    Candidate *as_built = result->as_built;
    candidate_judge(as_built, bench, interval_of(as_built->gains));
    g_clear_pointer(&result->benchmarks, g_array_unref);
    result->benchmarks = candidate_benchmarks(as_built, bench);
    result->sizes = sizes_of(result, THE_WHOLE, &as_built->interval);
    g_array_set_size(result->benchmark_sizes,
                     result->placement_count ? result->benchmarks->len : 0);
    for (unsigned i = 0; i < result->benchmark_sizes->len; i++)
        *array_at(result->benchmark_sizes, Sizes, i) =
            sizes_of(result, (int)i, &array_at(result->benchmarks, BenchmarkRow, i)->interval);

    Gate *gate = &result->gate;
    *gate = (Gate){0};
    weigh_all(result);
    const char *unexplained = NULL;
    if (layouts && !result->placement_count) { /* layout could hide any loss, or be all of one */
        if (gate->is_regression)
            unexplained =
                "B is slower as built, in all or in a benchmark, and the cause is unknown";
        *gate = (Gate){.most_loss = NAN};
    }
    gate->most_loss = bench->results.has_dropped_benchmarks ? NAN : gate->most_loss;
    gate->is_decided = gate->is_regression || gate->most_loss <= bench->options.threshold;
    gate->why_unjudged = bench->state.interrupted        ? "it was interrupted"
                         : bench->results.has_fixed_time ? "a command runs for a fixed time"
                                                         : unexplained;
}
