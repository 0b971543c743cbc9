/* Times the flags that the study advises, by building with each in a copy of the user's tree. */
#include "core/base/files.h"
#include "core/base/text.h"
#include "core/jobs/try/try.h"

#include <math.h>

enum {
    FEWEST_PAIRS = 4,
    USUAL_PAIRS = 16,
    MOST_PAIRS = 200
};

typedef struct {
    TrialReport *result;
    Reference *reference;
    char *tree;         /* the current directory, with a final slash */
    GPtrArray *modules; /* that ran, and lie in it; the hottest first */
} Building;

/* The flags of all advice for the modules in the tree, minor advice too: a build shows its worth.
 */
static BuildFlags advised_flags(const Building *building)
{
    const Study *study = building->result->study;
    BuildFlags flags = 0;
    pointers_each (Module, module, building->modules)
        if (study_has_merged_dispatch(study, module))
            flags |= FLAG_KEEP_COMPUTED_GOTOS;
    table_each (Cure, cure, study->cures)
        if (g_ptr_array_find(building->modules, cure->location.module, NULL))
            flags |= cure->flags;
    array_each (Finding, finding, study->lists[LIST_FINDINGS])
        if (finding->hazard.rule && finding->confidence > CONFIDENCE_LOW &&
            g_ptr_array_find(building->modules, finding->row.location.module, NULL))
            flags |= build_flags_avoiding(finding->hazard.rule->kind);
    return flags;
}

static bool run_build(const Building *building, const char *copy, const char *flags, GError **error)
{
    Bench *bench = building->reference->bench;
    g_auto(GStrv) words = g_strdupv(building->result->options.build);
    bool has_place = false;
    for (char **word = words; *word; word++) {
        GString *text = g_string_new(*word);
        has_place |= g_string_replace(text, "{flags}", flags, 0) > 0;
        g_free(*word);
        *word = g_string_free(text, FALSE);
    }
    g_autoptr(GPtrArray) variables = g_ptr_array_new_with_free_func(g_free);
    for (const char *const *name = (const char *[]){"CFLAGS", "CXXFLAGS", "LDFLAGS", NULL};
         *name && !has_place; name++) {
        /*
         * The plain build sets these too, so that the build's own defaults are overridden in both.
         */
        const char *usual = g_getenv(*name) ? g_getenv(*name) : **name == 'C' ? "-O2 -g" : "";
        g_ptr_array_add(variables, g_strdup(*name));
        g_ptr_array_add(variables, g_strjoin(" ", usual, flags, NULL));
    }
    g_ptr_array_add(variables, NULL);
    /* The copy is mounted over the tree, so that it also catches writes by absolute path. */
    g_autoptr(GArray) mounts = array_new(StandIn);
    array_push(mounts, StandIn, building->tree, (char *)copy);
    const char *copying[] = {"cp", "-a", "--reflink=auto", ".", copy, NULL};
    return bench->operations->run_untimed(bench, &(Program){.words = (char **)copying}, NULL,
                                          error) &&
           bench->operations->run_untimed(bench, &(Program){words, mounts, NULL},
                                          (char **)variables->pdata, error);
}

static bool take_products(const Building *building, const char *copy, Variant *variant,
                          GError **error)
{
    pointers_each (Module, module, building->modules) {
        g_autofree char *built =
            g_build_filename(copy, module->path + strlen(building->tree), NULL);
        const char *path = variant_add_copy(variant, module, error);
        if (!path)
            return false;
        if (rename(built, path) != 0)
            return fail(error, "the build did not make %s", module->path);
    }
    return true;
}

/* Sets the refusal if it fails. The time that it takes is added to the budget. */
static Variant *build(const Building *building, const char *flags)
{
    Bench *bench = building->reference->bench;
    Variant *variant = variant_new(building->reference, NULL, 0);
    g_autofree char *copy = g_build_filename(bench->directory, "tree", NULL);
    g_autoptr(GError) failure = NULL;
    double before = bench_elapsed(bench);
    bench_tell(bench, "building with %s, outside the budget", *flags ? flags : "no added flags");
    if (!run_build(building, copy, flags, &failure) ||
        !take_products(building, copy, variant, &failure))
        variant->refusal = g_strdup(failure->message);
    file_remove_tree(copy);
    bench->state.budget += bench_elapsed(bench) - before;
    return variant;
}

static bool have_same_code(const Variant *a, const Variant *b)
{
    for (unsigned i = 0; i < a->program.stand_ins->len; i++) {
        g_autoptr(Image) one = image_open(array_at(a->program.stand_ins, StandIn, i)->copy, NULL),
                         other = image_open(array_at(b->program.stand_ins, StandIn, i)->copy, NULL);
        g_autofree char *first = one ? image_code_digest(one) : NULL,
                        *second = other ? image_code_digest(other) : NULL;
        if (g_strcmp0(first, second) != 0)
            return false;
    }
    return true;
}

static Trial *add_trial(const Building *building, Variant *plain, BuildFlags flags)
{
    TrialReport *result = building->result;
    Variant *variant = build(building, build_flags_text(flags));
    if (!variant->refusal && have_same_code(plain, variant))
        variant->refusal =
            g_strdup("the flags changed no code; if they should have, see that --build "
                     "rebuilds everything, and takes CFLAGS and LDFLAGS or has {flags}");
    Module *module = building->modules->pdata[0];
    Cure *cure =
        cure_set_add(result->cures, cure_building_with((Location){module, NO_ADDRESS}, flags));
    cure->share = profile_share(result->study->profile, module->time);
    cure_read_source(cure);
    Trial *trial = g_new(Trial, 1);
    *trial = (Trial){.kind = TRIAL_BUILD,
                     .cure = cure,
                     .swept = NO_INTERVAL,
                     .candidate = experiment_add(result->experiment, plain, variant)};
    g_ptr_array_add(result->trials, trial);
    return trial;
}

