#include "cmd/timing.h"

#include "cmd/destination.h"

enum {
    DEFAULT_BUDGET = 30,
    BAR_COLUMNS = 30
};

static bool bar_is_shown;

void timing_init(Timing *timing)
{
    *timing =
        (Timing){.options =
                     {
                         {"budget", 0, 0, G_OPTION_ARG_FILENAME, &timing->budget,
                          "Time to spend in all (default 30, or what try needs)", "SECONDS"},
                         {"timeout", 0, 0, G_OPTION_ARG_FILENAME, &timing->timeout,
                          "Stop a run that takes longer", "SECONDS"},
                         {"threshold", 0, 0, G_OPTION_ARG_FILENAME, &timing->threshold,
                          "The least difference that matters (default 1)", "PERCENT"},
                         {"pairing", 0, 0, G_OPTION_ARG_FILENAME, &timing->pairing,
                          "auto (default), alternate or concurrent", "HOW"},
                         {"prepare", 0, 0, G_OPTION_ARG_FILENAME, &timing->prepare,
                          "Run this before each run, untimed", "COMMAND"},
                         {"cleanup", 0, 0, G_OPTION_ARG_FILENAME, &timing->cleanup,
                          "Run this after each run, untimed", "COMMAND"},
                         {"metric", 0, 0, G_OPTION_ARG_FILENAME, &timing->metric,
                          "Compare a number from the command's output, not its time", "REGEX"},
                         {"higher-is-better", 0, 0, G_OPTION_ARG_NONE, &timing->higher_is_better,
                          "The metric is a rate, not a time", NULL},
                         {"benchmark", 0, 0, G_OPTION_ARG_FILENAME, &timing->benchmark,
                          "Take only the benchmarks whose names match", "REGEX"},
                     },
                 .pair_options =
                     {
                         {"precision", 0, 0, G_OPTION_ARG_FILENAME, &timing->precision,
                          "Run until the interval is this narrow each way", "PERCENT"},
                         {"server", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &timing->servers,
                          "Measure this server, which the command only drives", "COMMAND"},
                         {"ready", 0, 0, G_OPTION_ARG_FILENAME, &timing->ready,
                          "Succeeds once the server can be driven", "COMMAND"},
                     },
                 .runner.reads_harnesses = true};
}

void timing_clear(Timing *timing)
{
    timing_stop();
    runner_free(timing->bench);
    char *texts[] = {timing->budget,    timing->timeout, timing->threshold, timing->pairing,
                     timing->prepare,   timing->cleanup, timing->metric,    timing->benchmark,
                     timing->precision, timing->ready};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
    g_strfreev(timing->servers);
    g_strfreev(timing->server_words[0]);
    g_strfreev(timing->server_words[1]);
    g_strfreev(timing->runner.ready);
    g_clear_pointer(&timing->runner.chosen, g_regex_unref);
    g_strfreev(timing->runner.prepare);
    g_strfreev(timing->runner.cleanup);
    g_strfreev(timing->runner.check_files);
    g_clear_pointer(&timing->runner.metric, g_regex_unref);
}

/*
 * Whether a word looks like a shell glob. An option's value does not count, since the program
 * matches that itself.
 */
static bool is_file_pattern(const char *word)
{
    return strchr(word, '*') && *word != '-' && !strchr(word, '=') && !strstr(word, ".*");
}

GStrv timing_split(const char *what, const char *text, GError **error)
{
    GStrv words = NULL;
    g_autoptr(GError) cause = NULL;
    if (!g_shell_parse_argv(text, NULL, &words, &cause))
        return fail_null(error, "%s is not a command: %s", what, cause->message);
    for (char **word = words; *word; word++)
        if ((g_strv_contains((const char *[]){"|", "&&", "||", ";", ">", ">>", "<", NULL}, *word) ||
             is_file_pattern(*word)) &&
            g_regex_match_simple("^[^'\"\\\\]*$", text, G_REGEX_RAW, 0)) {
            (void)fail(error, "%s holds '%s', but no shell runs it; write sh -c '...'", what,
                       *word);
            g_strfreev(words);
            return NULL;
        }
    if (!destination_spare_command(words, error))
        g_clear_pointer(&words, g_strfreev);
    return words;
}

