#include "core/base/text.h"

static bool is_printable(gunichar character)
{
    /* Format characters include those that reverse the direction of text. */
    return g_unichar_validate(character) && !g_unichar_iscntrl(character) &&
           g_unichar_type(character) != G_UNICODE_FORMAT;
}

char *text_printable(const char *text)
{
    GString *out = g_string_new(NULL);
    while (*text) {
        if (is_printable(g_utf8_get_char_validated(text, -1))) {
            const char *next = g_utf8_next_char(text);
            g_string_append_len(out, text, next - text);
            text = next;
        } else {
            g_string_append_printf(out, "\\x%02x", (unsigned char)*text++);
        }
    }
    return g_string_free(out, FALSE);
}

char *text_shell_words(char *const *words)
{
    GString *out = g_string_new(NULL);
    for (char *const *word = words; *word; word++) {
        bool plain =
            **word && !(*word)[strspn(*word, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "%+,-./:=@_")];
        g_autofree char *quoted = plain ? NULL : g_shell_quote(*word);
        g_string_append_printf(out, "%s%s", word == words ? "" : " ", plain ? *word : quoted);
    }
    return g_string_free(out, FALSE);
}

char *text_sentence(const char *clause)
{
    return g_strdup_printf("%c%s.", g_ascii_toupper(clause[0]), clause + 1);
}

const char *text_basename(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *text_next_line(char **rest)
{
    char *line = *rest;
    if (!line || !*line)
        return NULL;
    char *end = line + strcspn(line, "\r\n");
    *rest = end + (end[0] == '\r' && end[1] == '\n' ? 2 : *end != '\0');
    *end = '\0';
    return line;
}

bool text_matches(const char *pattern, const char *text)
{
    return text && g_regex_match_simple(pattern, text, G_REGEX_RAW, 0);
}
