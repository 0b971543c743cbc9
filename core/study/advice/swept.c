/* Where a sweep has timed a function's placements, that takes the place of the model's advice. */
#include "core/study/steps.h"

static const double LEAST_GAIN = 1.01;

static Cure *add_timed(const Study *study, CureSet *cures, const SweepRow *row, unsigned placement,
                       SliceChoice slices)
{
    const Sweep *sweep = row->sweep;
    const Cure *swept = sweep->placements->pdata[placement];
    const Code *code = module_code_at(sweep->entry.module, sweep->entry.address);
    g_autofree uint8_t *pads = cure_pad_bytes(swept, code);
    Cure *cure = cure_set_add(cures, cure_moving(sweep->entry.module, code, swept->offset, pads,
                                                 swept->kind == CURE_PLT_BYPASS));
    Interval gain = sweep_command_gain(sweep, placement, slices, study_running_share(study));
    cure->share = isnan(cure->share) ? row->row.share : cure->share;
    cure->gain = (Gain){gain.low, gain.high, BASIS_TIMED};
    cure->speedup = gain.speedup;
    cure->confidence = CONFIDENCE_HIGH;
    cure->worth_trying = sweep_shows_gain(sweep, placement, slices) && gain.speedup >= LEAST_GAIN;
    cure_read_source(cure);
    return cure;
}

/* Whether the sweep timed enough of its function to take the place of the model's advice. */
static bool overrules_model(const SweepRow *row)
{
    return !isnan(row->bound) && (row->advice || sweep_timed_part(row->sweep) == 1);
}

/* Withdraws the model's advice on a swept function, unless the sweep chose the same placement. */
static void overrule_findings(FunctionFindings *function, const SweepRow *row)
{
    const Cure *plan = function->plan;
    bool is_confirmed = plan && plan == row->advice;
    function->plan = is_confirmed ? function->plan : NULL;
    pointers_each (Finding, finding, function->findings) {
        if (finding->cure && finding->cure != plan)
            continue;
        finding->is_timed = true;
        if (is_confirmed && finding->cure)
            continue;
        finding->cure = NULL;
        finding->matters = false;
        finding->row.is_minor = !row->advice;
        finding->doubt = row->advice ? "The sweep found a better alignment than this rule's."
                                     : "The sweep found no faster alignment.";
    }
}

static void advise(const Study *study, CureSet *cures, SweepRow *row)
{
    const Sweep *sweep = row->sweep;
    Cure *plan = cure_set_add(cures, study_new_plan(study, sweep->entry));
    bool was_advised = plan && plan->worth_trying;
    if (plan)
        plan->worth_trying = false;
    for (unsigned i = 0; i < sweep->placements->len; i++) {
        const Cure *swept = sweep->placements->pdata[i];
        if (swept->kind == CURE_PLT_BYPASS)
            row->bypass = add_timed(study, cures, row, i, FROM_ALL_SLICES);
        else if (plan && g_str_equal(swept->id.text, plan->id.text))
            add_timed(study, cures, row, i, FROM_ALL_SLICES)->worth_trying = false;
    }
    Cure *chosen = add_timed(study, cures, row, sweep_choose(sweep), FROM_FRESH_SLICES);
    row->advice = chosen->worth_trying ? chosen : NULL;
    if (row->advice && plan && plan != chosen)
        plan->alternative_to = chosen->id;
    row->bound = sweep_bound(sweep, study_running_share(study));
    if (!overrules_model(row) && plan && plan->gain.basis != BASIS_TIMED)
        plan->worth_trying = was_advised;
}

/* What was timed on one CPU says little of another. */
static bool is_of_advised_cpu(const Study *study)
{
    return !study->profile->cpu || (study->scope.cpus->len == 1 &&
                                    g_str_equal(study_cpu(study)->name, study->profile->cpu->name));
}

SweepRow study_judge_sweep(const Study *study, Sweep *sweep, CureSet *cures)
{
    Location entry = sweep->entry;
    const Symbol *function =
        entry.address == NO_ADDRESS ? NULL : module_function_at(entry.module, entry.address);
    double time = function ? module_tally(entry.module, function->start, function->end).time
                           : sweep->share * study->profile->total.time;
    SweepRow row = {row_at(entry.module, entry.address, profile_share(study->profile, time), time),
                    sweep, .bound = NAN};
    if (!sweep->reason && is_of_advised_cpu(study))
        advise(study, cures, &row);
    return row;
}

/* Takes over the sweep. */
static void take_sweep(Study *study, Sweep *sweep)
{
    FunctionFindings *function = study_findings_of(study, sweep->entry);
    g_autoptr(GPtrArray) unplanned = g_ptr_array_new();
    if (function && !sweep->reason)
        g_ptr_array_add(unplanned, function);
    study_advise(study, unplanned);
    SweepRow row = study_judge_sweep(study, sweep, study->cures);
    if (function && overrules_model(&row))
        overrule_findings(function, &row);
    if (!sweep->reason && !is_of_advised_cpu(study))
        warn(study->warnings, "swept-on-other-cpu",
             "The sweep was timed on %s, so the advice for other CPUs is only modelled.",
             study->profile->cpu->name);
    g_array_append_val(study->sweeps, row);
}

const SweepRow *sweep_rows_find(const GArray *rows, Location entry)
{
    array_each (SweepRow, row, rows)
        if (location_equal(&row->sweep->entry, &entry))
            return row;
    return NULL;
}

void study_take_stored_sweeps(Study *study)
{
    pointers_each (Recording, recording, study->profile->recordings)
        for (size_t i = 0; i < json_array_size(recording->header->sweeps); i++) {
            g_autoptr(Sweep) sweep =
                sweep_decode(json_array_get(recording->header->sweeps, i), study->profile);
            if (!sweep)
                warn(study->warnings, "sweep-unread",
                     "A sweep in %s cannot be read, and was left out.", recording->path);
            else if (study_covers_module(study, sweep->entry.module) &&
                     study_covers(study, sweep->entry) &&
                     !sweep_rows_find(study->sweeps, sweep->entry))
                take_sweep(study, g_steal_pointer(&sweep));
        }
}

Swept sweep_rows_sum(const GArray *rows)
{
    Swept sum = {.bound = 1};
    array_each (SweepRow, row, rows) {
        double timed = row->sweep->reason ? 0 : sweep_timed_part(row->sweep) * row->row.share;
        sum.refused_share += row->row.share - timed;
        if (!isnan(row->bound))
            sum = (Swept){sum.functions + 1, sum.share + timed, MAX(sum.bound, row->bound),
                          sum.refused_share};
    }
    return sum;
}
