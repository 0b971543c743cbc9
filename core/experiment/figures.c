/* The figures that commands report of themselves, kept by name so that two runs can be matched. */
#include "core/experiment/bench.h"

#include <math.h>

/* An empty loop takes a cycle or two, and one that was deleted leaves only the harness's noise. */
static const double EMPTY_NANOSECONDS = 0.55, DELETED_NANOSECONDS = 0.01;

static double judge_nanoseconds(const Bench *bench, const Figure *figure)
{
    if (figure->value < EMPTY_NANOSECONDS)
        warn(bench->results.warnings, "empty-benchmark",
             "%s takes at most a cycle or two, so it has probably been optimised to an empty loop. "
             "Make its work depend on data, and use the result.",
             figure->name);
    return figure->value < DELETED_NANOSECONDS ? 0 : figure->value;
}

void bench_note_figures(Bench *bench, const Harness *harness, const GArray *figures,
                        const GRegex *chosen, Outcome *outcome)
{
    if (harness)
        bench->results.harness = harness;
    double sum = 0;
    unsigned found = 0, positive = 0, index;
    array_each (Figure, figure, figures) {
        outcome->numbering += figure->is_numbered ? g_str_hash(figure->name) : 0;
        if (chosen && !g_regex_match(chosen, figure->name, 0, NULL))
            continue;
        /* A lone --metric match gets a fixed name, since two commands may label it differently. */
        const char *name = harness || figures->len > 1 ? figure->name : "match";
        if (!g_ptr_array_find_with_equal_func(bench->results.benchmarks, name, g_str_equal,
                                              &index)) {
            if ((index = bench->results.benchmarks->len) == MOST_BENCHMARKS) {
                bench->results.has_dropped_benchmarks = true;
                warn(bench->results.warnings, "too-many-benchmarks",
                     "Only the first %d figures are compared; --benchmark chooses others.",
                     MOST_BENCHMARKS);
                continue;
            }
            g_ptr_array_add(bench->results.benchmarks, g_strdup(name));
        }
        outcome->is_listed[index] = true;
        outcome->failures[index] = figure->has_failed;
        if (figure->why_missing && !figure->has_failed) {
            outcome->why_missing = figure->why_missing;
            warn(bench->results.warnings, "benchmark-not-read", "%s is not compared, since %s.",
                 name, figure->why_missing);
            continue;
        }
        if (figure->has_failed) {
            warn(bench->results.warnings, "benchmark-failed",
                 "%s reported an error in place of a time.", name);
            continue;
        }
        double value = harness && g_str_equal(harness->unit, "ns")
                           ? judge_nanoseconds(bench, figure)
                           : figure->value;
        bench->results.has_wall_figures |= !figure->is_cpu_time;
        found++;
        if (value > 0 && isfinite(value)) {
            outcome->figures[index] = value;
            outcome->steps[index] = (float)(figure->step / value);
            sum += log(value);
            positive++;
        }
    }
    outcome->metric = !found ? NAN : !positive ? 0 : exp(sum / positive);
}

const char *bench_lone_failure(const Bench *bench, const Outcome *outcome, const Outcome *other)
{
    for (unsigned i = 0; i < bench->results.benchmarks->len; i++)
        if (outcome->failures[i] && !other->failures[i])
            return bench->results.benchmarks->pdata[i];
    return NULL;
}
