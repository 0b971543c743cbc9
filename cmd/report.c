#include "cmd/reporting.h"

static int report_main(const Command *command, char **argv, GError **error)
{
    g_auto(Reporting) reporting;
    reporting_init(&reporting, command);
    const GOptionEntry *tables[] = {reporting.input_options, reporting.options,
                                    reporting.output.options, reporting.output.table_options, NULL};
    g_auto(GStrv) words = command_parse(command, argv, tables, false, error);
    if (words && *words)
        (void)fail(error, "unexpected argument '%s'; name a recording with -i", *words);
    if (!words || *words || !reporting_check(&reporting, RESULT_REPORT, stdout, error) ||
        !reporting_default_input(&reporting, error) || !reporting_load(&reporting, NULL, error))
        return STATUS_FAILED;
    return reporting_finish(&reporting, RESULT_REPORT, error);
}

const Command report_command = {
    "report",
    "[-i FILE]...",
    "Report on a recording, uopscope's or perf's",
    "  uopscope report\n"
    "  uopscope report -i perf.data --cpu skylake,zen3\n"
    "  uopscope report --symbol decode --format json\n",
    report_main,
};
