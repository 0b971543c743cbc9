/*
 * The swept runs: a fresh copy and a fresh deal for each, and the slices that they leave.
 *
 * A slice is about 100 us of one function's work on one thread, timed with rdtsc after a warm-up of
 * a quarter as much. The second swept run repeats the slices of the first, so that differences in
 * their work cancel.
 */
#include "core/jobs/sweep/sweep.h"

#include "core/experiment/shared_file.h"
#include "core/experiment/variant.h"
#include "core/stats/slices.h"

#include <math.h>
#include <x86intrin.h>

static const double SLICE_SECONDS = 100e-6, TIMER_SECONDS = 200e-6;

/*
 * A swept run with less than these parts of the first run's CPU time did other work, surely or
 * perhaps. A better placement alone can halve the time.
 */
static const double REFUSED_WORK = 0.3, DOUBTFUL_WORK = 0.6;

enum {
    SPARSE_SLICES = 1000, /* with fewer in a run, and long ones, it is worth ticking more often */
    MOST_RUNS = 16,
    LONG_SLICE = 4 /* a slice is long at this multiple of the intended length */
};

/* One function as it is being swept. */
typedef struct {
    Sweep *sweep;
    SweptFunction plan;
    TickLevel level;
    GPtrArray *runs;           /* GArray of Slice; the second of each two replays the first */
    double cycles, all_cycles; /* spent in its slices; and in all of the runs that gave those */
} Subject;

typedef struct {
    const Study *study;
    Reference *reference;
    GArray *subjects;
    GRand *random;
    double hertz;   /* the rate of the time-stamp counter */
    double stretch; /* lengthens slices, so that a long run does not use them all up */
    bool has_threads;
    GArray *outcomes;
} SweepJob;

/* One module's copy for one run. */
typedef struct {
    GPtrArray *subjects;
    SharedFile shared;
} Copied;

static void subject_clear(void *data)
{
    Subject *subject = data;
    g_array_unref(subject->plan.order);
    g_array_unref(subject->plan.hot_blocks);
    g_ptr_array_unref(subject->plan.tick_places);
    g_array_unref(subject->plan.interrupted_loop);
    g_ptr_array_unref(subject->runs);
}

static void copied_clear(void *data)
{
    g_ptr_array_unref(((Copied *)data)->subjects);
    shared_file_clear(&((Copied *)data)->shared);
}

static double time_stamp_hertz(void)
{
    int64_t start = g_get_monotonic_time();
    uint64_t cycles = __rdtsc();
    g_usleep(2000);
    return (double)(__rdtsc() - cycles) / (double)(g_get_monotonic_time() - start) * G_USEC_PER_SEC;
}

static void shuffle(GArray *order, unsigned count, GRand *random)
{
    g_array_set_size(order, count);
    for (unsigned i = 0; i < count; i++) {
        unsigned other = (unsigned)g_rand_int_range(random, 0, (int)i + 1);
        g_array_index(order, unsigned, i) = g_array_index(order, unsigned, other);
        g_array_index(order, unsigned, other) = i;
    }
}

static Slice *slices_of(const Subject *subject, const SharedFile *shared)
{
    return (Slice *)(void *)(shared->bytes + subject->plan.slices_offset + SLICES_AT);
}

/* Assigns placements to slices in shuffled rounds, so that drift affects all placements alike. */
static void deal(const SweepJob *job, const Subject *subject, Slice *slices)
{
    g_autoptr(GArray) round = array_new(unsigned);
    unsigned count = subject->sweep->placements->len;
    const GArray *replayed = subject->runs->len % 2 && !subject->plan.interrupted_loop->len
                                 ? subject->runs->pdata[subject->runs->len - 1]
                                 : NULL;
    for (unsigned i = 0; i < MOST_SLICES; i++) {
        if (i % count == 0)
            shuffle(round, count, job->random);
        slices[i].placement = g_array_index(round, unsigned, i % count);
        slices[i].ticks = replayed && i < replayed->len ? array_at(replayed, Slice, i)->ticks : 0;
    }
}

