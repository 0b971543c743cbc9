#include "core/binary/names/namesakes.h"

#include "core/binary/names/short_name.h"

enum {
    LONGEST_PARAMETERS = 28,
    LONGEST_WORD = 32
};

/* '#' and '$' number lambdas, as in "{lambda()#2}" and "$_1". */
static const char WORD_BYTES[] = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_#$";

/* The functions that have one short name. */
typedef struct {
    GPtrArray *members; /* their demangled names */
    GHashTable *counts; /* how many members hold each word and parameter list; NULL until needed */
} Group;

struct Namesakes {
    GHashTable *groups; /* by short name */
};

static void group_free(void *data)
{
    Group *group = data;
    g_ptr_array_unref(group->members);
    g_clear_pointer(&group->counts, g_hash_table_unref);
    g_free(group);
}

Namesakes *namesakes_new(void)
{
    Namesakes *namesakes = g_new(Namesakes, 1);
    namesakes->groups = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, group_free);
    return namesakes;
}

void namesakes_free(Namesakes *namesakes)
{
    if (namesakes)
        g_hash_table_unref(namesakes->groups);
    g_free(namesakes);
}

void namesakes_add(Namesakes *namesakes, char *demangled)
{
    g_autofree char *name = symbol_shorten(demangled, SHORT_NAME_BYTES);
    Group *group = g_hash_table_lookup(namesakes->groups, name);
    if (!group) {
        group = g_new0(Group, 1);
        group->members = g_ptr_array_new_with_free_func(g_free);
        g_hash_table_insert(namesakes->groups, g_steal_pointer(&name), group);
    }
    g_ptr_array_add(group->members, demangled);
}

/* The length of a name without " [clone .cold]" or "@plt". */
static int length_before_suffix(const char *name)
{
    const char *clone = strstr(name, " [clone ");
    return (int)(clone ? (size_t)(clone - name) : strcspn(name, "@"));
}

/* As in "(int) const"; NULL if there are none, or they are too long to show. */
static char *parameters_of(const char *demangled)
{
    int end = length_before_suffix(demangled), depth = 0;
    for (int at = end - 1; at >= MAX(end - LONGEST_PARAMETERS, 0); at--) {
        depth += (demangled[at] == ')') - (demangled[at] == '(');
        if (demangled[at] == '(' && !depth)
            return g_strndup(demangled + at, (gsize)(end - at));
    }
    return NULL;
}

/* Each word of a name once, in order. */
static GPtrArray *words_of(const char *demangled)
{
    GPtrArray *words = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (const char *at = demangled; *at;) {
        size_t length = strspn(at, WORD_BYTES);
        g_autofree char *word = length && length <= LONGEST_WORD ? g_strndup(at, length) : NULL;
        if (word && !g_hash_table_contains(seen, word)) {
            g_hash_table_add(seen, word);
            g_ptr_array_add(words, g_steal_pointer(&word));
        }
        at += MAX(length, 1);
    }
    return words;
}

static size_t count_of(const Group *group, const char *text)
{
    return GPOINTER_TO_SIZE(g_hash_table_lookup(group->counts, text));
}

static void count_parts(Group *group)
{
    group->counts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    pointers_each (char, member, group->members) {
        g_autoptr(GPtrArray) parts = words_of(member);
        char *parameters = parameters_of(member);
        if (parameters)
            g_ptr_array_add(parts, parameters);
        pointers_each (char, part, parts)
            g_hash_table_insert(group->counts, g_strdup(part), KEY(count_of(group, part) + 1));
    }
}

static char *with_parameters(const char *name, const char *parameters)
{
    int length = length_before_suffix(name);
    return g_strdup_printf("%.*s%s%s", length, name, parameters, name + length);
}

/* The word that the fewest members hold, and of those the longest; NULL if all hold each word. */
static char *rarest_word(const Group *group, const char *demangled)
{
    g_autoptr(GPtrArray) words = words_of(demangled);
    const char *rarest = NULL;
    size_t fewest = group->members->len;
    pointers_each (char, word, words) {
        size_t count = count_of(group, word);
        if (count < fewest || (count == fewest && rarest && strlen(word) > strlen(rarest))) {
            rarest = word;
            fewest = count;
        }
    }
    return g_strdup(rarest);
}

