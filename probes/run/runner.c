#include "probes/run/runner.h"

#include "core/base/scratch.h"
#include "core/base/text.h"
#include "core/binary/elf/relocations.h"
#include "probes/host/host.h"
#include "probes/host/process.h"
#include "probes/run/bind_mount.h"
#include "probes/run/stretches.h"
#include "probes/run/timed_run.h"

#include <errno.h>
#include <sched.h>

/* High enough to place the time of a run that lasts a few hundredths of a second. */
enum {
    SAMPLING_HERTZ = 3989
};

typedef struct {
    Bench bench;
    const RunnerOptions *options;
    RunSettings settings;
    uint64_t started;
    Scratch *scratch;
    double run_seconds;  /* of the latest */
    bool reads_cpu_time; /* a run was seen to */
} Runner;

static bool note_failure(Runner *runner, GError **error)
{
    runner->bench.state.interrupted |= g_error_matches(*error, UOPSCOPE_ERROR, ERROR_INTERRUPTED);
    return false;
}

static bool run_untimed(Bench *bench, const Program *program, char **variables, GError **error)
{
    Runner *runner = (Runner *)bench;
    const RunSettings *own = &runner->settings;
    RunSettings plain = {
        own->signal_mask,    own->open_files,         -1,
        own->has_namespaces, .signals = own->signals, .is_hook = !program->stand_ins};
    g_auto(TimedRun) run = {0};
    if (!timed_run_prepare(&run, &plain, program, error))
        return false;
    for (; variables && *variables; variables += 2)
        run.environment = g_environ_setenv(run.environment, variables[0], variables[1], TRUE);
    return (timed_run_launch(&run, error) && timed_runs_complete(&run, 1, 0, error) &&
            bench_check(&(Bench){0}, program, &run.outcome, false, error)) ||
           note_failure(runner, error);
}

bool runner_run_hook(Bench *bench, const char *option, char **words, GError **error)
{
    if (!words || run_untimed(bench, &(Program){.words = words}, NULL, error))
        return true;
    g_prefix_error(error, "%s: ", option);
    return false;
}

/* Otherwise the command would drive some other server, and ours would only fail to listen. */
static bool check_nothing_serves(Runner *runner, GError **error)
{
    g_autoptr(GError) cause = NULL;
    if (runner_run_hook(&runner->bench, "--ready", runner->options->ready, &cause))
        return fail(error, "--ready succeeds before the server is started; stop the one that is "
                           "running, or give this one another address");
    if (!runner->bench.state.interrupted && cause->code != ERROR_COMMAND_NOT_FOUND)
        return true;
    g_propagate_error(error, g_steal_pointer(&cause));
    return false;
}

static bool begin_runs(Runner *runner, GError **error)
{
    Bench *bench = &runner->bench;
    if (!bench->state.told_of_overrun && !bench_has_time(bench, runner->run_seconds)) {
        bench->state.told_of_overrun = true;
        bench_tell(bench, "this will take longer than the budget, to make the runs that a result "
                          "needs; Ctrl-C keeps what is known");
    }
    return runner_run_hook(&runner->bench, "--prepare", runner->options->prepare, error) &&
           (!runner->options->ready || bench->results.runs || check_nothing_serves(runner, error));
}

static bool finish_runs(Runner *runner, TimedRun *runs, unsigned count, GError **error)
{
    for (TimedRun *run = runs; run < runs + count; run++) {
        timed_run_read_figures(run, &runner->bench);
        if (run->left_daemons)
            warn(runner->bench.results.warnings, "daemon-ended",
                 "The command left a daemon running, which was killed when that run ended. Start "
                 "one that should last beforehand.");
    }
    runner->run_seconds = runs->outcome.seconds;
    runner->bench.results.runs += count;
    if (runner->bench.options.show_progress)
        runner->bench.options.show_progress(&runner->bench);
    return runner_run_hook(&runner->bench, "--cleanup", runner->options->cleanup, error);
}

/* The runs are prepared, and are made at the same time. */
static bool make_runs(Runner *runner, TimedRun *runs, unsigned count, GError **error)
{
    if (!begin_runs(runner, error))
        return false;
    for (unsigned i = 0; i < count; i++)
        if (!runs[i].launch && !timed_run_launch(&runs[i], error))
            return false;
    if (!timed_runs_complete(runs, count, runner->bench.state.timeout * count, error))
        return note_failure(runner, error);
    return finish_runs(runner, runs, count, error);
}

static bool run_one(Bench *bench, const Program *program, Outcome *outcome, GError **error)
{
    Runner *runner = (Runner *)bench;
    g_auto(TimedRun) run = {0};
    bool ran = timed_run_prepare(&run, &runner->settings, program, error) &&
               make_runs(runner, &run, 1, error);
    *outcome = run.outcome;
    return ran;
}

