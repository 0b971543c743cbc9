#include "core/jobs/count/count.h"

#include "core/base/text.h"
#include "core/jobs/count/copies.h"
#include "core/profile/symbolize.h"

enum {
    TRAMPOLINE_BYTES = 9, /* with an endbr64 before it */
    FEWEST_SAMPLES = 400,
    FEWEST_HOT_SAMPLES = 20,
    SMALL_FILE_BYTES = 4 << 20
};

static const double HOT_SHARE = 0.2;

/*
 * The least CPU time for a counted run, as a fraction of the first run's. Counting only adds time,
 * so this allows for noise alone.
 */
static const double LEAST_WORK = 0.5;

/* Below this share of the time, a function that was left alone is not worth a warning. */
static const double NOTABLE_SHARE = 0.002, NOTABLE_UNKNOWN_SHARE = 0.02;

typedef struct {
    Reference *reference;
    Profile *profile, *counted_profile; /* the second is NULL if the run was interrupted */
    Counts *counts;
    GPtrArray *warnings;
} CountJob;

/* The dynamic loader cannot be counted: it relocates itself before our runtime could start. */
static bool is_loader(const Module *module)
{
    return g_regex_match_simple("^ld-(linux|musl|2\\.)", text_basename(module->path), G_REGEX_RAW,
                                0);
}

/*
 * Whether to count a module. A short run has too few samples to choose by, so small files always
 * are.
 */
static bool is_wanted(const Profile *profile, const Module *module, const CountRequest *request)
{
    if (!module->image || module->path[0] != '/' || is_loader(module))
        return false;
    bool is_small = module->image->size <= SMALL_FILE_BYTES;
    return profile_share(profile, module->time) >= request->least_share ||
           (request->takes_path &&
            ((is_small && (module->samples || profile->total.samples < FEWEST_SAMPLES)) ||
             (!image_is_library(module->image) && profile->total.samples < FEWEST_SAMPLES)));
}

/* Whether more than one thread or process could have run the file. */
static bool was_shared(const Profile *profile, const char *path)
{
    pointers_each (Recording, recording, profile->recordings)
        if (recording->totals.threads || spaces_count_users(recording->spaces, path) > 1)
            return true;
    return false;
}

static void add_copy(const CountJob *job, Module *module, Variant *variant, GArray *copies)
{
    g_autofree char *shared =
        g_strdup_printf("%s/counts-%u", variant->reference->bench->directory,
                        variant->reference->variants->len << 16 | copies->len);
    array_push(copies, InstrumentedCopy, module,
               .instrumentation = {shared, .is_atomic = was_shared(job->profile, module->path)});
    InstrumentedCopy *copy = array_at(copies, InstrumentedCopy, copies->len - 1);
    g_autoptr(GError) refusal = NULL;
    if (instrumented_copy_write(copy, variant, &refusal) &&
        shared_file_create(&copy->shared, shared, copy->instrumentation.shared_size, &refusal))
        return;
    if (copy->path)
        g_array_set_size(variant->program.stand_ins, variant->program.stand_ins->len - 1);
    copy->path = NULL;
    g_array_set_size(copies, copies->len - 1);
    if (module->samples || !image_is_library(module->image))
        warn(job->warnings, "module-not-counted", "%s was not counted: %s.", module->name,
             refusal->message);
}

static void leave(GHashTable *left, Module *module, uint64_t address, Obstacle obstacle)
{
    const Symbol *function = module_function_at(module, address);
    if (function && !g_hash_table_contains(left, KEY(function->start)))
        g_hash_table_insert(left, KEY(function->start), g_memdup2(&obstacle, sizeof(obstacle)));
}

/* Leaves a function uncounted if its old code ran, since its counts then fall short. */
static void leave_if_old(GHashTable *left, const InstrumentedCopy *copy, uint64_t address,
                         bool is_sample)
{
    const uint64_t *entry = array_floor(copy->instrumentation.trampolines, address);
    if (!entry || address - *entry >= (is_sample ? TRAMPOLINE_BYTES : 1))
        leave(left, copy->module, address, OBSTACLE(OLD_CODE_RAN, address));
}

static void find_old_code_that_ran(const CountJob *job, const InstrumentedCopy *copy,
                                   GHashTable *left)
{
    if (job->counted_profile)
        pointers_each (Module, module, job->counted_profile->modules)
            if (module->image && g_str_equal(module->image->path, copy->path))
                array_each (Site, site, module->sites)
                    leave_if_old(left, copy, site->address, true);
}

/*
 * A target is counted by its distance from the copy, for all processes and times together. So it
 * stays unknown if that distance has led to two places, as after dlclose.
 */
