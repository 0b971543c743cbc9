#include "reports/json/timing.h"

#include "reports/json/report.h"

json_t *method_json(const Method *method)
{
    static const char *const figures[] = {[TIMED_BY_METRIC] = "metric",
                                          [TIMED_BY_SERVER_CPU_TIME] = "server-cpu-time",
                                          [TIMED_BY_CPU_TIME] = "cpu-time",
                                          [TIMED_BY_WALL_TIME] = "wall-time"};
    return json_pack("{ss? ss? ss ss ss so si so}", "harness",
                     method->harness ? method->harness->name : NULL, "unit",
                     method->harness ? method->harness->unit : NULL, "pairing",
                     method->is_concurrent ? "concurrent" : "alternate", "pairing_reason",
                     method->pairing_reason, "figure", figures[method->figure], "threshold",
                     json_figure(method->threshold), "runs", (int)method->runs, "seconds",
                     json_figure(method->seconds));
}

json_t *interval_json(const Interval *interval)
{
    return json_pack("{so so so si}", "speedup", json_figure(interval->speedup), "low",
                     json_figure(interval->low), "high", json_figure(interval->high), "pairs",
                     (int)interval->pairs);
}

json_t *benchmarks_json(const GArray *rows)
{
    json_t *list = json_array();
    array_each (BenchmarkRow, row, rows)
        json_array_append_new(
            list, json_with(json_pack("{so s[oo] ss}", "name", json_text(row->name), "medians",
                                      json_figure(row->medians[0]), json_figure(row->medians[1]),
                                      "verdict", verdict_name(row->verdict)),
                            interval_json(&row->interval)));
    return list;
}
