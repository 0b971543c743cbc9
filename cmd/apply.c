#include "core/jobs/apply/apply.h"
#include "cmd/reporting.h"
#include "core/base/scratch.h"
#include "core/profile/symbolize.h"

enum {
    MOST_NAMED = 10 /* of the functions that stayed */
};

static Destination destination_at(const char *path)
{
    return (Destination){"-o", path, CONTENT_BINARY, false};
}

static bool check_usage(char **words, const Reporting *reporting, const char *trial,
                        const char *output, bool binds, GError **error)
{
    if (g_strv_length(words) != 1)
        return fail(error, "name one executable or shared library; see 'uopscope apply --help'");
    if (!trial == !reporting->inputs)
        return fail(error, "give either --trial FILE, from try, or -i FILE, from 'record --count' "
                           "or 'record --sweep'");
    if (trial && (binds || reporting->cpu_names))
        return fail(error,
                    "--trial writes just what was timed; give --cpu and --bind-own-calls to try");
    if (!output)
        return fail(error, "name the copy with -o");
    return destination_spare(*words, error) && destination_spare(trial, error) &&
           destination_spare_each(reporting->inputs, error) &&
           destination_claim(destination_at(output), error);
}

static bool check_counted_run(const Profile *profile, GError **error)
{
    const Warning *warning = warnings_find(profile->warnings, "counted-run-differs");
    return !warning || fail(error,
                            "a copy did not do what the original did when this was recorded, so "
                            "its counts cannot be used. %s",
                            warning->message);
}

static void summarise(const Profile *profile, const Applied *applied, const char *output)
{
    unsigned functions = applied->functions;
    double fewer_taken = applied->fewer_taken;
    g_autofree char *branches =
        fewer_taken > 0 && profile->taken_branches
            ? g_strdup_printf(", which saves %.1f%% of the recording's taken branches",
                              100 * fewer_taken / (double)profile->taken_branches)
            : g_strdup("");
    command_note("wrote %s, with %u function%s laid out afresh%s; it passed verify, and has not "
                 "been run or timed",
                 output, functions, plural(functions), branches);
}

static void tell_of_function(const Profile *profile, Module *binary, const Stayed *stayed)
{
    g_autofree char *reason = obstacle_phrase(stayed->obstacle),
                    *share = stayed->time > 0
                                 ? g_strdup_printf(" (%.1f%%)",
                                                   100 * profile_share(profile, stayed->time))
                                 : g_strdup("");
    command_note("  %s%s: %s",
                 stayed->address == NO_ADDRESS
                     ? "other code"
                     : symbolize((Location){binary, stayed->address})->name,
                 share, reason);
}

static void tell_what_stayed(const Profile *profile, Module *binary, const GArray *stayed)
{
    double time = 0;
    array_each (Stayed, each, stayed)
        time += each->time;
    if (!stayed->len)
        return;
    if (profile->total.samples)
        command_note(
            "some code that ran stayed in place; it holds %.1f%% of the recording's time, by "
            "%" PRIu64 " sample%s in all:",
            100 * profile_share(profile, time), profile->total.samples,
            plural(profile->total.samples));
    else
        command_note("some code that ran stayed in place:");
    for (unsigned i = 0; i < MIN(stayed->len, MOST_NAMED); i++)
        tell_of_function(profile, binary, array_at(stayed, Stayed, i));
    if (stayed->len > MOST_NAMED)
        command_note("  and %u more, none of which holds more time", stayed->len - MOST_NAMED);
}

static int apply_main(const Command *command, char **argv, GError **error)
{
    g_autofree char *trial = NULL, *output = NULL;
    gboolean binds = FALSE;
    g_auto(Reporting) reporting;
    reporting_init(&reporting, command);
    const GOptionEntry options[] = {
        {"trial", 0, 0, G_OPTION_ARG_FILENAME, &trial, "Write what this JSON from try kept",
         "FILE"},
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output, "Write the copy here", "FILE"},
        {"cpu", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &reporting.cpu_names,
         "With -i, align hot loops for these CPUs", "MODEL,..."},
        BIND_OWN_CALLS_OPTION(&binds),
        {0},
    };
    const GOptionEntry *tables[] = {reporting.input_options, options, NULL};
    g_auto(GStrv) words = command_parse(command, argv, tables, false, error);
    reporting.takes_idle_binary = true;
    reporting.needs_proof = true;
    if (!words || !check_usage(words, &reporting, trial, output, binds, error) ||
        !reporting_check(&reporting, RESULT_REPORT, stdout, error) ||
        !reporting_load(&reporting, *words, error) || !check_counted_run(reporting.profile, error))
        return STATUS_FAILED;

    /* The profile's module may be another file with the same build-id. */
    g_autoptr(Scratch) scratch = scratch_new(error);
    Image *image = scratch ? image_open(*words, error) : NULL;
    if (!image)
        return STATUS_FAILED;
    Module *file = module_new(*words, MODULE_FILE, image);

    g_autofree char *draft = g_build_filename(scratch->path, "copy", NULL);
    Module *binary = reporting.scope.binary;
    g_autoptr(GArray) stayed = array_new(Stayed);
    Applied applied = {.stayed = stayed};
    bool is_made = trial ? apply_trial(trial, binary, draft, &applied, error)
                         : apply_profile(reporting.profile, &reporting.scope, file, binds, draft,
                                         &applied, error);
    g_autoptr(Image) copy = is_made ? image_open(draft, error) : NULL;
    bool written = copy && destination_write_copy(destination_at(output), copy, *words, error);
    module_free(file);
    if (!written) {
        g_prefix_error(error, "cannot rewrite %s: ", *words);
        return STATUS_FAILED;
    }
    summarise(reporting.profile, &applied, output);
    tell_what_stayed(reporting.profile, binary, stayed);
    return STATUS_DONE;
}

const Command apply_command = {
    "apply",
    "(--trial FILE | -i FILE...) -o OUTPUT BINARY",
    "Rewrite a binary from a trial or a counted recording, with no run",
    "  uopscope apply -i counted.data -o server.fast ./server\n"
    "  uopscope apply --trial uopscope.trial -o out/libcodec.so build/libcodec.so\n",
    apply_main,
};
