#include "core/experiment/harnesses/readers.h"

#include <math.h>

GStrv harness_environment(GStrv environment, char **words, const char *stream, const char *folder,
                          const GRegex *chosen)
{
    g_autofree char *command = g_strjoinv(" ", words);
    bool has_file =
        strstr(command, "--benchmark_out") || g_environ_getenv(environment, "BENCHMARK_OUT");
    environment = has_file ? g_environ_setenv(environment, "BENCHMARK_FORMAT", "json", FALSE)
                           : g_environ_setenv(environment, "BENCHMARK_OUT", stream, TRUE);
    /*
     * Google Benchmark takes POSIX patterns, so only a pattern that means the same in PCRE is
     * passed on.
     */
    if (chosen && g_regex_match_simple("^[\\w/|^$.*:<>, -]+$", g_regex_get_pattern(chosen), 0, 0))
        environment =
            g_environ_setenv(environment, "BENCHMARK_FILTER", g_regex_get_pattern(chosen), FALSE);
    /*
     * A separate folder also protects criterion's saved baselines, unless the command asks for one.
     */
    return g_regex_match_simple("\\s(-[nv]*b|--(load-)?baseline)", command, G_REGEX_RAW, 0)
               ? environment
               : g_environ_setenv(environment, "CRITERION_HOME", folder, TRUE);
}

char *match_text(const GMatchInfo *match, int group)
{
    g_autofree char *text = g_match_info_fetch(match, group);
    return text && *text ? g_steal_pointer(&text) : NULL;
}

double match_number(const GMatchInfo *match, int group)
{
    g_autofree char *text = match_text(match, group);
    return text ? g_ascii_strtod(text, NULL) : NAN;
}

double nanoseconds_in(const char *unit)
{
    static const char prefixes[] = "pn.ms";
    const char *prefix = strchr(prefixes, unit ? *unit : 'n');
    return prefix ? pow(1000, (double)(prefix - prefixes) - 1) : 1000;
}

const Harness *harness_read(const HarnessRun *run, GArray *figures)
{
    /* `own_symbols` matches only functions into which no benchmark code can have been inlined. */
    static const Harness harnesses[] = {
        {"Google Benchmark", "ns", false, google_read,
         "^benchmark::(?!internal::LambdaBenchmark|RegisterBenchmark)"},
        {"criterion", "ns", false, criterion_read,
         "^<?(criterion::(stats|analysis|kde|plot|html|report)|criterion_plot|plotters|oorandom)"},
        {"go test", "ns", false, go_read, NULL},
        {"zstd", "MB/s", true, zstd_read, "^(BMK_|RDG_)"}};
    for (size_t i = 0; i < G_N_ELEMENTS(harnesses); i++) {
        harnesses[i].read(run, figures);
        if (figures->len)
            return &harnesses[i];
    }
    return NULL;
}

bool harness_owns(const Harness *harness, const char *symbol)
{
    return harness && harness->own_symbols && symbol &&
           g_regex_match_simple(harness->own_symbols, symbol, G_REGEX_RAW, 0);
}
