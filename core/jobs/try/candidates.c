/* Which single functions to move, and where: what a sweep found, or else what the model suggests.
 */
#include "core/jobs/sweep/sweep.h"
#include "core/jobs/try/try.h"
#include "core/profile/symbolize.h"

/*
 * The share that a function needs to be moved beside a layout, which aligns hot loops too; and to
 * be tried at guessed offsets.
 */
static const double DOMINANT_SHARE = 0.3, GUESSED_SHARE = 0.1;

/* The part of the remaining budget for the sweep. The rest is for confirming its winners. */
static const double SWEEP_PART = 0.4;

enum {
    USUAL_PAIRS = 12,
    MOST_WINNERS = 4
};

static void add(TrialReport *result, Cure *cure, Cure *plan)
{
    pointers_each (Trial, known, result->trials)
        if (known->cure == cure)
            return;
    cure_read_source(cure);
    Trial *trial = g_new(Trial, 1);
    *trial = (Trial){
        .kind = cure->kind == CURE_PLT_BYPASS ? TRIAL_BYPASS
                : cure == plan                ? TRIAL_PLAN
                                              : TRIAL_OFFSET,
        .cure = cure,
        .swept = cure->gain.basis == BASIS_TIMED
                     ? (Interval){cure->speedup, cure->gain.low, cure->gain.high, 0, 0, DOUBT_NONE}
                     : NO_INTERVAL};
    trial->plan = trial->kind == TRIAL_OFFSET ? plan : NULL;
    if (trial->plan) {
        cure->alternative_to = plan->id;
        plan->alternative_to = (Id){0};
    }
    g_ptr_array_add(result->trials, trial);
}

/* Without a sweep, whole runs can only afford the plan and the offsets that a compiler can give. */
static void add_guesses(TrialReport *result, Location entry, Cure *plan)
{
    const Study *study = result->study;
    if (plan)
        add(result, plan, plan);
    Cure *bypass = cure_set_add(result->cures, study_new_plt_bypass(study, entry));
    if (bypass->worth_trying || function_calls_through_plt(entry))
        add(result, bypass, plan);
    for (unsigned shift = COMPILER_ALIGNMENT; shift < LINE_BYTES; shift += COMPILER_ALIGNMENT) {
        Cure *shifted = study_new_shift(study, entry, (unsigned)entry.address + shift);
        add(result, cure_set_add(result->cures, shifted), plan);
    }
}

static GPtrArray *choose_functions(const Study *study, bool beside_layout)
{
    GPtrArray *sweeps = sweeps_choose(study);
    for (unsigned i = sweeps->len; beside_layout && !study->scope.symbol && i-- > 0;)
        if (((Sweep *)sweeps->pdata[i])->share < DOMINANT_SHARE)
            g_ptr_array_remove_index(sweeps, i);
    return sweeps;
}

bool trials_want_functions(const Study *study, bool beside_layout)
{
    g_autoptr(GPtrArray) sweeps = choose_functions(study, beside_layout);
    return sweeps->len;
}

/*
 * Adds a function's trials. If the command prints its own figure, which a sweep cannot see, offsets
 * are guessed too.
 */
static void propose_for(TrialReport *result, const SweepRow *row, Cure *plan, bool is_first,
                        bool has_own_figure)
{
    const Study *study = result->study;
    Location entry = row->sweep->entry;
    if (row->advice && result->trials->len < MOST_WINNERS)
        add(result, row->advice, plan);
    if (row->bypass && row->bypass->worth_trying)
        add(result, row->bypass, plan);
    bool is_movable = entry.module->image && entry.module->path[0] == '/' &&
                      entry.address != NO_ADDRESS && module_code_at(entry.module, entry.address);
    if (is_movable && (isnan(row->bound) || has_own_figure) &&
        (is_first || row->row.share >= GUESSED_SHARE || study->scope.symbol ||
         (plan && plan->worth_trying)))
        add_guesses(result, entry, plan);
}

bool trials_propose(TrialReport *result, Reference *reference, bool beside_layout, GError **error)
{
    const Study *study = result->study;
    Bench *bench = reference->bench;
    g_autoptr(GPtrArray) sweeps = choose_functions(study, beside_layout), plans = g_ptr_array_new();
    g_autoptr(GArray) entries = array_new(Location);
    for (unsigned i = 0; i < sweeps->len;) {
        Location entry = ((Sweep *)sweeps->pdata[i])->entry;
        if (harness_owns(bench->results.harness,
                         symbolize_names(entry).symbol)) { /* no benchmark's time includes it */
            g_ptr_array_remove_index(sweeps, i);
            continue;
        }
        g_array_append_val(entries, entry);
        g_ptr_array_add(plans, cure_set_add(result->cures, study_new_plan(study, entry)));
        if (sweep_rows_find(result->sweeps, entry)) /* the recording has it already */
            g_ptr_array_remove_index(sweeps, i);
        else
            i++;
    }
    if (entries->len)
        bench_make_room(bench, USUAL_PAIRS * result->experiment->pair_seconds);
    double left = bench->state.budget - bench_elapsed(bench);
    /* Two swept runs are made whatever the budget, since without them nothing is learnt. */
    if (sweeps->len && !sweeps_run(sweeps, study, reference,
                                   bench_elapsed(bench) + SWEEP_PART * MAX(left, 0), error))
        return false;
    while (sweeps->len) {
        Sweep *sweep = g_ptr_array_steal_index(sweeps, 0);
        SweepRow row = study_judge_sweep(study, sweep, result->cures);
        g_ptr_array_add(result->new_sweeps, sweep);
        g_array_append_val(result->sweeps, row);
    }
    for (unsigned i = 0; i < entries->len; i++)
        propose_for(result, sweep_rows_find(result->sweeps, *array_at(entries, Location, i)),
                    plans->pdata[i], !i, bench_has_metric(bench) && !bench->results.harness);
    return true;
}
