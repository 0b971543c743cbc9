#include "reports/verdict.h"

#include "core/base/text.h"
#include "core/profile/jit_code.h"
#include "core/profile/symbolize.h"
#include "core/recording/reader.h"

#include <math.h>

enum {
    LONGEST_QUOTED_COMMAND = 200
};

/* A caveat's sentence has its figure, if any, between the two parts. */
static const struct {
    const char *before, *after;
} caveats[] = {
    [CAVEAT_COUNTED_RUN_DIFFERS] =
        {"The counted run behaved differently from the sampled one, so its counts prove nothing.",
         NULL},
    [CAVEAT_PRIVILEGED] = {"The kernel does not let a set-user-ID or similar program be sampled.",
                           NULL},
    [CAVEAT_WAITING] = {"The target was waiting off the CPU for ", " of the time."},
    [CAVEAT_ONLY_COUNTS] = {"Counts alone do not show where the time goes.", NULL},
    [CAVEAT_IN_KERNEL] = {"", " of the time is in the kernel, which is not analysed."},
    [CAVEAT_UNREADABLE] = {"", " of the time is in code that could not be analysed."},
    [CAVEAT_NO_FUNCTIONS] = {"No function was found to analyse.", NULL},
    [CAVEAT_NOT_SWEPT] = {"", " of the sampled time is in code that could not be swept."},
    [CAVEAT_NOISY_SWEEP] = {"The sweep showed no gain, but was too noisy to rule one out.", NULL},
    [CAVEAT_SCATTERED_STUBS] = {"", " of the time is in call stubs, but no single change removes "
                                    "enough of them."},
    [CAVEAT_UNEXPLAINED_MITE] = {"", " of the uops were measured to come from the legacy decoders "
                                     "(MITE), and no rule says why."},
    [CAVEAT_UNEXPLAINED_MISSES] =
        {"", " of the fetches were measured to miss the op cache, and no rule says why."},
    [CAVEAT_UNREAD_MEMBERS] = {"Some members of the archive could not be analysed.", NULL},
    [CAVEAT_NOT_LINKED] = {"No problem is certain, but the linker decides this code's alignment.",
                           NULL},
    [CAVEAT_UNKNOWN_CPU] = {"uopscope has no model of this CPU.", NULL},
};

