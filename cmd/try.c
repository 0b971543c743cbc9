#include "core/jobs/try/try.h"
#include "cmd/reporting.h"
#include "cmd/shipping.h"
#include "cmd/timing.h"
#include "core/base/text.h"
#include "core/binary/elf/relocations.h"
#include "core/cure/trial_file.h"

#include <errno.h>

#define DEFAULT_TRIAL_FILE "uopscope.trial"

typedef struct {
    char *file, *directory, *trial_file;
    bool had_trial_file, lacks_default; /* the second: the default trial file cannot be written */
    const Reporting *reporting;
    const char *options;
    Program program;
} Keeping;

static void keeping_clear(Keeping *keeping)
{
    g_free(keeping->file);
    g_free(keeping->directory);
    g_free(keeping->trial_file);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Keeping, keeping_clear)

/* A program that is run through a link may act on the link's name, as redis-server does. */
static const char *name_as_run(const Keeping *keeping, const char *original)
{
    const char *word = program_word_for(&keeping->program, original);
    return word ? word : original;
}

/* The loader asks for a library by its soname, which is usually a link to the file that ran. */
static char *saved_path(const Keeping *keeping, const char *original, const Image *image)
{
    const char *soname = image && keeping->directory ? image_soname(image) : NULL;
    return keeping->directory
               ? g_build_filename(keeping->directory,
                                  text_basename(soname ? soname : name_as_run(keeping, original)),
                                  NULL)
               : g_strdup(keeping->file);
}

static Destination copy_destination(const Keeping *keeping, const char *path)
{
    return (Destination){keeping->file ? "--save" : "--save-dir", path, CONTENT_BINARY, false};
}

static Destination trial_destination(const Keeping *keeping)
{
    return (Destination){"--trial", keeping->trial_file ? keeping->trial_file : DEFAULT_TRIAL_FILE,
                         CONTENT_RESULT, !keeping->trial_file};
}

static bool save(const Keeping *keeping, const StandIn *stand_in, GError **error)
{
    g_autoptr(Image) copy = image_open(stand_in->copy, error);
    g_autofree char *path = saved_path(keeping, stand_in->original, copy);
    g_autoptr(GPtrArray) warnings = warnings_new();
    Shipment shipment = {copy_destination(keeping, path),
                         stand_in->copy,
                         stand_in->original,
                         keeping->reporting,
                         .options = keeping->options,
                         .warnings = warnings};
    bool is_saved = copy && shipment_write(&shipment, error);
    pointers_each (Warning, warning, warnings)
        command_note("%s", warning->message);
    g_free(shipment.debug_file);
    return is_saved;
}

/*
 * If the default trial file cannot be written, try goes on without it, since nobody asked for it.
 */
static bool claim_trial_file(Keeping *keeping, const Output *output, GError **error)
{
    Destination trial = trial_destination(keeping);
    if (g_strcmp0(output->path, trial.path) == 0 && g_str_equal(output->format->name, "json"))
        return true;
    g_autoptr(GError) cause = NULL;
    if (destination_claim(trial, trial.is_default ? &cause : error))
        return true;
    if (cause)
        command_note("the result will not be kept for fix and apply: %s", cause->message);
    return keeping->lacks_default = trial.is_default;
}

static bool check_places(Keeping *keeping, const Output *output, GError **error)
{
    if (keeping->file && keeping->directory)
        return fail(error,
                    "give --save for one file, or --save-dir for all that change, but not both");
    if (keeping->directory && (g_mkdir_with_parents(keeping->directory, 0777) != 0 ||
                               access(keeping->directory, W_OK | X_OK) != 0))
        return fail(error, "cannot write in %s: %s; choose another place with --save-dir",
                    keeping->directory, g_strerror(errno));
    return destination_claim(copy_destination(keeping, keeping->file), error) &&
           claim_trial_file(keeping, output, error);
}

static bool claim_copies(const Profile *profile, const Keeping *keeping, GError **error)
{
    if (!destination_spare_mapped(profile, error))
        return false;
    pointers_each (Module, module, profile->modules) {
        g_autofree char *path = module->image && keeping->directory
                                    ? saved_path(keeping, module->path, module->image)
                                    : NULL;
        if (!destination_claim(copy_destination(keeping, path), error))
            return false;
    }
    return true;
}

/*
 * Renames an earlier trial file, which would otherwise pass for this run's if this one fails or
 * finds nothing.
 */
static bool set_old_trial_aside(Keeping *keeping, GError **error)
{
    Destination trial = trial_destination(keeping);
    g_autofree char *path = destination_target(trial), *old = g_strconcat(path, ".old", NULL);
    g_autoptr(GPtrArray) winners = !keeping->lacks_default &&
                                           g_file_test(path, G_FILE_TEST_IS_REGULAR) &&
                                           !g_file_test(path, G_FILE_TEST_IS_SYMLINK)
                                       ? trial_file_read_winners(path, NULL)
                                       : NULL;
    if (winners && !destination_claim_old(trial, error))
        return false;
    keeping->had_trial_file = winners && rename(path, old) == 0;
    if (keeping->had_trial_file)
        command_note("the earlier trial is now %s", old);
    return true;
}

static bool load_profile(Reporting *reporting, Reference *reference, Bench *bench, Program program,
                         GError **error)
{
    if (reporting->inputs)
        return reporting_load(reporting, NULL, error) &&
               reference_establish(reference, bench, program, NULL, error);
    g_clear_pointer(&reporting->profile, profile_free);
    if (!reference_establish(reference, bench, program, &reporting->profile, error))
        return false;
    reporting_default_cpu(reporting);
    return true;
}

