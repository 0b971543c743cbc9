/* Silence is a claim: "clear" is said only when nothing that we know of leaves room for doubt. */
#include "core/base/text.h"
#include "core/model/rules/rule.h"
#include "core/profile/jit_code.h"
#include "core/profile/symbolize.h"
#include "core/study/steps.h"

static const double LEAST_EXAMINED = 0.8, MOST_WAITING = 0.5, MOST_MITE = 0.2, MOST_UNCURED = 0.02,
                    MOST_IN_STUBS = 0.05;

/* Sweeps of this much of the sampled time speak for the program, if they rule out such a gain. */
static const double LEAST_SWEPT = 0.5, MOST_REFUSED = 0.25, WIDEST_BOUND = 1.05;

static const double MOST_QUEUED = 0.3, LEAST_QUEUED_SECONDS = 0.2;

enum {
    LONGEST_QUOTED = 200
};

#define COUNT "Count its branches and simulate the caches, with 'uopscope run --count -- COMMAND'."
#define TRY "'uopscope try -- COMMAND'"

void study_split_time(Study *study, const Coverage *coverage)
{
    const Profile *profile = study->profile;
    double user = 0, kernel = 0, waiting = 0;
    pointers_each (Recording, recording, profile->recordings) {
        const RecordingHeader *header = recording->header;
        user += header->user_seconds;
        kernel += header->kernel_seconds;
        /* Time in which no thread ran, as far as the sums tell. What we cost is no part of it. */
        double idle = header->seconds - header->user_seconds - header->kernel_seconds -
                      (isnan(header->overhead_seconds) ? 0 : header->overhead_seconds);
        /* Nor is what other programs cost it. */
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

static void conclude(Study *study, AssessedAs verdict, char *reason, const char *next_step)
{
    g_free(study->assessment.reason);
    g_free(study->assessment.next_step);
    study->assessment.verdict = verdict;
    study->assessment.reason = reason;
    study->assessment.next_step = g_strdup(next_step);
}

static char *excess_phrase(const Study *study)
{
    const Footprint *footprint = &study->footprint;
    const Pressure *most = array_at(study->pressure, Pressure, 0);
    while (study->counting.decides && footprint->fit == FIT_BEYOND && !most->limits)
        most++;
    if (study->counting.decides)
        return g_strdup_printf(
            "The front end misses most in the %s, with %.1f simulated misses in 1,000 instructions",
            structure_phrase(most->structure), most->misses_per_1000);
    if (footprint->exceeds_l1i)
        return g_strdup_printf("%s the L1i: about %.0f%% of the sampled time is in lines beyond "
                               "those that it can hold",
                               footprint->lines.share_beyond < 0.25 ? "Not all of the hot code fits"
                                                                    : "The hot code does not fit",
                               MAX(100 * footprint->lines.share_beyond, 1));
    return g_strdup_printf("The hot code does not fit the %s",
                           footprint->exceeds_uop_cache ? "uop cache" : "iTLB");
}

/* The one in scope with the most time, or NULL. */
static const Module *main_module(const Study *study)
{
    const Module *most = NULL;
    pointers_each (Module, module, study->profile->modules)
        if (module->kind != MODULE_KERNEL && study_covers_module(study, module) &&
            (!most || module->time > most->time))
            most = module;
    return most;
}

static const char *how_to_lay_out(const Module *module)
{
    if (module_is_bolted(module))
        return "BOLT has laid it out already, so look to running less code, or to a profile that "
               "is closer to this work.";
    if (module_is_laid_out(module))
        return "uopscope has laid it out already, so look to running less code.";
    if (module_is_go(module))
        return "Build it with 'go build -pgo', and time the two builds with 'uopscope compare'.";
    return "Time a new layout with " TRY ", which counts its branches and needs no rebuild.";
}

static const char REALIGN_GO[] =
    "Go's code cannot be moved in a copy. Place a loop in assembly with PCALIGN, as 'uopscope fix' "
    "does. Or rebuild with the functions in another order, or, for offset 0, with "
    "-ldflags=-funcalign=64 (Go 1.25 and later), and time the two builds with "
    "'uopscope compare'.";

static const char *how_to_read(const Study *study)
{
    double generated = 0;
    pointers_each (Module, module, study->profile->modules)
        if (module->kind == MODULE_ANONYMOUS && !module->image &&
            study_covers_module(study, module))
            generated += profile_share(study->profile, module->time);
    if (!(generated * study->assessment.sampled_share > study->assessment.unreadable_share / 2))
        return "The limits of this result say which code that is, and what would make it readable.";
    return "It is generated code. Record again with a jitdump, which holds its "
           "bytes: " JITDUMP_FLAGS ".";
}

static const char REALIGN_GENERATED[] =
    "Only its runtime can place generated code. Change the function or the runtime's options for "
    "alignment, and time the two commands with 'uopscope compare'.";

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

/* Only a command of our own recording can be run again. */
static char *how_to_sweep(const Study *study)
{
    const GPtrArray *recordings = study->profile->recordings;
    const RecordingHeader *header =
        recordings->len ? ((Recording *)recordings->pdata[0])->header : NULL;
    bool is_command = header && header->target && (header->exit_status >= 0 || header->signal) &&
                      strlen(header->target) < LONGEST_QUOTED;
    return g_strdup_printf("'uopscope run --sweep -- %s'", is_command ? header->target : "COMMAND");
}

static char *how_to_time(const Study *study, const Cure *cure)
{
    g_autofree char *sweep = how_to_sweep(study),
                    *module = text_shell_words((char *[]){cure->location.module->path, NULL});
    if (cure->gain.basis == BASIS_TIMED)
        return g_strdup_printf("'uopscope fix' prints a patch for the source, and 'uopscope apply "
                               "-i RECORDING -o COPY %s' writes a copy with no rebuild.",
                               module);
    return study->sweeps->len
               ? g_strdup(
                     "This advice is not timed, since its function was not swept. Time it with " TRY
                     ".")
               : g_strdup_printf(
                     "This advice is not timed. Time every placement with %s, or a copy "
                     "with " TRY "; neither needs a rebuild.",
                     sweep);
}

/* A doubt that was concluded before still comes first. */
static bool offer_cures(Study *study)
{
    g_autoptr(GPtrArray) cures = study_ranked_cures(study);
    while (cures->len && !((Cure *)cures->pdata[cures->len - 1])->worth_trying)
        g_ptr_array_set_size(cures, (int)cures->len - 1);
    if (!cures->len)
        return false;
    const Cure *best = cures->pdata[0];
    bool has_more = false;
    pointers_each (FunctionFindings, function, study->suspect)
        has_more |= !function->planned && ((Finding *)function->findings->pdata[0])->matters;

    GString *reason = g_string_new(study->assessment.reason);
    if (reason->len)
        g_string_append_c(reason, ' ');
    g_string_append_printf(reason, "%s%u cure%s worth trying", has_more ? "At least " : "",
                           cures->len, cures->len == 1 ? " is" : "s are");
    if (best->gain.basis == BASIS_TIMED)
        g_string_append_printf(reason, "%s for %s%s was timed at %.3fx (%.3f to %.3f)",
                               cures->len == 1 ? "," : ". The best,",
                               symbolize(best->location)->name, cures->len == 1 ? ", and" : ",",
                               best->speedup, best->gain.low, best->gain.high);
    else if (!isnan(best->gain.high))
        g_string_append_printf(
            reason, "%s for %s%s%s may give up to %.2fx", cures->len == 1 ? "," : ". The best,",
            best->location.address == NO_ADDRESS ? "all of " : "", symbolize(best->location)->name,
            cures->len == 1 ? ", and" : ",", best->gain.high);
    g_autofree char *excess = excess_phrase(study), *timing = how_to_time(study, best);
    if (study->footprint.fit == FIT_BEYOND)
        g_string_append_printf(reason, ". %s", excess);
    conclude(study, ASSESSED_CURES, g_string_free(g_string_append_c(reason, '.'), FALSE),
             cure_moves_code(best) && module_is_go(best->location.module) ? REALIGN_GO
             : study->scope.has_no_profile
                 ? "This code may never run: 'uopscope run -- COMMAND' shows what does, and " TRY
                   " times the gain, if any."
             : cure_moves_code(best)     ? timing
             : best->kind == CURE_LAYOUT ? how_to_lay_out(best->location.module)
             : best->kind == CURE_FLAG
                 ? "Make the change, and time the two builds with 'uopscope compare'. " TRY
                   " times single functions, with no rebuild."
                 : "Make the change, and time the two builds with 'uopscope compare'.");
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

static void name_the_scope(Study *study)
{
    const Scope *scope = &study->scope;
    Assessment *assessment = &study->assessment;
    double share =
        profile_share(study->profile, tally_in_scope(study).time) * assessment->sampled_share;
    g_autofree char *reason = assessment->reason,
                    *held = isnan(share)
                                ? g_strdup("")
                                : g_strdup_printf(", which holds %.1f%% of the time", 100 * share);
    assessment->reason = g_strdup_printf("%s This speaks only of %s%s.", reason,
                                         scope->symbol ? scope->symbol : scope->module, held);
}

/* Doubts that the run itself leaves. */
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
        conclude(study, ASSESSED_UNKNOWN,
                 g_strdup("The counted run ended unlike the first, so its counts prove nothing."),
                 "Make the command do the same each time that it runs, or leave out --count.");
    else if (in_scope.samples < FEW_SAMPLES &&
             warnings_find(study->profile->warnings, "privileged-program"))
        conclude(study, ASSESSED_UNKNOWN,
                 g_strdup("The kernel did not let a set-user-ID or like program be sampled."),
                 "Record a plain copy of it, or run uopscope as its owner.");
    else if (waiting > MOST_WAITING)
        conclude(study, ASSESSED_UNKNOWN,
                 g_strdup_printf("The target was waiting, and not running, for %.0f%% of the time.",
                                 100 * waiting),
                 "Find what it waits for, as with 'strace -c -w', or record it under load.");
    else if (profile_has_only_counts(study->profile))
        conclude(study, ASSESSED_UNKNOWN, g_strdup("Counts alone do not show where the time goes."),
                 "Write a copy with 'uopscope apply -i', and time it with 'uopscope compare'.");
    else if (in_scope.samples < FEW_SAMPLES && !(kernel > 0.5))
        conclude(study, ASSESSED_UNKNOWN, g_strdup("There are too few samples to judge."),
                 "Give the target more work, or sample faster with 'uopscope record -F HZ'.");
    else if (!is_covered && !(time->unreadable_share >= kernel))
        conclude(study, ASSESSED_UNKNOWN,
                 g_strdup_printf("%.0f%% of the time is in the kernel, which is not examined.",
                                 100 * kernel),
                 "See which system calls and faults cost it, with 'perf record' or 'strace -c'.");
    else if (!is_covered)
        conclude(study, ASSESSED_UNKNOWN,
                 g_strdup_printf("%.0f%% of the time is in code that could not be examined.",
                                 100 * time->unreadable_share),
                 how_to_read(study));
}

/* Doubts that remain of code that was examined. */
static bool doubt_the_code(Study *study)
{
    const Footprint *footprint = &study->footprint;
    bool is_static = study->scope.has_no_profile;
    Tally in_scope = tally_in_scope(study);
    double mite = measured_mite_share(study->profile, &in_scope), cost = 0;
    unsigned uncured = 0, in_generated = 0;
    array_each (Finding, finding, study->lists[LIST_FINDINGS]) {
        uncured += finding->matters;
        in_generated += finding->matters && module_is_generated(finding->row.location.module);
        /* What a doubtful hazard costs if the doubt is wrong, as it often is. */
        double doubt =
            finding->confidence == CONFIDENCE_LOW ? confidence_factor(CONFIDENCE_LOW) : 1;
        cost += is_static || finding->is_timed ? 0 : finding->row.rank / doubt;
    }
    double in_stubs = 0;
    array_each (StubRow, stub, study->lists[LIST_STUBS])
        in_stubs += stub->cure ? stub->row.share : 0;
    Swept swept = study_sum_of_sweeps(study);
    bool is_timed = swept.share >= LEAST_SWEPT * profile_share(study->profile, in_scope.time);
    bool is_cpu_known = true;
    pointers_each (const CpuModel, cpu, study->scope.cpus)
        is_cpu_known &= cpu_has_geometry(cpu);

    g_autofree char *excess = excess_phrase(study);
    if (is_static && !study->functions_examined)
        conclude(study, ASSESSED_UNKNOWN, g_strdup("No function was found to examine."),
                 "Give it a build that has symbols or unwind tables.");
    else if (in_generated)
        conclude(study, ASSESSED_UNKNOWN,
                 g_strdup_printf("Generated code has %u hazard%s that may cost time.", in_generated,
                                 plural(in_generated)),
                 REALIGN_GENERATED);
    else if (footprint->fit == FIT_BEYOND)
        conclude(study, ASSESSED_UNKNOWN,
                 g_strdup_printf("%s. No single loop or stub is worth changing, %s.", excess,
                                 study->counting.decides
                                     ? "and a new layout should win little"
                                     : "but samples cannot show what the misses cost"),
                 study->counting.decides || module_is_laid_out(main_module(study))
                     ? how_to_lay_out(main_module(study))
                     : COUNT);
    else if (swept.refused_share > MOST_REFUSED)
        conclude(study, ASSESSED_UNKNOWN,
                 g_strdup_printf("%.0f%% of the sampled time is in code that could not be swept.",
                                 100 * swept.refused_share),
                 "The list of sweeps gives the reasons. " TRY
                 " times a few placements in whole runs.");
    else if (swept.bound > WIDEST_BOUND)
        conclude(study, ASSESSED_UNKNOWN,
                 g_strdup("The sweep showed no gain, but was too noisy to rule one out."),
                 "Give the command more work, or let " TRY " sweep for longer.");
    else if (uncured || (cost >= MOST_UNCURED && !is_timed))
        conclude(
            study, ASSESSED_UNKNOWN,
            g_strdup(
                "There are hazards that may cost time, but no cure was found that wins enough."),
            "Time every offset with 'uopscope run --sweep -- COMMAND', or " TRY ".");
    else if (in_stubs >= MOST_IN_STUBS)
        conclude(study, ASSESSED_UNKNOWN,
                 g_strdup_printf(
                     "%.0f%% of the time is in call stubs, but no one cure removes enough of them.",
                     100 * in_stubs),
                 "Remove them together, as with -fno-plt for the whole build, and time the two "
                 "builds with 'uopscope compare'.");
    else if (mite >= MOST_MITE && !is_timed)
        conclude(study, ASSESSED_UNKNOWN,
                 g_strdup_printf("%.0f%% of the uops were measured to come from the legacy "
                                 "decoders, and no rule says why.",
                                 100 * mite),
                 "See where in the tables, and time other offsets with " TRY ".");
    else if (warnings_find(study->warnings, "unread-members") && !study->scope.symbol)
        conclude(study, ASSESSED_UNKNOWN,
                 g_strdup("Some members of the archive could not be examined."),
                 "Lint the linked file.");
    else if (warnings_find(study->warnings, "depends-on-link"))
        conclude(study, ASSESSED_UNKNOWN,
                 g_strdup("No hazard is certain, but the linker decides where this code lies."),
                 "Lint the linked file.");
    else if (!is_cpu_known && !is_timed)
        conclude(study, ASSESSED_UNKNOWN, g_strdup("This CPU is not in uopscope's table."),
                 "Measure it with 'uopscope calibrate', or time other offsets with " TRY ".");
    else if (footprint->fit == FIT_UNKNOWN && !is_timed)
        conclude(
            study, ASSESSED_UNKNOWN,
            g_strdup_printf(
                "No rule finds a hazard worth curing, but %s whether the hot code fits the caches.",
                is_static ? "only a run can show" : "the samples are too few to show"),
            is_static ? "Profile it with 'uopscope run -- COMMAND'." : COUNT);
    return study->assessment.reason;
}

static void declare_clear(Study *study)
{
    bool has_dispatch_advice = false;
    array_each (DispatchRow, site, study->lists[LIST_DISPATCH])
        has_dispatch_advice |= site->advice != NULL;
    if (study_sum_of_sweeps(study).functions) {
        conclude(study, ASSESSED_CLEAR,
                 g_strdup("No loop or stub was found that is worth changing."),
                 "Look to the algorithm, memory or mispredicted branches.");
        return;
    }
    conclude(study, ASSESSED_CLEAR,
             g_strdup_printf("The %scode fits the front end's caches, and no rule finds a loop or "
                             "stub in it that is worth changing.",
                             study->scope.has_no_profile ? "" : "hot "),
             has_dispatch_advice
                 ? "See the advice on dispatch sites, whose gain cannot be estimated. " TRY
                   " can still time offsets that no rule predicts."
                 : "Look to the algorithm, memory or mispredicted branches. " TRY
                   " can still time offsets that no rule predicts.");
}

static void give_the_bound(Study *study)
{
    Swept swept = study_sum_of_sweeps(study);
    array_each (SweepRow, row, study->sweeps)
        if (row->advice)
            return;
    if (!swept.functions || !isfinite(swept.bound))
        return;
    g_autofree char *reason = study->assessment.reason, *bound = swept_bound_sentence(swept);
    study->assessment.reason = g_strjoin(" ", reason, bound, NULL);
}

void study_assess(Study *study)
{
    char *idle_work = study_warn_of_idle_work(study);
    if (idle_work)
        conclude(study, ASSESSED_UNKNOWN, idle_work,
                 "'uopscope scale' shows whether its time grows with its work.");
    else if (!study->scope.has_no_profile)
        doubt_the_run(study);
    if (!offer_cures(study) && !study->assessment.reason && !doubt_the_code(study))
        declare_clear(study);
    Assessment *assessment = &study->assessment;
    bool is_generated = is_mostly_generated(study);
    if (is_generated && g_str_equal(assessment->next_step, COUNT))
        conclude(study, assessment->verdict, g_strdup(assessment->reason),
                 "Generated code cannot be counted. Record for longer, or on a machine with "
                 "hardware counters.");
    if (assessment->verdict != ASSESSED_CURES && strstr(assessment->next_step, TRY) &&
        (is_generated || module_is_go(main_module(study))))
        conclude(study, assessment->verdict, g_strdup(assessment->reason),
                 assessment->verdict == ASSESSED_CLEAR
                     ? "Look to the algorithm, memory or mispredicted branches."
                 : is_generated ? REALIGN_GENERATED
                                : REALIGN_GO);
    if (assessment->verdict != ASSESSED_CURES)
        give_the_bound(study);
    if (is_narrowed(study))
        name_the_scope(study);
}
