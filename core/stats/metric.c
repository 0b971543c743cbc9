#include "core/stats/metric.h"

#include <math.h>

static double parse_figure(char *text)
{
    /* Commas are taken only as thousands separators, and only where they can be nothing else. */
    g_autoptr(GString) number = g_string_new(g_strstrip(text));
    if (g_regex_match_simple("^[1-9]\\d{0,2}(,\\d{3})+(\\.\\d+)?$", number->str, 0, 0))
        g_string_replace(number, ",", "", 0);
    char *end;
    double value = g_ascii_strtod(number->str, &end);
    return end == number->str || *end ? NAN : value;
}

static double last_place(const char *number)
{
    const char *point = strchr(number, '.'), *exponent = strpbrk(number, "eE");
    double decimals = point ? (double)strspn(point + 1, "0123456789") : 0;
    return pow(10, (exponent ? g_ascii_strtod(exponent + 1, NULL) : 0) - decimals);
}

static void figure_clear(void *figure)
{
    g_free(((Figure *)figure)->name);
}

GArray *figures_new(void)
{
    GArray *figures = array_new(Figure);
    g_array_set_clear_func(figures, figure_clear);
    return figures;
}

GHashTable *labels_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

Figure *figures_add(GArray *figures, GHashTable *seen, const char *label)
{
    size_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(seen, label)) + 1;
    g_hash_table_insert(seen, g_strdup(label), KEY(count));
    array_push(figures, Figure,
               .name = count > 1 ? g_strdup_printf("%s #%zu", label, count) : g_strdup(label),
               .value = NAN, .is_numbered = count > 1);
    return array_at(figures, Figure, figures->len - 1);
}

/* A word that holds the figure, or is another number, would differ from run to run. */
static char *label_of(const char *output, const GMatchInfo *match, int group)
{
    int at = 0;
    g_match_info_fetch_pos(match, group, &at, NULL);
    const char *figure = output + MAX(at, 0), *line = figure;
    while (line > output && line[-1] != '\n' && line[-1] != '\r')
        line--;
    line += strspn(line, " \t");
    /* Rust's libtest writes "test NAME ... bench: 12 ns/iter". */
    const char *dots = g_strstr_len(line, MAX(figure - line, 0), " ... ");
    if (dots && g_str_has_prefix(line, "test ") && dots > line + strlen("test "))
        return g_strstrip(g_strndup(line + strlen("test"), (size_t)(dots - line) - strlen("test")));
    size_t length = MIN(strcspn(line, " \t=\r\n"), (size_t)MAX(figure - line, 0));
    length -= length && line[length - 1] == ':';
    return length && !g_ascii_isdigit(*line) ? g_strndup(line, length) : g_strdup("match");
}

void metric_find(const GRegex *pattern, const char *output, GArray *figures)
{
    int name_group = g_regex_get_string_number(pattern, "name"), group = name_group == 1 ? 2 : 1;
    group = group <= g_regex_get_capture_count(pattern) ? group : 0;
    g_autoptr(GHashTable) seen = labels_new();
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(pattern, output, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_autofree char *found = g_match_info_fetch(match, group);
        double value = found ? parse_figure(found) : NAN;
        if (!found || isnan(value))
            continue;
        g_autofree char *label = name_group > 0 ? g_match_info_fetch(match, name_group) : NULL;
        label = label ? label : label_of(output, match, group);
        Figure *figure = figures_add(figures, seen, label);
        figure->value = value;
        figure->step = last_place(found);
    }
}
