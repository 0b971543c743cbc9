#include "cmd/command.h"
#include "cmd/output.h"
#include "cmd/self_test.h"
#include "core/jobs/doctor/diagnosis.h"
#include "probes/host/host.h"
#include "probes/record/breakpoint.h"
#include "probes/record/calls_bpf.h"
#include "probes/record/event_probe.h"
#include "probes/run/bind_mount.h"

static void ask_host(EventPlan *plan, HostFacts *host)
{
    host->is_guest = host_is_guest();
    host->paranoid = host_setting("perf_event_paranoid");
    bool can_record = event_plan_probe(plan, &host->failure);
    host->has_watchdog = host_setting("nmi_watchdog") > 0;
    host->is_crowded = can_record && event_plan_is_crowded(plan);
    host->breakpoint_microseconds = can_record ? breakpoint_hit_cost() / MICROSECOND : NAN;
    if (!isnan(host->breakpoint_microseconds))
        calls_bpf_free(calls_bpf_new(&host->bpf_lack));
    g_autofree char *any_file = g_file_read_link("/proc/self/exe", NULL);
    host->namespace_refusal = bind_mount_refusal(any_file);
}

static bool examine(const Command *command, char **argv, bool *healthy, GError **error)
{
    g_auto(Output) output;
    output_init(&output);
    g_autofree char *cpu_name = NULL;
    gboolean self_test = false, run_loops = false;
    const GOptionEntry options[] = {
        {"cpu", 0, 0, G_OPTION_ARG_FILENAME, &cpu_name, "Print the event plan of this CPU instead",
         "MODEL"},
        {"self-test", 0, 0, G_OPTION_ARG_NONE, &self_test,
         "Record built-in loops, and check what each event saw", NULL},
        {SELF_TEST_CHILD_OPTION, 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &run_loops, NULL,
         NULL},
        {0},
    };
    const GOptionEntry *const tables[] = {options, output.options, NULL};
    g_auto(GStrv) words = command_parse(command, argv, tables, false, error);
    if (!words || !output_check(&output, RESULT_DIAGNOSIS, stdout, error))
        return false;
    if (*words)
        return fail(error, "doctor takes no argument such as '%s'; name a CPU with --cpu", *words);
    if (self_test && cpu_name)
        return fail(error, "--self-test runs on this machine's CPU, so it cannot go with --cpu");
    if (run_loops) {
        known_loops_run();
        return *healthy = true;
    }
    const CpuModel *cpu = cpu_name ? cpu_model_named(cpu_name, error) : NULL;
    if (cpu_name && !cpu)
        return false;

    EventOptions defaults = {.frequency = host_sample_rate(DEFAULT_FREQUENCY)};
    g_autoptr(RecordingHeader) machine = header_new();
    host_describe(machine);
    g_autoptr(EventPlan) plan =
        cpu ? event_plan_for_model(cpu) : event_plan_for_host(machine, &defaults, NULL);
    HostFacts host = {.machine = machine};
    if (!cpu)
        ask_host(plan, &host);
    g_autoptr(GError) failure = host.failure;
    g_autoptr(GArray) checks = self_test && !failure ? self_test_run(plan, error) : NULL;
    if (self_test && !failure && !checks)
        return false;
    host.self_test = checks;
    g_autoptr(Diagnosis) diagnosis = diagnose(plan, cpu ? NULL : &host);
    *healthy = !failure && !(checks && self_test_failed(checks));
    return output_write(&output, RESULT_DIAGNOSIS, diagnosis, error);
}

static int doctor_main(const Command *command, char **argv, GError **error)
{
    bool healthy = false;
    if (!examine(command, argv, &healthy, error))
        return STATUS_FAILED;
    return healthy ? STATUS_DONE : STATUS_CHECK_FAILED;
}

const Command doctor_command = {
    .name = "doctor",
    .arguments = "",
    .summary = "Say what this machine can measure, and what to do about the rest",
    .examples = "  uopscope doctor\n"
                "  uopscope doctor --self-test\n"
                "  uopscope doctor --cpu skylake --format json\n",
    .main = doctor_main,
};
