/*
 * Has a command as the user gave it run from fresh copies of its files, as every variant does.
 *
 * Those are the executable, and any other file with a tenth of the time.
 */
#include "core/base/text.h"
#include "core/jobs/compare/comparison.h"

static const double LEAST_SHARE = 0.1;

/* Adds a file to be copied for each pair, unless the command writes or rebuilds it. */
static void add_file(Variant *variant, Bench *bench, const char *path, time_t since)
{
    struct stat status;
    array_each (StandIn, stand_in, variant->program.stand_ins)
        if (g_str_equal(stand_in->original, path))
            return;
    if (stat(path, &status) == 0 && !(status.st_mode & (S_ISUID | S_ISGID)) &&
        status.st_ctim.tv_sec * G_USEC_PER_SEC + status.st_ctim.tv_nsec / 1000 < since &&
        bench->operations->can_stand_in(bench, program_measured(&variant->program), path, NULL))
        array_push(variant->program.stand_ins, StandIn, g_intern_string(path), g_strdup(path));
}

static void warn_of_same_files(Bench *bench, const Variant *variant, const char *why)
{
    warn(bench->results.warnings, "same-files",
         "Every run of %s used the same files, since %s. Identical files can run 1 to 2%% apart, "
         "which the interval does not allow for.",
         text_basename(*program_measured(&variant->program)), why);
}

void fresh_files_choose(Variant *variant, Bench *bench)
{
    if (bench->options.has_hooks)
        return warn_of_same_files(bench, variant, "--prepare or --cleanup may change them");
    /* The kernel's file times lag the clock by up to a tick. */
    time_t since = g_get_real_time() - 10000;
    Outcome outcome;
    g_autoptr(GError) unsampled = NULL;
    g_autoptr(Profile) profile = bench_profile(bench, &variant->program, &outcome, &unsampled);
    g_autofree char *found = g_find_program_in_path(*program_measured(&variant->program)),
                    *executable = found ? realpath(found, NULL) : NULL;
    g_autoptr(Image) image = executable ? image_open(executable, NULL) : NULL;
    variant->program.stand_ins = stand_ins_new();
    if (image)
        add_file(variant, bench, executable, since);
    if (profile)
        pointers_each (Module, module, profile->modules)
            if (module->image && module->path[0] == '/' &&
                profile_share(profile, module->time) >= LEAST_SHARE)
                add_file(variant, bench, module->path, since);
    if (!variant->program.stand_ins->len) {
        g_clear_pointer(&variant->program.stand_ins, g_array_unref);
        warn_of_same_files(bench, variant, "no copy could replace them");
    }
}

void fresh_files_check(Variant *variant, Bench *bench)
{
    Outcome outcome;
    g_autoptr(GError) failure = NULL;
    if (!variant->program.stand_ins || bench->state.interrupted)
        return;
    bool is_copied = variant_freshen(variant, bench, &failure);
    if (is_copied && bench->operations->run(bench, &variant->program, &outcome, &failure) &&
        outcome.exit_status == 0)
        return;
    g_clear_pointer(&variant->program.stand_ins, g_array_unref);
    g_autofree char *why = is_copied
                               ? g_strdup("it does not run from copies")
                               : g_strdup_printf("they could not be copied (%s)", failure->message);
    warn_of_same_files(bench, variant, why);
}
