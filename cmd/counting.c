#include "cmd/counting.h"

#include "cmd/command.h"
#include "core/jobs/count/count.h"
#include "core/recording/amend.h"

/* Counting a large library that hardly runs would take longer than the run. */
static const double LEAST_SHARE = 0.002;

static void print_summary(const Counts *counts, const GPtrArray *warnings)
{
    unsigned modules = 0;
    pointers_each (ModuleCounts, module, counts->modules)
        modules += module->is_counted;
    pointers_each (Warning, warning, warnings)
        command_note("%s", warning->message);
    command_note("added the counts of %u file%s", modules, plural(modules));
}

/* The runner's own warning speaks of all runs, but here the first one had the input. */
static void note_lost_input(Counts *counts, GPtrArray *warnings)
{
    pointers_each (Warning, warning, warnings)
        if (g_str_equal(warning->code, "input-not-replayed")) {
            counts->is_exact = false;
            g_free(warning->message);
            warning->message = g_strdup(
                "Standard input is a pipe, which only the first run could read, so the counts "
                "are of a run with empty input. Redirect it from a file if the command reads it.");
        }
}

bool counting_add(const char *path, Reference *reference, bool summarise, GError **error)
{
    g_autoptr(Profile) profile = profile_new();
    if (!profile_read(profile, path, &(BinarySearch){0}, error))
        return false;
    profile_add_mapped(profile, &(BinarySearch){0});
    profile_finish(profile);
    Recording *recording = profile->recordings->pdata[0];
    RecordingHeader *header = recording->header;
    Bench *bench = reference->bench;
    header->counts = count_run(reference, profile, &(CountRequest){true, LEAST_SHARE},
                               bench->results.warnings, error);
    if (!header->counts)
        return false;
    note_lost_input(header->counts, bench->results.warnings);
    if (summarise)
        print_summary(header->counts, bench->results.warnings);
    warnings_add_all(header->warnings, bench->results.warnings);
    return recording_amend(recording, error);
}
