/*
 * An attribute belongs to the function anywhere among the specifiers: after any template head,
 * constraint, linkage or [[attribute]], and before the first '*'. What precedes those can be
 * anything, so the walk goes back from the name, and no further than it is sure of.
 */
#include "core/jobs/fix/definition.h"

static const char KEYWORDS[] =
    "void char short int long float double signed unsigned bool _Bool _Complex __int128 wchar_t "
    "auto decltype typeof __typeof __typeof__ struct union enum class typename static extern "
    "inline __inline __inline__ _Noreturn constexpr virtual explicit friend";

/* Qualifiers may also follow a '*', so they do not show where a declaration starts. */
static const char QUALIFIERS[] =
    "const volatile restrict __restrict __restrict__ __attribute __attribute__";

static const char NO_SPECIFIERS[] =
    "template requires return else do new delete throw case co_return co_await __extension__ "
    "_Pragma";

typedef struct {
    char *word;    /* "operator" for any of those */
    bool has_type; /* unlike a constructor, destructor or conversion */
    bool is_lambda, is_template;
} Name;

static bool is_word(const GArray *tokens, int at)
{
    return token_at(tokens, at)->kind == TOKEN_WORD;
}

/* The token before any ABI tags and template arguments that end here. */
static int before_arguments(const GArray *tokens, int at)
{
    while (token_is(tokens, at, "] >") && token_partner(tokens, at) > 0 &&
           !token_is(tokens, at - 1, "["))
        at = token_partner(tokens, at) - 1;
    return at;
}

static Name name_in(const char *symbol)
{
    g_autoptr(GArray) tokens = tokens_read(symbol);
    int last = (int)tokens->len - 1;
    while (last > 0 && !token_is(tokens, last, ")"))
        last--;
    int parameters = last > 0 ? token_partner(tokens, last) : 1;
    bool is_template = false;
    for (int at = 0; at < parameters; at++)
        is_template |= token_is(tokens, at, ">") && token_partner(tokens, at) > 0;
    last = before_arguments(tokens, parameters - 1);
    for (int at = last; at >= 0 && !token_is(tokens, at, "}"); at--) {
        if (token_is(tokens, at, "::") && token_is(tokens, at - 1, ") const"))
            break;
        if (token_is(tokens, at, "operator"))
            return (Name){g_strdup("operator"),
                          !is_word(tokens, at + 1) || token_is(tokens, at + 1, "new delete"),
                          token_is(tokens, at - 2, "}") || *token_at(tokens, at - 2)->text == '$',
                          is_template};
    }
    char *word = g_strndup(token_at(tokens, last)->text, token_at(tokens, last)->length);
    bool names_class = token_is(tokens, last - 1, "~") ||
                       (token_is(tokens, last - 1, "::") &&
                        token_is(tokens, before_arguments(tokens, last - 2), word));
    return (Name){word, !names_class, false, is_template};
}

/* The word that begins "x", "x<...>" or "x(...)", given its last token; or -1. */
static int component_start(const GArray *tokens, int last)
{
    int first = token_is(tokens, last, ") >") ? token_partner(tokens, last) - 1 : last;
    return is_word(tokens, first) && !token_is(tokens, first, NO_SPECIFIERS) ? first : -1;
}

static int with_scopes(const GArray *tokens, int first)
{
    for (;;) {
        int colons = first - 1 - token_is(tokens, first - 1, "template");
        if (!token_is(tokens, colons, "::"))
            return first;
        first = component_start(tokens, colons - 1);
        if (first < 0 || token_is(tokens, first, QUALIFIERS) ||
            (token_is(tokens, first, KEYWORDS) && first == colons - 1))
            return colons;
    }
}

/* A specifier, a type's name or a macro. */
typedef struct {
    int first, last;
} Specifier;

/* Such a macro may hide a '*', or be a whole declaration that lacks only its ';'. */
static bool may_be_macro(const GArray *tokens, const Specifier *specifier)
{
    const Token *word = token_at(tokens, specifier->first);
    if (specifier->last > specifier->first)
        return token_is(tokens, specifier->last, ")") &&
               !token_is(tokens, specifier->first, KEYWORDS);
    return word->length > 1 && strspn(word->text, G_CSET_A_2_Z G_CSET_DIGITS "_") >= word->length;
}

static int head_start(const GArray *tokens, int at)
{
    while (at > 0 && !token_is(tokens, at - 1, "; { }"))
        at--;
    return at;
}

/* Whether a "requires" of the same head comes at or before this token. */
static bool is_in_constraint(const GArray *tokens, int at)
{
    if (token_is(tokens, at, "}")) { /* it ends a body, or "requires (...) {...}" */
        int word = token_partner(tokens, at) - 1;
        word = token_is(tokens, word, ")") ? token_partner(tokens, word) - 1 : word;
        return token_is(tokens, word, "requires") && token_is(tokens, word - 1, "requires && ||");
    }
    for (; at >= 0 && !token_is(tokens, at, "; { }"); at--)
        if (token_is(tokens, at, "requires"))
            return true;
    return token_is(tokens, at, "}") && is_in_constraint(tokens, at);
}

