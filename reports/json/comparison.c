/* The result of compare. */
#include "core/jobs/compare/comparison.h"
#include "reports/formats.h"
#include "reports/json/report.h"
#include "reports/json/timing.h"

static json_t *moved_json(const HotCode *hot, int side)
{
    Location hottest = array_at(hot->moving[side], MovingFunction, 0)->version->location;
    json_t *modules = json_array();
    g_autoptr(GPtrArray) moved = hot_code_modules(hot, side);
    pointers_each (Module, module, moved)
        json_array_append_new(modules, json_text(module->path));
    return json_pack("{so so si so so}", "module", json_text(hottest.module->path), "symbol",
                     json_text(symbolize_names(hottest).symbol), "functions",
                     (int)hot->moving[side]->len, "share", json_figure(hot_code_share(hot, side)),
                     "modules", modules);
}

static json_t *side_json(const Comparison *result, int index)
{
    const Side *side = &result->sides[index];
    json_t *placements = json_array();
    for (unsigned i = 0; i < result->placement_count; i++) {
        const Placement *placement = &result->placements[i];
        const Interval *relative = &placement->relative[index];
        const Variant *copy =
            index ? placement->candidate->variant : placement->candidate->baseline;
        unsigned offset = hot_code_offset(
            &result->hot, array_at(result->hot.moving[index], MovingFunction, 0), i);
        json_array_append_new(placements, json_pack("{si so so so so}", "offset", (int)offset,
                                                    "relative_time", json_figure(relative->speedup),
                                                    "low", json_figure(relative->low), "high",
                                                    json_figure(relative->high), "moved_share",
                                                    json_figure(copy->moved_share)));
    }
    return json_pack("{so so so so so}", "target", json_text(side->command), "median",
                     json_figure(side->cost), "moved",
                     result->placement_count ? moved_json(&result->hot, index) : json_null(),
                     "spread", json_figure(side->spread), "placements", placements);
}

static json_t *size_json(const Interval *size, Verdict verdict)
{
    return size->pairs
               ? json_with(interval_json(size), json_pack("{ss}", "verdict", verdict_name(verdict)))
               : json_null();
}

static json_t *sizes_json(const Sizes *sizes)
{
    bool is_timed = sizes && sizes->code.pairs;
    return json_pack(
        "{so so}", "code", is_timed ? size_json(&sizes->code, sizes->code_verdict) : json_null(),
        "layout", is_timed ? size_json(&sizes->layout, sizes->layout_verdict) : json_null());
}

static json_t *loop_json(const MovedLoop *moved)
{
    const LoopPair *loop = moved->loop;
    return json_with(location_json(loop->location),
                     json_pack("{s[ii] s[ii] si so ss? so}", "offsets", (int)loop->offsets[0],
                               (int)loop->offsets[1], "lines", (int)loop->lines[0],
                               (int)loop->lines[1], "bytes", (int)loop->bytes, "share",
                               json_figure(loop->share), "better",
                               !moved->pin     ? NULL
                               : moved->better ? "B"
                                               : "A",
                               "pin", moved->pin ? cure_json(moved->pin) : json_null()));
}

static json_t *evidence_json(const CodeEvidence *evidence)
{
    json_t *changed = json_array(), *loops = json_array(), *data = json_array();
    pointers_each (FunctionChange, function, evidence->changed)
        json_array_append_new(
            changed, json_with(location_json(change_latest(function)->location),
                               json_pack("{ss so so}", "change", change_name(function->change),
                                         "summary", json_text(function->summary), "share",
                                         json_figure(change_share(function)))));
    array_each (MovedLoop, loop, evidence->loops)
        json_array_append_new(loops, loop_json(loop));
    array_each (MovedData, object, evidence->data)
        json_array_append_new(data, json_pack("{so so so s[ii]}", "module",
                                              json_text(object->location.module->path), "address",
                                              address_json(object->location.address), "symbol",
                                              json_text(object->name), "offsets",
                                              (int)object->offsets[0], (int)object->offsets[1]));
    return json_pack("{so so so}", "changed_functions", changed, "moved_loops", loops, "moved_data",
                     data);
}

json_t *comparison_document(const void *data)
{
    const Comparison *result = data;
    const CodeEvidence *evidence = &result->evidence;
    json_t *by_placement = json_array(), *benchmarks = benchmarks_json(result->benchmarks);
    for (unsigned i = 0; i < result->placement_count; i++)
        json_array_append_new(by_placement,
                              interval_json(&result->placements[i].candidate->interval));
    for (unsigned i = 0; i < result->benchmarks->len; i++)
        json_with(json_array_get(benchmarks, i),
                  sizes_json(result->placement_count ? array_at(result->benchmark_sizes, Sizes, i)
                                                     : NULL));
    json_t *document = json_with(document_new("compare", result->experiment->warnings),
                                 interval_json(&result->as_built->interval));
    json_with(document, sizes_json(&result->sizes));
    json_with(document, json_pack("{so sb sb so}", "benchmarks", benchmarks, "regression",
                                  result->gate.is_regression, "decided", result->gate.is_decided,
                                  "possible_regression", json_figure(result->gate.most_loss)));
    return json_with(
        document,
        json_pack("{ss so so so so so s[oo] so}", "verdict",
                  verdict_name(result->as_built->verdict), "cause",
                  json_text(cause_name(evidence->cause)), "reason", json_text(evidence->reason),
                  "evidence", result->hot.changes ? evidence_json(evidence) : json_null(),
                  "over_placements",
                  result->placement_count ? interval_json(&result->sizes.code) : json_null(),
                  "by_placement", by_placement, "sides", side_json(result, 0), side_json(result, 1),
                  "timing", method_json(&result->experiment->method)));
}

void comparison_json(Page *page, const void *result)
{
    page_document(page, comparison_document(result));
}
