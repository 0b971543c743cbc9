/*
 * The model nominates; where the recording has counters, they decide.
 *
 * Counters confirm a finding if the measured MITE share is half the modelled one, and demote it if
 * it is under a fifth. Those events skid, so they are compared over a whole loop or function.
 * Precise miss samples decide otherwise.
 */
#include "core/profile/branches.h"
#include "core/study/steps.h"

enum {
    FEWEST_READINGS = 10,
    SAMPLES_TO_REFUTE = 100
};

static void conclude(Finding *finding, Confidence confidence, const char *words)
{
    finding->confidence = confidence;
    finding->basis = BASIS_MEASURED;
    finding->doubt = words;
}

/*
 * Whether DSB misses are frequent beside uops. Sample counts cannot tell, since the kernel keeps up
 * the sampling rate however rare an event is.
 */
static bool misses_often(const ModelledFunction *function)
{
    Tally whole = loop_tally(function->module, function->code, -1);
    double uops =
        whole.events[MEASURE_DSB] + whole.events[MEASURE_MITE] + whole.events[MEASURE_LSD];
    return whole.events[MEASURE_DSB_MISSES] >= 0.005 * uops;
}

static void judge_by_misses(const Profile *profile, const ModelledFunction *function,
                            Finding *finding)
{
    /* Delivery stays with the decoders until a taken branch, so misses can trail their cause. */
    const Hazard *hazard = &finding->hazard;
    uint64_t start = round_down(hazard->address, LINE_BYTES),
             end = round_up(insn_end(code_insn(function->code, hazard->last)), LINE_BYTES) +
                   WINDOW_BYTES;
    Tally near = module_tally(function->module, start, end);
    if (!profile_pinpoints(profile, MEASURE_DSB_MISSES))
        return;
    if (near.readings[MEASURE_DSB_MISSES] >= FEWEST_READINGS && misses_often(function))
        conclude(finding, CONFIDENCE_HIGH, "Precise samples of uop cache misses confirm it.");
    else if (!near.readings[MEASURE_DSB_MISSES] && near.samples >= SAMPLES_TO_REFUTE)
        conclude(finding, CONFIDENCE_LOW,
                 "The counters disagree: they saw no uop cache miss here.");
}

/*
 * Judges a finding by the measured MITE share of its whole loop or function, since those counters
 * skid.
 */
static bool judge_by_ratio(const Profile *profile, const ModelledFunction *function,
                           Finding *finding)
{
    const Code *code = function->code;
    int loop = code_loop_of(code, finding->hazard.last);
    Tally tally = loop_tally(function->module, code, loop);
    double measured = measured_mite_share(profile, &tally),
           modelled = modelled_mite_share(function, loop);
    if (tally.readings[MEASURE_DSB] + tally.readings[MEASURE_MITE] + tally.readings[MEASURE_LSD] <
            FEWEST_READINGS ||
        !(modelled >= 0.1))
        return false;
    if (measured >= modelled / 2)
        conclude(finding, CONFIDENCE_HIGH,
                 "The counters confirm that this code runs from the legacy decoders.");
    else if (measured < modelled / 5)
        conclude(finding, CONFIDENCE_LOW,
                 "The counters disagree: this code runs from the uop cache.");
    return finding->basis == BASIS_MEASURED;
}

static bool is_often_mispredicted(const Profile *profile, const Module *module, uint64_t address)
{
    const BranchSite *branch = branch_site_find(module, address);
    Tally tally = module_tally(module, address, address + 1);
    return (branch && branch->mispredicted >= FEWEST_READINGS &&
            branch->mispredicted * 100 >= branch->taken + branch->not_taken) ||
           (profile_pinpoints(profile, MEASURE_MISPREDICTS) &&
            tally.readings[MEASURE_MISPREDICTS] >= FEWEST_READINGS &&
            tally.events[MEASURE_MISPREDICTS] * 100 >= tally.events[MEASURE_BRANCHES]);
}

void evidence_judge(const Study *study, const ModelledFunction *function, Finding *finding)
{
    const Profile *profile = study->profile;
    const Hazard *hazard = &finding->hazard;
    if (!profile->cpu || profile->cpu->core != cpu_in_table(hazard->cpu)->core)
        return;
    Evidence evidence = hazard->rule->evidence;
    if ((evidence == EVIDENCE_UNCACHED || evidence == EVIDENCE_LEGACY_DECODE) &&
        !judge_by_ratio(profile, function, finding))
        judge_by_misses(profile, function, finding);
    if (evidence == EVIDENCE_MISPREDICTS &&
        (is_often_mispredicted(profile, function->module,
                               code_insn(function->code, hazard->first)->address) ||
         is_often_mispredicted(profile, function->module,
                               code_insn(function->code, hazard->last)->address)))
        conclude(finding, CONFIDENCE_MEDIUM,
                 "Measured mispredicts back it, though the data could cause those too.");
}

static bool is_explained(const GArray *findings, uint64_t window)
{
    array_each (Finding, finding, findings)
        if (!finding->row.is_minor && finding->hazard.rule &&
            finding->hazard.rule->evidence == EVIDENCE_UNCACHED &&
            window - round_down(finding->row.location.address, LINE_BYTES) <
                2 * (uint64_t)LINE_BYTES)
            return true;
    return false;
}

void evidence_add_unexplained(const Study *study, const ModelledFunction *function,
                              GArray *findings)
{
    const Profile *profile = study->profile;
    const Code *code = function->code;
    unsigned cpu = 0;
    while (cpu < study->scope.cpus->len &&
           cpu_in_table(study->scope.cpus->pdata[cpu]) != profile->cpu)
        cpu++;
    if (!profile_pinpoints(profile, MEASURE_DSB_MISSES) || cpu == study->scope.cpus->len ||
        !misses_often(function))
        return;
    for (uint64_t window = round_down(code->start, WINDOW_BYTES); window < code->end;
         window += WINDOW_BYTES) {
        uint64_t start = MAX(window, code->start), end = MIN(window + WINDOW_BYTES, code->end);
        Tally tally = module_tally(function->module, start, end);
        if (tally.readings[MEASURE_DSB_MISSES] < FEWEST_READINGS ||
            tally.events[MEASURE_DSB_MISSES] < 0.05 * profile->total.events[MEASURE_DSB_MISSES] ||
            is_explained(findings, window))
            continue;
        double share = profile_share(profile, tally.time);
        Hazard extent = {.first = (unsigned)code_index_over(code, start),
                         .last = (unsigned)code_index_over(code, end - 1),
                         .loss = share / 3};
        array_push(
            findings, Finding, .row = row_at(function->module, start, share, share / 10),
            .rule = "unexplained-dsb-misses",
            .message =
                "Many uop cache misses were measured in this window, and no rule explains them.",
            .remedy = "the hot code may exceed the cache or crowd one of its sets; shrink it, or "
                      "time other alignments",
            .cpus = UINT64_C(1) << cpu, .confidence = CONFIDENCE_MEDIUM, .basis = BASIS_MEASURED,
            .hazard = extent);
    }
}
