/* The result of diff. */
#include "core/jobs/diff/difference.h"
#include "reports/formats.h"
#include "reports/json/report.h"

static json_t *version_json(const Version *version)
{
    if (!version->location.module)
        return json_null();
    return json_with(location_json(version->location),
                     json_pack("{so so so so so}", "share", json_figure(version->share), "samples",
                               json_count(version->samples), "instructions",
                               json_count(version->instructions), "mite_share",
                               json_figure(mite_share_of(version)), "basis",
                               json_text(mite_basis_of(version))));
}

static json_t *findings_json(const GPtrArray *findings)
{
    json_t *list = json_array();
    pointers_each (Finding, finding, findings)
        json_array_append_new(list, json_with(location_json(finding->row.location),
                                              json_pack("{ss ss ss ss so}", "id", finding->id.text,
                                                        "rule", finding->rule, "confidence",
                                                        confidence_name(finding->confidence),
                                                        "basis", basis_name(finding->basis),
                                                        "message", json_text(finding->message))));
    return list;
}

static json_t *function_json(const FunctionChange *function)
{
    const Version *old = &function->versions[0], *new = &function->versions[1];
    json_t *loops = json_array();
    array_each (LoopPair, loop, function->loops)
        if (loop_changes_lines(function, loop))
            json_array_append_new(
                loops, json_with(location_json(loop->location),
                                 json_pack("{si si si si si}", "bytes", (int)loop->bytes,
                                           "old_offset", (int)loop->offsets[0], "new_offset",
                                           (int)loop->offsets[1], "old_lines", (int)loop->lines[0],
                                           "new_lines", (int)loop->lines[1])));
    return json_pack("{so ss so so so so so so so so}", "symbol",
                     json_text(symbolize(change_latest(function)->location)->symbol), "change",
                     change_name(function->change), "summary", json_text(function->summary), "old",
                     version_json(old), "new", version_json(new), "share_change",
                     json_figure(new->share - old->share), "mite_share_change",
                     json_figure(change_in_mite_share(function)), "loops", loops, "findings_gained",
                     findings_json(function->only[1]), "findings_lost",
                     findings_json(function->only[0]));
}

static json_t *build_json(const Difference *result, int side)
{
    const Profile *profile = result->studies[side]->profile;
    return json_pack("{so so so}", "path", json_text(result->paths[side]), "recording",
                     recording_json(profile), "modules", modules_json(profile));
}

void difference_json(Page *page, const void *result)
{
    const Difference *difference = result;
    json_t *functions = json_array();
    array_each (FunctionChange, function, difference->changes->functions)
        json_array_append_new(functions, function_json(function));
    page_document(page, json_with(document_new("diff", difference->warnings),
                                  json_pack("{s{si} so so so so}", "omitted", "functions",
                                            (int)difference->omitted, "advice_cpus",
                                            cpus_json(difference->studies[1], UINT64_MAX), "old",
                                            build_json(difference, 0), "new",
                                            build_json(difference, 1), "functions", functions)));
}
