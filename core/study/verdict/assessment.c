/* Decides the verdict. It is "clear" only if none of the known caveats applies. */
#include "core/model/rules/rule.h"
#include "core/study/steps.h"

static const double LEAST_EXAMINED = 0.8, MOST_WAITING = 0.5, MOST_MITE = 0.2, MOST_UNCURED = 0.02,
                    MOST_IN_STUBS = 0.05;

/* Sweeps of this much of the sampled time speak for the program, if they rule out such a gain. */
static const double LEAST_SWEPT = 0.5, MOST_REFUSED = 0.25, WIDEST_BOUND = 1.05;

static const double MOST_QUEUED = 0.3, LEAST_QUEUED_SECONDS = 0.2;

void study_split_time(Study *study, const Coverage *coverage)
{
    const Profile *profile = study->profile;
    double user = 0, kernel = 0, waiting = 0;
    pointers_each (Recording, recording, profile->recordings) {
        const RecordingHeader *header = recording->header;
        user += header->user_seconds;
        kernel += header->kernel_seconds;
        /* The time in which no thread ran, less uopscope's own overhead. */
        double idle = header->seconds - header->user_seconds - header->kernel_seconds -
                      (isnan(header->overhead_seconds) ? 0 : header->overhead_seconds);
        /* Time spent runnable, while other programs had the CPU, is not waiting either. */
        double queued = idle > 0 ? fmin(header->queued_seconds, idle) : 0;
        waiting += idle < 0 ? 0 : idle - queued;
        if (queued > MOST_QUEUED * header->seconds && queued > LEAST_QUEUED_SECONDS)
            warn(
                study->warnings, "busy-machine",
                "The target spent %.0f%% of the run waiting for a free CPU. That time is left out.",
                100 * queued / header->seconds);
    }
    double in_kernel = 0, unreadable = 0;
    pointers_each (Module, module, profile->modules)
        if (module->kind == MODULE_KERNEL)
            in_kernel += profile_share(profile, module->time);
    array_each (CodeRow, function, study->lists[LIST_FUNCTIONS])
        if (function->row.location.module->kind != MODULE_KERNEL)
            unreadable += function->row.share;

    double all = user + kernel + waiting, examined = profile_share(profile, coverage->time);
    double sampled = all > 0 ? (user + (in_kernel > 0 ? kernel : 0)) / all : 1;
    study->assessment = (Assessment){
        .scope_share = NAN,
        .sampled_share = sampled,
        .examined_share = examined * sampled,
        .unreadable_share = isnan(examined) ? NAN : MAX(unreadable - examined, 0) * sampled,
        .out_of_scope_share = isnan(examined) ? NAN : MAX(1 - in_kernel - unreadable, 0) * sampled,
        .kernel_share = in_kernel > 0 ? in_kernel * sampled
                        : all > 0     ? kernel / all
                                      : NAN,
        .waiting_share = all > 0 ? waiting / all : NAN,
    };
}

static void doubt(Study *study, Caveat caveat, double figure, NextStep next_step)
{
    study->assessment.caveat = caveat;
    study->assessment.caveat_figure = figure;
    study->assessment.next_step = next_step;
}

/* The module in scope with the most time, or NULL. */
static const Module *main_module(const Study *study)
{
    const Module *most = NULL;
    pointers_each (Module, module, study->profile->modules)
        if (module->kind != MODULE_KERNEL && study_covers_module(study, module) &&
            (!most || module->time > most->time))
            most = module;
    return most;
}

static bool is_mostly_generated(const Study *study)
{
    double lead = 0;
    array_each (CodeRow, function, study->lists[LIST_FUNCTIONS]) {
        const Module *module = function->row.location.module;
        if (module->image)
            lead += module_is_generated(module) ? function->row.share : -function->row.share;
    }
    return lead > 0;
}

/* Whether sweeps and `try` can move most of the code. They cannot move Go's or a JIT's. */
static bool is_movable(const Study *study)
{
    return !is_mostly_generated(study) && !module_is_go(main_module(study));
}

