/* `go test -bench`, from its text, which is its format for machines too. */
#include "core/base/json.h"
#include "core/experiment/harnesses/readers.h"

#include <math.h>

typedef struct {
    const char *package, *name; /* interned, so that their addresses can be compared */
    double nanoseconds;
    bool was_skipped;
    double iterations; /* NAN unless they follow the name at once */
} Result;

/* With -json the same text comes in pieces, each in an event. */
static char *text_of(const char *output)
{
    GString *text = g_string_new(NULL);
    matches_each (event, "^\\{.*\"Action\":\"output\".*\\}", output) {
        g_autofree char *line = match_text(event, 0);
        json_auto_t *object = json_loads(line, 0, NULL);
        const char *piece = json_get_text(object, "Output");
        g_string_append(text, piece ? piece : "");
    }
    return g_string_free(text->len ? text : g_string_assign(text, output), FALSE);
}

/*
 * The name is printed before the timed runs and the figures after them, so all that a benchmark
 * prints lies between, with or without line ends. Other programs write the format with spaces for
 * tabs. Returns the time that the results account for.
 */
static double read_results(const char *text, GArray *results)
{
    const char *package = NULL;
    double total = 0;
    matches_each (match,
                  "^pkg: (\\S+)|^ *--- SKIP: (Benchmark\\S*)|^ *--- \\w+: Benchmark\\S*"
                  "|(?|(Benchmark\\S*) *\\t(?= *(\\d+)\\t|)"
                  "|^(Benchmark\\S*) +(?=(\\d+) +[\\d.e+-]+ ns/op))"
                  "|(?:\\d\\t|\\G\\d+ ) *([\\d.e+-]+) ns/op",
                  text) {
        g_autofree char *path = match_text(match, 1), *skipped = match_text(match, 2),
                        *name = match_text(match, 3);
        Result *last = results->len ? array_at(results, Result, results->len - 1) : NULL;
        if (path) {
            package = g_intern_string(path);
        } else if (name || skipped) {
            array_push(results, Result, package, g_intern_string(name ? name : skipped), NAN,
                       skipped != NULL, match_number(match, 4));
        } else if (last && isnan(last->nanoseconds) && !last->was_skipped) {
            last->nanoseconds = match_number(match, 5);
            total += fmax(last->nanoseconds * last->iterations, 0);
        }
    }
    return total;
}

static unsigned run_length(const GArray *results, unsigned first)
{
    const Result *start = array_at(results, Result, first);
    unsigned length = 1;
    while (first + length < results->len && start[length].name == start->name &&
           start[length].package == start->package)
        length++;
    return length;
}

/*
 * -count repeats every benchmark equally often, so any more results of one name are of another
 * benchmark: a package and its _test package may both have it.
 */
static unsigned repetitions_of(const GArray *results, const char *command)
{
    unsigned common = 0, names = 0;
    for (unsigned i = 0; i < results->len; i += run_length(results, i)) {
        if (array_at(results, Result, i)->was_skipped)
            continue;
        names++;
        for (unsigned other = run_length(results, i); other;) {
            unsigned rest = common % other;
            common = other;
            other = rest;
        }
    }
    matches_each (option, "[-.]count[= ]([1-9]\\d{0,5})", command)
        if (common % (unsigned)match_number(option, 1) == 0)
            return (unsigned)match_number(option, 1);
    return names > 1 ? common : 1;
}

/* The package is named only where two have a benchmark of this name. */
static char *name_of(const GArray *results, const Result *result)
{
    array_each (Result, other, results)
        if (other->name == result->name && other->package != result->package && result->package)
            return g_strdup_printf("%s.%s", result->package, result->name);
    return g_strdup(result->name);
}

void go_read(const HarnessRun *run, GArray *figures)
{
    if (!strstr(run->output, " ns/op") && !strstr(run->output, "goarch: "))
        return;
    g_autofree char *text = text_of(run->output);
    g_autoptr(GArray) results = array_new(Result);
    if (read_results(text, results) > 1.1e9 * run->seconds)
        return; /* it only printed the results of some other run */
    g_autoptr(GHashTable) seen = labels_new();
    unsigned repetitions = repetitions_of(results, run->command);
    for (unsigned i = 0, count; i < results->len; i += count) {
        const Result *first = array_at(results, Result, i);
        g_autofree char *name = name_of(results, first);
        Figure *figure = figures_add(figures, seen, name);
        count = MIN(repetitions, run_length(results, i));
        for (unsigned j = 0; j < count; j++)
            figure_repeat(figure, first[j].nanoseconds, j);
        if (isnan(figure->value))
            figure->why_missing = first->was_skipped ? "it was skipped" : "it reports no ns/op";
    }
}