static void add_foreign_target(const CountJob *job, const SeenTarget *seen, const GArray *processes,
                               GArray *targets)
{
    const Recording *recording = job->counted_profile->recordings->pdata[0];
    g_autoptr(GPtrArray) mappings = g_ptr_array_new();
    const char *path = NULL;
    uint64_t offset = 0;
    array_each (SeenProcess, process, processes) {
        uint64_t address = seen->address + process->bias;
        g_ptr_array_set_size(mappings, 0);
        spaces_find_ever(recording->spaces, process->pid, address, mappings);
        pointers_each (Mapping, mapping, mappings) {
            uint64_t own_offset = address - mapping->start + mapping->file_offset;
            if (path && (own_offset != offset || !g_str_equal(mapping->path, path)))
                return;
            path = mapping->path;
            offset = own_offset;
        }
    }
    if (path)
        array_push(targets, CountedTarget, seen->site, counts_module(job->counts, path), offset,
                   seen->count);
}

static void read_targets(const CountJob *job, const InstrumentedCopy *copy, const GArray *processes,
                         GArray *targets, GHashTable *left)
{
    g_autoptr(GArray) all = readout_targets(&copy->instrumentation.map, copy->shared.bytes);
    g_array_sort(all, compare_leading_u64);
    array_each (SeenTarget, seen, all) {
        uint64_t origin = seen->address;
        const uint64_t *label = array_floor(copy->instrumentation.labels, origin);
        bool is_own = image_segment_at(copy->module->image, origin);
        if (is_own && !(label && *label == origin))
            leave_if_old(left, copy, origin, false);
        if (is_own)
            array_push(targets, CountedTarget, seen->site, TARGET_OWN_MODULE, origin, seen->count);
        else if (job->counted_profile)
            add_foreign_target(job, seen, processes, targets);
    }
}

/* Drops the elements that lie in uncounted functions. Each element starts with an address. */
static void drop_left(GArray *array, Module *module, GHashTable *left)
{
    size_t size = g_array_get_element_size(array);
    unsigned kept = 0;
    for (const char *element = array->data; element < array->data + array->len * size;
         element += size)
        if (!g_hash_table_contains(
                left,
                KEY(module_function_at(module, *(const uint64_t *)(const void *)element)->start)))
            memmove(array->data + kept++ * size, element, size);
    g_array_set_size(array, kept);
}

static void note_left(const CountJob *job, Module *module, GHashTable *left, GArray *entries)
{
    array_each (Symbol, function, image_functions(module->image)) {
        const Obstacle *obstacle = g_hash_table_lookup(left, KEY(function->start));
        if (!obstacle)
            continue;
        g_array_append_val(entries, function->start);
        double share =
            profile_share(job->profile, module_tally(module, function->start, function->end).time);
        g_autofree char *reason = obstacle_phrase(*obstacle);
        if (share >= NOTABLE_SHARE)
            warn(job->warnings, "function-not-counted",
                 "%s (%.1f%% of the time) was not counted: %s.",
                 symbolize((Location){module, function->start})->name, 100 * share, reason);
    }
}

static void note_unknown_code(const CountJob *job, Module *module)
{
    double time = 0;
    array_each (Site, site, module->sites)
        if (!module_function_at(module, site->address) &&
            !stubs_in_plt(module->stubs, site->address))
            time += site->tally.time;
    g_autofree char *reason = obstacle_phrase(OBSTACLE(NO_FUNCTION, 0));
    if (profile_share(job->profile, time) >= NOTABLE_UNKNOWN_SHARE)
        warn(job->warnings, "unknown-code-not-counted",
             "Code of %s (%.1f%% of the time) was not counted: %s.", module->name,
             100 * profile_share(job->profile, time), reason);
}

/* Warns if the counted run skipped a hot function: it did other work, even if it took as long. */
static void check_hot_functions_ran(const CountJob *job, Module *module, const ModuleCounts *counts,
                                    GHashTable *left)
{
    array_each (Symbol, function, image_functions(module->image)) {
        Tally tally = module_tally(module, function->start, function->end);
        const CountedRun *run = array_floor(counts->runs, function->end - 1);
        if (tally.samples < FEWEST_HOT_SAMPLES ||
            profile_share(job->profile, tally.time) < HOT_SHARE ||
            (run && run->start >= function->start) ||
            stubs_in_plt(module->stubs, function->start) ||
            g_hash_table_contains(left, KEY(function->start)))
            continue;
        job->counts->is_exact = false;
        warn(job->warnings, "counted-run-differs",
             "The counted run never ran %s, unlike the first, so it did other work; --prepare can "
             "make each run start alike.",
             symbolize((Location){module, function->start})->name);
        return;
    }
}