/* A step that moves code in a copy, or what takes its place for code that cannot be moved. */
static NextStep if_movable(const Study *study, NextStep step)
{
    return is_movable(study)            ? step
           : is_mostly_generated(study) ? NEXT_REALIGN_GENERATED
                                        : NEXT_REALIGN_GO;
}

static NextStep how_to_lay_out(const Study *study)
{
    const Module *module = main_module(study);
    return module_is_bolted(module)     ? NEXT_BOLTED_ALREADY
           : module_is_laid_out(module) ? NEXT_LAID_OUT_ALREADY
           : module_is_go(module)       ? NEXT_GO_PGO
                                        : if_movable(study, NEXT_TRY_LAYOUT);
}

/* Whether the target went on running, as one that uopscope attached to does. */
static bool outlived_recording(const Study *study)
{
    pointers_each (Recording, recording, study->profile->recordings)
        if (recording->header->finished && !header_saw_exit(recording->header))
            return true;
    return false;
}

static NextStep how_to_count(const Study *study)
{
    return is_mostly_generated(study)   ? NEXT_RECORD_LONGER
           : study->counting.has_counts ? how_to_lay_out(study)
           : outlived_recording(study)  ? NEXT_COUNT_SERVICE
                                        : NEXT_COUNT;
}

static NextStep how_to_read(const Study *study)
{
    double generated = 0;
    pointers_each (Module, module, study->profile->modules)
        if (module->kind == MODULE_ANONYMOUS && !module->image &&
            study_covers_module(study, module))
            generated += profile_share(study->profile, module->time);
    return generated * study->assessment.sampled_share > study->assessment.unreadable_share / 2
               ? NEXT_RECORD_JITDUMP
               : NEXT_SUPPLY_CODE;
}

static NextStep how_to_follow_up(const Study *study, const Cure *best)
{
    bool is_go = module_is_go(best->location.module);
    if (cure_moves_code(best) && is_go)
        return NEXT_REALIGN_GO;
    if (study->scope.has_no_profile)
        return NEXT_PROFILE_THEN_TRY;
    if (cure_moves_code(best))
        return best->gain.basis == BASIS_TIMED ? NEXT_FIX
               : study->sweeps->len            ? NEXT_TRY
                                               : NEXT_SWEEP;
    if (best->kind == CURE_LAYOUT)
        return is_go ? NEXT_GO_PGO : NEXT_TRY_LAYOUT;
    return best->kind == CURE_FLAG ? NEXT_REBUILD_WITH_FLAG : NEXT_REBUILD;
}

/* Returns whether any cure is worth trying. */
static bool offer_cures(Study *study)
{
    Assessment *assessment = &study->assessment;
    g_autoptr(GPtrArray) cures = cure_set_ranked(study->cures);
    pointers_each (Cure, cure, cures)
        assessment->cure_count += cure->worth_trying;
    if (!assessment->cure_count)
        return false;
    assessment->best = cures->pdata[0];
    assessment->next_step = how_to_follow_up(study, assessment->best);
    pointers_each (FunctionFindings, function, study->suspect)
        assessment->may_have_more |=
            !function->planned && ((Finding *)function->findings->pdata[0])->matters;
    return true;
}

static bool is_narrowed(const Study *study)
{
    return study->scope.symbol || study->scope.module;
}

static Tally tally_in_scope(const Study *study)
{
    if (!is_narrowed(study))
        return study->profile->total;
    Tally sum = {0};
    array_each (CodeRow, function, study->lists[LIST_FUNCTIONS]) {
        Tally part = module_tally(function->row.location.module, function->start, function->end);
        part.samples = function->delivery.samples;
        part.time = function->delivery.time;
        tally_add(&sum, &part);
    }
    return sum;
}

