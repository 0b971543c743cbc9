#include "cmd/command.h"

#include "core/base/text.h"

static char **whole_line;

char **command_line(void)
{
    return whole_line;
}

void command_set_line(char **argv)
{
    whole_line = argv;
}

GStrv command_parse(const Command *command, char **argv, const GOptionEntry *const *tables,
                    bool stop_at_word, GError **error)
{
    g_autofree char *name = g_strconcat("uopscope ", command->name, NULL);
    g_set_prgname(name);
    g_autoptr(GOptionContext) context = g_option_context_new(command->arguments);
    g_autofree char *description = g_strdup_printf("Examples:\n%s\nMore in: man uopscope-%s",
                                                   command->examples, command->name);
    g_option_context_set_summary(context, command->summary);
    g_option_context_set_description(context, description);
    g_option_context_set_strict_posix(context, stop_at_word);
    for (; *tables; tables++)
        g_option_context_add_main_entries(context, *tables, NULL);

    g_auto(GStrv) words = g_strdupv(argv);
    g_autoptr(GError) cause = NULL;
    if (!g_option_context_parse_strv(context, &words, &cause))
        return fail_null(error, "%s; see '%s --help'", cause->message, name);
    return g_strdupv(words + (g_strcmp0(words[1], "--") == 0 ? 2 : 1));
}

bool command_number(const char *option, const char *text, double lowest, double highest,
                    double *value, GError **error)
{
    if (!text)
        return true;
    char *end;
    double number = g_ascii_strtod(text, &end);
    if (end == text || *end || !(number >= lowest && number <= highest))
        return fail(error, "%s needs a number from %.10g to %.10g, not '%s'", option, lowest,
                    highest, text);
    *value = number;
    return true;
}

void command_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *printable = text_printable(message);
    fprintf(stderr, "uopscope: %s\n", printable);
}
