/* `zstd -b`, from its text. */
#include "core/experiment/harnesses/readers.h"

#include <math.h>

typedef struct {
    const char *file; /* interned; its last 17 characters, or "2 files" */
    double level, speeds[2];
} Result;

static const char *file_in(const GMatchInfo *match, int group)
{
    g_autofree char *name = match_text(match, group);
    return g_intern_string(name ? g_strstrip(name) : "");
}

/*
 * With -q a level takes one line. Otherwise the best speeds so far are printed over each other,
 * the second not every time, and then the level.
 */
static void read_results(const char *output, GArray *results)
{
    matches_each (quiet, "^-(\\S+) +\\d+ \\( *[\\d.]+\\) *([\\d.]+) MB/s +([\\d.]+) MB/s(.*)",
                  output)
        array_push(results, Result, file_in(quiet, 4), match_number(quiet, 1),
                   {match_number(quiet, 2), match_number(quiet, 3)});
    double decoding = NAN;
    matches_each (
        match,
        "[|/=\\\\]-([^\\r\\n]{1,17}) *: *\\d+ -> *\\d+ \\(x? *[\\d.]+\\), *([\\d.]+) MB/s *"
        "(?:, *([\\d.]+) MB/s)?(?:\\s*(-?\\d+)#)?",
        output) {
        decoding = isnan(match_number(match, 3)) ? decoding : match_number(match, 3);
        if (isnan(match_number(match, 4)))
            continue;
        array_push(results, Result, file_in(match, 1), match_number(match, 4),
                   {match_number(match, 2), decoding});
        decoding = NAN;
    }
}

void zstd_read(const HarnessRun *run, GArray *figures)
{
    g_autoptr(GArray) results = array_new(Result);
    if (strstr(run->output, " MB/s"))
        read_results(run->output, results);
    bool has_several_files = false;
    array_each (Result, result, results)
        has_several_files |= result->file != array_at(results, Result, 0)->file;
    g_autoptr(GHashTable) seen = labels_new();
    array_each (Result, result, results)
        for (int decodes = 0; decodes < 2; decodes++) {
            g_autofree char *name = g_strdup_printf("%scompress/%.0f%s%s", decodes ? "de" : "",
                                                    result->level, has_several_files ? "/" : "",
                                                    has_several_files ? result->file : "");
            if (result->speeds[decodes] > 0) /* with -d it prints 0 for compression */
                figures_add(figures, seen, name)->value = result->speeds[decodes];
        }
}
