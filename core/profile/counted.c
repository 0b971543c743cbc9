/* Brings counts into a profile. Where they exist, they replace what samples say of a branch. */
#include "core/profile/branches.h"
#include "core/profile/reading.h"
#include "core/profile/runs.h"

/* A site's calls are replayed only if at least this share of them goes to counted code. */
static const double LEAST_SHOWN = 0.98;

static void path_clear(void *data)
{
    Path *path = data;
    g_ptr_array_unref(path->modules);
    counts_free(path->counts);
}

void profile_add_counts(Profile *profile, Counts *counts, GPtrArray *modules)
{
    g_array_set_clear_func(profile->paths, path_clear);
    array_push(profile->paths, Path, counts, modules);
}

void reading_take_counts(Reading *reading)
{
    Counts *counts = g_steal_pointer(&reading->recording->header->counts);
    if (!counts)
        return;
    GPtrArray *modules = g_ptr_array_new();
    pointers_each (ModuleCounts, counted, counts->modules) {
        Mapping *mapping = spaces_find_path(reading->recording->spaces, counted->path);
        g_ptr_array_add(modules, mapping ? reading_module_of(reading, mapping) : NULL);
    }
    profile_add_counts(reading->profile, counts, modules);
}

static BranchSite *counted_branch(Location location)
{
    BranchSite *branch = branch_site(location);
    if (branch->is_counted)
        return branch;
    Dispatch *dispatch = branch->dispatch;
    *branch = (BranchSite){branch->address,
                           branch->insn,
                           .not_taken_known = true,
                           .is_counted = true,
                           .iteration_cycles = branch->iteration_cycles,
                           .iterations = branch->iterations,
                           .dispatch = dispatch};
    if (dispatch) {
        g_hash_table_remove_all(dispatch->targets);
        dispatch->observations = dispatch->unresolved = 0;
    }
    return branch;
}

static void add_run(Profile *profile, Module *module, const CountedRun *run)
{
    Insn insn = {0};
    for (uint64_t address = run->start;
         address <= run->last &&
         insn_decode(image_bytes_at(module->image, address), address, &insn);
         address += insn.length)
        profile->instructions += run->executions;
    array_push(module->runs, Run, run->start, run->last, run->executions);
    if (insn.address != run->last || !insn_is_branch(&insn))
        return;
    BranchSite *branch = counted_branch((Location){module, run->last});
    branch->taken += run->executions - run->not_taken;
    branch->not_taken += run->not_taken;
    profile->taken_branches += run->executions - run->not_taken;
}

static void add_target(const Path *path, Module *module, const CountedTarget *counted)
{
    Location target = {counted->module == TARGET_OWN_MODULE ? module
                                                            : path->modules->pdata[counted->module],
                       counted->target};
    Dispatch *dispatch = counted_branch((Location){module, counted->site})->dispatch;
    if (dispatch && target.module &&
        (counted->module == TARGET_OWN_MODULE || !target.module->image ||
         image_address_of(target.module->image, counted->target, &target.address)))
        dispatch_add_target(dispatch, target, counted->count);
}

static void add_module(Profile *profile, const Path *path, Module *module,
                       const ModuleCounts *counts)
{
    if (!module->left) {
        module->left = g_hash_table_new(NULL, NULL);
        g_array_set_size(module->runs, 0);
    }
    array_each (uint64_t, entry, counts->left)
        g_hash_table_add(module->left, KEY(*entry));
    array_each (CountedRun, run, counts->runs)
        add_run(profile, module, run);
    array_each (CountedTarget, target, counts->targets)
        add_target(path, module, target);
}

GArray *path_runs(const Path *path)
{
    GArray *runs = array_new(PathRun);
    for (unsigned i = 0; i < path->modules->len; i++)
        array_each (CountedRun, run, ((ModuleCounts *)path->counts->modules->pdata[i])->runs)
            array_push(runs, PathRun, path->modules->pdata[i], run);
    return runs;
}

/* The path shows only counted code, so a call to any other would be missing from the replay. */
static bool path_shows_targets(const BranchSite *branch)
{
    uint64_t shown = 0;
    table_each (DispatchTarget, target, branch->dispatch->targets) {
        Module *module = target->location.module;
        const Run *run = module->left ? array_floor(module->runs, target->location.address) : NULL;
        shown += run && run->start == target->location.address ? target->count : 0;
    }
    return (double)shown >= LEAST_SHOWN * (double)branch->taken;
}

/*
 * The dispatch site that ends a run, if its calls can be replayed and breakpoint hits have not
 * already done so.
 */
static Dispatch *dispatch_after(const PathRun *run)
{
    Location location = {run->module, run->run->last};
    BranchSite *branch = run->module && run->module->image
                             ? (BranchSite *)branch_site_find(location.module, location.address)
                             : NULL;
    return branch && branch->dispatch && !branch->dispatch->hits && path_shows_targets(branch)
               ? branch->dispatch
               : NULL;
}

/* Hit rates depend on the order of the calls, which only the path shows. */
static void replay_dispatch(const Path *path)
{
    g_autoptr(GArray) runs = path_runs(path);
    g_autofree Dispatch **sites = g_new(Dispatch *, runs->len + 1);
    for (unsigned i = 0; i < runs->len; i++)
        sites[i] = dispatch_after(array_at(runs, PathRun, i));
    g_autoptr(GHashTable) caches = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    Dispatch *site = NULL;
    const PathRun *site_run = NULL;
    uint32_t class = 0;
    array_each (uint32_t, step, path->counts->steps) {
        if (*step == STEP_BREAK) {
            g_hash_table_remove_all(caches);
            site = NULL;
            class = 0;
        } else if (*step == STEP_CLASS) {
            class = *++step;
        } else {
            const PathRun *run = array_at(runs, PathRun, *step - FIRST_RUN);
            /* A signal's handler or another thread may have come in between. */
            if (site &&
                g_hash_table_contains(site->targets, &(Location){run->module, run->run->start})) {
                CacheReplay *replay = g_hash_table_lookup(caches, site);
                if (!replay)
                    g_hash_table_insert(caches, site, replay = g_new0(CacheReplay, 1));
                dispatch_replay(site, replay, KEY_TARGET, run->run->start);
                if (class &&
                    dispatch_role((Location){site_run->module, site_run->run->last}) == SITE_SEND) {
                    dispatch_add_class(site, class, run->run->start);
                    dispatch_replay(site, replay, KEY_CLASS, class);
                    class = 0;
                }
            }
            site = sites[*step - FIRST_RUN];
            site_run = run;
        }
    }
}

void profile_apply_counts(Profile *profile)
{
    unsigned first = profile->paths_applied;
    for (; profile->paths_applied < profile->paths->len; profile->paths_applied++) {
        const Path *path = array_at(profile->paths, Path, profile->paths_applied);
        for (unsigned i = 0; i < path->modules->len; i++) {
            Module *module = path->modules->pdata[i];
            const ModuleCounts *counts = path->counts->modules->pdata[i];
            if (module && module->image && counts->is_counted)
                add_module(profile, path, module, counts);
        }
    }
    pointers_each (Module, module, profile->modules) {
        runs_merge(module->runs);
        table_each (BranchSite, branch, module->branches)
            if (branch->is_counted && branch->dispatch && insn_is_indirect(&branch->insn))
                branch->dispatch->unresolved =
                    branch->taken - MIN(branch->dispatch->observations, branch->taken);
    }
    for (unsigned i = first; i < profile->paths->len; i++)
        replay_dispatch(array_at(profile->paths, Path, i));
}