typedef struct {
    GArray
        *specifiers; /* Specifier, from the name backwards; perhaps more than are the function's */
    bool has_pointer;
    int stop; /* the token before them */
} Run;

static Run run_before(const GArray *tokens, int declarator)
{
    Run run = {array_new(Specifier), false, declarator - 1};
    for (bool has_keyword = false;;) {
        int at = run.stop, first = component_start(tokens, at);
        if (first >= 0) {
            first = with_scopes(tokens, first);
            array_push(run.specifiers, Specifier, first, at);
            has_keyword |= token_is(tokens, first, KEYWORDS);
            run.stop = first - 1;
            continue;
        }
        bool joins_constraints =
            run.specifiers->len && token_is(tokens, at, "&&") && is_in_constraint(tokens, at);
        if (has_keyword || joins_constraints || !token_is(tokens, at, "* & && ("))
            return run;
        g_array_set_size(run.specifiers, 0);
        run.has_pointer |= !token_is(tokens, at, "(");
        run.stop = with_scopes(tokens, at) - 1;
    }
}

/* The nearest that is surely the function's own, and surely precedes any '*'; or NULL. */
static const Specifier *sure_specifier(const GArray *tokens, const Run *run)
{
    bool is_constrained = is_in_constraint(tokens, run->stop);
    bool takes_nearest = run->has_pointer || is_constrained || token_is(tokens, run->stop, ">");
    const Specifier *sure = NULL, *only = NULL;
    unsigned count = 0;
    array_each (Specifier, each, run->specifiers) {
        if (token_is(tokens, each->first, QUALIFIERS))
            continue;
        /* A concept's name and its "auto" must stay together. */
        if (sure && token_is(tokens, sure->first, "auto decltype") && each == sure + 1 &&
            !token_is(tokens, each->first, KEYWORDS) && !may_be_macro(tokens, each) &&
            !(is_constrained && each->first == run->stop + 1))
            return each;
        if (!sure && (takes_nearest || !may_be_macro(tokens, each)))
            sure = each;
        only = count++ ? NULL : each;
    }
    return sure ? sure : only;
}

/*
 * The place before all the keywords, where an attribute reads best. It must not come between
 * "struct" and its tag.
 */
static int before_keywords(const GArray *tokens, const Run *run, int place)
{
    array_each (Specifier, each, run->specifiers) {
        bool is_keyword = token_is(tokens, each->first, KEYWORDS);
        if (each->last == place - 1
                ? is_keyword || token_is(tokens, each->first, QUALIFIERS)
                : is_keyword && each->last < place &&
                      token_at(tokens, each->first)->line == token_at(tokens, place)->line)
            place = each->first;
    }
    return place;
}

static int declarator_start(const GArray *tokens, int name)
{
    return with_scopes(tokens, name - token_is(tokens, name - 1, "~"));
}

/* The token before which an attribute can safely go, or -1 if there is none. */
static int place_before(const GArray *tokens, int at, const Name *name)
{
    int declarator = declarator_start(tokens, at);
    Run run = run_before(tokens, declarator);
    const Specifier *sure = name->has_type ? sure_specifier(tokens, &run) : NULL;
    int place = sure             ? before_keywords(tokens, &run, sure->first)
                : name->has_type ? -1
                                 : before_keywords(tokens, &run, declarator);
    g_array_unref(run.specifiers);
    /* Then a "less than" was taken for the start of template arguments. */
    bool is_in_expression = token_at(tokens, place - 1)->kind == TOKEN_PUNCTUATOR &&
                            !token_is(tokens, place - 1, "; { } : ) ] >");
    return is_in_expression ? -1 : place;
}

/* The ')' that ends the parameters of what is named here, or -1. */
static int parameters_end(const GArray *tokens, int name)
{
    int at = name + 1;
    if (token_is(tokens, name, "operator"))
        for (at++; token_at(tokens, at)->kind && !token_is(tokens, at, "( ; {");)
            at++;
    while (token_is(tokens, at, "< [") && token_partner(tokens, at) > 0)
        at = token_partner(tokens, at) + 1;
    at += token_is(tokens, at, ")");
    return token_is(tokens, at, "(") ? token_partner(tokens, at) : -1;
}

/* Before ANSI C, parameters were bare names, and were declared between the ')' and the body. */
static bool declares_parameter(const GArray *tokens, int close, int at)
{
    const Token *word = token_at(tokens, at);
    g_autofree char *spelling = g_strndup(word->text, word->length);
    for (int name = close - 1; is_word(tokens, name) && token_is(tokens, name - 1, "( ,");
         name -= 2)
        if (token_is(tokens, name, spelling))
            return true;
    return false;
}

/* Where the head ends, or -1 if these were the parameters of a call or a prototype. */
static int head_end(const GArray *tokens, int close)
{
    for (int at = close + 1; token_at(tokens, at)->kind && !token_is(tokens, at, "; }"); at++) {
        if (token_is(tokens, at, "{ : default") ||
            (is_word(tokens, close + 1) && declares_parameter(tokens, close, at)))
            return at;
        if (token_is(tokens, at, "( ["))
            at = MAX(at, token_partner(tokens, at));
    }
    return -1;
}

