#include "cmd/reporting.h"
#include "core/jobs/diff/difference.h"
#include "probes/host/descriptors.h"

static bool read_both(Reporting *reporting, Profile *const profiles[2], char **paths,
                      GError **error)
{
    descriptors_raise_limit();
    for (int side = 0; side < 2; side++) {
        if (!profile_read(profiles[side], paths[side],
                          &(BinarySearch){.directories = reporting->binary_directories}, error))
            return false;
        profile_finish(profiles[side]);
    }
    reporting_default_cpu(reporting);
    return true;
}

static Study *study_of(Profile *profile, const Scope *scope, const char *path, GError **error)
{
    Study *study = study_new(profile, scope, error);
    g_prefix_error(error, "%s: ", path);
    return study;
}

static int diff_main(const Command *command, char **argv, GError **error)
{
    g_auto(Reporting) reporting;
    reporting_init(&reporting, command);
    const GOptionEntry *tables[] = {reporting.options, reporting.output.options, NULL};
    g_auto(GStrv) paths = command_parse(command, argv, tables, false, error);
    if (paths && g_strv_length(paths) != 2)
        (void)fail(error, "name two recordings, the old one first; 'uopscope record -o FILE' "
                          "makes one");
    g_autoptr(Profile) earlier = profile_new();
    if (!paths || *error || !destination_spare_each(paths, error) ||
        !reporting_check(&reporting, RESULT_DIFFERENCE, stdout, error) ||
        !read_both(&reporting, (Profile *[]){earlier, reporting.profile}, paths, error))
        return STATUS_FAILED;

    reporting.scope.plans_all = true; /* any finding may be one that only one side has */
    g_autoptr(Study) old = study_of(earlier, &reporting.scope, paths[0], error);
    g_autoptr(Study) new =
        old ? study_of(reporting.profile, &reporting.scope, paths[1], error) : NULL;
    if (!new)
        return STATUS_FAILED;
    g_autoptr(Difference) result =
        difference_of((const Study *[]){old, new}, paths, reporting.scope.top);
    return output_write(&reporting.output, RESULT_DIFFERENCE, result, error) ? STATUS_DONE
                                                                             : STATUS_FAILED;
}

const Command diff_command = {
    "diff",
    "OLD.data NEW.data",
    "Say which hot functions changed between two builds, and which only moved",
    "  uopscope diff uopscope.data.old uopscope.data\n"
    "  uopscope diff --binary-dir old-build --cpu skylake old.data new.data\n",
    diff_main,
};
