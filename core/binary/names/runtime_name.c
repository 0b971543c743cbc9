#include "core/binary/names/runtime_name.h"

#include "core/base/text.h"

/* What follows V8's kind of code and its mark for the tier; or NULL. */
static const char *after_v8_tier(const char *name)
{
    static const char *const kinds[] = {"JS:", "LazyCompile:", "Function:", "Script:", "Eval:"};
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (g_str_has_prefix(name, kinds[i]))
            return name + strlen(kinds[i]) + strspn(name + strlen(kinds[i]), "~^+*'");
    return NULL;
}

/* A path can hold spaces, and so can a name such as "get size". */
static const char *v8_name_end(const char *function)
{
    const char *space = strstr(function, " /");
    space = space ? space : strrchr(function, ' ');
    return space ? space : function + strlen(function);
}

static char *shorten_jvm(const char *name)
{
    const char *class_end = *name == 'L' ? strchr(name, ';') : NULL,
               *parameters = class_end ? strchr(class_end, '(') : NULL;
    return parameters ? g_strdelimit(g_strndup(name + 1, (gsize)(parameters - name - 1)), "/;", '.')
                      : NULL;
}

char *runtime_name_shorten(const char *name)
{
    const char *function = after_v8_tier(name);
    if (!function)
        return shorten_jvm(name);
    const char *end = v8_name_end(function);
    /* Only its position tells one anonymous function from another. */
    bool is_anonymous = end == function && *end;
    return g_strdup_printf("%.*s%s", (int)(end - name) + is_anonymous, name,
                           is_anonymous ? text_basename(end + 1) : "");
}

char *runtime_name_script(const char *name)
{
    const char *function = after_v8_tier(name), *position = function ? v8_name_end(function) : "";
    g_autofree char *script = g_strdup(position + (*position == ' '));
    int cut = 0; /* the line, and after Node 18 the column */
    for (char *colon; cut < 2 && (colon = strrchr(script, ':')) && g_ascii_isdigit(colon[1]); cut++)
        *colon = '\0';
    return cut ? g_steal_pointer(&script) : NULL;
}

/* Whether the text before `end` finishes with `wanted`, and that with a whole name or scope. */
static bool ends_in(const char *name, const char *end, const char *wanted)
{
    size_t length = strlen(wanted), room = (size_t)(end - name);
    return length && length <= room && strncmp(end - length, wanted, length) == 0 &&
           (length == room || strchr(".: ", name[room - length - 1]));
}

bool runtime_name_matches(const char *name, const char *wanted)
{
    const char *function = after_v8_tier(name);
    if (function) /* WebAssembly's are "JS:f-3-turbofan" */
        return ends_in(function, MIN(v8_name_end(function), function + strcspn(function, "-")),
                       wanted);
    /* wasmtime's "wasm[0]::function[3]::f", and .NET's "void [App] A::f(int32)[OptimizedTier1]" */
    if (g_str_has_prefix(name, "wasm["))
        return ends_in(name, name + strlen(name), wanted);
    const char *assembly_end = strstr(name, "] "),
               *method = assembly_end ? strstr(assembly_end, "::") : NULL;
    if (method)
        return ends_in(name, method + strcspn(method, "("), wanted);
    g_autofree char *dotted = shorten_jvm(name);
    return dotted && ends_in(dotted, dotted + strlen(dotted), wanted);
}