/* A step that names a command has the arguments that repeat the run between the two parts. */
static const struct {
    const char *before, *after;
} steps[] = {
    [NEXT_SCALE] = {"'uopscope scale' shows whether its time grows with its work.", NULL},
    [NEXT_MAKE_REPEATABLE] =
        {"Make the command do the same work in each run, or leave out --count.", NULL},
    [NEXT_RECORD_PLAIN_COPY] = {"Record a plain copy of it, or run uopscope as its owner.", NULL},
    [NEXT_FIND_WAITS] = {"Find what it waits for, as with 'strace -c -w', or record it under load. "
                         "With -p, also name its existing children, such as a server's workers.",
                         NULL},
    [NEXT_MORE_SAMPLES] =
        {"Give the target more work, or sample faster with 'uopscope record -F HZ'.", NULL},
    [NEXT_PROFILE_KERNEL] =
        {"See which system calls and faults cost it, with 'perf record' or 'strace -c'.", NULL},
    [NEXT_SUPPLY_CODE] =
        {"The limits of this result say which code that is, and what would make it readable.",
         NULL},
    [NEXT_RECORD_JITDUMP] = {"It is generated code. Record again with a jitdump, which holds its "
                             "bytes: " JITDUMP_FLAGS ".",
                             NULL},
    [NEXT_SUPPLY_SYMBOLS] = {"Give it a build that has symbols or unwind tables.", NULL},
    [NEXT_LINT_LINKED] = {"Lint the linked file.", NULL},
    [NEXT_PROFILE] = {"Profile it with 'uopscope run ", "'."},
    [NEXT_COUNT] = {"'uopscope run --count ", "' counts its branches and simulates the caches."},
    [NEXT_COUNT_SERVICE] = {"A running process cannot be counted. Run the copy that 'uopscope "
                            "apply --counting' writes in its place, or count a test instance with "
                            "'uopscope run --count ",
                            "'."},
    [NEXT_RECORD_LONGER] = {"Generated code cannot be counted. Record for longer, or on a machine "
                            "with hardware counters.",
                            NULL},
    [NEXT_CALIBRATE] = {"Measure the CPU with 'uopscope calibrate', or time other alignments with "
                        "'uopscope try ",
                        "'."},
    [NEXT_PROFILE_THEN_TRY] = {"This code may never run: 'uopscope run ",
                               "' shows what does, and 'uopscope try' times the gain, if any."},
    [NEXT_SWEEP] = {"'uopscope run --sweep ",
                    "' times every alignment of the hot functions, and "
                    "'uopscope try' times a patched copy. Neither needs a rebuild."},
    [NEXT_SWEEP_LONGER] = {"Give the command more work, or sweep one function for longer with "
                           "'uopscope try --symbol FUNCTION ",
                           "'."},
    [NEXT_TRY] = {"'uopscope try --symbol FUNCTION ",
                  "' times a few alignments in whole runs, even of code that "
                  "the sweep left out."},
    [NEXT_TRY_LAYOUT] = {"'uopscope try ", "' counts its branches and times a reordered copy, "
                                           "with no rebuild."},
    [NEXT_APPLY_COUNTS] =
        {"Write a reordered copy with 'uopscope apply -i', and time it with 'uopscope compare'.",
         NULL},
    [NEXT_REBUILD] = {"Make the change, and time the two builds with 'uopscope compare'.", NULL},
    [NEXT_REBUILD_WITH_FLAG] = {"Make the change, and time the two builds with 'uopscope compare'. "
                                "'uopscope try ",
                                "' times single functions, with no rebuild."},
    [NEXT_REBUILD_WITHOUT_PLT] = {"Remove them together, as with -fno-plt for the whole build, and "
                                  "time the two builds with 'uopscope compare'.",
                                  NULL},
    [NEXT_GO_PGO] =
        {"Build it with 'go build -pgo', and time the two builds with 'uopscope compare'.", NULL},
    [NEXT_REALIGN_GO] =
        {"Go's code cannot be moved in a copy. Align a loop in assembly with PCALIGN, as "
         "'uopscope fix' does. Or rebuild with the functions in another order, or, for "
         "offset 0, with -ldflags=-funcalign=64 (Go 1.25 and later), and time the two "
         "builds with 'uopscope compare'.",
         NULL},
    [NEXT_REALIGN_GENERATED] =
        {"Only its runtime can place generated code. Change the function or the "
         "runtime's options for alignment, and time the two commands with "
         "'uopscope compare'.",
         NULL},
    [NEXT_BOLTED_ALREADY] = {"BOLT has reordered it already, so run less code, or give BOLT a "
                             "profile that is closer to this work.",
                             NULL},
    [NEXT_LAID_OUT_ALREADY] =
        {"uopscope has reordered it already, so only running less code will help.", NULL},
    [NEXT_SEE_DISPATCH] = {"See the advice on indirect branches, whose gain cannot be estimated. "
                           "'uopscope try ",
                           "' can still time alignments that no rule predicts."},
    [NEXT_LOOK_ELSEWHERE] = {"Look at the algorithm, memory or mispredicted branches.", NULL},
    [NEXT_LOOK_ELSEWHERE_OR_TRY] = {"Look at the algorithm, memory or mispredicted branches. "
                                    "'uopscope try ",
                                    "' can still time alignments that no rule predicts."},
};

/* Appends to the reason. It opens a new sentence, unless it is the first. */
G_GNUC_PRINTF(2, 3) static void say(GString *text, const char *format, ...)
{
    if (text->len)
        g_string_append_c(text, ' ');
    va_list arguments;
    va_start(arguments, format);
    g_string_append_vprintf(text, format, arguments);
    va_end(arguments);
}

bool verdict_quotes(const Warning *warning)
{
    return g_strv_contains((const char *[]){"empty-loop", "mostly-start-up", NULL}, warning->code);
}

