/* The result of apply. */
#include "core/jobs/apply/apply.h"
#include "core/profile/symbolize.h"
#include "reports/formats.h"
#include "reports/json/report.h"

static json_t *stayed_json(const Applied *applied, const Stayed *stayed)
{
    g_autofree char *reason = obstacle_phrase(stayed->obstacle);
    const char *name = stayed->address == NO_ADDRESS
                           ? NULL
                           : symbolize((Location){applied->binary, stayed->address})->name;
    return json_pack(
        "{so so so so}", "address", address_json(stayed->address), "symbol", json_text(name),
        "share",
        json_figure(applied->earlier ? NAN : profile_share(applied->profile, stayed->time)),
        "reason", json_text(reason));
}

void applied_json(Page *page, const void *result)
{
    const Applied *applied = result;
    json_t *stayed = json_array();
    array_each (Stayed, each, applied->stayed)
        json_array_append_new(stayed, stayed_json(applied, each));
    page_document(page,
                  json_with(document_new("apply", applied->warnings),
                            json_pack("{so so so si so so}", "output", json_text(applied->output),
                                      "debug_file", json_text(applied->debug_file), "counts_prefix",
                                      json_text(applied->counts_path), "moved_functions",
                                      applied->functions, "matched_share",
                                      json_figure(applied->matched_share), "stayed", stayed)));
}
