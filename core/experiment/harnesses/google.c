/* Google Benchmark, from its JSON. */
#include "core/base/json.h"
#include "core/experiment/harnesses/readers.h"

#include <math.h>

typedef struct {
    json_int_t family, instance; /* these tell two benchmarks of one name apart */
    Figure figure;
    unsigned repetitions;
} Benchmark;

static Benchmark *benchmark_of(GArray *benchmarks, const json_t *row, const char *name)
{
    json_int_t family = json_integer_value(json_object_get(row, "family_index")),
               instance = json_integer_value(json_object_get(row, "per_family_instance_index"));
    array_each (Benchmark, known, benchmarks)
        if (known->family == family && known->instance == instance &&
            g_str_equal(known->figure.name, name))
            return known;
    array_push(benchmarks, Benchmark, family, instance, {.name = g_strdup(name), .value = NAN}, 0);
    return array_at(benchmarks, Benchmark, benchmarks->len - 1);
}

static void read_row(const json_t *row, GArray *benchmarks)
{
    const char *name = json_get_text(row, "run_name"),
               *aggregate = json_get_text(row, "aggregate_name");
    if (!name || (aggregate && !g_str_equal(aggregate, "mean")))
        return;
    Benchmark *benchmark = benchmark_of(benchmarks, row, name);
    Figure *figure = &benchmark->figure;
    figure->is_cpu_time = !strstr(name, "/real_time") && !strstr(name, "/manual_time");
    figure->has_failed |= json_is_true(json_object_get(row, "error_occurred"));
    if (json_is_true(json_object_get(row, "skipped")))
        figure->why_missing = "it was skipped";
    else
        figure_repeat(figure,
                      json_get_figure(row, figure->is_cpu_time ? "cpu_time" : "real_time") *
                          nanoseconds_in(json_get_text(row, "time_unit")),
                      benchmark->repetitions++);
}

/*
 * Sorts rows by registration, since random interleaving shuffles them, and a suffix such as "#2"
 * must name the same benchmark in every run.
 */
static int as_registered(const void *left, const void *right)
{
    const Benchmark *a = left, *b = right;
    return a->family != b->family ? COMPARE(a->family, b->family)
                                  : COMPARE(a->instance, b->instance);
}

/* Reads the JSON row by row, since programs that run at once interleave their documents. */
static void read_program(const char *document, GArray *figures, GHashTable *seen)
{
    g_autoptr(GArray) benchmarks = array_new(Benchmark);
    matches_each (row_start, "^    \\{\\s+\"name\": ", document) {
        int at;
        g_match_info_fetch_pos(row_start, 0, &at, NULL);
        json_auto_t *row = json_loads(document + at, JSON_DISABLE_EOF_CHECK, NULL);
        read_row(row, benchmarks);
    }
    g_array_sort(benchmarks, as_registered);
    array_each (Benchmark, benchmark, benchmarks) {
        Figure *added = figures_add(figures, seen, benchmark->figure.name);
        g_free(benchmark->figure.name);
        benchmark->figure.name = added->name;
        benchmark->figure.is_numbered = added->is_numbered;
        *added = benchmark->figure;
    }
}

void google_read(const HarnessRun *run, GArray *figures)
{
    static const char start[] = "\n  \"context\": {";
    const char *found = strstr(*run->streamed ? run->streamed : run->output, start);
    if (!found)
        return;
    /* Google Benchmark writes NaN and Infinity for counters, which JSON does not allow. */
    g_autoptr(GRegex) odd = g_regex_new(": -?(NaN|Infinity|inf|nan)\\b", G_REGEX_RAW, 0, NULL);
    g_autofree char *text = g_regex_replace_literal(odd, found, -1, 0, ": null", 0, NULL);
    g_auto(GStrv) documents = g_strsplit(text ? text : "", start, 0);
    g_autoptr(GHashTable) seen = labels_new();
    for (char **document = documents; *document; document++)
        read_program(*document, figures, seen);
}
