/* The result of scale. */
#include "core/jobs/scale/scale.h"
#include "core/base/duration.h"
#include "core/profile/symbolize.h"
#include "reports/formats.h"
#include "reports/text/timing.h"

static void add_time(Table *table, const Scale *scale, double time)
{
    g_autofree char *text = scale->kind == FIGURE_OF_HARNESS && !isnan(time)
                                ? g_strdup_printf("%.4g", time)
                                : seconds_phrase(time);
    table_cell(table, "%s", text);
}

/* Adding 0 turns -0.00 into 0.00. */
static double hundredths(double value)
{
    return round(100 * value) / 100 + 0.0;
}

/* Names the sizes that the exponent rests on. */
static void add_fitted_sizes(GString *text, const Scale *scale)
{
    unsigned count = growth_fitted_sizes(&scale->growth);
    if (!count)
        return;
    double first = scale->points[__builtin_ctz(scale->growth.fitted)].size,
           last = scale->points[scale->count - 1].size;
    if (count == 2)
        g_string_append_printf(text, " from n = %.0f and %.0f alone", first, last);
    else
        g_string_append_printf(text, " over %u sizes, n = %.0f to %.0f", count, first, last);
}

static void put_verdict(Page *page, const Scale *scale)
{
    const Growth *growth = &scale->growth;
    const Estimate *exponent = &growth->exponent;
    g_autoptr(GString) text = g_string_new(growth_verdict_name(growth->verdict));
    if (!isnan(exponent->value))
        g_string_append_printf(text, ", exponent %.2f", hundredths(exponent->value));
    if (!isnan(exponent->high))
        g_string_append_printf(text, " (95%% interval %.2f to %.2f)", hundredths(exponent->low),
                               hundredths(exponent->high));
    else if (!isnan(exponent->low))
        g_string_append_printf(text, ", exponent %.2f or more", exponent->low);
    add_fitted_sizes(text, scale);
    if (scale->kind == FIGURE_OF_COMMAND && growth->start_up > 0) {
        g_autofree char *start_up = seconds_phrase(growth->start_up);
        g_string_append_printf(text, ", after %s of start-up", start_up);
    }
    page_paragraph(page, growth->verdict > GROWTH_FLAT ? STYLE_BOLD : STYLE_WARNING, "Verdict   ",
                   "%s", text->str);
    page_paragraph(page, STYLE_PLAIN, "          ", "%s", scale->explanation->str);
    if (scale->advice)
        page_paragraph(page, STYLE_PLAIN, "Advice    ", "%s", scale->advice);
    if (scale_misses_expectation(scale))
        page_paragraph(page, STYLE_BAD, "Check     ", "Failed: %s was expected.",
                       growth_verdict_name(scale->request->expected));
}

static void put_points(Page *page, const Scale *scale)
{
    g_autofree char *unit = scale_metric_unit(scale);
    if (scale->request->symbol)
        page_heading(page, "Time in %.60s, sampled", scale->request->symbol);
    else if (scale->kind == FIGURE_OF_HARNESS)
        page_heading(page, "Time by size, in %s", unit ? unit : "the command's own unit");
    else
        page_heading(page, "Time by size");
    Table *table =
        TABLE(">n", ">time", ">low", ">high", ">start-up", ">per element", ">jump", ">runs");
    for (unsigned i = 0; i < scale->count; i++) {
        const GrowthPoint *point = &scale->points[i];
        table_number(table, 0, point->size);
        add_time(table, scale, point->time.value);
        add_time(table, scale, point->time.low);
        add_time(table, scale, point->time.high);
        add_time(table, scale, point->start_up > 0 ? point->start_up : NAN);
        add_time(table, scale, point->per_element.value);
        if (isnan(point->jump))
            table_cell(table, "-");
        else
            table_cell(table, "%.1fx", point->jump);
        table_number(table, 0, scale->runs[i].seconds->len);
    }
    page_table(page, table);
}

static void put_functions(Page *page, const Scale *scale)
{
    page_heading(page, "Functions whose time grows, sampled at the largest size");
    Table *table =
        TABLE("~function", "~hottest line", ">time", ">share", ">exponent", ">low", ">high");
    array_each (GrowingFunction, function, scale->functions) {
        const SourceLocation *source = symbolize(function->row.location);
        g_autofree char *position = own_position_phrase(source),
                        *time = seconds_phrase(function->seconds[scale->count - 1]);
        table_cell(table, "%s", source->name);
        table_cell(table, "%s", position);
        table_cell(table, "%s", time);
        table_percent(table, function->row.share);
        table_number(table, 2, function->exponent.value);
        table_number(table, 2, function->exponent.low);
        table_number(table, 2, function->exponent.high);
    }
    page_table(page, table);
}

void scale_text(Page *page, const void *data)
{
    const Scale *scale = data;
    page_paragraph(page, STYLE_PLAIN, "Scaled    ", "%.200s", scale->command);
    put_method(page, &scale->method);
    page_topic(page, "verdict");
    put_verdict(page, scale);
    put_points(page, scale);
    if (scale->functions->len)
        put_functions(page, scale);
    array_each (Suspect, suspect, scale->suspects) {
        g_autoptr(GPtrArray) lines = scale_listing(suspect);
        const char *name = symbolize(suspect->location)->name;
        if (lines->len)
            page_heading(page, "%s %s",
                         suspect->code->loops->len ? "The loop in" : "All that is left of", name);
        pointers_each (char, line, lines)
            page_line(page, STYLE_PLAIN, "  %s", line);
    }
    page_warnings(page, scale->warnings);
}
