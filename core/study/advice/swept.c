/* Where a sweep has timed a function's placements, that takes the place of the model's advice. */
#include "core/study/steps.h"

static const double LEAST_GAIN = 1.01;

static Cure *add_timed(Study *study, const SweepRow *row, unsigned placement, SliceChoice slices)
{
    const Sweep *sweep = row->sweep;
    const Cure *swept = sweep->placements->pdata[placement];
    const Code *code = module_code_at(sweep->entry.module, sweep->entry.address);
    g_autofree uint8_t *pads = cure_pad_bytes(swept, code);
    Cure *cure = study_add_cure(study, cure_moving(sweep->entry.module, code, swept->offset, pads,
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

/* The sweep's own cure speaks for whatever these cost. */
static void overrule_findings(Study *study, const SweepRow *row, const Cure *plan)
{
    pointers_each (FunctionFindings, function, study->suspect) {
        if (!location_equal(&function->entry, &row->sweep->entry))
            continue;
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
            finding->doubt = row->advice
                                 ? "The sweep found another placement better than this rule's."
                                 : "The sweep found no placement that gains.";
        }
    }
}

static void advise(Study *study, SweepRow *row)
{
    const Sweep *sweep = row->sweep;
    Cure *plan = study_plan(study, sweep->entry);
    bool was_advised = plan && plan->worth_trying;
    if (plan)
        plan->worth_trying = false;
    for (unsigned i = 0; i < sweep->placements->len; i++) {
        const Cure *swept = sweep->placements->pdata[i];
        if (swept->kind == CURE_PLT_BYPASS)
            row->bypass = add_timed(study, row, i, FROM_ALL_SLICES);
        else if (plan && g_str_equal(swept->id.text, plan->id.text))
            add_timed(study, row, i, FROM_ALL_SLICES)->worth_trying = false;
    }
    Cure *chosen = add_timed(study, row, sweep_choose(sweep), FROM_FRESH_SLICES);
    row->advice = chosen->worth_trying ? chosen : NULL;
    if (row->advice && plan && plan != chosen)
        plan->alternative_to = chosen->id;
    row->bound = sweep_bound(sweep, study_running_share(study));
    if (row->advice || sweep_timed_part(sweep) == 1)
        overrule_findings(study, row, plan);
    else if (plan && plan->gain.basis != BASIS_TIMED)
        plan->worth_trying = was_advised;
}

/* What was timed on one CPU says little of another. */
static bool is_of_advised_cpu(const Study *study)
{
    return !study->profile->cpu || (study->scope.cpus->len == 1 &&
                                    g_str_equal(study_cpu(study)->name, study->profile->cpu->name));
}

void study_take_sweep(Study *study, Sweep *sweep)
{
    Location entry = sweep->entry;
    const Symbol *function =
        entry.address == NO_ADDRESS ? NULL : module_function_at(entry.module, entry.address);
    double time = function ? module_tally(entry.module, function->start, function->end).time
                           : sweep->share * study->profile->total.time;
    SweepRow row = {row_at(entry.module, entry.address, profile_share(study->profile, time), time),
                    sweep, .bound = NAN};
    if (!sweep->reason && is_of_advised_cpu(study))
        advise(study, &row);
    else if (!sweep->reason)
        warn(study->warnings, "swept-on-other-cpu",
             "The sweep was timed on %s, so the advice for other CPUs is only modelled.",
             study->profile->cpu->name);
    g_array_append_val(study->sweeps, row);
}

static bool has_sweep(const Study *study, Location entry)
{
    array_each (SweepRow, row, study->sweeps)
        if (location_equal(&row->sweep->entry, &entry))
            return true;
    return false;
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
                     study_covers(study, sweep->entry) && !has_sweep(study, sweep->entry))
                study_take_sweep(study, g_steal_pointer(&sweep));
        }
}

Swept study_sum_of_sweeps(const Study *study)
{
    Swept sum = {.bound = 1};
    array_each (SweepRow, row, study->sweeps) {
        double timed = row->sweep->reason ? 0 : sweep_timed_part(row->sweep) * row->row.share;
        sum.refused_share += row->row.share - timed;
        if (!isnan(row->bound))
            sum = (Swept){sum.functions + 1, sum.share + timed, MAX(sum.bound, row->bound),
                          sum.refused_share};
    }
    return sum;
}

char *swept_bound_sentence(Swept swept)
{
    g_autofree char *functions =
        swept.functions == 1 ? g_strdup("the swept function")
                             : g_strdup_printf("any of the %u swept functions", swept.functions);
    return g_strdup_printf(
        "No placement of %s, with %.0f%% of the sampled time, gains more than %.1f%%.", functions,
        100 * swept.share, ceil(1000 * (swept.bound - 1)) / 10);
}
