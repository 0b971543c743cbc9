#include "core/base/json.h"

json_t *json_read_file(const char *path, const char *maker, GError **error)
{
    g_autofree char *text = NULL;
    gsize size;
    g_autoptr(GError) cause = NULL;
    if (!g_file_get_contents(path, &text, &size, &cause))
        return fail_null(error, "%s; write it with %s", cause->message, maker);
    size_t mark = g_str_has_prefix(text, "\xef\xbb\xbf") ? 3 : 0; /* as Windows editors save it */
    json_error_t problem;
    json_t *value = json_loadb(text + mark, size - mark, 0, &problem);
    return value ? value
                 : fail_null(error, "%s is not JSON in UTF-8 (line %d: %s); write it with %s", path,
                             problem.line, problem.text, maker);
}
