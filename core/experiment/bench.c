#include "core/experiment/bench.h"

#include "core/base/text.h"

#include <math.h>

Bench bench_start(const BenchOperations *operations, const BenchOptions *options)
{
    return (Bench){
        .operations = operations,
        .options = *options,
        .state = {.budget = options->budget, .timeout = options->timeout},
        .results = {.benchmarks = g_ptr_array_new_with_free_func(g_free),
                    .warnings = warnings_new()},
    };
}

void bench_clear(Bench *bench)
{
    g_ptr_array_unref(bench->results.benchmarks);
    g_ptr_array_unref(bench->results.warnings);
}

void bench_tell(const Bench *bench, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (bench->options.tell)
        bench->options.tell(text);
}

void bench_foresee(const Bench *bench, double run_seconds, unsigned runs)
{
    enum {
        FEWEST_RUNS = 7
    };
    if (runs * run_seconds > bench->state.budget)
        bench_tell(bench,
                   "a run takes %.2g s, so the fewest runs will take about %.0f s whatever the "
                   "budget, and %g s will hardly decide; --budget %.0f should do",
                   run_seconds, ceil(FEWEST_RUNS * run_seconds), bench->state.budget,
                   ceil(2 * runs * run_seconds));
}

bool bench_ask_pairing(Bench *bench, bool has_files, GError **error)
{
    Pairing asked = bench->options.pairing;
    const char *obstacle = bench->options.has_server ? "two servers cannot listen at one address"
                           : bench->options.has_hooks || has_files
                               ? "each run has files or commands of its own"
                               : NULL;
    if (obstacle && asked == PAIRING_CONCURRENT)
        return fail(error, "--pairing concurrent cannot be used when %s", obstacle);
    if (!obstacle && asked == PAIRING_AUTO && bench_has_metric(bench))
        obstacle = "the figure may be wall time; if it is CPU time, use --pairing concurrent";
    bench->state.pairing = obstacle ? PAIRING_ALTERNATE : asked;
    bench->state.pairing_reason = obstacle ? obstacle : "--pairing asked for it";
    return true;
}

/*
 * Catches a run that waits for the disk; sleeping system calls are seen directly. The margin is
 * wide, so that noise cannot cross it.
 */
static bool mostly_waits(const Outcome *outcome)
{
    return outcome->seconds > 0.1 + 3 * (outcome->cpu_seconds + outcome->queued_seconds);
}

static bool observe(Bench *bench, const Program *program, Outcome *outcome, GError **error)
{
    const char *obstacle = NULL;
    /* A run that waits is observed again, since only the first may have had a cold page cache. */
    for (int look = 0; look < 2 && !obstacle && (!look || mostly_waits(outcome)); look++)
        if (!bench->operations->observe(bench, program, outcome, &obstacle, error))
            return false;
    if (!obstacle && mostly_waits(outcome))
        obstacle = "the command spends most of its time waiting";
    if (bench->results.harness && bench->results.has_wall_figures)
        obstacle = "the harness reports wall time";
    if (obstacle) {
        bench->state.pairing = PAIRING_ALTERNATE;
        bench->state.pairing_reason = obstacle;
    }
    return true;
}

/* Fails if the command's figure is wall time, which doubles when two runs share one CPU. */
static bool check_figure_is_cpu_time(Bench *bench, const Program *program, const Outcome *alone,
                                     GError **error)
{
    static const double MOST_RISE = 1.6;
    Outcome shared[2];
    for (int look = 0; look < 2; look++) {
        if (!bench->operations->run_pair(bench, (Program[]){*program, *program}, shared, error))
            return false;
        if (!(bench_cost(bench, shared) > MOST_RISE * bench_cost(bench, alone)))
            return true;
    }
    return fail(error,
                "--pairing concurrent cannot be used: the command's figure gets %.1f times "
                "as bad when it shares a CPU, so it is not CPU time",
                bench_cost(bench, shared) / bench_cost(bench, alone));
}

bool bench_choose_pairing(Bench *bench, const Program *programs, unsigned count, Outcome *outcomes,
                          GError **error)
{
    for (unsigned i = 0; i < count; i++)
        if (bench->state.pairing == PAIRING_AUTO
                ? !observe(bench, &programs[i], &outcomes[i], error)
                : !bench->operations->run(bench, &programs[i], &outcomes[i], error))
            return false;
    if (outcomes->may_miss_workers && !bench_has_metric(bench))
        warn(bench->results.warnings, "workers-not-counted",
             "perf events are refused here, so the server's CPU time leaves out any worker that "
             "ends without being waited for, as when SIGCHLD is ignored. For such a server, take "
             "the load's figure with --metric.");
    if (bench->state.pairing == PAIRING_AUTO) {
        bench->state.pairing = PAIRING_CONCURRENT;
        bench->state.pairing_reason =
            "a run had one busy thread, wrote no file and opened no socket";
    }
    return bench->state.pairing != PAIRING_CONCURRENT || !bench->results.has_wall_figures ||
           check_figure_is_cpu_time(bench, programs, outcomes, error);
}