static bool write_copy(const SweepJob *job, Variant *variant, Copied *copied, GError **error)
{
    Module *module = ((Subject *)copied->subjects->pdata[0])->sweep->entry.module;
    Survey *survey = reference_survey(job->reference, module, error);
    const char *path = survey ? variant_add_copy(variant, module, error) : NULL;
    if (!path)
        return false;
    g_autofree char *shared = g_strconcat(path, ".slices", NULL);
    g_autoptr(GArray) functions = array_new(SweptFunction);
    pointers_each (Subject, subject, copied->subjects) {
        shuffle(subject->plan.order, subject->sweep->placements->len, job->random);
        g_array_append_val(functions, subject->plan);
    }
    SweptCopy plan = {shared,
                      functions,
                      job->has_threads,
                      (uint64_t)(SLICE_SECONDS * job->stretch * job->hertz),
                      (uint64_t)(TIMER_SECONDS * job->stretch * 1e9),
                      0};
    bool is_written = rewrite_swept(survey, &plan, path, error) &&
                      variant_check_runnable(path, error) &&
                      shared_file_create(&copied->shared, shared, plan.shared_size, error);
    for (unsigned i = 0; i < functions->len; i++) {
        Subject *subject = copied->subjects->pdata[i];
        subject->plan = *array_at(functions, SweptFunction, i);
        if (subject->plan.obstacle.kind)
            sweep_refuse(subject->sweep, obstacle_phrase(subject->plan.obstacle));
        else if (is_written)
            deal(job, subject, slices_of(subject, &copied->shared));
    }
    if (!is_written)
        g_array_set_size(variant->program.stand_ins, variant->program.stand_ins->len - 1);
    return is_written;
}

static void refuse_all(GPtrArray *subjects, const char *reason)
{
    pointers_each (Subject, subject, subjects)
        if (!subject->sweep->reason)
            sweep_refuse(subject->sweep, g_strdup(reason));
}

static void refuse_the_rest(const SweepJob *job, const char *reason)
{
    array_each (Subject, subject, job->subjects)
        if (!subject->sweep->reason)
            sweep_refuse(subject->sweep, g_strdup(reason));
}

static GArray *write_copies(const SweepJob *job, Variant *variant)
{
    GArray *copies = array_new(Copied);
    g_array_set_clear_func(copies, copied_clear);
    pointers_each (Module, module, job->study->profile->modules) {
        Copied copied = {g_ptr_array_new(), {0}};
        array_each (Subject, subject, job->subjects)
            if (subject->sweep->entry.module == module && !subject->sweep->reason)
                g_ptr_array_add(copied.subjects, subject);
        g_autoptr(GError) refusal = NULL;
        if (copied.subjects->len && write_copy(job, variant, &copied, &refusal)) {
            g_array_append_val(copies, copied);
            continue;
        }
        refuse_all(copied.subjects, refusal ? refusal->message : NULL);
        copied_clear(&copied);
    }
    return copies;
}

static void take_slices(const SweepJob *job, Subject *subject, const SharedFile *shared,
                        const Outcome *outcome)
{
    uint64_t begun = (uint32_t)load_u64(shared->bytes + subject->plan.slices_offset, 0);
    GArray *slices = g_array_append_vals(array_new(Slice), slices_of(subject, shared),
                                         (unsigned)MIN(begun, MOST_SLICES));
    g_ptr_array_add(subject->runs, slices);
    double ticks = 0, warming = 0;
    array_each (Slice, slice, slices) {
        ticks += slice->cycles ? 1 : 0;
        warming += slice->cycles && slice->ticks ? floor(slice->ticks / 4.0) / slice->ticks : 0;
    }
    subject->cycles += ticks > 0 ? slices_cycles(slices) * (1 + warming / ticks) : 0;
    subject->all_cycles += outcome->cpu_seconds * job->hertz;
}

/* After the first run, adds more ticks if the function's slices came out too few and too long. */
static void review_ticks(const SweepJob *job, Subject *subject)
{
    const GArray *slices = subject->runs->pdata[0];
    double wanted = SLICE_SECONDS * job->stretch * job->hertz;
    /* Calls that are few and long leave a few slices, and so does too little work. */
    double seconds = subject->sweep->share * subject->all_cycles / job->hertz;
    if (subject->runs->len > 1 || subject->level == TICKS_ANYHOW || slices->len >= SPARSE_SLICES ||
        seconds * job->hertz < LONG_SLICE * wanted * slices->len)
        return;
    subject->level = TICKS_ANYHOW;
    if (!slices->len) {
        sweep_refuse(subject->sweep,
                     g_strdup("its copy never ran, or could not open its file of timings"));
    } else if (ticks_plan(subject->sweep->entry, TICKS_ANYHOW, &subject->plan)) {
        g_ptr_array_set_size(subject->runs, 0);
        subject->cycles = subject->all_cycles = 0;
    } else if (slices->len < 2 * subject->sweep->placements->len) {
        sweep_refuse(subject->sweep,
                     g_strdup("it stays in a short loop with no counter, which a probe "
                              "would change too much"));
    } else {
        ticks_plan(subject->sweep->entry, TICKS_APART, &subject->plan);
    }
}

