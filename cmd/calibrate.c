#include "core/jobs/calibrate/calibrate.h"
#include "cmd/command.h"
#include "cmd/output.h"
#include "probes/host/calibration.h"
#include "probes/host/host.h"

static int calibrate_main(const Command *command, char **argv, GError **error)
{
    g_auto(Output) output;
    output_init(&output);
    g_autofree char *budget_text = NULL;
    const GOptionEntry options[] = {
        {"budget", 0, 0, G_OPTION_ARG_FILENAME, &budget_text,
         "Wait at most this long for a quiet core (default 10)", "SECONDS"},
        {0},
    };
    const GOptionEntry *const tables[] = {options, output.options, NULL};
    g_auto(GStrv) words = command_parse(command, argv, tables, false, error);
    double budget = 10;
    if (!words || !command_number("--budget", budget_text, 0.01, 3600, &budget, error) ||
        !output_check(&output, RESULT_CALIBRATION, stdout, error))
        return STATUS_FAILED;
    g_autofree char *id = host_cpu_id();
    if (*words || !id) {
        (void)fail(error, *words ? "calibrate takes no argument; it measures this machine"
                                 : "cannot tell from /proc/cpuinfo which CPU this is");
        return STATUS_FAILED;
    }

    if (!host_pin_thread(error))
        return STATUS_FAILED;
    unsigned l1i_lines = (unsigned)(MAX(sysconf(_SC_LEVEL1_ICACHE_SIZE), 0) / LINE_BYTES);
    g_autoptr(CalibrationReport) report = calibrate(&host_loop_timer, id, l1i_lines, budget, error);
    if (!report)
        return STATUS_FAILED;
    g_autofree char *path = host_calibration_path(id);
    g_autoptr(GError) failure = NULL;
    json_auto_t *stored = host_calibration(id);
    g_autoptr(Calibration) earlier = calibration_from_json(stored, id);
    if (report->calibration && earlier &&
        calibration_count_figures(earlier) > calibration_count_figures(report->calibration))
        calibration_describe_unused(
            report, "An earlier calibration measured more, so reports keep to that.");
    else if (report->calibration && host_store_calibration(report->calibration, path, &failure))
        report->stored = path;
    if (failure)
        calibration_describe_unused(
            report, "These figures could not be stored, so reports will not use them.");
    if (!output_write(&output, RESULT_CALIBRATION, report, error))
        return STATUS_FAILED;
    if (!failure)
        return report->calibration ? STATUS_DONE : STATUS_CHECK_FAILED;
    g_propagate_prefixed_error(error, g_steal_pointer(&failure), "cannot store the calibration: ");
    return STATUS_FAILED;
}

const Command calibrate_command = {
    .name = "calibrate",
    .arguments = "",
    .summary = "Measure this CPU's front end by timing, for later reports to use",
    .examples = "  uopscope calibrate\n"
                "  uopscope calibrate --format html --report curves.html\n",
    .main = calibrate_main,
};