/* Says which of the front end's caches the hot code exceeds. */
static void say_excess(GString *text, const Study *study)
{
    const Footprint *footprint = &study->footprint;
    if (study->counting.decides) {
        const Pressure *most = array_at(study->pressure, Pressure, 0);
        while (!most->limits)
            most++;
        say(text, "The costliest misses are in the %s: %.1f per 1,000 instructions, simulated.",
            structure_phrase(most->structure), most->misses_per_1000);
    } else if (footprint->exceeds_l1i) {
        say(text,
            "%s the L1i: about %.0f%% of the sampled time is in cache lines beyond its capacity.",
            footprint->lines.share_beyond < 0.25 ? "Not all of the hot code fits"
                                                 : "The hot code does not fit",
            MAX(100 * footprint->lines.share_beyond, 1));
    } else {
        say(text, "The hot code does not fit the %s.",
            footprint->exceeds_uop_cache ? "uop cache" : "iTLB");
    }
}

static void say_caveat(GString *text, const Study *study)
{
    Caveat caveat = study->assessment.caveat;
    double figure = study->assessment.caveat_figure;
    switch (caveat) {
    case CAVEAT_NONE:
        break;
    case CAVEAT_IDLE_WORK:
        pointers_each (Warning, warning, study->warnings)
            if (verdict_quotes(warning))
                say(text, "%s", warning->message);
        break;
    case CAVEAT_FEW_SAMPLES:
        say(text, "There are too few samples (%.0f) to tell where the time goes%s.", figure,
            sweep_rows_sum(study->sweeps).functions ? ", so the sweep may have missed hot code"
                                                    : "");
        break;
    case CAVEAT_GENERATED_FINDINGS:
        say(text, "Generated code has %.0f finding%s that may cost time.", figure,
            plural((unsigned)figure));
        break;
    case CAVEAT_UNCURED:
        say(text,
            "Some code may lose time in the front end, most of all in %s, but the model finds no "
            "change that gains enough.",
            symbolize(study->assessment.suspect)->name);
        break;
    case CAVEAT_EXCEEDS_CACHES:
        say_excess(text, study);
        say(text, "No single loop or stub is worth changing, %s.",
            study->counting.decides ? "and reordering should gain little"
                                    : "but samples cannot show what the misses cost");
        break;
    case CAVEAT_UNKNOWN_FIT:
        say(text,
            "No rule finds anything worth changing, but %s whether the hot code fits the caches.",
            study->scope.has_no_profile ? "only a run can show"
                                        : "the samples are too few to show");
        break;
    default:
        say(text, "%s", caveats[caveat].before);
        if (caveats[caveat].after)
            g_string_append_printf(text, "%.0f%%%s", 100 * figure, caveats[caveat].after);
    }
}

static void say_cures(GString *text, const Study *study)
{
    const Assessment *assessment = &study->assessment;
    const Cure *best = assessment->best;
    bool is_one = assessment->cure_count == 1;
    say(text, "%s%u change%s worth trying", assessment->may_have_more ? "At least " : "",
        assessment->cure_count, is_one ? " is" : "s are");
    if (!isnan(best->gain.high))
        g_string_append_printf(text, "%s for %s%s%s", is_one ? "," : ". The best,",
                               best->location.address == NO_ADDRESS ? "all of " : "",
                               symbolize(best->location)->name, is_one ? ", and" : ",");
    if (best->gain.basis == BASIS_TIMED)
        g_string_append_printf(text, " was timed at %.3fx (%.3f to %.3f)", best->speedup,
                               best->gain.low, best->gain.high);
    else if (best->kind == CURE_LAYOUT) /* real gains lie on both sides of this estimate */
        g_string_append_printf(text, " may give roughly %.2fx (not timed)", best->gain.high);
    else if (!isnan(best->gain.high))
        g_string_append_printf(text, " may give up to %.2fx (not timed)", best->gain.high);
    g_string_append_c(text, '.');
    if (study->footprint.fit == FIT_BEYOND)
        say_excess(text, study);
}