static bool parse_pairing(const char *name, Pairing *pairing, GError **error)
{
    static const char *const names[] = {[PAIRING_AUTO] = "auto",
                                        [PAIRING_ALTERNATE] = "alternate",
                                        [PAIRING_CONCURRENT] = "concurrent"};
    for (*pairing = 0; *pairing < G_N_ELEMENTS(names); ++*pairing)
        if (!name || g_str_equal(name, names[*pairing]))
            return true;
    return fail(error, "--pairing is auto, alternate or concurrent, not '%s'", name);
}

static bool parse_metric(const Timing *timing, RunnerOptions *options, GError **error)
{
    options->bench.higher_is_better = timing->higher_is_better;
    options->reads_harnesses &= !timing->metric;
    if (timing->benchmark && !(options->chosen = g_regex_new(timing->benchmark, 0, 0, error))) {
        g_prefix_error(error, "--benchmark: ");
        return false;
    }
    if (!timing->metric)
        return !timing->higher_is_better || fail(error, "--higher-is-better needs --metric");
    options->metric = g_regex_new(timing->metric, G_REGEX_MULTILINE, 0, error);
    g_prefix_error(error, "--metric: ");
    return options->metric != NULL;
}

static bool parse_servers(Timing *timing, GError **error)
{
    unsigned count = timing->servers ? g_strv_length(timing->servers) : 0;
    timing->runner.bench.has_server = count;
    if (count > 2)
        return fail(error, "give --server at most once for each side");
    if (timing->ready && !count)
        return fail(error, "--ready needs --server");
    for (unsigned side = 0; count && side < 2; side++)
        if (!(timing->server_words[side] =
                  timing_split("--server", timing->servers[side % count], error)))
            return false;
    return !timing->ready || (timing->runner.ready = timing_split("--ready", timing->ready, error));
}

static void show_progress(const Bench *bench)
{
    double elapsed = bench_elapsed(bench);
    int filled = (int)(BAR_COLUMNS * MIN(elapsed / bench->state.budget, 1));
    fprintf(stderr, "\r[%-*.*s] %.0f of %.0f s, %u runs\033[K", BAR_COLUMNS, filled,
            "##############################", elapsed, bench->state.budget, bench->results.runs);
    bar_is_shown = true;
}

void timing_stop(void)
{
    if (bar_is_shown)
        fputs("\r\033[K", stderr);
    bar_is_shown = false;
}

static void tell(const char *text)
{
    timing_stop();
    command_note("%s", text);
}

bool timing_parse_commands(Timing *timing, GError **error)
{
    RunnerOptions *options = &timing->runner;
    options->bench.tell = tell;
    return parse_servers(timing, error) &&
           (!timing->prepare ||
            (options->prepare = timing_split("--prepare", timing->prepare, error))) &&
           (!timing->cleanup ||
            (options->cleanup = timing_split("--cleanup", timing->cleanup, error)));
}

bool timing_start(Timing *timing, GError **error)
{
    RunnerOptions *options = &timing->runner;
    double percent = 1, precision = 0;
    options->bench.budget = DEFAULT_BUDGET;
    if (!command_number("--budget", timing->budget, 0.1, 1e6, &options->bench.budget, error) ||
        !command_number("--timeout", timing->timeout, 0.001, 1e6, &options->bench.timeout, error) ||
        !command_number("--threshold", timing->threshold, 0, 100, &percent, error) ||
        !command_number("--precision", timing->precision, 0.01, 100, &precision, error) ||
        !destination_spare_each(options->check_files, error) ||
        !timing_parse_commands(timing, error) ||
        !parse_pairing(timing->pairing, &options->bench.pairing, error) ||
        !parse_metric(timing, options, error))
        return false;
    options->bench.precision = precision / 100;
    options->bench.threshold = percent / 100;
    options->bench.is_budget_open = !timing->budget;
    if (isatty(STDERR_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0)
        options->bench.show_progress = show_progress;
    timing->bench = runner_new(options, error);
    if (!timing->bench)
        return false;
    command_note("the command will run many times, for up to about %g s, with its output hidden",
                 options->bench.budget);
    return true;
}
