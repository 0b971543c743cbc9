#include "core/cpu/libpfm.h"

#include <perfmon/pfmlib_perf_event.h>

/* libpfm4 takes its options from the environment, which a command that we start must not see. */
static void start_libpfm(void)
{
    static bool started;
    if (started)
        return;
    started = true;
    const char *option = "LIBPFM_ENCODE_INACTIVE";
    bool was_set = g_getenv(option) != NULL;
    g_setenv(option, "1", FALSE);
    pfm_initialize();
    if (!was_set)
        g_unsetenv(option);
}

Encoding encoding_of(const CpuModel *cpu, const EventCode *event)
{
    Encoding encoding = {.type = PERF_TYPE_RAW, .config = event->config, .config1 = event->config1};
    if (!cpu->libpfm_pmu || !event->libpfm_name)
        return encoding;
    start_libpfm();
    g_autofree char *name = g_strconcat(cpu->libpfm_pmu, "::", event->libpfm_name, NULL);
    uint64_t codes[4] = {0};
    pfm_pmu_encode_arg_t request = {.codes = codes, .count = G_N_ELEMENTS(codes)};
    if (pfm_get_os_event_encoding(name, PFM_PLM3, PFM_OS_NONE, &request) == PFM_SUCCESS) {
        encoding.config = codes[0] & ~EVENT_CONTROL_BITS;
        encoding.config1 = request.count > 1 ? codes[1] : 0;
        encoding.from_libpfm = true;
    }
    return encoding;
}

/* The table that holds an event. All is zero if libpfm4 cannot say. */
static pfm_pmu_info_t pmu_of(int event_index)
{
    pfm_event_info_t event = {0};
    pfm_pmu_info_t pmu = {0};
    if (pfm_get_event_info(event_index, PFM_OS_NONE, &event) == PFM_SUCCESS)
        pfm_get_pmu_info(event.pmu, &pmu);
    return pmu;
}

bool encoding_parse(const char *name, Encoding *encoding, GError **error)
{
    if (strchr(name, ','))
        return fail(error, "cannot use the event '%s': give each event its own -e", name);
    start_libpfm();
    struct perf_event_attr attr = {0};
    pfm_perf_encode_arg_t request = {.attr = &attr};
    int status = pfm_get_os_event_encoding(name, PFM_PLM3, PFM_OS_PERF_EVENT_EXT, &request);
    if (status != PFM_SUCCESS)
        return fail(error,
                    "cannot use the event '%s': %s; give a libpfm4 name, such as IDQ:MITE_UOPS or "
                    "page-faults, or a raw code, such as r479",
                    name, pfm_strerror(status));
    pfm_pmu_info_t pmu = pmu_of(request.idx);
    if (!pmu.is_present)
        return fail(error,
                    "the event '%s' belongs to another CPU, and its code would count something "
                    "else here; leave out the part before '::'",
                    name);
    /*
     * libpfm4 takes the type of an efficiency core's event from cpu_atom in sysfs. If that is
     * missing it gives PERF_TYPE_RAW, and only the table's description tells the kind of core.
     */
    *encoding = (Encoding){.type = attr.type,
                           .config = attr.config,
                           .config1 = attr.config1,
                           .config2 = attr.config2,
                           .period = attr.freq ? 0 : attr.sample_period,
                           .precise = attr.precise_ip,
                           .from_libpfm = true,
                           .is_for_efficiency_cores = strstr(pmu.desc, "(E-Core)"),
                           .suits_any_core = pmu.type == PFM_PMU_TYPE_OS_GENERIC};
    return true;
}
