#include "cmd/command.h"
#include "cmd/memory.h"
#include "probes/host/signals.h"

#include <locale.h>

extern const Command run_command, record_command, report_command, annotate_command, lint_command,
    try_command, apply_command, verify_command, fix_command, compare_command, diff_command,
    scale_command, export_command, calibrate_command, doctor_command;

static const Command *const commands[] = {
    &run_command,    &record_command,    &report_command, &annotate_command,
    &lint_command,   &try_command,       &apply_command,  &verify_command,
    &fix_command,    &compare_command,   &diff_command,   &scale_command,
    &export_command, &calibrate_command, &doctor_command, NULL,
};

static void print_usage(FILE *out)
{
    fputs("Usage: uopscope COMMAND [OPTION...]\n\n"
          "Finds where x86-64 code loses time in the processor's front end, and what to change.\n\n"
          "Commands:\n",
          out);
    for (const Command *const *command = commands; *command; command++)
        fprintf(out, "  %-9s %s\n", (*command)->name, (*command)->summary);
    fputs("\nExamples:\n"
          "  uopscope run -- ./bench --fast       profile a command and report\n"
          "  uopscope run -p 1234 --duration 3    the same for a running process\n"
          "  uopscope report --cpu skylake        advice for another machine\n\n"
          "'uopscope COMMAND --help' lists a command's options.\n",
          out);
}

static int dispatch(char **words, GError **error)
{
    char help[] = "--help", *help_words[] = {words[1], help, NULL};
    if (g_str_equal(words[0], "help") && words[1])
        words = help_words;
    if (g_str_equal(words[0], "--version")) {
        puts("uopscope " UOPSCOPE_VERSION);
        return STATUS_DONE;
    }
    if (g_strv_contains((const char *[]){"--help", "-h", "help", NULL}, words[0])) {
        print_usage(stdout);
        return STATUS_DONE;
    }
    for (const Command *const *command = commands; *command; command++)
        if (g_str_equal(words[0], (*command)->name))
            return (*command)->main(*command, words, error);
    (void)fail(error, "unknown command '%s'; see 'uopscope --help'", words[0]);
    return STATUS_FAILED;
}

int main(int argc, char **argv)
{
    setlocale(LC_CTYPE, ""); /* not numbers: scripts read them */
    memory_explain_exhaustion(STATUS_FAILED);
    signals_survive_file_limit();
    command_set_line(argv);
    if (argc < 2) {
        print_usage(stderr);
        return STATUS_FAILED;
    }
    g_autoptr(GError) error = NULL;
    int status = dispatch(argv + 1, &error);
    if (error)
        command_note("%s", error->message);
    return status;
}