/* Splits the slices into two halves by run. An odd last run is split round by round. */
static void halve(const Subject *subject, GArray *halves[2])
{
    const GPtrArray *runs = subject->runs;
    for (unsigned i = 0; i < runs->len; i++) {
        const GArray *run = runs->pdata[i];
        bool is_alone = i + 1 == runs->len && runs->len % 2;
        for (unsigned k = 0; k < run->len; k++)
            g_array_append_vals(halves[(is_alone ? k / subject->sweep->placements->len : i) % 2],
                                array_at(run, Slice, k), 1);
        for (int half = 0; half < 2 && i % 2; half++)
            g_array_set_size(halves[half], MAX(halves[0]->len, halves[1]->len));
    }
}

static bool estimate(const Subject *subject)
{
    Sweep *sweep = subject->sweep;
    g_autoptr(GArray) first = array_new(Slice), second = array_new(Slice);
    halve(subject, (GArray *[]){first, second});
    sweep->slices = 0;
    pointers_each (GArray, run, subject->runs)
        array_each (Slice, slice, run)
            sweep->slices += slice->cycles && slice->ticks;
    sweep->is_interrupted = subject->plan.interrupted_loop->len;
    sweep->cover = sweep->is_interrupted     ? sweep->share * subject->plan.loop_share
                   : subject->all_cycles > 0 ? subject->cycles / subject->all_cycles
                                             : 0;
    return sweep->cover > 0 &&
           slices_estimate((const GArray *[]){first, second}, sweep->placements->len,
                           (double *[]){sweep->costs[0], sweep->costs[1]});
}

static bool is_decided(const SweepJob *job)
{
    double threshold = job->reference->bench->options.threshold;
    array_each (Subject, subject, job->subjects) {
        const Sweep *sweep = subject->sweep;
        if (sweep->reason)
            continue;
        if (!estimate(subject))
            return false;
        /* The bound is the highest of many intervals, so noise alone keeps it above the threshold.
         */
        if (!sweep_shows_gain(sweep, sweep_choose(sweep), FROM_FRESH_SLICES) &&
            sweep_bound(sweep, 1) > 1 + 2 * threshold)
            return false;
    }
    return true;
}

/*
 * Compares the copy's output with the original's. There is no spare run of the original, so three
 * different outputs are taken to mean that it varies by itself.
 */
static char *compare_outputs(const SweepJob *job)
{
    const char *expected = job->reference->outcome.digests[OUTPUT_STANDARD],
               *first = array_at(job->outcomes, Outcome, 0)->digests[OUTPUT_STANDARD],
               *last = array_at(job->outcomes, Outcome, job->outcomes->len - 1)
                           ->digests[OUTPUT_STANDARD];
    if (g_str_equal(first, expected) && g_str_equal(last, expected))
        return NULL;
    if (g_str_equal(first, last) || g_str_equal(first, expected) || g_str_equal(last, expected))
        return g_strdup("the copy's standard output differs from the original's");
    warn(job->reference->bench->results.warnings, "output-varies",
         "The command's standard output varies from run to run, so copies were not checked against "
         "it; their exit status was.");
    return NULL;
}

static char *find_objection(const SweepJob *job, const Outcome *outcome, bool may_run_again)
{
    const Outcome *first = &job->reference->outcome;
    g_autofree char *ending = outcome_ending(outcome);
    const char *remedy =
        warnings_find(job->reference->bench->results.warnings, "input-not-replayed")
            ? "if it reads standard input, redirect that from a file"
            : "--prepare can make each run start alike";
    if (!outcomes_end_alike(outcome, first))
        return g_strdup_printf("the copy %s, unlike the original%s%s", ending,
                               outcome->signal ? "" : "; ", outcome->signal ? "" : remedy);
    if (outcome_did_less(outcome, first, REFUSED_WORK))
        return g_strdup_printf("the swept run took %.2g s of CPU time and the first %.2g s, so it "
                               "did other work; %s",
                               outcome->cpu_seconds, first->cpu_seconds, remedy);
    return may_run_again ? reference_objection(job->reference, outcome) : NULL;
}

