#include "core/study/verdict/baseline.h"

#include "core/base/json.h"

#define MAKER "'uopscope lint --format json'"

static bool add_id(GHashTable *ids, const char *id)
{
    if (id)
        g_hash_table_add(ids, g_strdup(id));
    return id;
}

GHashTable *baseline_read(const char *path, GError **error)
{
    json_auto_t *report = json_read_file(path, MAKER, error);
    if (!report)
        return NULL;
    const json_t *findings = json_object_get(report, "findings"),
                 *all = json_object_get(report, "finding_ids");
    if (!json_is_array(findings))
        return fail_null(error, "%s has no list of findings; write it with " MAKER, path);
    g_autoptr(GHashTable) ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    bool complete = true;
    for (size_t i = 0; i < json_array_size(findings); i++)
        complete &= add_id(ids, json_get_text(json_array_get(findings, i), "id"));
    for (size_t i = 0; i < json_array_size(all); i++)
        complete &= add_id(ids, json_string_value(json_array_get(all, i)));
    if (!complete)
        return fail_null(error, "%s has a finding without an id; write it with " MAKER, path);
    return g_steal_pointer(&ids);
}
