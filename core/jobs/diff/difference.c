#include "core/jobs/diff/difference.h"

enum {
    FEWEST_SAMPLES = 3 /* in a short recording, one stray sample is a large share */
};

static GArray *hot_functions_of(const Study *study)
{
    GArray *hot = array_new(Version);
    array_each (CodeRow, row, study->lists[LIST_FUNCTIONS]) {
        const Location *location = &row->row.location;
        if (location->address == NO_ADDRESS ||
            ((row->row.is_minor || row->delivery.samples < FEWEST_SAMPLES) &&
             !scope_is_focused(&study->scope)))
            continue;
        Version version = version_at(study->profile, location->module, location->address, row->end);
        g_array_append_val(hot, version);
    }
    return hot;
}

static void find_row(const Study *study, Version *version)
{
    array_each (CodeRow, row, study->lists[LIST_FUNCTIONS])
        if (location_equal(&row->row.location, &version->location))
            version->row = row;
}

static bool is_in(const Finding *finding, const Version *version)
{
    const Location *location = &finding->row.location;
    return location->module == version->location.module && version->code &&
           code_index_over(version->code, location->address) >= 0;
}

/* A finding counts as gained or lost if it is hot on one side, and absent on the other. */
static void compare_findings(const Difference *difference, FunctionChange *function, int side)
{
    const Study *study = difference->studies[side];
    const Version *other = &function->versions[!side];
    /* What was not examined in the other build may have the same findings there. */
    if (!other->row && function->change < CHANGE_ADDED)
        return;
    array_each (Finding, finding, study->lists[LIST_FINDINGS]) {
        if (finding->row.is_minor || !is_in(finding, &function->versions[side]))
            continue;
        bool is_alone = true;
        array_each (Finding, known, difference->studies[!side]->lists[LIST_FINDINGS])
            is_alone &= !g_str_equal(known->id.text, finding->id.text) || !is_in(known, other);
        if (is_alone)
            g_ptr_array_add(function->only[side], finding);
    }
}

static void add_warnings(Difference *difference)
{
    for (int side = 0; side < 2; side++)
        pointers_each (Warning, warning, difference->studies[side]->warnings)
            if (!g_strv_contains(
                    (const char *[]){"time-weighted-branches", "skid", "generated-code", NULL},
                    warning->code))
                warn(difference->warnings, warning->code, "%s: %s", difference->paths[side],
                     warning->message);
    array_each (FunctionChange, function, difference->changes->functions)
        if (module_is_generated(function->versions[1].location.module))
            warn(difference->warnings, "generated-code",
                 "In generated code, constants that could be addresses are not compared. A runtime "
                 "may also compile and place the same source differently in each run.");
    const Profile *old = difference->studies[0]->profile, *new = difference->studies[1]->profile;
    if (old->cpu && new->cpu && old->cpu != new->cpu)
        warn(difference->warnings, "different-cpus",
             "The recordings come from different kinds of CPU, so shares can differ for that "
             "reason alone.");
}

Difference *difference_of(const Study *const studies[2], char *const paths[2], unsigned most_rows)
{
    g_autoptr(GArray) before = hot_functions_of(studies[0]), after = hot_functions_of(studies[1]);
    Changes *changes = changes_between((Profile *[]){studies[0]->profile, studies[1]->profile},
                                       (GArray *[]){before, after});
    GArray *functions = changes->functions;
    Difference *difference = g_new(Difference, 1);
    *difference = (Difference){{studies[0], studies[1]},
                               {paths[0], paths[1]},
                               changes,
                               functions->len - MIN(functions->len, most_rows),
                               warnings_new()};
    g_array_set_size(functions, functions->len - difference->omitted);
    array_each (FunctionChange, function, functions) {
        for (int side = 0; side < 2; side++)
            find_row(studies[side], &function->versions[side]);
        for (int side = 0; side < 2; side++)
            compare_findings(difference, function, side);
    }
    add_warnings(difference);
    return difference;
}

void difference_free(Difference *difference)
{
    if (!difference)
        return;
    changes_free(difference->changes);
    g_ptr_array_unref(difference->warnings);
    g_free(difference);
}