/* False if there was nothing to run, or no run could be made. */
static bool run_once(const SweepJob *job, bool may_run_again, GError **error)
{
    Bench *bench = job->reference->bench;
    Variant *variant = variant_new(job->reference, NULL, 0);
    g_autoptr(GArray) copies = write_copies(job, variant);
    Outcome outcome;
    bool has_run = copies->len && bench->operations->run(bench, &variant->program, &outcome, error);
    array_each (StandIn, stand_in, variant->program.stand_ins) {
        g_autofree char *shared = g_strconcat(stand_in->copy, ".slices", NULL);
        unlink(stand_in->copy);
        unlink(shared);
    }
    if (!has_run)
        return false;
    g_array_append_val(job->outcomes, outcome);
    g_autofree char *objection = find_objection(job, &outcome, may_run_again);
    if (objection)
        refuse_the_rest(job, objection);
    array_each (Copied, copied, copies)
        pointers_each (Subject, subject, copied->subjects)
            if (!subject->sweep->reason) {
                take_slices(job, subject, &copied->shared, &outcome);
                review_ticks(job, subject);
            }
    return true;
}

static void add_subjects(const SweepJob *job, GPtrArray *sweeps)
{
    g_array_set_clear_func(job->subjects, subject_clear);
    pointers_each (Sweep, sweep, sweeps) {
        if (sweep->reason)
            continue;
        Subject subject = {sweep,
                           {sweep->entry.address, sweep->placements, array_new(unsigned),
                            array_new(uint64_t),
                            g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref),
                            .interrupted_loop = array_new(uint64_t)},
                           .runs = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref)};
        ticks_plan(sweep->entry, TICKS_APART, &subject.plan);
        g_array_append_val(job->subjects, subject);
    }
}

static void conclude(const SweepJob *job)
{
    double least = INFINITY, most = 0, first = job->reference->outcome.cpu_seconds;
    array_each (Outcome, outcome, job->outcomes) {
        least = MIN(least, outcome->cpu_seconds);
        most = MAX(most, outcome->cpu_seconds);
    }
    if (most > REFUSED_WORK * first && most < DOUBTFUL_WORK * first)
        warn(
            job->reference->bench->results.warnings, "swept-run-differs",
            "The swept runs took at most %.2g s of CPU time and the first %.2g s, so they may have "
            "done other work; --prepare can make each run start alike.",
            most, first);
    array_each (Subject, subject, job->subjects)
        subject->sweep->slowdown = most > 0 && first > 0 ? least / first : 1;
    array_each (Subject, subject, job->subjects)
        if (!subject->sweep->reason && !estimate(subject))
            sweep_refuse(
                subject->sweep,
                job->reference->bench->state.interrupted ? g_strdup("the sweep was interrupted")
                : subject->plan.interrupted_loop->len && !subject->sweep->slices
                    ? g_strdup("its loop must be interrupted with SIGURG, which the "
                               "program uses or blocks")
                    : g_strdup_printf("its %u timings were too few for %u alignments; give "
                                      "the command more work",
                                      subject->sweep->slices, subject->sweep->placements->len));
}

bool sweeps_run(GPtrArray *sweeps, const Study *study, Reference *reference, double deadline,
                GError **error)
{
    Bench *bench = reference->bench;
    g_autoptr(GArray) subjects = array_new(Subject), outcomes = array_new(Outcome);
    g_autoptr(GRand) random = g_rand_new();
    double busy = MAX(reference->outcome.cpu_seconds, reference->outcome.seconds);
    SweepJob job = {study,
                    reference,
                    subjects,
                    random,
                    time_stamp_hertz(),
                    MAX(1, 2 * busy / (SLICE_SECONDS * MOST_SLICES)),
                    .outcomes = outcomes};
    pointers_each (Recording, recording, study->profile->recordings)
        job.has_threads |= recording->totals.threads != 0;
    add_subjects(&job, sweeps);
    g_autoptr(GError) failure = NULL;
    double started = bench_elapsed(bench);
    while (run_once(&job, deadline > 0, &failure) &&
           (outcomes->len < 2 ||
            (bench_elapsed(bench) + (bench_elapsed(bench) - started) / outcomes->len < deadline &&
             outcomes->len < MOST_RUNS && !is_decided(&job))))
        continue;
    if (failure && !bench->state.interrupted) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return false;
    }
    g_autofree char *objection = deadline == 0 && outcomes->len ? compare_outputs(&job) : NULL;
    if (objection)
        refuse_the_rest(&job, objection);
    conclude(&job);
    return true;
}
