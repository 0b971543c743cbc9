#include "reports/json/report.h"

#include "core/cure/stub_remedies.h"
#include "reports/formats.h"
#include "reports/verdict.h"

typedef json_t *RowRenderer(const View *view, const void *row);

static json_t *list_json(const View *view, GArray *rows, RowRenderer *render)
{
    json_t *list = json_array();
    for (size_t i = 0; i < rows->len; i++)
        json_array_append_new(list, render(view, rows->data + i * g_array_get_element_size(rows)));
    return list;
}

static json_t *positive_or_null(int number)
{
    return number > 0 ? json_integer(number) : json_null();
}

static json_t *address_or_null(uint64_t address)
{
    return address ? json_address(address) : json_null();
}

json_t *address_json(uint64_t address)
{
    return address == NO_ADDRESS ? json_null() : json_address(address);
}

json_t *position_json(const char *file, int line)
{
    return json_pack("{so so}", "file", json_text(file), "line", positive_or_null(line));
}

json_t *location_json(Location location)
{
    const SourceLocation *source = symbolize(location);
    json_t *inlined = json_array();
    for (const InlinedFrame *frame = source->inlined;
         frame < source->inlined + source->inlined_count; frame++)
        json_array_append_new(inlined,
                              json_with(json_pack("{so}", "symbol", json_text(frame->symbol)),
                                        position_json(frame->file, frame->line)));
    InlinedFrame own = own_frame(source);
    return json_pack("{so so so so so so so so so so*}", "module", json_text(location.module->path),
                     "address", address_json(location.address), "name", json_text(source->name),
                     "symbol", json_text(source->symbol), "linkage_name",
                     json_text(source->linkage_name), "function",
                     address_or_null(source->function_start), "file", json_text(source->file),
                     "line", positive_or_null(source->line), "inlined", inlined, "own_position",
                     own.file == source->file ? NULL : position_json(own.file, own.line));
}

static json_t *row_json(const Row *row, json_t *more)
{
    return json_with(json_with(location_json(row->location),
                               json_pack("{so}", "share", json_figure(row->share))),
                     more);
}

static json_t *delivery_json(const View *view, const Delivery *delivery, uint64_t end)
{
    return json_pack(
        "{so so so so so so so so so so so ss so so so so so}", "end", address_or_null(end),
        "samples",
        json_count(view->study->profile->recordings->len ? (double)delivery->samples : NAN),
        "dsb_uops", json_count(delivery->dsb_uops), "mite_uops", json_count(delivery->mite_uops),
        "lsd_uops", json_count(delivery->lsd_uops), "ms_uops", json_count(delivery->ms_uops),
        "uop_samples",
        json_count(delivery->basis == BASIS_MEASURED ? (double)delivery->uop_samples : NAN),
        "dsb_misses", json_count(delivery->dsb_misses), "mite_share",
        json_figure(delivery->mite_share), "modelled_mite_share",
        json_figure(delivery->modelled_mite_share), "ways", json_count(delivery->ways), "basis",
        basis_name(delivery->basis), "simulated_mite_share",
        json_figure(delivery->simulated_mite_share), "switches", json_count(delivery->switches),
        "mispredicts", json_count(delivery->mispredicts), "op_cache_miss_share",
        json_figure(delivery->op_cache_miss_share), "op_cache_samples",
        json_count(isnan(delivery->op_cache_miss_share) ? NAN
                                                        : (double)delivery->op_cache_samples));
}

static json_t *code_json(const View *view, const void *data)
{
    const CodeRow *code = data;
    return row_json(&code->row, delivery_json(view, &code->delivery, code->end));
}

json_t *function_figures_json(const View *view, const CodeRow *function)
{
    return json_with(delivery_json(view, &function->delivery, function->end),
                     json_pack("{so so}", "calls", json_count(function->calls), "instructions",
                               json_count(function->instructions)));
}

static json_t *function_json(const View *view, const void *data)
{
    const CodeRow *function = data;
    return row_json(&function->row, function_figures_json(view, function));
}

static json_t *window_json(const View *view, const void *data)
{
    const CodeRow *window = data;
    return json_with(code_json(view, data),
                     json_pack("{so so so}", "address", json_address(window->start), "line_address",
                               json_address(round_down(window->start, LINE_BYTES)), "line_ways",
                               json_count(window->line_ways)));
}

