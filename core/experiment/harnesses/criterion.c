/*
 * Criterion, from its text. Its files add what a script kept from the output, but they cannot be
 * the only source: they lie in the user's folder when a baseline is named, and one name has one.
 */
#include "core/base/json.h"
#include "core/experiment/harnesses/readers.h"

#include <math.h>

/* A name of over 23 characters has a line to itself. */
static void read_text(const char *output, GArray *figures, GHashTable *seen)
{
    if (!strstr(output, "time:   ["))
        return;
    g_autoptr(GRegex) colour = g_regex_new("\\e\\[[\\d;]*[mK]", 0, 0, NULL);
    g_autofree char *text = g_regex_replace_literal(colour, output, -1, 0, "", 0, NULL);
    matches_each (match,
                  "(?:^|\\r)(\\S[^\\r\\n]*?)\\s*time:   "
                  "\\[[\\d.]+ \\S+ ([\\d.]+) ([pnu\u00b5m]?s) [\\d.]+ \\S+\\]",
                  text) {
        g_autofree char *name = match_text(match, 1), *unit = match_text(match, 3);
        figures_add(figures, seen, name)->value = match_number(match, 2) * nanoseconds_in(unit);
    }
}

/* The text cuts a long name short, and ends it with dots. */
static bool was_printed(const GArray *figures, const char *id)
{
    array_each (Figure, figure, figures) {
        size_t length = strlen(figure->name) - strlen("...");
        if (g_str_equal(figure->name, id) ||
            (g_str_has_suffix(figure->name, "...") && !strncmp(figure->name, id, length)))
            return true;
    }
    return false;
}

static double estimate_of(const json_t *estimates, const char *kind)
{
    return json_get_figure(json_object_get(estimates, kind), "point_estimate");
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const Figure *)a)->name, ((const Figure *)b)->name);
}

static void read_files(const char *home, GArray *figures, GHashTable *seen)
{
    g_autoptr(GPtrArray) folders = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(folders, g_strdup(home));
    for (unsigned i = 0; i < folders->len; i++) {
        const char *folder = folders->pdata[i];
        g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
        if (!listing)
            continue;
        for (const char *entry; (entry = g_dir_read_name(listing));)
            g_ptr_array_add(folders, g_build_filename(folder, entry, NULL));
        g_autofree char *about = g_build_filename(folder, "new", "benchmark.json", NULL),
                        *result = g_build_filename(folder, "new", "estimates.json", NULL);
        json_auto_t *benchmark = json_load_file(about, 0, NULL),
                    *estimates = json_load_file(result, 0, NULL);
        const char *id = json_get_text(benchmark, "full_id");
        double slope =
            estimate_of(estimates, "slope"); /* criterion prints the slope if it has one */
        if (id && estimates && !was_printed(figures, id))
            figures_add(figures, seen, id)->value =
                isnan(slope) ? estimate_of(estimates, "mean") : slope;
    }
}

void criterion_read(const HarnessRun *run, GArray *figures)
{
    g_autoptr(GHashTable) seen = labels_new();
    read_text(run->output, figures, seen);
    read_files(run->folder, figures, seen);
    g_array_sort(figures, by_name);
    array_each (Figure, figure, figures)
        if (strstr(run->command, "--load-baseline"))
            figure->why_missing = "--load-baseline reads an old run and measures nothing";
}
