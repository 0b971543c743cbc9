/* Sweeps the hottest functions in their new order, and puts each where it was fastest. */
#include "core/jobs/sweep/sweep.h"
#include "core/jobs/try/try.h"
#include "core/profile/symbolize.h"

/* In functions with less of the time, a timed offset gained nothing over the fitted one. */
static const double LEAST_SHARE = 0.15;

static FunctionOrder *order_of(const Sweep *sweep)
{
    return module_order_find(sweep->layout, sweep->entry.address);
}

static GPtrArray *choose_sweeps(const TrialReport *result, const GPtrArray *layouts)
{
    const Harness *harness = result->experiment->bench->results.harness;
    GPtrArray *sweeps = sweeps_choose(result->study);
    for (unsigned i = sweeps->len; i-- > 0;) {
        Sweep *sweep = sweeps->pdata[i];
        pointers_each (Cure, cure, layouts)
            if (cure->location.module == sweep->entry.module)
                sweep->layout = cure->order;
        if (sweep->reason || sweep->share < LEAST_SHARE || !sweep->layout || !order_of(sweep) ||
            order_of(sweep)->offset < 0 ||
            harness_owns(harness, symbolize_names(sweep->entry).symbol)) {
            g_ptr_array_remove_index(sweeps, i);
            continue;
        }
        sweep->present = (unsigned)order_of(sweep)->offset;
        g_ptr_array_set_size(sweep->placements, 0);
        sweep_add_offsets(sweep, module_code_at(sweep->entry.module, sweep->entry.address));
    }
    return sweeps;
}

static void take_best_offset(const Sweep *sweep, Bench *bench)
{
    FunctionOrder *order = order_of(sweep);
    unsigned best = sweep_choose(sweep);
    bool is_better = sweep_shows_gain(sweep, best, FROM_FRESH_SLICES) &&
                     function_order_may_start_at(order, best);
    order->offset = is_better ? (int)best : order->offset;
    bench_tell(bench, "%s %s offset %d of its cache line", symbolize(sweep->entry)->name,
               is_better ? "runs faster at" : "ran no faster elsewhere, so it stays at",
               order->offset);
}

bool trials_time_layout_offsets(TrialReport *result, Reference *reference, const GPtrArray *layouts,
                                double seconds, GError **error)
{
    Bench *bench = reference->bench;
    g_autoptr(GPtrArray) sweeps = choose_sweeps(result, layouts);
    /* A sweep reads the clock, and cannot see a figure that the command prints. */
    if (!sweeps->len || (bench_has_metric(bench) && !bench->results.harness))
        return true;
    bench_tell(bench, "timing the hottest functions at each alignment of the new layout");
    if (!sweeps_run(sweeps, result->study, reference, bench_elapsed(bench) + seconds, error))
        return false;
    pointers_each (Sweep, sweep, sweeps)
        if (sweep->reason)
            bench_tell(bench, "%s was not timed: %s", symbolize(sweep->entry)->name, sweep->reason);
        else
            take_best_offset(sweep, bench);
    return true;
}