static bool take_stretches(Bench *bench, const Program *program, uint8_t *shared, double seconds,
                           GPtrArray *stretches, Outcome *outcome, GError **error)
{
    Runner *runner = (Runner *)bench;
    g_auto(TimedRun) run = {0};
    /* Forked before the thread starts, which could be holding a lock that the child needs. */
    if (!timed_run_prepare(&run, &runner->settings, program, error) ||
        !timed_run_launch(&run, error))
        return false;
    StretchTaker *taker = stretch_taker_start(shared, seconds, stretches);
    bool ran = make_runs(runner, &run, 1, error);
    stretch_taker_stop(taker);
    *outcome = run.outcome;
    return ran;
}

static bool run_pair(Bench *bench, const Program programs[2], Outcome outcomes[2], GError **error)
{
    Runner *runner = (Runner *)bench;
    int first = g_random_boolean();
    if (bench->state.pairing != PAIRING_CONCURRENT)
        return run_one(bench, &programs[first], &outcomes[first], error) &&
               run_one(bench, &programs[!first], &outcomes[!first], error);

    /* Taking turns on one CPU every few milliseconds, both meet the same noise. */
    TimedRun runs[2] = {0};
    bool ran = timed_run_prepare(&runs[0], &runner->settings, &programs[first], error) &&
               timed_run_prepare(&runs[1], &runner->settings, &programs[!first], error);
    runs[0].cpu = runs[1].cpu = sched_getcpu();
    ran = ran && make_runs(runner, runs, 2, error);
    for (int i = 0; i < 2; i++) {
        outcomes[i ^ first] = runs[i].outcome;
        timed_run_clear(&runs[i]);
    }
    return ran;
}

static bool observe(Bench *bench, const Program *program, Outcome *outcome, const char **obstacle,
                    GError **error)
{
    Runner *runner = (Runner *)bench;
    g_auto(TimedRun) run = {0};
    if (!timed_run_prepare(&run, &runner->settings, program, error))
        return false;
    run.is_watched = true;
    if (!timed_run_launch(&run, error))
        return false;
    if (run.watch.listener < 0) {
        /* This child is never released: with nobody to answer its filter, its calls would fail. */
        *obstacle = "this machine does not let uopscope see what the command does";
        return run_one(bench, program, outcome, error);
    }
    bool is_restricted =
        process_forgoes_privileges(run.launch->pid) && !process_forgoes_privileges(getpid());
    if (!make_runs(runner, &run, 1, error))
        return false;
    *outcome = run.outcome;
    *obstacle = run.watch.side_effect;
    if (is_restricted && outcome->exit_status && !outcome->timed_out) {
        if (!run_one(bench, program, outcome, error))
            return false;
        if (outcome->exit_status != run.outcome.exit_status) {
            *obstacle = "the command fails when it is watched, as a set-user-ID program can";
            return true;
        }
    }
    runner->reads_cpu_time |= run.watch.reads_cpu_time;
    return true;
}

static bool hinder(Bench *bench, const Program *program, Hindrance how, Outcome *outcome,
                   GError **error)
{
    Runner *runner = (Runner *)bench;
    g_auto(TimedRun) run = {0};
    if (!timed_run_prepare(&run, &runner->settings, program, error))
        return false;
    run.hindrance = how;
    run.is_watched = run.watch.shows_wall_time = how == HINDRANCE_HALF && runner->reads_cpu_time;
    bool ran = make_runs(runner, &run, 1, error);
    *outcome = run.outcome;
    return ran;
}

static bool record_run(Runner *runner, TimedRun *run, RecorderOptions options, GError **error)
{
    options.duration = runner->bench.state.timeout;
    options.command = program_measured(run->program);
    options.setup = &run->setup;
    g_autoptr(Recorder) recorder = recorder_start(&options, error);
    if (!recorder || (run->program->server && !driver_start(run, recorder->launch->pid, error)))
        return false;
    bool written = recorder_run(recorder, error);
    Launch *launch = recorder->launch;
    run->outcome.seconds = recorder->sink.header->seconds;
    run->outcome.timed_out = !launch_has_ended(launch) && options.duration > 0 &&
                             run->outcome.seconds >= options.duration;
    /* The recorder takes a request to stop for itself, and may have passed it on. */
    bool stopped = launch->ended ? launch->signal == SIGINT || launch->signal == SIGTERM ||
                                       launch->signal == SIGHUP
                                 : !run->outcome.timed_out;
    timed_run_collect(run, launch);
    if (run->driver) /* which stops the server by a signal itself */
        stopped &= run->outcome.lost_server;
    if (written && stopped)
        g_set_error_literal(error, UOPSCOPE_ERROR, ERROR_INTERRUPTED, "interrupted");
    return written && !stopped && recorder_finish(recorder, error);
}

