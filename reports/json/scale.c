/* The result of scale. */
#include "core/jobs/scale/scale.h"
#include "reports/formats.h"
#include "reports/json/report.h"
#include "reports/json/timing.h"

static json_t *estimate_json(const char *key, const char *low, const char *high, Estimate estimate)
{
    return json_pack("{so so so}", key, json_figure(estimate.value), low, json_figure(estimate.low),
                     high, json_figure(estimate.high));
}

static json_t *points_json(const Scale *scale)
{
    json_t *points = json_array();
    for (unsigned i = 0; i < scale->count; i++) {
        const GrowthPoint *point = &scale->points[i];
        json_t *row = json_pack("{so so si so}", "n", json_count(point->size), "start_up",
                                json_figure(point->start_up), "runs",
                                (int)scale->runs[i].seconds->len, "jump", json_figure(point->jump));
        json_object_set_new(row, "fitted", json_boolean(scale->growth.fitted >> i & 1));
        json_with(row, estimate_json("time", "low", "high", point->time));
        json_with(row, estimate_json("per_element", "per_element_low", "per_element_high",
                                     point->per_element));
        json_array_append_new(points, row);
    }
    return points;
}

static json_t *functions_json(const Scale *scale)
{
    json_t *functions = json_array();
    array_each (GrowingFunction, function, scale->functions) {
        json_t *seconds = json_array();
        for (unsigned i = 0; i < scale->count; i++)
            json_array_append_new(seconds, json_figure(function->seconds[i]));
        json_t *row = json_pack("{so so ss}", "share", json_figure(function->row.share), "seconds",
                                seconds, "basis", basis_name(BASIS_SAMPLED));
        json_with(row,
                  estimate_json("exponent", "exponent_low", "exponent_high", function->exponent));
        json_array_append_new(functions, json_with(location_json(function->row.location), row));
    }
    return functions;
}

static json_t *suspects_json(const Scale *scale)
{
    json_t *suspects = json_array();
    array_each (Suspect, suspect, scale->suspects) {
        g_autoptr(GPtrArray) lines = scale_listing(suspect);
        json_t *code = json_array();
        pointers_each (char, line, lines)
            json_array_append_new(code, json_text(line));
        json_t *row = json_pack("{ss sb so}", "kind", loop_fate_name(suspect->fate),
                                "loop_in_source", suspect->has_source_loop, "code", code);
        json_with(row, position_json(suspect->file, suspect->line));
        json_array_append_new(suspects, json_with(location_json(suspect->location), row));
    }
    return suspects;
}

json_t *scale_document(const void *result)
{
    const Scale *scale = result;
    const ScaleRequest *request = scale->request;
    json_t *document = document_new("scale", scale->warnings);
    json_with(
        document,
        json_pack("{so so ss so so}", "target", json_text(scale->command), "symbol",
                  json_text(request->symbol), "verdict", growth_verdict_name(scale->growth.verdict),
                  "expected",
                  json_text(request->expected ? growth_verdict_name(request->expected) : NULL),
                  "unit", json_text(scale->kind == FIGURE_OF_HARNESS ? NULL : "seconds")));
    g_autofree char *metric_unit = scale_metric_unit(scale);
    json_object_set_new(document, "metric_unit", json_text(metric_unit));
    json_with(document,
              estimate_json("exponent", "exponent_low", "exponent_high", scale->growth.exponent));
    return json_with(
        document, json_pack("{so so so so so so so so}", "start_up",
                            json_figure(scale->growth.start_up), "explanation",
                            json_text(scale->explanation->str), "advice", json_text(scale->advice),
                            "elements_per_cycle", json_figure(scale->elements_per_cycle), "points",
                            points_json(scale), "functions", functions_json(scale), "folded",
                            suspects_json(scale), "timing", method_json(&scale->method)));
}

void scale_json(Page *page, const void *result)
{
    page_document(page, scale_document(result));
}
