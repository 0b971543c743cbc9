/* Stretches of the path, from a run whose copies note each straight run while we ask them to. */
#include "core/jobs/count/copies.h"
#include "core/recording/shared_file.h"

/*
 * The tracing run may take as little as this part of the counting run's time. Too low a guess is
 * harmless, since surplus traces are thinned out.
 */
static const double SHORTEST_PART = 0.2;

static ModuleCounts *counts_of(Counts *counts, const Module *module)
{
    int number = counts_module(counts, module->path);
    return counts->modules->pdata[number];
}

static bool write_copy(Variant *variant, Module *module, Counts *counts, const char *shared,
                       GArray *copies)
{
    g_autoptr(GHashTable) entries = g_hash_table_new(NULL, NULL);
    array_each (CountedRun, run, counts_of(counts, module)->runs)
        g_hash_table_add(entries, KEY(module_function_at(module, run->start)->start));
    array_push(
        copies, InstrumentedCopy, module,
        .instrumentation = {shared, .notes_path = true, .number = copies->len, .entries = entries});
    return instrumented_copy_write(array_at(copies, InstrumentedCopy, copies->len - 1), variant,
                                   NULL);
}

/*
 * Maps each block number that a copy traces to its step in the path; 0 if the counted run never
 * reached it.
 */
static uint32_t *steps_of_notes(const InstrumentedCopy *copy, Counts *counts)
{
    GArray *notes = copy->instrumentation.map.notes, *runs = counts_of(counts, copy->module)->runs;
    uint32_t *steps = g_new0(uint32_t, notes->len + 1), first = FIRST_RUN;
    for (int i = 0; i < counts_module(counts, copy->module->path); i++)
        first += ((ModuleCounts *)counts->modules->pdata[i])->runs->len;
    for (unsigned i = 0; i < notes->len; i++) {
        const CountedRun *run = array_floor(runs, array_at(notes, Probe, i)->start);
        if (run && run->start == array_at(notes, Probe, i)->start)
            steps[i] = first + (uint32_t)(run - array_at(runs, CountedRun, 0));
    }
    return steps;
}

static unsigned cpu_of(uint64_t step)
{
    return step >> STEP_CPU_SHIFT & 0xfff;
}

static int by_cpu(const void *a, const void *b)
{
    return COMPARE(cpu_of(*(const uint64_t *)a), cpu_of(*(const uint64_t *)b));
}

/* Adds a trace, split by CPU, since each CPU has its own caches. */
static void add_stretch(GArray *stretch, const GArray *copies, const GPtrArray *tables,
                        GArray *steps)
{
    g_array_sort(stretch, by_cpu);
    unsigned cpu = UINT_MAX;
    array_each (uint64_t, raw, stretch) {
        unsigned number = *raw >> STEP_MODULE_SHIFT & 0xffff;
        const Instrumentation *copy =
            number < copies->len && tables->pdata[number]
                ? &array_at(copies, InstrumentedCopy, number)->instrumentation
                : NULL;
        const Probe *note = copy ? readout_note(&copy->map, (int32_t)*raw) : NULL;
        uint32_t step =
            note ? ((uint32_t *)tables->pdata[number])[note - array_at(copy->map.notes, Probe, 0)]
                 : 0;
        if (*raw && cpu_of(*raw) != cpu) {
            array_push(steps, uint32_t, STEP_BREAK);
            cpu = cpu_of(*raw);
        }
        if (*raw >> STEP_CLASS_BIT)
            g_array_append_vals(steps, (uint32_t[]){STEP_CLASS, (uint32_t)*raw}, 2);
        else if (step)
            g_array_append_val(steps, step);
    }
}

bool count_path(Reference *reference, const GPtrArray *modules, Counts *counts, double seconds,
                GPtrArray *warnings, GError **error)
{
    Bench *bench = reference->bench;
    g_autofree char *path = g_build_filename(bench->directory, "path", NULL);
    g_autoptr(GArray) copies = instrumented_copies_new();
    g_autoptr(GPtrArray) tables = g_ptr_array_new_with_free_func(g_free),
                         stretches = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    Variant *variant = variant_new(reference, NULL, 0);
    pointers_each (Module, module, modules)
        g_ptr_array_add(
            tables,
            write_copy(variant, module, counts, path, copies)
                ? steps_of_notes(array_at(copies, InstrumentedCopy, copies->len - 1), counts)
                : NULL);
    g_auto(SharedFile) shared = {0};
    Outcome outcome;
    g_autoptr(GError) failure = NULL;
    if (!shared_file_create(&shared, path, PATH_FILE_BYTES, &failure) ||
        !bench->operations->take_stretches(bench, &variant->program, shared.bytes,
                                           SHORTEST_PART * seconds, stretches, &outcome,
                                           &failure)) {
        if (bench->state.interrupted)
            warn(warnings, "no-path",
                 "The run for the path was interrupted, so nothing is simulated.");
        else
            g_propagate_error(error, g_steal_pointer(&failure));
        return bench->state.interrupted;
    }
    pointers_each (GArray, stretch, stretches)
        add_stretch(stretch, copies, tables, counts->steps);
    g_autofree char *ending = outcome_ending(&outcome);
    if (outcome.exit_status != reference->outcome.exit_status ||
        outcome.signal != reference->outcome.signal)
        warn(warnings, "counted-run-differs",
             "The run for the path %s, unlike the first, so it may be of only a part of the work.",
             ending);
    return true;
}