bool runner_record(Bench *bench, const Program *program, RecorderOptions options, Outcome *outcome,
                   GError **error)
{
    Runner *runner = (Runner *)bench;
    g_auto(TimedRun) run = {0};
    if (!begin_runs(runner, error) || !timed_run_prepare(&run, &runner->settings, program, error) ||
        !record_run(runner, &run, options, error))
        return note_failure(runner, error);
    bool finished = finish_runs(runner, &run, 1, error);
    *outcome = run.outcome;
    return finished;
}

static bool sample(Bench *bench, const Program *program, Profile *profile, Outcome *outcome,
                   GError **error)
{
    g_autofree char *path = g_build_filename(bench->directory, "run.data", NULL);
    RecorderOptions options = {.path = path,
                               .plan = {.frequency = host_sample_rate(SAMPLING_HERTZ),
                                        .branches = BRANCHES_OFF,
                                        .is_timer_only = bench->state.samples_by_timer}};
    g_autoptr(GPtrArray) copies = g_ptr_array_new();
    if (program->stand_ins)
        array_each (StandIn, stand_in, program->stand_ins)
            g_ptr_array_add(copies, stand_in->copy);
    return runner_record(bench, program, options, outcome, error) &&
           profile_read(profile, path, &(BinarySearch){.copies = copies}, error);
}

/* Without namespaces, only the command's own executable can be replaced, by running the copy. */
static bool can_stand_in(Bench *bench, char **words, const char *path, GError **error)
{
    Runner *runner = (Runner *)bench;
    const char *refusal = bind_mount_refusal(path);
    runner->settings.has_namespaces = !refusal;
    if (!refusal)
        return true;
    g_autofree char *found = g_find_program_in_path(words[0]),
                    *executable = found ? realpath(found, NULL) : NULL;
    g_autoptr(Image) image = image_open(path, NULL);
    if (g_strcmp0(executable, path) != 0 || (image && image_uses_origin(image)))
        return fail(error,
                    "a copy can replace %s only in a mount namespace, which is refused here "
                    "(%s); allow user namespaces or run as root",
                    text_basename(path), refusal);
    warn(bench->results.warnings, "no-namespaces",
         "Mount namespaces are refused here, so copies were run directly and saw another path in "
         "/proc/self/exe.");
    return true;
}

static double elapsed(const Bench *bench)
{
    return (double)(host_clock(CLOCK_MONOTONIC) - ((const Runner *)bench)->started) / SECOND;
}

static void find_input(Runner *runner)
{
    struct stat status = {0};
    fstat(STDIN_FILENO, &status);
    runner->settings.input_offset = S_ISREG(status.st_mode) ? lseek(STDIN_FILENO, 0, SEEK_CUR) : -1;
    if (S_ISFIFO(status.st_mode))
        warn(
            runner->bench.results.warnings, "input-not-replayed",
            "Standard input is a pipe, which cannot be replayed, so repeated runs had empty input. "
            "Redirect it from a file if the command reads it.");
}

Bench *runner_new(const RunnerOptions *options, GError **error)
{
    static const BenchOperations operations = {run_one,        run_pair,     observe,
                                               sample,         can_stand_in, elapsed,
                                               take_stretches, hinder,       run_untimed};
    BenchOptions asked = options->bench;
    asked.has_metric = options->metric != NULL;
    asked.has_choice = options->chosen != NULL;
    asked.has_hooks = options->prepare || options->cleanup;
    Runner *runner = g_new(Runner, 1);
    *runner = (Runner){
        .bench = bench_start(&operations, &asked),
        .options = options,
        .settings = {.metric = options->metric,
                     .check_files = options->check_files,
                     .chosen = options->chosen,
                     .ready = options->ready},
        .started = host_clock(CLOCK_MONOTONIC),
    };
    g_autoptr(Bench) bench = &runner->bench;
    if (!bench_ask_pairing(bench, options->check_files, error))
        return NULL;
    sigprocmask(SIG_SETMASK, NULL, &runner->settings.signal_mask);
    getrlimit(RLIMIT_NOFILE, &runner->settings.open_files);
    find_input(runner);
    runner->settings.signals = signals_new(error);
    runner->scratch = runner->settings.signals ? scratch_new(error) : NULL;
    if (!runner->scratch)
        return NULL;
    bench->directory = runner->scratch->path;
    runner->settings.results_folder = options->reads_harnesses ? bench->directory : NULL;
    return g_steal_pointer(&bench);
}

void runner_free(Bench *bench)
{
    Runner *runner = (Runner *)bench;
    if (!runner)
        return;
    scratch_free(runner->scratch);
    signals_free(runner->settings.signals);
    bench_clear(bench);
    g_free(runner);
}
