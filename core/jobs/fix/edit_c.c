/*
 * aligned(64) pins the function to a line, and patchable_function_entry(K, K) puts K bytes of nops
 * between that boundary and the entry, where they never run. gcc 8 and clang 10 have both.
 *
 * The attribute may fail, and so a linker script is used, for a C++ function that a macro or the
 * compiler defines, a template that may be declared elsewhere first, and with g++ a constructor
 * outside its class or, before version 13, a function in a header.
 */
#include "core/base/text.h"
#include "core/jobs/fix/definition.h"
#include "core/jobs/fix/edits.h"

char *placing_attribute(unsigned alignment, const Cure *cure)
{
    return g_strdup_printf("__attribute__((aligned(%u), patchable_function_entry(%u, %u)))",
                           alignment, cure->offset, cure->offset);
}

static const char *end_of(const Token *token)
{
    return token->text + token->length;
}

/* The attribute's name in the head, or -1. */
static int find_attribute(const GArray *tokens, const Definition *definition, const char *spellings)
{
    for (int at = definition->first; at < definition->end; at++)
        if (token_is(tokens, at, spellings) && token_is(tokens, at + 1, "(") &&
            token_is(tokens, at - 1, "( , ::"))
            return at;
    return -1;
}

static void insert_attribute(SourceFile *file, const GArray *tokens, int place, unsigned alignment,
                             const Cure *cure)
{
    const Token *token = token_at(tokens, place);
    const char *gap = token->text, *line = token->text, *newline = source_newline(file, gap);
    while (gap > file->text && strchr(" \t", gap[-1]))
        gap--;
    while (line > file->text && !strchr("\r\n", line[-1]))
        line--;
    g_autofree char *indent = g_strndup(line, strspn(line, " \t")), *why = cure_rationale(cure),
                    *attribute = placing_attribute(alignment, cure);
    source_splice(file, gap, token->text,
                  g_strconcat(token->starts_line ? "" : newline,
                              "#if defined(__x86_64__) && defined(__GNUC__)", newline, indent, why,
                              newline, indent, attribute, newline, "#endif", newline, indent,
                              NULL));
}

/* Whether the patchable entry that is named here is written as placing_attribute writes it. */
static bool is_ours(const GArray *tokens, int name)
{
    const Token *all = token_at(tokens, name + 2), *before = token_at(tokens, name + 4);
    return token_is(tokens, name - 5, "aligned __aligned__") && token_is(tokens, name - 1, ",") &&
           g_ascii_strtoull(token_at(tokens, name - 3)->text, NULL, 0) >= LINE_BYTES &&
           token_is(tokens, name + 3, ",") && token_is(tokens, name + 5, ")") &&
           all->kind == TOKEN_LITERAL && all->length == before->length &&
           memcmp(all->text, before->text, all->length) == 0;
}

static bool keep_patchable_entry(GError **error)
{
    g_set_error_literal(error, ATTRIBUTE_CLASH, 0,
                        "has a patchable_function_entry of its own, from an attribute or a flag. A "
                        "patch would replace it, and live patching or tracing may depend on it, so "
                        "it is left as it is");
    return false;
}

/* The offset of an earlier fix is changed in place. */
static bool update_attribute(SourceFile *file, const GArray *tokens, int name, const Cure *cure,
                             GError **error)
{
    const Token *first = token_at(tokens, name),
                *last = token_at(tokens, token_partner(tokens, name + 1));
    if (first->line != last->line)
        return fail(error, "has an offset already, in a form that cannot be changed");
    source_splice(file, first->text, end_of(last),
                  g_strdup_printf("patchable_function_entry(%u, %u)", cure->offset, cure->offset));
    return true;
}

/* Why an attribute that is rightly placed may still fail, or NULL. */
static const char *find_doubt(const Definition *definition, const Cure *cure)
{
    const CureSource *source = &cure->source;
    bool is_header = !text_matches("\\.(cc|cpp|cxx|c\\+\\+|C|c|mm)$", source->file);
    /* Its table of patchable entries outlives the duplicates that the linker drops. */
    if (cure->offset && is_header &&
        text_matches("^GNU C\\+\\+\\d* (\\d|1[0-2])\\.", source->producer) &&
        !text_matches("^_ZL", source->linkage_name))
        return "is in a header, where the attribute can break a link by g++ before 13";
    if (definition->is_in_class)
        return NULL;
    if (definition->is_structor && text_matches("^GNU", source->producer))
        return "is a constructor or destructor outside its class, where g++ ignores the attribute";
    if (definition->is_template && (is_header || definition->is_mentioned_before))
        return "is a template, whose attribute may be ignored if it was declared before";
    return NULL;
}

static bool edit_definition(SourceFile *file, const Cure *cure, BuiltAttributes built,
                            GError **error)
{
    if (!file->tokens)
        file->tokens = tokens_read(file->text);
    const GArray *tokens = file->tokens;
    Definition definition;
    if (!definition_find(tokens, cure->source.line, cure->source.symbol ? cure->source.symbol : "",
                         &definition, built.is_patchable ? NULL : error))
        return built.is_patchable && keep_patchable_entry(error);
    int offset = find_attribute(tokens, &definition,
                                "patchable_function_entry __patchable_function_entry__");
    if (offset < 0 ? built.is_patchable : !is_ours(tokens, offset))
        return keep_patchable_entry(error);

    /* A linker script, which is used where there is doubt, would add its offset to an old one. */
    const char *doubt = find_doubt(&definition, cure);
    if (doubt && (offset < 0 || token_is(tokens, offset + 2, "0")))
        return fail(error, "%s", doubt);

    /* gcc warns of a second alignment that is less than the first, so the two are made equal. */
    int aligned = find_attribute(tokens, &definition, "aligned __aligned__");
    const Token *bytes = aligned < 0 ? NULL : token_at(tokens, aligned + 2);
    uint64_t alignment = bytes ? g_ascii_strtoull(bytes->text, NULL, 0) : LINE_BYTES;
    if (bytes && (!alignment || alignment > INT_MAX || !token_is(tokens, aligned + 3, ")")))
        return fail(error, "has an alignment already, which is no plain number");

    if (built.alignment > (bytes ? alignment : 0) && built.alignment < LINE_BYTES &&
        definition.may_hide_attribute) {
        g_set_error(error, ATTRIBUTE_CLASH, 0,
                    "has an alignment of %u, perhaps from a macro, which gcc does not take after a "
                    "greater one. Raise it to 64, rebuild, and run fix again",
                    built.alignment);
        return false;
    }

    unsigned greatest = MAX((unsigned)alignment, MAX(built.alignment, LINE_BYTES));
    if (offset < 0) {
        insert_attribute(file, tokens, definition.place, greatest, cure);
    } else if (update_attribute(file, tokens, offset, cure, error)) {
        update_rationale(file, token_at(tokens, definition.first)->text,
                         token_at(tokens, offset)->text, cure);
    } else {
        return false;
    }
    if (bytes && alignment < greatest)
        source_splice(file, bytes->text, end_of(bytes), g_strdup_printf("%u", greatest));
    return true;
}

bool edit_c(SourceFile *file, const Cure *cure, BuiltAttributes built, GError **error)
{
    bool done = edit_definition(file, cure, built, error);
    g_prefix_error(error, "%s:%d ", file->name, cure->source.line);
    return done;
}
