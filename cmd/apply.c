#include "core/jobs/apply/apply.h"
#include "cmd/shipping.h"
#include "core/base/scratch.h"
#include "core/base/text.h"
#include "core/binary/elf/cache.h"

#define DEFAULT_COUNTS_DIRECTORY "/var/tmp"

typedef struct {
    char *trial, *output, *counts_directory;
    gboolean binds, is_counting;
} ApplyOptions;

static void apply_options_clear(ApplyOptions *options)
{
    g_free(options->trial);
    g_free(options->output);
    g_free(options->counts_directory);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ApplyOptions, apply_options_clear)

static Destination destination_at(const char *path)
{
    return (Destination){"-o", path, CONTENT_BINARY, false};
}

static bool check_usage(char **words, const Reporting *reporting, const ApplyOptions *options,
                        GError **error)
{
    if (g_strv_length(words) != 1)
        return fail(error, "name one executable or shared library; see 'uopscope apply --help'");
    if ((options->trial != NULL) + (reporting->inputs != NULL) + options->is_counting != 1)
        return fail(error, "give either --trial FILE, from try; or -i FILE, from 'record --count', "
                           "'record --sweep' or a counting copy; or --counting");
    if (!reporting->inputs && (options->binds || reporting->cpu_names))
        return fail(error, options->trial
                               ? "--trial writes just what was timed; give --cpu and "
                                 "--bind-own-calls to try"
                               : "--cpu and --bind-own-calls are for -i, not --counting");
    if (options->counts_directory && (!options->is_counting || *options->counts_directory != '/'))
        return fail(error, "--counts-dir takes an absolute path, and is for --counting");
    if (!options->output)
        return fail(error, "name the copy with -o");
    return destination_spare(*words, error) && destination_spare(options->trial, error) &&
           destination_spare_each(reporting->inputs, error) &&
           destination_claim(destination_at(options->output), error);
}

static bool check_counted_run(const Profile *profile, GError **error)
{
    const Warning *warning = warnings_find(profile->warnings, "counted-run-differs");
    return !warning || fail(error,
                            "a copy did not do what the original did when this was recorded, so "
                            "its counts cannot be used. %s",
                            warning->message);
}

/* Its counts can lay out a later build only while this one can still be read. */
static void keep_in_cache(const Image *image, GPtrArray *warnings)
{
    uint64_t limit;
    g_autoptr(GError) cause = NULL;
    if (!cache_limit(&limit, &cause) || image->size > limit || !cache_add(image, limit, &cause))
        warn(warnings, "not-cached", "Keep %s, which its counts need; the cache cannot: %s.",
             image->path, cause ? cause->message : "it is too small");
}

static bool write_draft(Reporting *reporting, const ApplyOptions *options, const char *binary,
                        const char *draft, Applied *applied, GError **error)
{
    /* The profile's module may be another file with the same build-id. */
    Image *image = image_open(binary, error);
    if (!image)
        return false;
    Module *file = module_new(binary, MODULE_FILE, image);
    bool is_written = options->is_counting ? apply_counting(file, draft, applied, error)
                      : options->trial
                          ? apply_trial(options->trial, applied->binary, draft, applied, error)
                          : apply_profile(reporting->profile, &reporting->scope, file,
                                          options->binds, draft, applied, error);
    if (is_written && options->is_counting)
        keep_in_cache(image, applied->warnings);
    module_free(file);
    return is_written;
}

static bool apply_and_report(Reporting *reporting, const ApplyOptions *options, const char *binary,
                             GError **error)
{
    g_autoptr(Scratch) scratch = scratch_new(error);
    if (!scratch)
        return false;
    g_autofree char *draft = g_build_filename(scratch->path, "copy", NULL),
                    *counts_path =
                        g_build_filename(options->counts_directory ? options->counts_directory
                                                                   : DEFAULT_COUNTS_DIRECTORY,
                                         text_basename(binary), NULL);
    g_autoptr(GArray) stayed = array_new(Stayed);
    g_autoptr(GPtrArray) warnings = warnings_new();
    Applied applied = {
        reporting->profile,   reporting->scope.binary,
        options->output,      .counts_path = options->is_counting ? counts_path : NULL,
        .warnings = warnings, .stayed = stayed,
        .matched_share = NAN};
    Shipment shipment = {destination_at(options->output),
                         draft,
                         binary,
                         reporting,
                         options->trial,
                         options->is_counting ? "apply --counting"
                         : options->binds     ? "apply --bind-own-calls"
                                              : "apply",
                         options->is_counting,
                         .warnings = warnings};
    if (!write_draft(reporting, options, binary, draft, &applied, error) ||
        !shipment_write(&shipment, error)) {
        g_prefix_error(error, "cannot rewrite %s: ", binary);
        return false;
    }
    g_autofree char *debug_file = shipment.debug_file;
    applied.debug_file = debug_file;
    return output_write(&reporting->output, RESULT_APPLIED, &applied, error);
}

static int apply_main(const Command *command, char **argv, GError **error)
{
    g_auto(ApplyOptions) chosen = {0};
    g_auto(Reporting) reporting;
    reporting_init(&reporting, command);
    const GOptionEntry options[] = {
        {"trial", 0, 0, G_OPTION_ARG_FILENAME, &chosen.trial, "Write what this JSON from try kept",
         "FILE"},
        {"counting", 0, 0, G_OPTION_ARG_NONE, &chosen.is_counting,
         "Write a copy that counts its branches wherever it runs", NULL},
        {"counts-dir", 0, 0, G_OPTION_ARG_FILENAME, &chosen.counts_directory,
         "Where that copy keeps its counts (default " DEFAULT_COUNTS_DIRECTORY ")", "DIR"},
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &chosen.output, "Write the copy here", "FILE"},
        {"cpu", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &reporting.cpu_names,
         "With -i, align hot loops for these CPUs", "MODEL,..."},
        {"binary-dir", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &reporting.binary_directories,
         "Also look here for the earlier build that was counted", "DIR"},
        BIND_OWN_CALLS_OPTION(&chosen.binds),
        {0},
    };
    const GOptionEntry *tables[] = {reporting.input_options, options, reporting.output.options,
                                    NULL};
    g_auto(GStrv) words = command_parse(command, argv, tables, false, error);
    reporting.takes_idle_binary = true;
    reporting.needs_proof = true;
    bool is_json = g_strcmp0(reporting.output.format_name, "json") == 0;
    return words && check_usage(words, &reporting, &chosen, error) &&
                   reporting_check(&reporting, RESULT_APPLIED, is_json ? stdout : stderr, error) &&
                   reporting_load(&reporting, *words, error) &&
                   check_counted_run(reporting.profile, error) &&
                   apply_and_report(&reporting, &chosen, *words, error)
               ? STATUS_DONE
               : STATUS_FAILED;
}

const Command apply_command = {
    "apply",
    "(--trial FILE | -i FILE... | --counting) -o OUTPUT BINARY",
    "Rewrite a binary from a trial or from counts, with no run",
    "  uopscope apply -i counted.data -o server.fast ./server\n"
    "  uopscope apply --counting -o server.counting ./server\n"
    "  uopscope apply --trial uopscope.trial -o out/libcodec.so build/libcodec.so\n",
    apply_main,
};