char *namesakes_name(Namesakes *namesakes, const char *demangled, uint64_t address)
{
    g_autofree char *name = symbol_shorten(demangled, SHORT_NAME_BYTES);
    Group *group = g_hash_table_lookup(namesakes->groups, name);
    /* A name that lost its outer scopes may have namesakes with another key, which are not here. */
    bool is_cut = address && (g_str_has_prefix(name, "..") || g_str_has_suffix(name, ".."));
    if (!group || (group->members->len == 1 && !is_cut))
        return g_steal_pointer(&name);
    if (!group->counts)
        count_parts(group);
    g_autofree char *parameters = parameters_of(demangled), *word = rarest_word(group, demangled);
    if (!is_cut && parameters && count_of(group, parameters) == 1)
        return with_parameters(name, parameters);
    if (word && (!address || (!is_cut && count_of(group, word) == 1)))
        return g_strdup_printf("%s [%s]", name, word);
    return address ? g_strdup_printf("%s [%s%s0x%" PRIx64 "]", name, word ? word : "",
                                     word ? " " : "", address)
                   : g_steal_pointer(&name);
}

char *namesake_name_like(const char *demangled, const char *printed)
{
    g_autofree char *name = symbol_shorten(demangled, SHORT_NAME_BYTES),
                    *parameters = parameters_of(demangled);
    const char *bracket = g_strrstr(printed, " [");
    if (bracket && !g_str_has_prefix(bracket, " [clone ")) {
        g_autofree char *word = g_strndup(bracket + 2, strspn(bracket + 2, WORD_BYTES));
        g_autoptr(GPtrArray) words = words_of(demangled);
        if (namesake_address_in(printed) == bracket + 2 ||
            g_ptr_array_find_with_equal_func(words, word, g_str_equal, NULL))
            return g_strconcat(name, bracket, NULL);
    }
    bool shows_parameters = parameters && strstr(printed, parameters) && !strstr(name, printed);
    return shows_parameters ? with_parameters(name, parameters) : g_steal_pointer(&name);
}

const char *namesake_address_in(const char *printed)
{
    const char *bracket = g_str_has_suffix(printed, "]") ? g_strrstr(printed, " [") : NULL,
               *address = bracket ? g_strrstr(bracket, "0x") : NULL;
    return address && strchr("[ ", address[-1]) ? address : NULL;
}

char *namesake_fit(const char *printed, int width)
{
    const char *address = namesake_address_in(printed), *bracket = g_strrstr(printed, " [");
    bool has_detail = (bracket && g_str_has_suffix(printed, "]")) ||
                      (strstr(printed, "::") &&
                       (g_str_has_suffix(printed, ")") || g_str_has_suffix(printed, ") const")));
    if (!has_detail || width <= 2)
        return NULL;
    g_autofree char *name =
        address ? g_strdup_printf("%.*s [%s", (int)(bracket - printed), printed, address)
                : g_strdup(printed);
    long excess = g_utf8_strlen(name, -1) - width;
    return excess <= 0 ? g_steal_pointer(&name)
                       : g_strconcat("..", g_utf8_offset_to_pointer(name, excess + 2), NULL);
}

static guint key_with(guint key, const char *scope, size_t length)
{
    for (size_t i = 0; i < length; i++)
        key = 33 * key + (guchar)scope[i];
    return key;
}

/* "St" is std. Its classes have letters too, which must give the same key as their whole names. */
static guint key_of_std(char letter)
{
    static const char *const classes[] = {['a'] = "allocator",
                                          ['b'] = "basic_string",
                                          ['d'] = "basic_iostream",
                                          ['i'] = "basic_istream",
                                          ['o'] = "basic_ostream",
                                          ['s'] = "basic_string",
                                          ['z'] = NULL};
    const char *name = classes[(guchar)letter];
    return key_with('t', name, name ? strlen(name) : 0);
}

/* Reads the Itanium ABI's <nested-name> up to the first part that is no plain identifier. */
guint namesake_key(const char *linked)
{
    if (!linked || !g_str_has_prefix(linked, "_Z"))
        return 0;
    const char *at = linked + 2;
    at += strspn(at, "Z"); /* a local name starts with that of its function */
    bool is_nested = *at == 'N';
    at += strspn(at, "NrVKROL");
    guint key = 1;
    if (at[0] == 'S' && g_ascii_islower(at[1])) {
        key = key_of_std(at[1]);
        at += 2;
    }
    do {
        at += *at == 'L'; /* static */
        size_t length = 0;
        for (; g_ascii_isdigit(*at) && length < G_MAXUINT16; at++)
            length = 10 * length + (size_t)(*at - '0');
        bool is_rust_hash = length == 17 && *at == 'h';
        if (!length || strnlen(at, length) < length || is_rust_hash)
            break;
        if (!g_str_has_prefix(at, "_GLOBAL__N")) /* a short name may drop an anonymous namespace */
            key = key_with(key, at, length);
        at += length;
    } while (is_nested);
    return MAX(key, 1);
}
