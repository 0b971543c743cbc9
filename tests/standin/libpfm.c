/*
 * Plays a libpfm4 that knows Alder Lake, which Debian 12's does not. As in pfmlib_intel_adl.c, both
 * kinds of core are present on that model, and an event gets the type of its kind's PMU in sysfs,
 * or PERF_TYPE_RAW if there is none. The codes come from older cores' tables.
 */
#include <dlfcn.h>
#include <perfmon/pfmlib_perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REAL(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))

typedef struct {
    const char *prefix, *older_table, *type_path, *description;
} CoreKind;

static const CoreKind kinds[] = {
    {"adl_glc::", "icl", "/sys/bus/event_source/devices/cpu_core/type",
     "Intel AlderLake GoldenCove (P-Core)"},
    {"adl_grt::", "glm", "/sys/bus/event_source/devices/cpu_atom/type",
     "Intel AlderLake Gracemont (E-Core)"},
};

/* Of the event that was last encoded; NULL if that had no such prefix. */
static const CoreKind *last_kind;

int pfm_get_os_event_encoding(const char *str, int dfl_plm, pfm_os_t os, void *args)
{
    last_kind = NULL;
    for (size_t i = 0; os != PFM_OS_NONE && i < sizeof(kinds) / sizeof(*kinds); i++)
        if (strncmp(str, kinds[i].prefix, strlen(kinds[i].prefix)) == 0)
            last_kind = &kinds[i];
    if (!last_kind)
        return REAL(pfm_get_os_event_encoding)(str, dfl_plm, os, args);
    char older[256], type[16];
    snprintf(older, sizeof(older), "%s%s", last_kind->older_table, strstr(str, "::"));
    int status = REAL(pfm_get_os_event_encoding)(older, dfl_plm, os, args);
    FILE *file = fopen(last_kind->type_path, "re");
    if (file && fgets(type, sizeof(type), file))
        ((pfm_perf_encode_arg_t *)args)->attr->type = (uint32_t)strtoul(type, NULL, 10);
    if (file)
        fclose(file);
    return status;
}

int pfm_get_pmu_info(pfm_pmu_t pmu, pfm_pmu_info_t *output)
{
    int status = REAL(pfm_get_pmu_info)(pmu, output);
    if (last_kind) {
        output->is_present = 1;
        output->desc = last_kind->description;
    }
    return status;
}