void bench_make_room(Bench *bench, double seconds)
{
    static const double MOST_SECONDS = 600;
    double wanted = MIN(10 * ceil((bench_elapsed(bench) + seconds) / 10), MOST_SECONDS);
    if (!bench->options.is_budget_open || wanted <= bench->state.budget)
        return;
    bench->state.budget = wanted;
    bench_tell(bench,
               "this job needs about %.0f s in all; --budget sets another limit, and Ctrl-C "
               "keeps what is known",
               wanted);
}

double bench_cost(const Bench *bench, const Outcome *outcome)
{
    if (bench_has_metric(bench))
        return bench_higher_is_better(bench) ? 1 / outcome->metric : outcome->metric;
    return bench->state.pairing == PAIRING_CONCURRENT || bench->options.has_server
               ? outcome->cpu_seconds
               : outcome->seconds;
}

char *program_phrase(const Program *program)
{
    g_autofree char *words = text_shell_words(program->words),
                    *server = program->server ? text_shell_words(program->server) : NULL;
    return server ? g_strdup_printf("%s, driven by %s", server, words) : g_steal_pointer(&words);
}

const char *program_word_for(const Program *program, const char *path)
{
    g_autofree char *file = realpath(path, NULL);
    char **commands[] = {program->server, program->words};
    for (size_t i = 0; file && i < G_N_ELEMENTS(commands); i++)
        for (char **word = commands[i]; word && *word; word++) {
            g_autofree char *found = g_find_program_in_path(*word),
                            *real = found ? realpath(found, NULL) : NULL;
            if (g_strcmp0(real, file) == 0)
                return *word;
        }
    return NULL;
}

void program_name_modules(const Program *program, const Profile *profile)
{
    pointers_each (Module, module, profile->modules) {
        const char *word = module->image ? program_word_for(program, module->path) : NULL;
        if (word)
            module->name = module_keep(module, g_strdup(text_basename(word)));
    }
}

char *outcome_ending(const Outcome *outcome)
{
    if (outcome->lost_server && !outcome->timed_out)
        return g_strdup("lost its server");
    if (outcome->timed_out)
        return g_strdup_printf("was stopped after %.3g s by the timeout", outcome->seconds);
    if (outcome->signal)
        return g_strdup_printf("was killed by signal %d (%s)", outcome->signal,
                               g_strsignal(outcome->signal));
    return g_strdup_printf("exited with status %d", outcome->exit_status);
}

bool bench_check(const Bench *bench, const Program *program, const Outcome *outcome,
                 bool any_status, GError **error)
{
    g_autofree char *command = text_shell_words(program->words), *ending = outcome_ending(outcome);
    if (outcome->exit_status < 0 || (outcome->exit_status && !any_status))
        return fail(error, "%s %s%s%s; %s", command, ending, *outcome->last_words ? ": " : "",
                    outcome->last_words,
                    outcome->timed_out ? "raise --timeout" : "it must work on its own first");
    if (bench->options.has_choice && !bench_has_metric(bench))
        return fail(error,
                    "%s reports no benchmark that --benchmark matches; unless it is a known "
                    "harness, give --metric too",
                    command);
    if (bench->results.harness && outcome->metric == 0)
        return fail(error, "%s reports no time for %s: it was optimised to an empty loop", command,
                    bench->results.benchmarks->len == 1
                        ? (char *)bench->results.benchmarks->pdata[0]
                        : "any benchmark");
    if (bench->results.harness && isnan(outcome->metric) && outcome->why_missing)
        return fail(error, "%s reports no time for %s, since %s", command,
                    (char *)bench->results.benchmarks->pdata[bench->results.benchmarks->len - 1],
                    outcome->why_missing);
    if (bench->results.harness && isnan(outcome->metric))
        return fail(error, "%s reports no result of %s, or none that --benchmark matches", command,
                    bench->results.harness->name);
    if (bench_has_metric(bench) && !(outcome->metric > 0 && isfinite(outcome->metric)))
        return fail(error,
                    "--metric finds no positive number in the output of %s; its first group, or "
                    "else its whole match, must be one number such as 12.5",
                    command);
    return true;
}

Profile *bench_profile(Bench *bench, const Program *program, Outcome *outcome, GError **error)
{
    g_autoptr(Profile) profile = profile_new();
    if (!bench->operations->sample(bench, program, profile, outcome, error))
        return NULL;
    profile_finish(profile);
    return g_steal_pointer(&profile);
}

Method bench_method(const Bench *bench)
{
    bool concurrent = bench->state.pairing == PAIRING_CONCURRENT;
    return (Method){concurrent,
                    bench->state.pairing_reason,
                    bench_has_metric(bench)     ? TIMED_BY_METRIC
                    : bench->options.has_server ? TIMED_BY_SERVER_CPU_TIME
                    : concurrent                ? TIMED_BY_CPU_TIME
                                                : TIMED_BY_WALL_TIME,
                    bench->results.harness,
                    bench->options.threshold,
                    bench_elapsed(bench),
                    bench->results.runs};
}
