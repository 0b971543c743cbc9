#include "core/jobs/fix/fix.h"
#include "cmd/reporting.h"

static Fix *fix_from_recording(Reporting *reporting, const char *directory, Study **study,
                               GError **error)
{
    if (!reporting_default_input(reporting, error) || !reporting_load(reporting, NULL, error))
        return NULL;
    reporting->scope.plans_all = true;
    *study = study_new(reporting->profile, &reporting->scope, error);
    return *study ? fix_from_study(*study, &reporting->view, directory) : NULL;
}

static bool check_arguments(char **words, const Reporting *reporting, const char *trial,
                            const char *directory, GError **error)
{
    if (*words)
        return fail(
            error, "unexpected argument '%s'; name a recording with -i, or try's JSON with --trial",
            *words);
    if (trial && (reporting->symbol || reporting->module))
        return fail(error, "--trial takes all the winners; choose functions when you run try");
    return !directory || g_file_test(directory, G_FILE_TEST_IS_DIR) ||
           fail(error, "--source-dir needs a directory, and %s is none", directory);
}

static int fix_main(const Command *command, char **argv, GError **error)
{
    g_autofree char *trial = NULL, *directory = NULL;
    g_auto(Reporting) reporting;
    reporting_init(&reporting, command);
    const GOptionEntry options[] = {
        {"trial", 0, 0, G_OPTION_ARG_FILENAME, &trial,
         "Use the changes that were faster in this JSON from try", "FILE"},
        {"source-dir", 0, 0, G_OPTION_ARG_FILENAME, &directory, "Where the source is now", "DIR"},
        {0},
    };
    const GOptionEntry *tables[] = {reporting.input_options, options, reporting.options,
                                    reporting.output.options, NULL};
    g_auto(GStrv) words = command_parse(command, argv, tables, false, error);
    if (!words || !check_arguments(words, &reporting, trial, directory, error) ||
        !destination_spare(trial, error) || !reporting_check(&reporting, RESULT_FIX, stdout, error))
        return STATUS_FAILED;
    g_autoptr(Study) study = NULL;
    g_autoptr(Fix) fix = trial ? fix_from_trial(trial, directory, error)
                               : fix_from_recording(&reporting, directory, &study, error);
    if (!fix || !output_write(&reporting.output, RESULT_FIX, fix, error))
        return STATUS_FAILED;
    /* A diff is usually piped, and its notes must not vanish with it. */
    if (reporting.output.path || !isatty(STDOUT_FILENO)) {
        array_each (Change, change, fix->changes)
            if (change->advice)
                command_note("%s: %s", change->name, change->advice);
        pointers_each (Warning, warning, fix->warnings)
            command_note("%s", warning->message);
        if (fix->check)
            command_note("after rebuilding, check with: %s", fix->check);
    }
    return STATUS_DONE;
}

const Command fix_command = {
    "fix",
    "[-i FILE | --trial FILE]",
    "Print a patch that makes a layout permanent",
    "  uopscope fix --trial uopscope.trial | git apply\n"
    "  uopscope fix -i uopscope.data --source-dir src > layout.patch\n",
    fix_main,
};
