/* The verdict, and the findings and cures behind it. */
#include "reports/json/report.h"
#include "reports/verdict.h"

json_t *assessment_json(const Study *study)
{
    const Assessment *assessment = &study->assessment;
    g_autofree char *reason = verdict_reason(study), *next_step = verdict_next_step(study);
    return json_pack("{ss so so so so so so so}", "verdict", assessed_name(assessment->verdict),
                     "reason", json_text(reason), "next_step", json_text(next_step),
                     "examined_share", json_figure(assessment->examined_share), "unreadable_share",
                     json_figure(assessment->unreadable_share), "out_of_scope_share",
                     json_figure(assessment->out_of_scope_share), "kernel_share",
                     json_figure(assessment->kernel_share), "waiting_share",
                     json_figure(assessment->waiting_share));
}

static json_t *spread_json(const Spread *spread)
{
    json_t *object = json_object(), *bounds = json_array();
    for (unsigned part = 0; part < FOOTPRINT_PARTS; part++) {
        g_autofree char *key = g_strdup_printf("p%.0f", 100 * FOOTPRINT_SHARES[part]);
        json_object_set_new(object, key, json_count(spread->holding[part]));
        if (spread_is_lower_bound(spread, part))
            json_array_append_new(bounds, json_string(key));
    }
    return json_with(object, json_pack("{so so}", "lower_bounds", bounds, "unseen_share",
                                       json_figure(spread->unseen_share)));
}

static json_t *capacity_json(double capacity)
{
    return json_count(capacity > 0 ? capacity : NAN);
}

json_t *capacities_json(const Study *study)
{
    const CpuCore *core = study_cpu(study)->core;
    return json_pack("{so so so so}", "uop_cache_ops", capacity_json(core->uop_cache_ops),
                     "uop_cache_lines", capacity_json(study->footprint.uop_cache_lines),
                     "l1i_lines", capacity_json(core->l1i_lines), "itlb_pages",
                     capacity_json(core->itlb_pages));
}

json_t *footprint_json(const Study *study)
{
    const Footprint *footprint = &study->footprint;
    if (isnan(footprint->lines.holding[0]))
        return json_null();
    return json_pack("{so so ss so so so}", "lines", spread_json(&footprint->lines), "pages",
                     spread_json(&footprint->pages), "basis", basis_name(BASIS_SAMPLED), "capacity",
                     capacities_json(study), "fits",
                     footprint->fit == FIT_UNKNOWN ? json_null()
                                                   : json_boolean(footprint->fit == FIT_WITHIN),
                     "share_beyond_l1i", json_figure(footprint->lines.share_beyond));
}

json_t *counting_json(const Study *study)
{
    const Simulation *simulation = study->simulation;
    if (!study->counting.has_counts)
        return json_null();
    bool has_sources = simulation && study_cpu(study)->core->uop_cache_sets;
    return json_pack(
        "{so sI sI sb si so so}", "covered_share", json_figure(study->counting.covered_share),
        "instructions", (json_int_t)study->profile->instructions, "taken_branches",
        (json_int_t)study->profile->taken_branches, "exact", study->counting.is_exact, "stretches",
        simulation ? (int)simulation->stretches : 0, "simulated_mite_share",
        json_figure(has_sources ? simulation->total.uops.mite / simulated_uops(&simulation->total)
                                : NAN),
        "fetched_line_use", json_figure(simulation ? simulation->line_use : NAN));
}

json_t *pressure_json(const View *view)
{
    json_t *list = json_array();
    array_each (Pressure, pressure, view->pressure) {
        json_t *functions = json_array();
        array_each (Row, function, pressure->culprits)
            json_array_append_new(
                functions, json_with(location_json(function->location),
                                     json_pack("{so}", "cost_share", json_figure(function->rank))));
        json_array_append_new(
            list,
            json_pack("{ss si so so sb ss so si}", "structure", structure_name(pressure->structure),
                      "capacity", (int)pressure->capacity, "misses_per_1000",
                      json_figure(pressure->misses_per_1000), "nominal_cycles_per_1000",
                      json_figure(pressure->cycles_per_1000), "limits", pressure->limits, "basis",
                      basis_name(BASIS_SIMULATED), "functions", functions, "omitted_functions",
                      (int)pressure->omitted_culprits));
    }
    return list;
}

