#include "cmd/sweeping.h"

#include "cmd/reporting.h"
#include "core/jobs/sweep/sweep.h"
#include "core/profile/symbolize.h"
#include "core/recording/amend.h"

static void print_summary(const GPtrArray *sweeps, const GPtrArray *warnings)
{
    unsigned swept = 0;
    pointers_each (Warning, warning, warnings)
        command_note("%s", warning->message);
    pointers_each (Sweep, sweep, sweeps) {
        swept += !sweep->reason;
        if (sweep->reason)
            command_note("%s (%.1f%% of the CPU time) was not swept: %s",
                         symbolize(sweep->entry)->name, 100 * sweep->share, sweep->reason);
    }
    command_note("added the sweeps of %u function%s", swept, plural(swept));
}

bool sweeping_add(const Command *command, const char *path, Reference *reference, bool summarise,
                  GError **error)
{
    g_auto(Reporting) reporting;
    reporting_init(&reporting, command);
    reporting.inputs = g_strsplit(path, "\n", 1);
    g_autoptr(Study) study = reporting_load(&reporting, NULL, error)
                                 ? study_new(reporting.profile, &reporting.scope, error)
                                 : NULL;
    g_autoptr(GPtrArray) sweeps = study ? sweeps_choose(study) : NULL;
    if (!sweeps || !sweeps_run(sweeps, study, reference, 0, error))
        return false;
    Recording *recording = reporting.profile->recordings->pdata[0];
    RecordingHeader *header = recording->header;
    header->sweeps = json_array();
    pointers_each (Sweep, sweep, sweeps)
        json_array_append_new(header->sweeps, sweep_encode(sweep));
    if (!sweeps->len)
        warn(reference->bench->results.warnings, "nothing-to-sweep",
             "No function holds %.0f%% of the time, so none was swept.", 100 * SWEPT_SHARE);
    if (summarise)
        print_summary(sweeps, reference->bench->results.warnings);
    warnings_add_all(header->warnings, reference->bench->results.warnings);
    return recording_amend(recording, error);
}
