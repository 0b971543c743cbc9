#include "core/jobs/scale/scale.h"

#include "cmd/output.h"
#include "cmd/timing.h"

static bool parse_expectation(const char *name, GrowthVerdict *expected, GError **error)
{
    for (GrowthVerdict verdict = GROWTH_FLAT; name && verdict < GROWTH_VERDICTS; verdict++)
        if (g_str_equal(name, growth_verdict_name(verdict)))
            *expected = verdict;
    return !name || *expected ||
           fail(error, "--expect is flat, sublinear, linear or superlinear, not '%s'", name);
}

static bool check_usage(const ScaleRequest *request, const char *sizes, const Timing *timing,
                        GError **error)
{
    if (!sizes)
        return fail(error, "name the sizes to time, such as --sizes 1e3,1e6,1e9");
    if (!*request->words)
        return fail(error, "name a command after --; see 'uopscope scale --help'");
    if (!sizes_have_place(request->words))
        return fail(error, "the command has no {n}, so every size would do the same; put {n} where "
                           "it takes its size");
    if (request->symbol && timing->metric)
        return fail(error, "--symbol and --metric each choose the figure to judge; give only one");
    return g_strcmp0(timing->pairing, "concurrent") != 0 ||
           fail(error, "runs of different sizes cannot share a CPU fairly; leave out --pairing");
}

/* Unquoted, "--sizes 1k, 1M, 1G" is three words, of which the last two would start the command. */
static GStrv join_sizes(char **argv)
{
    GPtrArray *words = g_ptr_array_new();
    for (bool in_options = true; *argv; argv++) {
        GString *word = g_string_new(*argv);
        in_options &= !g_str_equal(*argv, "--");
        bool is_sizes = in_options && (g_str_has_prefix(*argv, "--sizes=") ||
                                       (words->len && g_str_equal(argv[-1], "--sizes")));
        while (is_sizes && g_str_has_suffix(word->str, ",") && argv[1] && g_ascii_isdigit(*argv[1]))
            g_string_append(word, *++argv);
        g_ptr_array_add(words, g_string_free(word, FALSE));
    }
    g_ptr_array_add(words, NULL);
    return (GStrv)g_ptr_array_free(words, FALSE);
}

static int scale_main(const Command *command, char **argv, GError **error)
{
    g_autofree char *list = NULL, *symbol = NULL, *expect = NULL;
    g_auto(Output) output;
    g_auto(Timing) timing;
    output_init(&output);
    timing_init(&timing);
    const GOptionEntry options[] = {
        {"sizes", 0, 0, G_OPTION_ARG_FILENAME, &list,
         "The values of {n}, such as 1e3,1M,1_000_000_000", "N,N,..."},
        {"symbol", 0, 0, G_OPTION_ARG_FILENAME, &symbol, "Judge only the time in this function",
         "NAME"},
        {"expect", 0, 0, G_OPTION_ARG_FILENAME, &expect,
         "Exit 1 unless it is flat, sublinear, linear or superlinear", "VERDICT"},
        {0},
    };
    const GOptionEntry *tables[] = {options, timing.options, output.options, NULL};
    g_auto(GStrv) joined = join_sizes(argv);
    g_auto(GStrv) words = command_parse(command, joined, tables, true, error);
    ScaleRequest request = {.words = words,
                            .symbol = symbol,
                            .metric = timing.metric,
                            .is_rate = timing.higher_is_better};
    g_autoptr(GArray) sizes =
        words && check_usage(&request, list, &timing, error) ? sizes_parse(list, error) : NULL;
    request.sizes = sizes;
    timing.runner.reads_harnesses = !symbol;
    if (!sizes || !parse_expectation(expect, &request.expected, error) ||
        !destination_spare_command(words, error) ||
        !output_check(&output, RESULT_SCALE, stdout, error) || !timing_start(&timing, error))
        return STATUS_FAILED;

    g_autoptr(Scale) result = scale_run(timing.bench, &request, error);
    timing_stop();
    if (!result || !output_write(&output, RESULT_SCALE, result, error))
        return STATUS_FAILED;
    return scale_misses_expectation(result) ? STATUS_CHECK_FAILED : STATUS_DONE;
}

const Command scale_command = {
    "scale",
    "--sizes N,N,... -- COMMAND with {n}",
    "Check that a benchmark's time grows with its size as it should",
    "  uopscope scale --sizes 1e3,1e6,1e9 -- ./bench {n}\n"
    "  uopscope scale --sizes 10k,100k,1M,10M --symbol sum --expect linear -- ./bench {n}\n"
    "  uopscope scale --sizes 1k,10k,100k --metric '([0-9.]+) ns' -- ./harness --size={n}\n",
    scale_main,
};
