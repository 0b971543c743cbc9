/*
 * The runs of `scale`. Sizes never share a CPU: a short run would not meet a long one's noise.
 *
 * They run one at a time, in shuffled rounds.
 */
#include "core/jobs/scale/scale.h"
#include "core/recording/reader.h"

static const double SAMPLING_PART = 0.3;

enum {
    FEWEST_ROUNDS = 3,
    MOST_ROUNDS = 200,
    MOST_SAMPLING_ROUNDS = 10, /* when samples only name functions */
    MOST_REPEATS = 5,
};

typedef struct {
    Scale *scale;
    Bench *bench;
    double costs[2][MOST_SIZES]; /* seconds for a plain run, and for a sampled one */
} Measuring;

static double period_of(const Profile *profile)
{
    const Recording *recording = profile->recordings->pdata[0];
    pointers_each (RecordedEvent, event, recording->header->events)
        if (event->role == ROLE_TIMER && event->attr.freq)
            return 1 / (double)event->attr.sample_freq;
    return NAN;
}

static bool check_run(const Bench *bench, const SizeRuns *runs, Outcome outcome, GError **error)
{
    if (outcome.metric == 0 &&
        !bench_higher_is_better(bench)) /* folded work can round to nothing */
        outcome.metric = 1;
    return bench_check(bench, &runs->program, &outcome, false, error);
}

static bool run_size(Measuring *measuring, unsigned index, bool is_sampled, Outcome *outcome,
                     GError **error)
{
    Bench *bench = measuring->bench;
    SizeRuns *runs = &measuring->scale->runs[index];
    double before = bench_elapsed(bench);
    if (!(is_sampled
              ? bench->operations->sample(bench, &runs->program, runs->profile, outcome, error)
              : bench->operations->run(bench, &runs->program, outcome, error)) ||
        !check_run(bench, runs, *outcome, error))
        return false;
    measuring->costs[is_sampled][index] = bench_elapsed(bench) - before;
    if (is_sampled) {
        runs->sampled_runs++;
        runs->period = period_of(runs->profile);
    }
    return true;
}

static void keep_figures(Measuring *measuring, unsigned index, const Outcome *outcome)
{
    const Bench *bench = measuring->bench;
    SizeRuns *runs = &measuring->scale->runs[index];
    array_push(runs->seconds, double,
               measuring->scale->by_wall_time ? outcome->seconds : outcome->cpu_seconds);
    /* A rate is of elements, so the time for all of them is the size over it. */
    double elements = bench_higher_is_better(bench) ? measuring->scale->points[index].size : 1;
    if (bench_has_metric(bench))
        array_push(runs->metrics, double, bench_cost(bench, outcome) * elements);
}

/* One round: every size, the quick ones several times, because start-up must be known well. */
static GArray *plan_round(const Measuring *measuring, bool is_sampled, double *seconds)
{
    const double *costs = measuring->costs[is_sampled];
    unsigned count = measuring->scale->count;
    GArray *order = array_new(unsigned);
    *seconds = 0;
    for (unsigned i = 0; i < count; i++)
        for (int left = (int)CLAMP(costs[count - 1] / costs[i], 1, MOST_REPEATS); left > 0;
             left--) {
            g_array_append_val(order, i);
            *seconds += costs[i];
        }
    return order;
}

/* The number of rounds follows from the budget alone, never from how the figures look. */
static bool run_rounds(Measuring *measuring, bool is_sampled, bool is_judged, GError **error)
{
    Bench *bench = measuring->bench;
    double seconds;
    g_autoptr(GArray) order = plan_round(measuring, is_sampled, &seconds);
    double left = bench->state.budget - bench_elapsed(bench);
    double rounds = is_judged ? MIN(left / seconds, MOST_ROUNDS)
                              : MIN(SAMPLING_PART * left / seconds, MOST_SAMPLING_ROUNDS);
    for (unsigned done = 0;
         (is_judged && done < FEWEST_ROUNDS) || (done + 1 <= rounds && bench_has_time(bench, 0));
         done++)
        for (int waiting = (int)order->len; waiting > 0; waiting--) {
            unsigned *drawn = array_at(order, unsigned, g_random_int_range(0, waiting)),
                     index = *drawn;
            *drawn = g_array_index(order, unsigned, waiting - 1);
            g_array_index(order, unsigned, waiting - 1) = index;
            Outcome outcome;
            if (!run_size(measuring, index, is_sampled, &outcome, error))
                return false;
            if (is_judged)
                keep_figures(measuring, index, &outcome);
        }
    if (is_judged && rounds < FEWEST_ROUNDS)
        warn(bench->results.warnings, "small-budget",
             "A round of all sizes takes %.2g s, and the %d that a verdict needs overran the "
             "budget. Use smaller sizes, or raise --budget.",
             seconds, FEWEST_ROUNDS);
    return true;
}

/* CPU time counts all threads' work and ignores a busy machine, but it misses waiting. */
static bool warm_up(Measuring *measuring, GError **error)
{
    Bench *bench = measuring->bench;
    Scale *scale = measuring->scale;
    Outcome outcome = {0};
    for (unsigned i = 0; i < scale->count; i++)
        if (!run_size(measuring, i, false, &outcome, error))
            return false;
    bool waits = outcome.seconds > 0.05 + 8 * outcome.cpu_seconds;
    scale->by_wall_time = bench->state.pairing == PAIRING_ALTERNATE || waits;
    /* A metric's usual reason suggests --pairing concurrent, which scale refuses. */
    if (bench->state.pairing == PAIRING_AUTO || bench->options.has_metric)
        bench->state.pairing_reason = waits && !bench->options.has_metric
                                          ? "the command spends most of its time waiting"
                                          : "sizes never share a CPU";
    bench->state.pairing = PAIRING_ALTERNATE;
    return true;
}

static bool sample_each_size(Measuring *measuring, GError **error)
{
    Outcome outcome;
    for (unsigned i = 0; i < measuring->scale->count; i++)
        if (!run_size(measuring, i, true, &outcome, error))
            return false;
    return true;
}

bool scale_measure(Scale *scale, Bench *bench, GError **error)
{
    Measuring measuring = {.scale = scale, .bench = bench};
    /*
     * Samples are turned into seconds. The timer's period is fixed, but for cycles the kernel
     * starts at 1 and keeps adjusting it, which crowds the samples at the start of a run.
     */
    bench->state.samples_by_timer = true;
    if (!warm_up(&measuring, error))
        return false;
    if (scale->request->symbol)
        return sample_each_size(&measuring, error) && run_rounds(&measuring, true, true, error);

    /* If it was the command that failed, the timed runs will show that too. */
    g_autoptr(GError) cause = NULL;
    if (!sample_each_size(&measuring, &cause) || !run_rounds(&measuring, true, false, &cause)) {
        if (bench->state.interrupted) {
            g_propagate_error(error, g_steal_pointer(&cause));
            return false;
        }
        warn(bench->results.warnings, "not-sampled",
             "Sampling failed, so functions whose time grows may go unnamed: %s.", cause->message);
    }
    return run_rounds(&measuring, false, true, error);
}