/* The pairs that each of so many builds can have before the deadline, in the bench's time. */
static unsigned pairs_for_each(const Experiment *experiment, unsigned builds, double deadline)
{
    double pairs =
        (deadline - bench_elapsed(experiment->bench)) / experiment->pair_seconds / builds;
    return (unsigned)CLAMP(pairs, FEWEST_PAIRS, MOST_PAIRS);
}

/* Flags that each win alone need not win together, so their union is built and timed too. */
static void time_winners_joined(const Building *building, Variant *plain, unsigned pairs)
{
    Experiment *experiment = building->result->experiment;
    BuildFlags joined = 0;
    unsigned winners = 0;
    pointers_each (Trial, trial, building->result->trials)
        if (trial->kind == TRIAL_BUILD && trial->candidate->verdict == VERDICT_FASTER) {
            joined |= trial->cure->flags;
            winners++;
        }
    if (winners > 1 && experiment_pairs_left(experiment) >= 0)
        experiment_confirm(experiment, add_trial(building, plain, joined)->candidate, pairs);
}

static int hottest_first(const void *a, const void *b)
{
    return COMPARE((*(Module *const *)b)->time, (*(Module *const *)a)->time);
}

/* Whether a build could write outside the tree through this link. /usr and /dev do not count. */
static bool lets_build_out(const char *link, const char *tree)
{
    g_autofree char *real = realpath(link, NULL), *text = g_file_read_link(link, NULL),
                    *folder = g_path_get_dirname(link);
    g_autofree char *named = g_canonicalize_filename(text ? text : ".", folder),
                    *target = g_build_filename(real ? real : named, "/", NULL);
    return !g_str_has_prefix(target, tree) && !g_str_has_prefix(target, "/dev/") &&
           !g_str_has_prefix(target, "/usr/") && (!real || access(real, W_OK) == 0);
}

/* The build runs in a copy of the tree, where such a link would still reach the real files. */
static bool check_links_stay_within(const char *tree, GError **error)
{
    g_autoptr(GPtrArray) folders = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(folders, g_strdup(tree));
    for (unsigned i = 0; i < folders->len; i++) {
        g_autoptr(GDir) listing = g_dir_open(folders->pdata[i], 0, NULL);
        for (const char *entry; listing && (entry = g_dir_read_name(listing));) {
            g_autofree char *path = g_build_filename(folders->pdata[i], entry, NULL);
            bool is_link = g_file_test(path, G_FILE_TEST_IS_SYMLINK);
            if (is_link && lets_build_out(path, tree))
                return fail(error,
                            "--build: %s is a link out of the current directory, through which a "
                            "build could change your files; replace it with a copy, or run try "
                            "from a directory that holds both ends",
                            path + strlen(tree));
            if (!is_link && g_file_test(path, G_FILE_TEST_IS_DIR))
                g_ptr_array_add(folders, g_steal_pointer(&path));
        }
    }
    return true;
}

static bool check_can_build(const Building *building, GError **error)
{
    Bench *bench = building->reference->bench;
    if (!building->modules->len)
        return fail(error, "--build: no file that ran is in the current directory; run try from "
                           "the top of the tree that holds the source and what is built");
    if (g_str_has_prefix(bench->directory, building->tree))
        return fail(error, "--build: the current directory holds the scratch folder; set TMPDIR");
    return check_links_stay_within(building->tree, error) &&
           bench->operations->can_stand_in(bench, building->result->options.build, building->tree,
                                           error);
}

bool trials_time_builds(TrialReport *result, Reference *reference, double part, GError **error)
{
    Experiment *experiment = result->experiment;
    g_autofree char *here = realpath(".", NULL),
                    *tree = g_build_filename(here ? here : "/", "/", NULL);
    g_autoptr(GPtrArray) modules = g_ptr_array_new(), timed = g_ptr_array_new();
    pointers_each (Module, module, result->study->profile->modules)
        if (module->image && module->samples && g_str_has_prefix(module->path, tree))
            g_ptr_array_add(modules, module);
    g_ptr_array_sort(modules, hottest_first);
    Building building = {result, reference, tree, modules};
    if (!check_can_build(&building, error))
        return false;
    Variant *plain = NULL;
    BuildFlags advised = advised_flags(&building);
    for (BuildFlags flag = 1; flag < FLAGS_END && !reference->bench->state.interrupted;
         flag <<= 1) {
        if (!(advised & flag))
            continue;
        if (!plain && (plain = build(&building, ""))->refusal)
            return fail(error, "--build: %s", plain->refusal);
        Candidate *candidate = add_trial(&building, plain, flag)->candidate;
        if (!candidate_refusal(candidate))
            g_ptr_array_add(timed, candidate);
    }
    if (!plain)
        warn(experiment->warnings, "nothing-to-build",
             "No advice for this program needs a rebuild.");
    unsigned builds = timed->len + (timed->len > 1); /* one more, for the winners together */
    bench_make_room(reference->bench, builds * USUAL_PAIRS * experiment->pair_seconds / part);
    Bench *bench = reference->bench;
    double deadline = bench_elapsed(bench) + part * (bench->state.budget - bench_elapsed(bench));
    pointers_each (Candidate, candidate, timed)
        experiment_confirm(experiment, candidate, pairs_for_each(experiment, builds--, deadline));
    time_winners_joined(&building, plain, pairs_for_each(experiment, 1, deadline));
    return true;
}