static json_t *loop_json(const View *view, const void *data)
{
    const LoopRow *loop = data;
    return json_with(row_json(&loop->row, delivery_json(view, &loop->delivery, loop->end)),
                     json_pack("{si si so ss? so}", "depth", (int)loop->depth, "lines",
                               (int)loop->lines, "trip_count", json_figure(loop->trip_count),
                               "trip_basis",
                               isnan(loop->trip_count) ? NULL : basis_name(loop->trip_basis),
                               "cycles_per_iteration", json_figure(loop->iteration_cycles)));
}

static json_t *branch_json(G_GNUC_UNUSED const View *view, const void *data)
{
    const BranchRow *branch = data;
    return row_json(
        &branch->row,
        json_pack("{ss? so so so so so so so so ss ss so}", "mnemonic", branch->mnemonic, "taken",
                  json_count(branch->taken), "not_taken", json_count(branch->not_taken),
                  "taken_rate", json_figure(branch->taken_rate), "taken_margin",
                  json_figure(branch->taken_margin), "mispredicted",
                  json_count(branch->counted_mispredicts), "taken_mispredicted",
                  json_count(branch->taken_mispredicted), "counted_executions",
                  json_count(branch->counted_executions), "counted_mispredicts",
                  json_count(branch->counted_mispredicts), "basis", basis_name(branch->basis),
                  "weighting", branch->by_count ? "count" : "time", "bursts",
                  json_count(branch->bursts)));
}

json_t *cpus_json(const Study *study, uint64_t chosen)
{
    json_t *names = json_array();
    for (unsigned i = 0; i < study->scope.cpus->len; i++)
        if (chosen >> i & 1)
            json_array_append_new(
                names, json_string(((const CpuModel *)study->scope.cpus->pdata[i])->name));
    return names;
}

static json_t *caller_json(G_GNUC_UNUSED const View *view, const void *data)
{
    static const char *const vias[] = {
        [VIA_CALL] = "call", [VIA_TAIL_CALL] = "tail-call", [VIA_INDIRECT_CALL] = "indirect-call"};
    const CallerRow *caller = data;
    return row_json(&caller->row,
                    json_pack("{so sb so so ss sb}", "calls", json_count(caller->calls), "in_loop",
                              caller->in_loop, "loop", address_or_null(caller->loop_address),
                              "loop_share", json_figure(caller->loop_share), "via",
                              vias[caller->via], "inferred", caller->inferred));
}

static json_t *stub_json(const View *view, const void *data)
{
    const StubRow *row = data;
    const Stub *stub = &row->stub;
    return json_pack(
        "{so so ss ss? so sb sb so ss ss ss ss? so si so}", "module",
        json_text(row->row.location.module->path), "address", json_address(stub->start), "kind",
        stub_kind_name(stub->kind), "section", stub->section, "target", json_text(row->target),
        "ifunc", stub->is_ifunc, "own_function", stub->is_own, "share", json_figure(row->row.share),
        "basis", basis_name(view->study->profile->time_basis), "fix", stub_remedy(stub)->fix,
        "catch", stub_remedy(stub)->risk, "cure", row->cure ? row->cure->id.text : NULL, "callers",
        list_json(view, row->callers, caller_json), "omitted_callers", (int)row->omitted_callers,
        "unattributed_share", json_figure(row->unattributed));
}

static json_t *target_json(G_GNUC_UNUSED const View *view, const void *data)
{
    const TargetRow *target = data;
    return json_with(location_json(target->row.location),
                     json_pack("{so}", "call_fraction", json_figure(target->row.rank)));
}

static json_t *cache_json(G_GNUC_UNUSED const View *view, const void *data)
{
    const CacheRow *cache = data;
    return json_pack("{si ss ss so sb ss sb}", "entries", (int)cache->entries, "key", cache->key,
                     "index", cache->index, "hit_rate", json_figure(cache->hit_rate), "would_lose",
                     cache->would_lose, "basis", basis_name(cache->basis), "exact", false);
}

static json_t *dispatch_json(const View *view, const void *data)
{
    const DispatchRow *site = data;
    return row_json(&site->row,
                    json_pack("{ss ss? so so so so so si so so ss}", "kind", site->kind, "shape",
                              site->shape, "unresolved_fraction", json_figure(site->unresolved),
                              "observations", json_count(site->observations), "bursts",
                              json_count(site->bursts), "classes", json_count(site->classes),
                              "targets", list_json(view, site->targets, target_json),
                              "omitted_targets", (int)site->omitted_targets, "cache",
                              list_json(view, site->caches, cache_json), "advice",
                              json_text(site->advice), "basis", basis_name(site->basis)));
}

