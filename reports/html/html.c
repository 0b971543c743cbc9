/* One self-contained page: the result's JSON, and the script in reports/html that draws it. */
#include "reports/html/html.h"

#include "core/base/text.h"

#define EMBEDDED(name, directives)                                                                 \
    __asm__(".pushsection .rodata\n" #name ":\n" directives ".byte 0\n.popsection");               \
    extern const char name[] __attribute__((visibility("hidden")))
#define ASSET(name) ".incbin \"reports/html/" name "\"\n"

EMBEDDED(page_template, ASSET("page.html"));
EMBEDDED(page_style, ASSET("page.css"));
EMBEDDED(page_script, ASSET("elements.js") ASSET("table.js") ASSET("statements.js") ASSET("map.js")
                          ASSET("listing.js") ASSET("heat.js") ASSET("rows.js") ASSET("report.js")
                              ASSET("chart.js") ASSET("sweeps.js") ASSET("timings.js")
                                  ASSET("calibration.js") ASSET("history.js") ASSET("main.js"));

enum {
    LONGEST_TEXT = 4000
};

/* Drops nulls and what the page does not show, cuts huge names, and spells out controls. */
static void slim(json_t *value, bool is_prose)
{
    static const char *const prose[] = {"summary", "explanation", "reason", "advice", "next_step",
                                        "how",     "warnings",    "said",   NULL};
    static const char *const unused[] = {"inlined",  "linkage_name", "finding_ids", "clears",
                                         "leaves",   "slots",        "dsb_uops",    "mite_uops",
                                         "lsd_uops", "ms_uops",      NULL};
    if (json_is_string(value)) {
        g_autofree char *text = text_printable(json_string_value(value));
        if (!is_prose && g_utf8_strlen(text, -1) > LONGEST_TEXT + 2)
            memcpy(g_utf8_offset_to_pointer(text, LONGEST_TEXT), "..", 3);
        json_string_set(value, text);
    }
    for (size_t i = 0; i < json_array_size(value); i++)
        slim(json_array_get(value, i), is_prose);
    const char *key;
    json_t *member;
    void *next;
    json_object_foreach_safe(value, next, key, member)
    {
        if (json_is_null(member) || g_strv_contains(unused, key)) {
            json_object_del(value, key);
            continue;
        }
        slim(member, is_prose || g_strv_contains(prose, key));
    }
}

json_t *with_statements(json_t *document, Renderer *text, const void *result)
{
    g_autoptr(GString) unused = g_string_new(NULL);
    Page page = {.text = unused, .statements = json_object()};
    page_topic(&page, "opening");
    text(&page, result);
    json_object_set_new(document, "said", page.statements);
    return document;
}

void put_page(Page *page, json_t *document)
{
    slim(document, false);
    g_autofree char *text =
        json_dumps(document, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(6));
    json_decref(document);
    /* Only a '<' can end a script element, and in JSON it occurs only within strings. */
    g_auto(GStrv) pieces = g_strsplit(text, "<", -1);
    g_autofree char *safe = g_strjoinv("\\u003c", pieces);
    g_string_assign(page->text, page_template);
    g_string_replace(page->text, "@STYLE@", page_style, 1);
    g_string_replace(page->text, "@SCRIPT@", page_script, 1);
    g_string_replace(page->text, "@RESULT@", safe, 1); /* last: users' text may hold the markers */
}

void trials_html(Page *page, const void *result)
{
    put_page(page, with_statements(trials_document(result), trials_text, result));
}

void comparison_html(Page *page, const void *result)
{
    put_page(page, with_statements(comparison_document(result), comparison_text, result));
}

void scale_html(Page *page, const void *result)
{
    put_page(page, with_statements(scale_document(result), scale_text, result));
}

void calibration_html(Page *page, const void *result)
{
    put_page(page, with_statements(calibration_document(result), calibration_text, result));
}
