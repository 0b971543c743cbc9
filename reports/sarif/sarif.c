/* Findings as SARIF 2.1.0, which code review tools show on source lines. */
#include "core/base/text.h"
#include "reports/formats.h"
#include "reports/sarif/line_hash.h"
#include "reports/sarif/rules.h"
#include "reports/text/report.h"

/* Relative to the current directory where it can be, since review tools match paths in a checkout.
 */
static json_t *uri_of(const char *path)
{
    g_autofree char *here = realpath(".", NULL), *whole = g_canonicalize_filename(path, here);
    g_autofree char *prefix = g_build_filename(here ? here : "/", "/", NULL);
    bool is_inside = g_str_has_prefix(whole, prefix);
    g_autofree char *escaped =
        g_uri_escape_string(whole + (is_inside ? strlen(prefix) : 0), "/", FALSE);
    return json_sprintf("%s%s", is_inside ? "" : "file://", escaped);
}

static json_t *location_of(Location location)
{
    const SourceLocation *source = symbolize(location);
    InlinedFrame own = own_frame(source);
    bool has_line = own.file && own.line > 0;
    json_t *physical = json_pack("{s{so}}", "artifactLocation", "uri",
                                 uri_of(has_line ? own.file : location.module->path));
    if (location.address != NO_ADDRESS)
        json_object_set_new(physical, "address",
                            json_pack("{sI}", "absoluteAddress", (json_int_t)location.address));
    /* GitHub shows no result that lacks a region, even in a binary. */
    json_object_set_new(physical, "region",
                        json_pack("{si}", "startLine", has_line ? own.line : 1));
    return json_pack("{so s[{so ss}]}", "physicalLocation", physical, "logicalLocations", "name",
                     json_text(source->name), "kind", "function");
}

/* In a message, brackets make links and braces are placeholders. */
static json_t *message_of(const char *raw)
{
    g_autofree char *printable = text_printable(raw);
    g_autoptr(GString) text = g_string_new(printable);
    static const char *const escapes[][2] = {
        {"\\", "\\\\"}, {"[", "\\["}, {"]", "\\]"}, {"{", "{{"}, {"}", "}}"}};
    for (size_t i = 0; i < G_N_ELEMENTS(escapes); i++)
        g_string_replace(text, escapes[i][0], escapes[i][1], 0);
    return json_pack("{ss}", "text", text->str);
}

/* The only fingerprint that GitHub reads. Without the source, the finding's own id serves. */
static json_t *line_hash_of(GHashTable *hashes, const Finding *finding)
{
    InlinedFrame own = own_frame(symbolize(finding->row.location));
    const char *hash = own.file ? line_hash(hashes, own.file, own.line) : NULL;
    return hash ? json_string(hash) : json_sprintf("%s:1", finding->id.text);
}

static json_t *result_of(const View *view, const Finding *finding, GHashTable *hashes)
{
    g_autofree char *change = change_phrase(finding);
    g_autofree char *text =
        g_strdup_printf("%s %s Confidence %s, %s.", finding->message, change,
                        confidence_name(finding->confidence), basis_name(finding->basis));
    json_t *result = json_pack(
        "{ss ss so s[o] s{ss so}}", "ruleId", finding->rule, "level",
        finding->confidence == CONFIDENCE_LOW ? "note" : "warning", "message", message_of(text),
        "locations", location_of(finding->row.location), "partialFingerprints", "uopscopeId/v1",
        finding->id.text, "primaryLocationLineHash", line_hash_of(hashes, finding));
    if (view->study->scope.baseline)
        json_object_set_new(result, "baselineState",
                            json_string(finding->is_new ? "new" : "unchanged"));
    return result;
}

static void add_notice(json_t *notices, const char *text)
{
    json_array_append_new(notices,
                          json_pack("{ss so}", "level", "warning", "message", message_of(text)));
}

void report_sarif(Page *page, const void *result)
{
    const View *view = result;
    json_t *rules = sarif_rules(), *results = json_array(), *notices = json_array();
    g_autoptr(GHashTable) hashes = line_hashes_new();
    array_each (Finding, finding, view->lists[LIST_FINDINGS])
        json_array_append_new(results, result_of(view, finding, hashes));
    pointers_each (Warning, warning, view->warnings)
        add_notice(notices, warning->message);
    g_autofree char *omitted = g_strdup_printf(
        "%u more findings are left out; --top or --all shows them.", view->omitted[LIST_FINDINGS]);
    if (view->omitted[LIST_FINDINGS])
        add_notice(notices, omitted);
    page_document(page,
                  json_pack("{ss ss s[{s{s{ss ss so}} s[{sb so}] so}]}", "$schema",
                            "https://json.schemastore.org/sarif-2.1.0.json", "version", "2.1.0",
                            "runs", "tool", "driver", "name", "uopscope", "version",
                            UOPSCOPE_VERSION, "rules", rules, "invocations", "executionSuccessful",
                            true, "toolExecutionNotifications", notices, "results", results));
}