static void say_clear(GString *text, const Study *study)
{
    if (sweep_rows_sum(study->sweeps).functions)
        say(text, "No loop or stub was found that is worth changing.");
    else
        say(text,
            "The %scode fits the front end's caches, and no rule finds a loop or stub in it "
            "that is worth changing.",
            study->scope.has_no_profile ? "" : "hot ");
}

static void say_scope(GString *text, const Study *study)
{
    const char *chosen = study->scope.symbol ? study->scope.symbol : study->scope.module;
    if (chosen && isnan(study->assessment.scope_share))
        say(text, "This covers only %s.", chosen);
    else if (chosen)
        say(text, "This covers only %s, which has %.1f%% of the time.", chosen,
            100 * study->assessment.scope_share);
}

char *verdict_reason(const Study *study)
{
    const Assessment *assessment = &study->assessment;
    GString *text = g_string_new(NULL);
    say_caveat(text, study);
    if (assessment->verdict == ASSESSED_CURES)
        say_cures(text, study);
    else if (assessment->verdict == ASSESSED_CLEAR)
        say_clear(text, study);
    if (assessment->has_bound) {
        g_autofree char *bound = swept_bound_sentence(sweep_rows_sum(study->sweeps));
        say(text, "%s", bound);
    }
    say_scope(text, study);
    return g_string_free(text, FALSE);
}

/*
 * The arguments that repeat the recorded run, if uopscope made it and they can be quoted: they are
 * short, and would be shown as they must be typed. The caller frees them.
 */
static char *arguments_to_repeat(const Study *study)
{
    const GPtrArray *recordings = study->profile->recordings;
    const RecordingHeader *header =
        recordings->len ? ((Recording *)recordings->pdata[0])->header : NULL;
    if (!header || !header->target || !header_saw_exit(header))
        return g_strdup("-- COMMAND");
    g_autofree char *arguments =
        header->rerun ? g_strdup(header->rerun) : g_strconcat("-- ", header->target, NULL);
    g_autofree char *shown = text_printable(arguments);
    return strlen(arguments) < LONGEST_QUOTED_COMMAND && g_str_equal(shown, arguments)
               ? g_steal_pointer(&arguments)
               : g_strdup(header->rerun ? "OPTIONS -- COMMAND" : "-- COMMAND");
}

/* The caller frees it. */
static char *recording_to_name(const Study *study)
{
    const GPtrArray *recordings = study->profile->recordings;
    char *path = recordings->len == 1 ? ((Recording *)recordings->pdata[0])->path : NULL;
    return path && g_file_test(path, G_FILE_TEST_IS_REGULAR)
               ? text_shell_words((char *[]){path, NULL})
               : g_strdup("RECORDING");
}

char *verdict_next_step(const Study *study)
{
    NextStep step = study->assessment.next_step;
    g_autofree char *recording = recording_to_name(study);
    if (step == NEXT_FIX) {
        g_autofree char *module =
            text_shell_words((char *[]){study->assessment.best->location.module->path, NULL});
        return g_strdup_printf(
            "'uopscope fix -i %s' prints a patch for the source, and 'uopscope apply "
            "-i %s -o COPY %s' writes a copy with no rebuild.",
            recording, recording, module);
    }
    if (step == NEXT_TRY_LAYOUT && study->counting.has_counts)
        return g_strdup_printf("'uopscope try -i %s -- COMMAND' times a reordered copy, with no "
                               "rebuild. Give COMMAND another input than the counted one.",
                               recording);
    g_autofree char *arguments = arguments_to_repeat(study);
    return steps[step].after ? g_strconcat(steps[step].before, arguments, steps[step].after, NULL)
                             : g_strdup(steps[step].before);
}

char *swept_bound_sentence(Swept swept)
{
    g_autofree char *functions =
        swept.functions == 1 ? g_strdup("the swept function")
                             : g_strdup_printf("any of the %u swept functions", swept.functions);
    return g_strdup_printf(
        "No alignment of %s, with %.0f%% of the sampled time, gains more than %.1f%%.", functions,
        100 * swept.share, ceil(1000 * (swept.bound - 1)) / 10);
}