static bool read_copy(const CountJob *job, const InstrumentedCopy *copy)
{
    Module *module = copy->module;
    g_autoptr(GArray) processes = readout_processes(&copy->instrumentation.map, copy->shared.bytes);
    if (!processes->len) {
        if (module->samples)
            warn(job->warnings, "no-counts-written",
                 "%s was not counted: its copy did not run, or could not open its file of counts, "
                 "as after a change of user.",
                 module->name);
        return false;
    }
    int number = counts_module(job->counts, module->path);
    ModuleCounts *counts = job->counts->modules->pdata[number];
    g_autoptr(GHashTable) left = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    array_each (LeftAlone, function, copy->instrumentation.left)
        leave(left, module, function->entry, function->obstacle);
    find_old_code_that_ran(job, copy, left);
    counts->is_counted = true;
    readout_runs(&copy->instrumentation.map, copy->shared.bytes, counts->runs);
    read_targets(job, copy, processes, counts->targets, left);
    drop_left(counts->runs, module, left);
    drop_left(counts->targets, module, left);
    note_left(job, module, left, counts->left);
    note_unknown_code(job, module);
    if (job->counted_profile && !warnings_find(job->warnings, "counted-run-differs"))
        check_hot_functions_ran(job, module, counts, left);
    if (readout_dropped_targets(copy->shared.bytes)) {
        job->counts->is_exact = false;
        warn(job->warnings, "targets-dropped",
             "The indirect branches of %s had more targets than its table holds, so some were not "
             "counted.",
             module->name);
    }
    if (job->counted_profile && !copy->instrumentation.is_atomic &&
        (was_shared(job->counted_profile, module->path) ||
         was_shared(job->counted_profile, copy->path))) {
        job->counts->is_exact = false;
        warn(job->warnings, "counts-raced",
             "The counted run had threads or processes that the first run lacked, so a few counts "
             "may be lost.");
    }
    return true;
}

/*
 * Why the counts are of a copy that does not do what the original does, or NULL. The user saw the
 * output of the first run, so there may be none to compare with until the original runs again.
 */
static char *find_objection(Reference *reference, const Outcome *counted)
{
    Outcome *first = &reference->outcome, again;
    bool is_known = *first->digests[OUTPUT_STANDARD];
    if (outcomes_end_alike(counted, first) && !is_known && !counted->has_output)
        return NULL;
    if (!outcomes_end_alike(counted, first) || !is_known) {
        Bench *bench = reference->bench;
        g_autoptr(GError) failure = NULL; /* the next run reports any error */
        if (!bench->operations->run(bench, &reference->program, &again, &failure) ||
            !outcomes_end_alike(&again, first))
            return NULL;
        if (!is_known)
            *first = again;
    }
    return reference_objection(reference, counted);
}

/* False if the counts are refused. */
static bool check_outcome(const CountJob *job, const Outcome *outcome)
{
    g_autofree char *objection =
                        job->counted_profile ? find_objection(job->reference, outcome) : NULL,
                    *ending = job->counted_profile ? outcome_ending(outcome)
                                                   : g_strdup("was interrupted");
    if (objection) {
        warn(job->warnings, "counted-run-differs",
             "The counts were refused: %s, though the original does the same each time.",
             objection);
    } else if (!job->counted_profile || !outcomes_end_alike(outcome, &job->reference->outcome)) {
        job->counts->is_exact = false;
        warn(job->warnings, "counted-run-differs",
             "The counted run %s, unlike the first, so its counts may be of only a part of the "
             "work.",
             ending);
    }
    return !objection;
}

/* Warns if the counted run did much less work, as with a warm cache, or make with nothing to do. */
static void check_work(const CountJob *job, const Outcome *outcome)
{
    const Outcome *first = &job->reference->outcome;
    if (!job->counted_profile || !outcome_did_less(outcome, first, LEAST_WORK))
        return;
    job->counts->is_exact = false;
    warn(job->warnings, "counted-run-differs",
         "The counted run took %.2g s of CPU time, unlike the first with %.2g s, so it did other "
         "work; --prepare can make each run start alike.",
         outcome->cpu_seconds, first->cpu_seconds);
}

Counts *count_run(Reference *reference, Profile *profile, const CountRequest *request,
                  GPtrArray *warnings, GError **error)
{
    g_autoptr(Counts) counts = counts_new();
    g_autoptr(GArray) copies = instrumented_copies_new();
    CountJob job = {reference, profile, NULL, counts, warnings};
    Variant *variant = variant_new(reference, NULL, 0);
    pointers_each (Module, module, profile->modules)
        if (is_wanted(profile, module, request))
            add_copy(&job, module, variant, copies);
    if (!copies->len)
        return g_steal_pointer(&counts);

    Outcome outcome;
    g_autoptr(GError) failure = NULL;
    g_autoptr(Profile) counted_profile = job.counted_profile =
        bench_profile(reference->bench, &variant->program, &outcome, &failure);
    if (!counted_profile && !reference->bench->state.interrupted) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return NULL;
    }
    if (!check_outcome(&job, &outcome))
        return g_steal_pointer(&counts);
    check_work(&job, &outcome);
    g_autoptr(GPtrArray) modules = g_ptr_array_new();
    array_each (InstrumentedCopy, copy, copies)
        if (read_copy(&job, copy))
            g_ptr_array_add(modules, copy->module);
    g_array_set_size(copies, 0);
    if (request->takes_path && counted_profile && modules->len &&
        !count_path(reference, modules, counts, outcome.seconds, warnings, error))
        return NULL;
    return g_steal_pointer(&counts);
}