/* Looks for a reason why the recording cannot speak for the program. */
static void doubt_the_run(Study *study)
{
    const Assessment *time = &study->assessment;
    double waiting = isnan(time->waiting_share) ? 0 : time->waiting_share;
    double kernel = isnan(time->kernel_share) ? 0 : time->kernel_share;
    Tally in_scope = tally_in_scope(study);
    double running = 1 - waiting - time->out_of_scope_share;
    if (is_narrowed(study) && in_scope.samples) { /* the rest of the run is not in question */
        running = profile_share(study->profile, in_scope.time) * time->sampled_share;
        kernel = running - time->examined_share - time->unreadable_share;
        waiting = 0;
    }
    bool is_covered = time->examined_share >= LEAST_EXAMINED * running;
    if (warnings_find(study->profile->warnings, "counted-run-differs"))
        doubt(study, CAVEAT_COUNTED_RUN_DIFFERS, NAN, NEXT_MAKE_REPEATABLE);
    else if (in_scope.samples < FEW_SAMPLES &&
             warnings_find(study->profile->warnings, "privileged-program"))
        doubt(study, CAVEAT_PRIVILEGED, NAN, NEXT_RECORD_PLAIN_COPY);
    else if (waiting > MOST_WAITING)
        doubt(study, CAVEAT_WAITING, waiting, NEXT_FIND_WAITS);
    else if (profile_has_only_counts(study->profile))
        doubt(study, CAVEAT_ONLY_COUNTS, NAN, NEXT_APPLY_COUNTS);
    else if (in_scope.samples < FEW_SAMPLES && !(kernel > 0.5))
        doubt(study, CAVEAT_FEW_SAMPLES, (double)in_scope.samples, NEXT_MORE_SAMPLES);
    else if (!is_covered && !(time->unreadable_share >= kernel))
        doubt(study, CAVEAT_IN_KERNEL, kernel, NEXT_PROFILE_KERNEL);
    else if (!is_covered)
        doubt(study, CAVEAT_UNREADABLE, time->unreadable_share, how_to_read(study));
}

