#include "reports/timing.h"

void put_method(Page *page, const Method *method)
{
    const char *figure = g_str_equal(method->figure, "metric")     ? "the command's own figure"
                         : g_str_equal(method->figure, "cpu-time") ? "CPU time"
                                                                   : "wall time";
    page_paragraph(page, STYLE_PLAIN, "Timing    ", "%u runs in %.0f s, by %s; %s (%s)",
                   method->runs, method->seconds, figure,
                   g_str_equal(method->pairing, "concurrent") ? "concurrent pairs on one CPU"
                                                              : "alternating in random order",
                   method->pairing_reason);
}

json_t *method_json(const Method *method)
{
    return json_pack("{ss ss ss so si so}", "pairing", method->pairing, "pairing_reason",
                     method->pairing_reason, "figure", method->figure, "threshold",
                     json_figure(method->threshold), "runs", (int)method->runs, "seconds",
                     json_figure(method->seconds));
}

json_t *interval_json(const Interval *interval)
{
    return json_pack("{so so so si}", "speedup", json_figure(interval->speedup), "low",
                     json_figure(interval->low), "high", json_figure(interval->high), "pairs",
                     (int)interval->pairs);
}

char *interval_phrase(const Interval *interval)
{
    if (isnan(interval->low))
        return g_strdup_printf("%.3fx (too few runs for an interval)", interval->speedup);
    return g_strdup_printf("%.3fx (95%% interval %.3f to %.3f)", interval->speedup, interval->low,
                           interval->high);
}
