/* The result of try. */
#include "core/cure/trial_file.h"
#include "core/jobs/try/try.h"
#include "reports/formats.h"
#include "reports/json/report.h"
#include "reports/json/timing.h"
#include "reports/trial_summary.h"

static json_t *cure_ids_json(const Variant *variant, const Cure *except)
{
    json_t *ids = json_array();
    pointers_each (Cure, cure, variant->cures)
        if (cure != except)
            json_array_append_new(ids, json_string(cure->id.text));
    return ids;
}

static json_t *kept_json(const Candidate *kept)
{
    return !kept ? json_null()
                 : json_with(interval_json(&kept->interval),
                             json_pack("{so ss}", "cures", cure_ids_json(kept->variant, NULL),
                                       "verdict", verdict_name(kept->verdict)));
}

static json_t *trial_json(const TrialReport *result, const Trial *trial)
{
    static const char *const kinds[] = {[TRIAL_PLAN] = "plan",
                                        [TRIAL_OFFSET] = "offset",
                                        [TRIAL_BYPASS] = "plt-bypass",
                                        [TRIAL_LAYOUT] = "layout",
                                        [TRIAL_BUILD] = "build"};
    json_t *row = json_with(
        location_json(trial->cure->location),
        json_pack("{so ss}", "share", json_figure(trial->cure->share), "kind", kinds[trial->kind]));
    json_with(json_with(row, trial_file_entry(trial->cure)),
              interval_json(&trial->candidate->interval));
    bool is_kept = trial_is_kept(result, trial);
    json_with(row, json_pack("{ss? sb so}", "flags", trial_flags(trial), "kept", is_kept,
                             "timed_with", cure_ids_json(trial->candidate->variant, trial->cure)));
    json_with(row, is_kept ? trial_file_rewriting(trial->cure)
                           : json_pack("{sn sn}", "code_digest", "order"));
    return json_with(row, json_pack("{so sb ss so}", "moved_share",
                                    json_figure(trial->candidate->variant->moved_share),
                                    "confirmed", trial->candidate->confirmed, "verdict",
                                    verdict_name(trial->candidate->verdict), "reason",
                                    json_text(trial->reason)));
}

json_t *trials_document(const void *data)
{
    const TrialReport *result = data;
    g_autofree char *summary = trials_summary(result);
    json_t *trials = json_array(), *cures = json_array();
    pointers_each (Cure, cure, result->listed)
        json_array_append_new(cures, cure_json(cure));
    pointers_each (Trial, trial, result->trials)
        json_array_append_new(trials, trial_json(result, trial));
    return json_with(
        document_new("try", result->experiment->warnings),
        json_pack("{so si s{si} so so so so so so so so so so}", "summary", json_text(summary),
                  "trial_format", TRIAL_FORMAT, "omitted", "trials", 0, "target",
                  json_text(result->command), "advice_cpus", cpus_json(result->study, UINT64_MAX),
                  "modules", modules_json(result->study->profile), "timing",
                  method_json(&result->experiment->method), "saved", json_text(result->saved),
                  "benchmarks", benchmarks_json(result->benchmarks), "kept",
                  kept_json(result->kept), "cures", cures, "trials", trials, "sweeps",
                  sweeps_json(result->study, result->sweeps)));
}

void trials_json(Page *page, const void *result)
{
    page_document(page, trials_document(result));
}