static json_t *pad_json(Module *module, const Pad *pad)
{
    const SourceLocation *source = symbolize((Location){module, pad->address});
    return json_with(json_pack("{so si sb sb}", "address", json_address(pad->address), "bytes",
                               (int)pad->bytes, "executed", pad->executed, "in_loop", pad->in_loop),
                     position_json(source->file, source->line));
}

static json_t *pads_json(const Cure *cure)
{
    json_t *pads = json_array();
    array_each (Pad, pad, cure->pads)
        json_array_append_new(pads, pad_json(cure->location.module, pad));
    return pads;
}

json_t *cure_json(const Cure *cure)
{
    const Gain *gain = &cure->gain;
    bool moves = cure_moves_code(cure);
    return json_with(
        json_with(json_pack("{ss ss}", "id", cure->id.text, "kind", cure_kind_name(cure->kind)),
                  location_json(cure->location)),
        json_pack("{so so s{so so ss} ss sb so ss? so so so}", "share", json_figure(cure->share),
                  "how", json_text(cure->how), "gain", "low", json_figure(gain->low), "high",
                  json_figure(gain->high), "basis", basis_name(gain->basis), "confidence",
                  confidence_name(cure->confidence), "worth_trying", cure->worth_trying, "catch",
                  json_text(cure->risk), "alternative_to", id_or_null(&cure->alternative_to),
                  "offset", json_count(moves ? (double)cure->offset : NAN), "pads", pads_json(cure),
                  "reproducible", moves ? json_boolean(cure->source.reproducible) : json_null()));
}

json_t *finding_json(const View *view, const void *data)
{
    const Finding *finding = data;
    const Study *study = view->study;
    json_t *pad =
        finding->pad.bytes
            ? json_with(pad_json(finding->row.location.module, &finding->pad),
                        json_pack("{sb}", "alternative", finding_pad_is_alternative(finding)))
            : json_null();
    return json_with(
        location_json(finding->row.location),
        json_pack("{so ss ss so so ss ss so so so ss? so sb so sb so}", "share",
                  json_figure(finding->row.share), "id", finding->id.text, "rule", finding->rule,
                  "cpus", cpus_json(study, finding->cpus), "cost", json_figure(finding->row.rank),
                  "confidence", confidence_name(finding->confidence), "basis",
                  basis_name(finding->basis), "message", json_text(finding->message), "note",
                  json_text(finding->doubt), "remedy", json_text(finding->remedy), "cure",
                  finding->cure ? finding->cure->id.text : NULL, "pad", pad, "matters",
                  finding->matters, "expected_loss", json_figure(finding->expected_loss), "fails",
                  finding->fails, "new",
                  study->scope.baseline ? json_boolean(finding->is_new) : json_null()));
}

static json_t *hazards_json(const GArray *hazards)
{
    json_t *list = json_array();
    array_each (PlanHazard, hazard, hazards)
        json_array_append_new(list, json_pack("{ss so ss sb}", "rule", hazard->rule, "address",
                                              json_address(hazard->address), "confidence",
                                              confidence_name(hazard->confidence), "new",
                                              hazard->is_new));
    return list;
}

json_t *plan_json(const Cure *plan)
{
    return json_with(
        location_json(plan->location),
        json_pack("{so ss si si so so so so ss ss}", "share", json_figure(plan->share), "cure",
                  plan->id.text, "align", LINE_BYTES, "offset", (int)plan->offset, "pads",
                  pads_json(plan), "clears", hazards_json(plan->clears), "leaves",
                  hazards_json(plan->leaves), "saving", json_figure(plan->saving), "confidence",
                  confidence_name(plan->confidence), "basis", basis_name(BASIS_MODELLED)));
}
