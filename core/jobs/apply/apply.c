#include "core/jobs/apply/apply.h"

#include "core/cure/trial_file.h"
#include "core/rewrite/rewriter.h"

static bool write_cures(Survey *survey, const GPtrArray *cures, const char *path, Applied *applied,
                        GError **error)
{
    g_autoptr(GArray) moved = array_new(WrittenCure);
    pointers_each (Cure, cure, cures)
        array_push(moved, WrittenCure, .cure = cure);
    if (!rewrite_cures(survey, array_at(moved, WrittenCure, 0), moved->len, path, error))
        return false;
    array_each (WrittenCure, each, moved) {
        applied->functions += each->functions;
        applied->fewer_taken += each->fewer_taken;
    }
    return true;
}

bool apply_trial(const char *trial_path, Module *binary, const char *path, Applied *applied,
                 GError **error)
{
    g_autoptr(GPtrArray) cures = trial_file_read_kept(trial_path, binary, error);
    g_autoptr(Survey) survey = cures ? survey_new(binary->image, binary->stubs, error) : NULL;
    return survey && write_cures(survey, cures, path, applied, error);
}

bool apply_profile(Module *binary, Module *file, const GPtrArray *cpus, bool binds_own_calls,
                   const char *path, Applied *applied, GError **error)
{
    if (!binary->runs->len)
        return fail(error, binary->samples
                               ? "the recording has only samples of it, and a layout from "
                                 "those runs slower; make one with 'uopscope record --count'"
                               : "the recording is not of this build of it; record it with "
                                 "'uopscope record --count'");
    g_autoptr(Survey) survey = survey_new(binary->image, binary->stubs, error);
    if (!survey)
        return false;
    g_autoptr(GPtrArray) cures = cures_new();
    g_ptr_array_add(cures, cure_new(CURE_LAYOUT, (Location){binary, NO_ADDRESS}, NULL));
    rewrite_plan_layout(survey, cures->pdata[0], cpus, binds_own_calls);
    const struct stat *profiled = &binary->image->status, *named = &file->image->status;
    if (profiled->st_ino != named->st_ino || profiled->st_dev != named->st_dev) {
        survey_free(survey);
        survey = survey_new(file->image, file->stubs, error);
    }
    return survey && write_cures(survey, cures, path, applied, error);
}
