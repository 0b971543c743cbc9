#include "cmd/reporting.h"
#include "core/cure/trial_file.h"
#include "core/study/verdict/baseline.h"

static bool prepare(Reporting *reporting, char **words, GError **error)
{
    if (g_strv_length(words) != 1)
        return fail(error,
                    "name one executable, library or object file; see 'uopscope lint --help'");
    const Scope *scope = &reporting->scope;
    if (scope->check && scope->gate)
        return fail(error, "choose one of --gate and --check");
    if (!reporting->cpu_names &&
        (scope->check || (scope->gate && reporting->symbol && !reporting->inputs)))
        return fail(
            error, "%s needs --cpu, so that its answer does not depend on the machine that runs it",
            scope->check ? "--check" : "--gate without a recording");
    reporting->takes_objects = true;
    reporting->scope.has_no_profile = !reporting->inputs || reporting->symbol;
    return reporting_check(reporting, RESULT_REPORT, stdout, error) &&
           reporting_load(reporting, *words, error);
}

static int lint_main(const Command *command, char **argv, GError **error)
{
    gboolean check = FALSE, gate = FALSE;
    g_autofree char *baseline_path = NULL, *trial_path = NULL, *threshold = NULL;
    g_auto(Reporting) reporting;
    reporting_init(&reporting, command);
    const GOptionEntry options[] = {
        {"gate", 0, 0, G_OPTION_ARG_NONE, &gate,
         "Exit 1 on costly findings in code that is hot in -i, or named by --symbol", NULL},
        {"threshold", 0, 0, G_OPTION_ARG_FILENAME, &threshold,
         "The expected loss that --gate allows (default 2)", "PERCENT"},
        {"check", 0, 0, G_OPTION_ARG_NONE, &check,
         "Exit 1 on findings of medium or high confidence; needs --cpu", NULL},
        {"baseline", 0, 0, G_OPTION_ARG_FILENAME, &baseline_path,
         "Count only findings that this JSON report lacks", "FILE"},
        {"expect-layout", 0, 0, G_OPTION_ARG_FILENAME, &trial_path,
         "Exit 1 unless hot loops are aligned as in this JSON from try", "FILE"},
        {0},
    };
    const GOptionEntry *tables[] = {
        reporting.input_options,        options, reporting.options, reporting.output.options,
        reporting.output.table_options, NULL};
    g_auto(GStrv) words = command_parse(command, argv, tables, false, error);
    g_autoptr(GHashTable) baseline =
        words && baseline_path ? baseline_read(baseline_path, error) : NULL;
    reporting.scope.check = check;
    reporting.scope.baseline = baseline;
    reporting.scope.gate = gate;
    double percent = 2;
    if (!words || (baseline_path && !baseline) ||
        !command_number("--threshold", threshold, 0, 100, &percent, error))
        return STATUS_FAILED;
    if (threshold && !gate) {
        (void)fail(error, "--threshold needs --gate");
        return STATUS_FAILED;
    }
    reporting.scope.threshold = percent / 100;
    g_autoptr(GPtrArray) expected = trial_path ? trial_file_read_winners(trial_path, error) : NULL;
    reporting.scope.expected = expected;
    /* A report in JSON is a baseline, so it may take the place of the one that was read. */
    const char *kept = g_strcmp0(reporting.output.format_name, "json") == 0 ? NULL : baseline_path;
    if ((trial_path && !expected) || !destination_spare(trial_path, error) ||
        !destination_spare(kept, error) || !prepare(&reporting, words, error))
        return STATUS_FAILED;
    return reporting_finish(&reporting, RESULT_REPORT, error);
}

const Command lint_command = {
    "lint",
    "BINARY",
    "Check an executable or library without running it",
    "  uopscope lint --cpu skylake,zen3 ./libcodec.so\n"
    "  uopscope lint --symbol decode ./bench\n"
    "  uopscope lint --gate -i uopscope.data --baseline known.json ./bench\n",
    lint_main,
};