static json_t *instruction_json(G_GNUC_UNUSED const View *view, const void *data)
{
    const ListingLine *line = data;
    g_autofree char *text = listing_line_text(line, line->callee);
    json_t *planned =
        !line->planned_length
            ? json_null()
            : json_pack("{so si si so sb}", "address", json_address(line->planned_address),
                        "length", (int)line->planned_length, "pad_bytes", (int)line->pad_bytes,
                        "way", positive_or_null((int)line->planned_way), "cached",
                        line->planned_cached);
    return json_pack(
        "{so si so so so so si so sb so so so so so so so so}", "address",
        json_address(line->address), "length", (int)line->length, "text", json_text(text), "file",
        json_text(line->file), "line", positive_or_null(line->line), "source",
        json_text(line->source), "slots", (int)line->slots, "way", positive_or_null((int)line->way),
        "fused", line->fused, "cached",
        line->has_cache_model ? json_boolean(line->cached) : json_null(), "modelled_mite_share",
        json_figure(line->mite), "samples", json_count(line->samples), "share",
        json_figure(line->share), "taken_rate", json_figure(line->taken_rate), "target",
        address_or_null(line->target), "findings", json_text(line->findings), "planned", planned);
}

static json_t *listing_json(const View *view, const void *data)
{
    const Listing *listing = data;
    return row_json(&listing->row,
                    json_pack("{ss s{so so} si so}", "cpu", listing->cpu->name, "cache",
                              "window_bytes",
                              positive_or_null((int)listing->cpu->core->window_bytes), "way_limit",
                              positive_or_null((int)listing->cpu->core->way_limit), "omitted",
                              (int)listing->omitted, "instructions",
                              list_json(view, listing->lines, instruction_json)));
}

static json_t *check_json(const View *view)
{
    json_t *ids = json_array();
    pointers_each (const char, id, view->finding_ids)
        json_array_append_new(ids, json_string(id));
    const Check *check = &view->study->check;
    return json_pack(
        "{so so}", "finding_ids", ids, "check",
        check->summary
            ? json_pack("{sb si so si}", "passed", !check->failed, "failures", (int)check->failures,
                        "judged", json_count(view->study->scope.gate ? (double)check->judged : NAN),
                        "stale_layouts", (int)check->stale_layouts)
            : json_null());
}

json_t *report_document(const View *view)
{
    g_autofree char *reason = verdict_reason(view->study);
    static const struct {
        const char *key;
        RowRenderer *render;
    } lists[LIST_COUNT] = {
        [LIST_FUNCTIONS] = {"functions", function_json},
        [LIST_WINDOWS] = {"windows", window_json},
        [LIST_LOOPS] = {"loops", loop_json},
        [LIST_BRANCHES] = {"branches", branch_json},
        [LIST_FINDINGS] = {"findings", finding_json},
        [LIST_STUBS] = {"stubs", stub_json},
        [LIST_DISPATCH] = {"dispatch", dispatch_json},
    };
    const Study *study = view->study;
    json_t *cures = json_array(), *plans = json_array();
    pointers_each (Cure, cure, view->cures)
        json_array_append_new(cures, cure_json(cure));
    pointers_each (Cure, plan, view->plans)
        json_array_append_new(plans, plan_json(plan));
    json_t *omitted = json_pack("{so so}", "cures", json_count(view->omitted_cures), "padding",
                                json_count(view->omitted_plans));
    json_t *document = json_with(
        document_new(view->options.command, view->warnings),
        json_pack("{so so so so so so so ss so so so}", "assessment", assessment_json(study),
                  "summary", json_text(study->check.summary ? study->check.summary : reason),
                  "footprint", footprint_json(study), "omitted", omitted, "advice_cpus",
                  cpus_json(study, UINT64_MAX), "modules", modules_json(study->profile),
                  "recording", recording_json(study->profile), "weights",
                  study->scope.has_no_profile ? "loop-depth" : "samples", "stub_share",
                  json_figure(study->stub_share), "cures", cures, "padding", plans));
    json_with(document, json_pack("{so so}", "counting", counting_json(study), "pressure",
                                  pressure_json(view)));
    json_object_set_new(document, "sweeps", sweeps_json(study, study->sweeps));
    json_object_set_new(document, "calibration",
                        calibration_json(study_cpu(study)->core->calibration));
    for (int i = 0; i < LIST_COUNT; i++) {
        json_object_set_new(document, lists[i].key,
                            list_json(view, view->lists[i], lists[i].render));
        json_object_set_new(omitted, lists[i].key, json_integer(view->omitted[i]));
    }
    json_object_set_new(document, "listings", list_json(view, view->listings, listing_json));
    return json_with(document, check_json(view));
}

void report_json(Page *page, const void *result)
{
    page_document(page, report_document(result));
}