static bool write_results(TrialReport *result, const Output *output, const Keeping *keeping,
                          GError **error)
{
    const char *trial_file = keeping->trial_file;
    g_autoptr(GError) unsaved = NULL;
    if (result->kept && (keeping->file || keeping->directory)) {
        array_each (StandIn, stand_in, result->kept->variant->program.stand_ins)
            if (!unsaved)
                save(keeping, stand_in, &unsaved);
        result->saved = unsaved ? NULL : keeping->file ? keeping->file : keeping->directory;
    }
    /* The winners cost the whole budget to find, so they are kept for fix whatever is shown. */
    bool is_json = g_str_equal(output->format->name, "json");
    bool has_leader = result->best;
    pointers_each (Trial, trial, result->trials)
        has_leader |= trial_is_unconfirmed(trial) && result->experiment->bench->state.interrupted;
    if (!keeping->lacks_default &&
        (trial_file || keeping->had_trial_file || (has_leader && (!is_json || unsaved))))
        result->trial_file = trial_destination(keeping).path;
    Output kept = {.path = (char *)result->trial_file,
                   .format = format_named("json", RESULT_TRIALS, NULL)};
    g_autoptr(GString) json = kept.path ? output_render(&kept, RESULT_TRIALS, result) : NULL;
    g_autoptr(GError) unkept = NULL;
    if (json)
        destination_write(trial_destination(keeping), json, &unkept);
    return output_write(output, RESULT_TRIALS, result, error) &&
           (!unkept || fail(error, "%s", unkept->message)) &&
           (!unsaved || json || fail(error, "cannot save the copy: %s", unsaved->message)) &&
           (!unsaved ||
            fail(error, "cannot save the copy: %s; 'uopscope apply --trial %s' writes it again",
                 unsaved->message, kept.path));
}

static int try_main(const Command *command, char **argv, GError **error)
{
    g_auto(Keeping) keeping = {0};
    gboolean binds = FALSE;
    g_autofree char *build = NULL;
    g_auto(GStrv) build_words = NULL;
    g_auto(Reporting) reporting;
    g_auto(Timing) timing;
    reporting_init(&reporting, command);
    timing_init(&timing);
    const GOptionEntry options[] = {
        {"save", 0, 0, G_OPTION_ARG_FILENAME, &keeping.file,
         "Keep the rewritten binary, if it is faster", "FILE"},
        {"save-dir", 0, 0, G_OPTION_ARG_FILENAME, &keeping.directory,
         "The same for every file that changes", "DIR"},
        BIND_OWN_CALLS_OPTION(&binds),
        {"build", 0, 0, G_OPTION_ARG_FILENAME, &build,
         "Also time advised flags, by running this in a copy of the current directory", "COMMAND"},
        {"trial", 0, 0, G_OPTION_ARG_FILENAME, &keeping.trial_file,
         "Also write the JSON, for fix and apply (default " DEFAULT_TRIAL_FILE ")", "FILE"},
        {"check-file", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &timing.runner.check_files,
         "A file that every run must leave the same", "PATH"},
        {0},
    };
    const GOptionEntry *tables[] = {
        reporting.input_options,  options, reporting.options, timing.options, timing.pair_options,
        reporting.output.options, NULL};
    g_auto(GStrv) words = command_parse(command, argv, tables, true, error);
    if (words && !*words)
        (void)fail(error, "name a command after --; see 'uopscope try --help'");
    else if (words && timing.servers && timing.servers[1])
        (void)fail(error, "try takes one --server; compare takes two");
    g_auto(Reference) reference = {0};
    if (!words || *error || !destination_spare_command(words, error) ||
        !reporting_check(&reporting, RESULT_TRIALS, stdout, error) ||
        !check_places(&keeping, &reporting.output, error) ||
        (build && !(build_words = timing_split("--build", build, error))) ||
        !timing_start(&timing, error) || !set_old_trial_aside(&keeping, error))
        return STATUS_FAILED;
    keeping.reporting = &reporting;
    keeping.options = binds ? "try --bind-own-calls" : "try";
    keeping.program = (Program){words, NULL, timing.server_words[0]};
    if (!load_profile(&reporting, &reference, timing.bench, keeping.program, error) ||
        !claim_copies(reporting.profile, &keeping, error))
        return STATUS_FAILED;
    program_name_modules(&keeping.program, reporting.profile);

    g_autoptr(Study) study = study_new(reporting.profile, &reporting.scope, error);
    g_autoptr(TrialReport) result =
        study ? trials_run(study, &reference,
                           &(TryOptions){keeping.file != NULL, binds, build_words}, error)
              : NULL;
    timing_stop();
    if (result && result->trials->len && !reference.outcome.has_standard_output &&
        !timing.runner.check_files && !keeping.program.server)
        warn(result->experiment->warnings, "output-unchecked",
             "The command prints nothing on standard output, so the copies' results were not "
             "checked. If it writes a file, name that with --check-file.");
    return result && write_results(result, &reporting.output, &keeping, error) ? STATUS_DONE
                                                                               : STATUS_FAILED;
}

const Command try_command = {
    "try",
    "-- COMMAND...",
    "Time other layouts of a command's hot code, without a rebuild",
    "  uopscope try -- ./bench\n"
    "  uopscope try --save-dir faster -- clang++ -O2 -c big.cc\n"
    "  uopscope try --symbol decode --budget 120 --save faster -- ./codec input\n"
    "  uopscope try --metric '([0-9.]+) MB/s' --higher-is-better -- ./harness\n",
    try_main,
};
