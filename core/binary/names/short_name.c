#include "core/binary/names/short_name.h"

/* The length of an "operator<<" or the like, whose brackets pair with nothing; else 0. */
static size_t operator_at(const char *name, const char *at)
{
    if (*at != 'o' || !g_str_has_prefix(at, "operator") ||
        (at > name && (g_ascii_isalnum(at[-1]) || at[-1] == '_')))
        return 0;
    const char *sign = at + strlen("operator");
    /* The longest first. What follows the sign may open a template's arguments. */
    static const char *const signs[] = {"<=>", "<<=", ">>=", "()", "<<", ">>",
                                        "<=",  ">=",  "->",  "<",  ">"};
    for (size_t i = 0; i < G_N_ELEMENTS(signs); i++)
        if (g_str_has_prefix(sign, signs[i]))
            return (size_t)(sign - at) + strlen(signs[i]);
    return (size_t)(sign - at);
}

/* Rust opens a path with "<Type as Trait>" or "<impl ...>", and C++ has "(anonymous namespace)". */
static bool opens_scope(const char *name, const char *at)
{
    return *at == '<' ? at == name || at[-1] == '<' || g_str_has_prefix(at, "<impl ")
                      : g_str_has_prefix(at, "(anonymous");
}

/* Leaves ".." for all that the outermost brackets of one kind hold. */
static void collapse(GString *text, char open, char close)
{
    g_autofree char *name = g_strdup(text->str);
    g_string_truncate(text, 0);
    unsigned depth = 0;
    for (const char *at = name; *at;) {
        size_t length = MAX(operator_at(name, at), at[0] == '-' && at[1] == '>' ? 2 : 1);
        if (length == 1 && *at == close && depth)
            depth--;
        if (!depth)
            g_string_append_len(text, at, (gssize)length);
        if (length == 1 && *at == open && (depth || !opens_scope(name, at)) && !depth++ &&
            at[1] != close)
            g_string_append(text, "..");
        at += length;
    }
}

/* The length of a return type, which only templates have: all up to a space before the name. */
static size_t return_type_length(const char *name)
{
    size_t length = 0;
    int depth = 0;
    for (const char *at = name; *at && !operator_at(name, at); at++) {
        if (*at == '(' && !depth && !opens_scope(name, at))
            return length;
        depth += (*at == '<' || *at == '(') - (*at == '>' || *at == ')');
        length = *at == ' ' && !depth ? (size_t)(at + 1 - name) : length;
    }
    return strstr(name, "operator") ? length : 0;
}

/* Removes the collapsed parameter list. A clone's suffix stays, as in "f [clone .cold]". */
static void drop_parameters(GString *name)
{
    char *last = strrchr(name->str, '(');
    size_t length = !last                            ? 0
                    : g_str_has_prefix(last, "(..)") ? 4
                    : g_str_has_prefix(last, "()")   ? 2
                                                     : 0;
    if (length && !strstr(last, "::") &&
        !(last - name->str >= 8 && g_str_has_prefix(last - 8, "operator(")))
        g_string_erase(name, last - name->str,
                       (gssize)(length + (g_str_has_prefix(last + length, " const") ? 6 : 0)));
}

static void replace_matches(GString *name, const char *pattern, const char *replacement)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    g_autofree char *shorter = g_regex_replace(regex, name->str, -1, 0, replacement, 0, NULL);
    if (shorter)
        g_string_assign(name, shorter);
}

/* "<a::Type<..> as b::Trait>::f::<..>" becomes "Type::f", which a table has room for. */
static void shorten_rust(GString *name)
{
    replace_matches(name, "(::)?<\\.\\.>", "");
    replace_matches(name, "^<(?:\\w+::)*(\\w+)(?: as [\\w:]+)?>", "\\1");
}

/* "f(..)::{lambda(..)#1}::operator()" becomes "f::{lambda#1}", which leaves room for f. */
static void drop_filler(GString *name)
{
    static const char *const steps[][2] = {{"(anonymous namespace)::", ""},
                                           {"{lambda(..)", "{lambda"},
                                           {"{lambda()", "{lambda"},
                                           {"}::operator()", "}"},
                                           {"(..) const::", "::"},
                                           {"() const::", "::"},
                                           {"(..)::", "::"},
                                           {"()::", "::"}};
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++)
        g_string_replace(name, steps[i][0], steps[i][1], 0);
}

/* The length of the demangler's "non-virtual thunk to " or the like, which is no return type. */
static size_t preface_length(const char *name)
{
    static const char *const prefaces[] = {
        "non-virtual thunk to ",  "virtual thunk to ",      "covariant return thunk to ",
        "transaction clone for ", "TLS init function for ", "TLS wrapper function for "};
    for (size_t i = 0; i < G_N_ELEMENTS(prefaces); i++)
        if (g_str_has_prefix(name, prefaces[i]))
            return strlen(prefaces[i]);
    return 0;
}

char *symbol_shorten(const char *demangled, size_t most_bytes)
{
    size_t preface = preface_length(demangled);
    GString *name = g_string_new(demangled + preface);
    if (name->len > most_bytes / 2)
        collapse(name, '<', '>');
    /* Neither Go's receiver, as in "sort.(*IntSlice).Less", nor V8's patterns are parameters. */
    if (!strstr(name->str, ".(") && !g_str_has_prefix(name->str, "RegExp:")) {
        collapse(name, '(', ')');
        g_string_erase(name, 0, (gssize)return_type_length(name->str));
        drop_parameters(name);
    }
    if (name->len > most_bytes / 2 && (name->str[0] == '<' || strstr(name->str, "::<")))
        shorten_rust(name);
    if (name->len > most_bytes)
        drop_filler(name);
    const char *scope = name->len > most_bytes ? strstr(name->str, "::") : NULL;
    while (scope && strlen(scope) > most_bytes && strstr(scope + 2, "::"))
        scope = strstr(scope + 2, "::");
    if (scope)
        g_string_prepend(g_string_erase(name, 0, scope + 2 - name->str), "..");
    if (name->len > most_bytes) {
        const char *end = g_utf8_find_prev_char(name->str, name->str + most_bytes - 1);
        g_string_append(g_string_truncate(name, end ? (gsize)(end - name->str) : 0), "..");
    }
    return g_string_free(g_string_prepend_len(name, demangled, (gssize)preface), FALSE);
}