static bool starts_lambda(const GArray *tokens, int at)
{
    return token_is(tokens, at, "[") && !token_is(tokens, at - 1, ") ] [") &&
           (!is_word(tokens, at - 1) || token_is(tokens, at - 1, "return"));
}

static bool is_in_class(const GArray *tokens, int at)
{
    for (int depth = 0; depth >= 0 && at-- > 0;)
        depth += token_is(tokens, at, "}") - token_is(tokens, at, "{");
    for (int word = head_start(tokens, at); word < at; word++)
        if (token_is(tokens, word, "struct class union"))
            return true;
    return false;
}

static bool is_specialisation(const GArray *tokens, int at)
{
    int first = head_start(tokens, at);
    while (at >= first && !(token_is(tokens, at, "template") && token_is(tokens, at + 1, "<")))
        at--;
    return at >= first && token_is(tokens, at + 2, ">");
}

/* A template that is instantiated by name is declared in some header. */
static bool is_mentioned_before(const GArray *tokens, int name, const char *word)
{
    for (int at = 0; token_at(tokens, at)->kind; at++)
        if ((at < name && token_is(tokens, at, word)) ||
            (token_is(tokens, at, "template") && !token_is(tokens, at + 1, "<") &&
             !token_is(tokens, at - 1, ":: . ->")))
            return true;
    return token_is(tokens, name - 1, "::");
}

/* gcc and clang disagree on where an attribute goes among "mutable" and the like. */
static bool defines_lambda(const GArray *tokens, int at, int line, Definition *found)
{
    int close = token_at(tokens, at)->line == line && starts_lambda(tokens, at)
                    ? parameters_end(tokens, token_partner(tokens, at))
                    : -1;
    int end = close < at ? -1 : head_end(tokens, close), place = close + 1;
    if (end < 0)
        return false;
    bool is_sure =
        token_is(tokens, place, "{ ->") || token_at(tokens, place)->kind == TOKEN_DIRECTIVE;
    *found = (Definition){place, end, is_sure ? place : -1, .is_in_class = true};
    return true;
}

/* Whether any of these tokens is a word that could be a macro, whatever its case. */
static bool has_unknown_word(const GArray *tokens, int first, int end)
{
    for (int at = first; at < end; at++)
        if (is_word(tokens, at) && !token_is(tokens, at, KEYWORDS) &&
            !token_is(tokens, at, QUALIFIERS) && !token_is(tokens, at, "noexcept override final"))
            return true;
    return false;
}

/* Of "A::" and "f" on two lines, gcc gives the first and clang the second. */
static bool defines(const GArray *tokens, int at, int line, const Name *name, Definition *found)
{
    if (!token_is(tokens, at, name->word) || token_at(tokens, at)->line < line ||
        token_at(tokens, declarator_start(tokens, at))->line > line)
        return false;
    bool is_call = (token_is(tokens, at - 1, ", ( . ->") && !token_is(tokens, at + 1, ")")) ||
                   (token_is(tokens, at - 1, ":") && token_is(tokens, at - 2, ") noexcept"));
    int close = is_call ? -1 : parameters_end(tokens, at);
    int end = close < at || token_is(tokens, close + 1, ",") ? -1 : head_end(tokens, close);
    if (end < 0)
        return false;
    *found = (Definition){
        head_start(tokens, at),
        end,
        place_before(tokens, at, name),
        .is_template = name->is_template && !is_specialisation(tokens, at),
        .is_structor = !name->has_type && !token_is(tokens, at, "operator"),
        .is_in_class = is_in_class(tokens, at) && !token_is(tokens, at - 1, "::"),
        .is_mentioned_before = is_mentioned_before(tokens, at, name->word),
    };
    found->may_hide_attribute =
        has_unknown_word(tokens, found->place, declarator_start(tokens, at)) ||
        has_unknown_word(tokens, close, end);
    return true;
}

/*
 * Whether the definition is inside a macro's arguments, where the standards leave a directive
 * undefined.
 */
static bool is_macro_argument(const GArray *tokens, int at)
{
    for (int depth = 0; at-- > 0;) {
        depth += token_is(tokens, at, ")") - token_is(tokens, at, "(");
        if (depth < 0 && is_word(tokens, at - 1) &&
            may_be_macro(tokens, &(Specifier){at - 1, at - 1}))
            return true;
        depth = MAX(depth, 0);
    }
    return false;
}

bool definition_find(const GArray *tokens, int line, const char *symbol, Definition *found,
                     GError **error)
{
    Name name = name_in(symbol);
    unsigned count = 0;
    for (int at = 0; token_at(tokens, at)->kind; at++)
        count += name.is_lambda ? defines_lambda(tokens, at, line, found)
                                : defines(tokens, at, line, &name, found);
    g_free(name.word);
    if (!count)
        return fail(error, "does not define it by that name; a macro or the compiler may, or the "
                           "file has changed");
    if (count > 1)
        return fail(error, "defines several such functions");
    if (found->place < 0 || is_macro_argument(tokens, found->place))
        return fail(error, "has no place that is sure to be right for an attribute");
    return true;
}
