#include "cmd/reporting.h"
#include "cmd/target.h"

static bool check_output(Reporting *reporting, const Target *target, GError **error)
{
    const Output *output = &reporting->output;
    bool wraps = target->options.command != NULL;
    if (!reporting_check(reporting, RESULT_REPORT, wraps ? stderr : stdout, error))
        return false;
    if (wraps && !output->path && output->stream == stderr &&
        !g_str_equal(output->format->name, "text"))
        return fail(error, "the command owns standard output, so --format %s needs --report FILE",
                    output->format->name);
    return true;
}

static int run_main(const Command *command, char **argv, GError **error)
{
    g_autoptr(Target) target = target_new();
    g_auto(Reporting) reporting;
    reporting_init(&reporting, command);
    const GOptionEntry *tables[] = {
        target->entries,          target->hook_entries,           reporting.options,
        reporting.output.options, reporting.output.table_options, NULL};
    g_auto(GStrv) words = command_parse(command, argv, tables, true, error);
    int status;
    if (!words || !target_check(target, words, error) || !check_output(&reporting, target, error) ||
        !target_record(target, command, false, &status, error))
        return target_failure_status(target, argv, *error);
    reporting.inputs = g_strsplit(target->options.path, "\n", 1);
    if (!reporting_load(&reporting, NULL, error) ||
        reporting_finish(&reporting, RESULT_REPORT, error) != STATUS_DONE)
        return target_failure_status(target, argv, *error);
    return status;
}

const Command run_command = {
    "run",
    "-- COMMAND... | -p PID,... | -t TID,...",
    "Record a command or a running process, then report",
    "  uopscope run -- ./bench --size 1000\n"
    "  uopscope run --sweep -- ./bench\n"
    "  uopscope run -p 1234 --duration 3\n"
    "  uopscope run --cpu skylake --format json --report out.json -- ./bench\n",
    run_main,
};
