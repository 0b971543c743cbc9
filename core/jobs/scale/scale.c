#include "core/jobs/scale/scale.h"

/* Bounds that hold for every x86-64 core: its clock, and two 64-byte loads of 1-byte elements. */
static const double FASTEST_HERTZ = 6.5e9, MOST_ELEMENTS_PER_CYCLE = 128;

static Scale *scale_new(const ScaleRequest *request)
{
    Scale *scale = g_new(Scale, 1);
    *scale = (Scale){.request = request,
                     .command = g_strjoinv(" ", request->words),
                     .count = request->sizes->len,
                     .elements_per_cycle = NAN,
                     .functions = array_new(GrowingFunction),
                     .suspects = array_new(Suspect),
                     .explanation = g_string_new(NULL),
                     .warnings = warnings_new()};
    for (unsigned i = 0; i < scale->count; i++) {
        uint64_t size = g_array_index(request->sizes, uint64_t, i);
        scale->points[i].size = (double)size;
        scale->runs[i] = (SizeRuns){.program = {.words = sizes_substitute(request->words, size)},
                                    .seconds = array_new(double),
                                    .metrics = array_new(double),
                                    .profile = profile_new()};
    }
    return scale;
}

void scale_free(Scale *scale)
{
    if (!scale)
        return;
    for (SizeRuns *runs = scale->runs; runs < scale->runs + scale->count; runs++) {
        g_strfreev(runs->program.words);
        g_array_unref(runs->seconds);
        g_array_unref(runs->metrics);
        profile_free(runs->profile);
    }
    g_array_unref(scale->functions);
    g_array_unref(scale->suspects);
    g_string_free(scale->explanation, TRUE);
    g_ptr_array_unref(scale->warnings);
    g_free(scale->command);
    g_free(scale);
}

/* A program whose work was all removed may never be sampled, and its code is still needed. */
static Module *finish_profiles(Scale *scale)
{
    SizeRuns *largest = scale_largest(scale);
    g_autofree char *path = g_find_program_in_path(largest->program.words[0]);
    Image *image = path ? image_open(path, NULL) : NULL;
    Module *executable = image ? profile_add_image(largest->profile, image) : NULL;
    for (unsigned i = 0; i < scale->count; i++)
        profile_finish(scale->runs[i].profile);
    return executable;
}

/* Counting samples has an error of its own, on top of how much the runs vary. */
static Estimate time_in_symbol(const SizeRuns *runs, const char *symbol)
{
    Estimate whole = estimate_of(runs->seconds),
             time = estimate_of_samples(samples_in_symbol(runs->profile, symbol),
                                        runs->sampled_runs, runs->period);
    double variation = time.value * (whole.high / whole.value - 1);
    return (Estimate){time.value, fmax(time.value - hypot(time.value - time.low, variation), 0),
                      time.value + hypot(time.high - time.value, variation)};
}

/* No samples show that a function was folded only if its code shows it too. */
static bool check_symbol(Scale *scale, GError **error)
{
    const char *symbol = scale->request->symbol;
    for (unsigned i = 0; i < scale->count; i++)
        if (scale->points[i].time.value > 0)
            return true;
    Module *module;
    const Code *code = code_of_symbol(scale_largest(scale)->profile, symbol, &module);
    if (!code)
        return fail(error,
                    "no function matches '%s', and no sample fell in an inlined copy of it; if it "
                    "was inlined and folded away, mark it noinline",
                    symbol);
    if (scale->growth.verdict == GROWTH_FLAT && code->loops->len)
        scale->growth = (Growth){GROWTH_INCONCLUSIVE, NO_ESTIMATE, NAN,
                                 "The function has a loop but was never sampled: it is not called, "
                                 "is too quick, or only an inlined copy of it runs.",
                                 0};
    return true;
}

static void check_possible(Scale *scale)
{
    GrowthPoint ends[2] = {scale->points[0], scale->points[scale->count - 1]};
    if (scale->kind == FIGURE_OF_HARNESS) { /* its unit is unknown, but the clock's is not */
        ends[0].time = estimate_of(scale->runs[0].seconds);
        ends[1].time = estimate_of(scale_largest(scale)->seconds);
    }
    double rate = 1 / (growth_most_per_element(&ends[0], &ends[1]) * FASTEST_HERTZ);
    if (!(rate > MOST_ELEMENTS_PER_CYCLE) || (scale->growth.doubt && scale->request->symbol))
        return;
    scale->elements_per_cycle = rate;
    warn(scale->warnings, "impossible-rate",
         "Impossible: that is at least %.0f elements per cycle, even at %g GHz, and no core loads "
         "more than %.0f bytes per cycle. The elements are not each being processed.",
         rate, FASTEST_HERTZ / 1e9, MOST_ELEMENTS_PER_CYCLE);
}

static void fit(Scale *scale)
{
    for (unsigned i = 0; i < scale->count; i++) {
        const SizeRuns *runs = &scale->runs[i];
        scale->points[i].time =
            scale->kind == FIGURE_OF_FUNCTION
                ? time_in_symbol(runs, scale->request->symbol)
                : estimate_of(scale->kind == FIGURE_OF_HARNESS ? runs->metrics : runs->seconds);
    }
    scale->growth = growth_fit(scale->points, scale->count, scale->kind);
    if (scale->kind != FIGURE_OF_HARNESS || scale->points[scale->count - 1].time.value > 0)
        return;
    /* A harness that prints 0 may only be rounding. The clock can still show that nothing grows. */
    GrowthPoint ends[2] = {
        {.size = scale->points[0].size, .time = estimate_of(scale->runs[0].seconds)},
        {.size = scale->points[scale->count - 1].size,
         .time = estimate_of(scale_largest(scale)->seconds)}};
    if (growth_fit(ends, 2, FIGURE_OF_COMMAND).verdict == GROWTH_FLAT)
        scale->growth = (Growth){GROWTH_FLAT, NO_ESTIMATE, NAN, NULL, 0};
}

Scale *scale_run(Bench *bench, const ScaleRequest *request, GError **error)
{
    g_autoptr(Scale) scale = scale_new(request);
    if (!scale_measure(scale, bench, error))
        return NULL;
    scale->kind = request->symbol           ? FIGURE_OF_FUNCTION
                  : bench_has_metric(bench) ? FIGURE_OF_HARNESS
                                            : FIGURE_OF_COMMAND;
    if (bench->results.benchmarks->len > 1)
        warn(scale->warnings, "several-benchmarks",
             "The command reports %u figures, and their geometric mean is judged; --benchmark "
             "chooses among them.",
             bench->results.benchmarks->len);
    Module *executable = finish_profiles(scale);
    fit(scale);
    if (request->symbol && !check_symbol(scale, error))
        return NULL;
    if (!bench->results.harness) /* which runs for a fixed time */
        check_possible(scale);
    scale_find_growing(scale);
    scale_explain(scale, executable);
    scale->method = bench_method(bench);
    if (request->symbol || (!bench_has_metric(bench) && !scale->by_wall_time))
        scale->method.figure = TIMED_BY_CPU_TIME;
    warnings_add_all(scale->warnings, bench->results.warnings);
    if (request->symbol && scale_largest(scale)->profile->ratios_distorted)
        warn(scale->warnings, "lost-samples",
             "Samples were lost or throttled, so the function's times may be too low.");
    return g_steal_pointer(&scale);
}