/* Looks for a reason why code with no cure worth trying may still lose time in the front end. */
static void doubt_the_code(Study *study)
{
    const Footprint *footprint = &study->footprint;
    bool is_static = study->scope.has_no_profile;
    Tally in_scope = tally_in_scope(study);
    double mite = measured_mite_share(study->profile, &in_scope), cost = 0, most = 0;
    double missed = delivery_of(study, &in_scope, NAN, NAN).op_cache_miss_share;
    unsigned uncured = 0, in_generated = 0;
    const Finding *worst = NULL;
    array_each (Finding, finding, study->lists[LIST_FINDINGS]) {
        uncured += finding->matters;
        in_generated += finding->matters && module_is_generated(finding->row.location.module);
        /* A finding of low confidence counts in full here, since many of those are real. */
        double doubt =
            finding->confidence == CONFIDENCE_LOW ? confidence_factor(CONFIDENCE_LOW) : 1;
        double own_cost = is_static || finding->is_timed ? 0 : finding->row.rank / doubt;
        cost += own_cost;
        if (!worst || (finding->matters != worst->matters ? finding->matters : own_cost > most)) {
            worst = finding;
            most = own_cost;
        }
    }
    if (worst)
        study->assessment.suspect = worst->row.location;
    double in_stubs = 0;
    array_each (StubRow, stub, study->lists[LIST_STUBS])
        in_stubs += stub->cure ? stub->row.share : 0;
    Swept swept = sweep_rows_sum(study->sweeps);
    bool is_timed = swept.share >= LEAST_SWEPT * profile_share(study->profile, in_scope.time);
    bool is_cpu_known = true;
    pointers_each (const CpuModel, cpu, study->scope.cpus)
        is_cpu_known &= cpu_has_geometry(cpu);

    if (is_static && !study->functions_examined)
        doubt(study, CAVEAT_NO_FUNCTIONS, NAN, NEXT_SUPPLY_SYMBOLS);
    else if (in_generated)
        doubt(study, CAVEAT_GENERATED_FINDINGS, in_generated, NEXT_REALIGN_GENERATED);
    else if (footprint->fit == FIT_BEYOND)
        doubt(study, CAVEAT_EXCEEDS_CACHES, NAN,
              study->counting.decides || module_is_laid_out(main_module(study))
                  ? how_to_lay_out(study)
                  : how_to_count(study));
    else if (swept.refused_share > MOST_REFUSED)
        doubt(study, CAVEAT_NOT_SWEPT, swept.refused_share, if_movable(study, NEXT_TRY));
    else if (swept.bound > WIDEST_BOUND)
        doubt(study, CAVEAT_NOISY_SWEEP, NAN, if_movable(study, NEXT_SWEEP_LONGER));
    else if (uncured || (cost >= MOST_UNCURED && !is_timed))
        doubt(study, CAVEAT_UNCURED, NAN, if_movable(study, NEXT_SWEEP));
    else if (in_stubs >= MOST_IN_STUBS)
        doubt(study, CAVEAT_SCATTERED_STUBS, in_stubs, NEXT_REBUILD_WITHOUT_PLT);
    else if (mite >= MOST_MITE && !is_timed)
        doubt(study, CAVEAT_UNEXPLAINED_MITE, mite, if_movable(study, NEXT_SWEEP));
    else if (missed >= MOST_MITE && !is_timed)
        doubt(study, CAVEAT_UNEXPLAINED_MISSES, missed, if_movable(study, NEXT_SWEEP));
    else if (warnings_find(study->warnings, "unread-members") && !study->scope.symbol)
        doubt(study, CAVEAT_UNREAD_MEMBERS, NAN, NEXT_LINT_LINKED);
    else if (warnings_find(study->warnings, "depends-on-link"))
        doubt(study, CAVEAT_NOT_LINKED, NAN, NEXT_LINT_LINKED);
    else if (!is_cpu_known && !is_timed)
        doubt(study, CAVEAT_UNKNOWN_CPU, NAN, if_movable(study, NEXT_CALIBRATE));
    else if (footprint->fit == FIT_UNKNOWN && !is_timed)
        doubt(study, CAVEAT_UNKNOWN_FIT, NAN, is_static ? NEXT_PROFILE : how_to_count(study));
}

static NextStep step_after_clear(const Study *study)
{
    if (sweep_rows_sum(study->sweeps).functions || !is_movable(study))
        return NEXT_LOOK_ELSEWHERE;
    array_each (DispatchRow, site, study->lists[LIST_DISPATCH])
        if (site->advice)
            return NEXT_SEE_DISPATCH;
    return NEXT_LOOK_ELSEWHERE_OR_TRY;
}

/*
 * Whether the sweeps bound the gain from placement. With too few samples they do not: the samples
 * chose which functions to sweep, and may have missed the hot ones.
 */
static bool has_bound(const Study *study)
{
    array_each (SweepRow, row, study->sweeps)
        if (row->advice)
            return false;
    Swept swept = sweep_rows_sum(study->sweeps);
    return swept.functions && isfinite(swept.bound) && tally_in_scope(study).samples >= FEW_SAMPLES;
}

void study_assess(Study *study)
{
    Assessment *assessment = &study->assessment;
    if (study_warn_of_idle_work(study))
        doubt(study, CAVEAT_IDLE_WORK, NAN, NEXT_SCALE);
    else if (!study->scope.has_no_profile)
        doubt_the_run(study);
    if (is_narrowed(study))
        assessment->scope_share =
            profile_share(study->profile, tally_in_scope(study).time) * assessment->sampled_share;
    if (offer_cures(study)) {
        assessment->verdict = ASSESSED_CURES;
        return;
    }
    if (!assessment->caveat)
        doubt_the_code(study);
    assessment->verdict = assessment->caveat ? ASSESSED_UNKNOWN : ASSESSED_CLEAR;
    assessment->has_bound = has_bound(study);
    if (!assessment->caveat)
        assessment->next_step = step_after_clear(study);
}
