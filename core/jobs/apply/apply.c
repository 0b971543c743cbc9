#include "core/jobs/apply/apply.h"

#include "core/cure/trial_file.h"
#include "core/rewrite/rewriter.h"

#include <math.h>

static bool write_cures(Survey *survey, const GPtrArray *cures, const char *path, Applied *applied,
                        GError **error)
{
    g_autoptr(GArray) moved = array_new(WrittenCure), left = array_new(LeftAlone);
    pointers_each (Cure, cure, cures)
        array_push(moved, WrittenCure, .cure = cure);
    if (!rewrite_cures(survey, array_at(moved, WrittenCure, 0), moved->len, left, path, error))
        return false;
    array_each (WrittenCure, each, moved) {
        applied->functions += each->functions;
        applied->reordered += each->cure->kind == CURE_LAYOUT ? each->functions : 0;
        applied->bypassing += each->cure->kind == CURE_PLT_BYPASS ? each->functions : 0;
        applied->fewer_taken += each->fewer_taken;
    }
    array_each (LeftAlone, function, left)
        array_push(applied->stayed, Stayed, function->entry, function->obstacle, 0);
    return true;
}

static Obstacle why_not_planned(const Survey *survey, const Module *binary,
                                const ModuleOrder *order, const Symbol *function)
{
    Obstacle obstacle = survey_obstacle_at(survey, function->start);
    return obstacle.kind ? obstacle
           : g_hash_table_contains(order->left_out, KEY(function->start))
               ? OBSTACLE(CALLED_BY_POINTER, function->start)
           : binary->left && g_hash_table_contains(binary->left, KEY(function->start))
               ? OBSTACLE(OLD_CODE_RAN, function->start)
               : OBSTACLE(NOT_COUNTED, function->start);
}

static int by_falling_time(const void *a, const void *b)
{
    return COMPARE(((const Stayed *)b)->time, ((const Stayed *)a)->time);
}

/* Adds the sampled code that the layout did not ask for, and gives all that stayed its time. */
static void weigh_stayed(const Survey *survey, Module *binary, const ModuleOrder *order,
                         GArray *stayed)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    array_each (FunctionOrder, function, order->functions)
        g_hash_table_add(seen, KEY(function->entry));
    Stayed unknown = {NO_ADDRESS, OBSTACLE(NO_FUNCTION, 0), 0};
    array_each (Site, site, binary->sites) {
        const Symbol *function = module_function_at(binary, site->address);
        if (stubs_in_plt(binary->stubs, site->address) || !site->tally.samples)
            continue;
        if (!function)
            unknown.time += site->tally.time;
        else if (g_hash_table_add(seen, KEY(function->start)))
            array_push(stayed, Stayed, function->start,
                       why_not_planned(survey, binary, order, function), 0);
    }
    array_each (Stayed, each, stayed) {
        const Symbol *function = module_function_at(binary, each->address);
        each->time = module_tally(binary, function->start, function->end).time;
    }
    if (unknown.time > 0)
        g_array_append_val(stayed, unknown);
    g_array_sort(stayed, by_falling_time);
}

bool apply_trial(const char *trial_path, Module *binary, const char *path, Applied *applied,
                 GError **error)
{
    g_autoptr(GPtrArray) cures = trial_file_read_kept(trial_path, binary, error);
    g_autoptr(Survey) survey = cures ? survey_new(binary->image, binary->stubs, error) : NULL;
    return survey && write_cures(survey, cures, path, applied, error);
}

static bool has_sweeps(const Profile *profile)
{
    pointers_each (Recording, recording, profile->recordings)
        if (recording->header->sweeps)
            return true;
    return false;
}

static void add_swept_cures(const Study *study, GPtrArray *cures)
{
    array_each (SweepRow, row, study->sweeps) {
        if (row->advice)
            g_ptr_array_add(cures, row->advice);
        if (row->bypass && row->bypass->worth_trying)
            g_ptr_array_add(cures, row->bypass);
    }
}

static bool was_mapped(const Profile *profile, const Module *binary)
{
    bool found = binary->samples || binary->runs->len;
    pointers_each (Recording, recording, profile->recordings) {
        g_autoptr(GPtrArray) mappings = spaces_mappings(recording->spaces);
        pointers_each (Mapping, mapping, mappings) {
            BuildId id = mapping_build_id(recording, mapping);
            found |= id.size && build_id_equal(&id, &binary->image->build_id);
        }
    }
    return found;
}

bool apply_counting(Module *file, const char *path, Applied *applied, GError **error)
{
    if (!file->image->build_id.size)
        return fail(error, "it has no build-id, which is needed to match its counts to it; link it "
                           "with -Wl,--build-id");
    g_autoptr(Survey) survey = survey_new(file->image, file->stubs, error);
    g_autoptr(GArray) none = array_new(uint64_t);
    Instrumentation plan = {applied->counts_path, .is_deployed = true, .sampled = none};
    bool is_written = survey && rewrite_instrumented(survey, &plan, path, error);
    uint64_t covered = 0;
    for (unsigned i = 0; is_written && i < plan.map.counters->len; i++) {
        uint64_t start = array_at(plan.map.counters, Probe, i)->start;
        applied->functions += start >= covered && start;
        covered = start >= covered && start ? module_function_at(file, start)->end : covered;
    }
    instrumentation_clear(&plan);
    return is_written;
}

bool apply_profile(Profile *profile, const Scope *scope, Module *file, bool binds_own_calls,
                   const char *path, Applied *applied, GError **error)
{
    Module *binary = scope->binary;
    /* First, since a binary that is refused cannot be counted either. */
    g_autoptr(Survey) survey = survey_new(binary->image, binary->stubs, error);
    g_autoptr(Study) study =
        survey && has_sweeps(profile) ? study_new(profile, scope, error) : NULL;
    if (*error)
        return false;
    applied->matched_share = binary->runs->len ? 1 : NAN;
    if (!was_mapped(profile, binary) && !apply_earlier_counts(profile, binary, applied, error))
        return false;
    apply_other_builds(profile, binary, applied);
    g_autoptr(GPtrArray) cures = g_ptr_array_new();
    if (study)
        add_swept_cures(study, cures);
    if (!binary->runs->len && !cures->len)
        return fail(error, study && binary->samples
                               ? "the sweep found no faster alignment of its code, and reordering "
                                 "needs branch counts from 'uopscope record --count'"
                           : binary->samples
                               ? "the recording has only samples of it, and code reordered by "
                                 "samples alone runs slower; count its branches with "
                                 "'uopscope record --count'"
                               : "the recording has no time in it; name the executable or library "
                                 "that holds the hot code");
    g_autoptr(Cure) layout =
        binary->runs->len ? cure_new(CURE_LAYOUT, (Location){binary, NO_ADDRESS}, NULL) : NULL;
    const struct stat *profiled = &binary->image->status, *named = &file->image->status;
    if (profiled->st_ino != named->st_ino || profiled->st_dev != named->st_dev) {
        survey_free(survey);
        survey = survey_new(file->image, file->stubs, error);
    }
    if (!survey)
        return false;
    if (layout) {
        rewrite_plan_layout(survey, layout, scope->cpus, binds_own_calls);
        g_ptr_array_add(cures, layout);
    }
    if (!write_cures(survey, cures, path, applied, error))
        return false;
    if (layout)
        weigh_stayed(survey, binary, layout->order, applied->stayed);
    return true;
}
