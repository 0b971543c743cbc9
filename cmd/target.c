#include "cmd/target.h"

#include "cmd/counting.h"
#include "cmd/destination.h"
#include "cmd/memory.h"
#include "cmd/sweeping.h"
#include "core/base/text.h"
#include "core/binary/elf/cache.h"
#include "core/recording/amend.h"
#include "probes/host/host.h"
#include "probes/run/relay.h"

#define LONGEST_SECONDS 1e7

static void take_hook_entries(Target *target)
{
    static const char *const names[] = {"prepare", "cleanup", "server", "ready", NULL};
    Timing *timing = &target->timing;
    timing_init(timing);
    timing->runner.reads_harnesses = false;
    timing->runner.bench.pairing = PAIRING_ALTERNATE;
    timing->runner.bench.budget = INFINITY;
    GOptionEntry *taken = target->hook_entries;
    for (const GOptionEntry **table =
             (const GOptionEntry *[]){timing->options, timing->pair_options, NULL};
         *table; table++)
        for (const GOptionEntry *entry = *table; entry->long_name; entry++)
            if (g_strv_contains(names, entry->long_name))
                *taken++ = *entry;
}

Target *target_new(void)
{
    Target *target = g_new0(Target, 1);
    const GOptionArg text = G_OPTION_ARG_FILENAME;
    const GOptionEntry entries[] = {
        {"output", 'o', 0, text, &target->path, "Record to this file (default: uopscope.data)",
         "FILE"},
        {"pid", 'p', 0, text, &target->pids, "Attach to these processes", "PID,..."},
        {"tid", 't', 0, text, &target->tids, "Attach to these threads alone", "TID,..."},
        {"duration", 0, 0, text, &target->duration, "With -p or -t, stop after this long",
         "SECONDS"},
        {"delay", 0, 0, text, &target->delay, "Skip a warm-up of this length", "SECONDS"},
        {"frequency", 'F', 0, text, &target->frequency, "Time samples per second (default: 997)",
         "HZ"},
        {"branches", 0, 0, text, &target->branches,
         "Watch branches: auto (default), hardware, breakpoint or off", "HOW"},
        {"branch-budget", 0, 0, text, &target->budget,
         "Run time that breakpoints may cost (default: 4)", "PERCENT"},
        {"calls", 0, 0, G_OPTION_ARG_NONE, &target->calls,
         "Read the targets and classes of hot indirect calls, with BPF", NULL},
        {"count", 0, 0, G_OPTION_ARG_NONE, &target->count,
         "Count every branch exactly and simulate the caches; runs the command three times", NULL},
        {"sweep", 0, 0, G_OPTION_ARG_NONE, &target->sweep,
         "Time every alignment of the hot functions; runs the command three times", NULL},
        {"event", 'e', 0, G_OPTION_ARG_FILENAME_ARRAY, &target->options.plan.extra_events,
         "Also sample this libpfm4 event; may be repeated", "EVENT"},
        {0},
    };
    target->entries = g_memdup2(entries, sizeof(entries));
    target->options.attachment.ids = array_new(pid_t);
    take_hook_entries(target);
    return target;
}

void target_free(Target *target)
{
    if (!target)
        return;
    for (const GOptionEntry *entry = target->entries; entry->long_name; entry++)
        if (entry->arg == G_OPTION_ARG_FILENAME)
            g_free(*(char **)entry->arg_data);
    timing_clear(&target->timing);
    g_free(target->entries);
    g_free(target->file);
    g_free(target->options.rerun);
    g_strfreev(target->options.plan.extra_events);
    g_strfreev(target->options.command);
    g_array_unref(target->options.attachment.ids);
    g_free(target);
}

static bool parse_ids(const char *option, const char *list, GArray *ids, GError **error)
{
    g_auto(GStrv) words = g_strsplit_set(list, ", \n", -1); /* as pidof and pgrep print them too */
    for (char **word = words; *word; word++) {
        guint64 id;
        if (!g_ascii_string_to_unsigned(*word, 10, 1, INT_MAX, &id, NULL))
            return fail(error, "%s needs ids separated by commas, not '%s'", option, list);
        array_push(ids, pid_t, (pid_t)id);
    }
    return ids->len || fail(error, "%s needs at least one id", option);
}

static bool check_what_to_profile(Target *target, char **words, GError **error)
{
    int given = (*words != NULL) + (target->pids != NULL) + (target->tids != NULL);
    if (given != 1)
        return fail(error, "%s: give either '-- COMMAND', '-p PID' or '-t TID'",
                    given ? "more than one target" : "nothing to profile");
    if (*words) {
        target->options.command = g_strdupv(words);
        return !target->duration ||
               fail(error, "--duration goes with -p or -t; to limit a command, put 'timeout "
                           "SECONDS' before it");
    }
    Attachment *attachment = &target->options.attachment;
    attachment->threads_only = target->tids != NULL;
    return target->tids ? parse_ids("-t", target->tids, attachment->ids, error)
                        : parse_ids("-p", target->pids, attachment->ids, error);
}

static bool parse_branch_mode(const char *text, BranchMode *mode, GError **error)
{
    static const char *const names[] = {[BRANCHES_AUTO] = "auto",
                                        [BRANCHES_HARDWARE] = "hardware",
                                        [BRANCHES_BREAKPOINT] = "breakpoint",
                                        [BRANCHES_OFF] = "off"};
    for (*mode = 0; *mode < G_N_ELEMENTS(names); ++*mode)
        if (g_str_equal(names[*mode], text ? text : "auto"))
            return true;
    return fail(error, "--branches needs auto, hardware, breakpoint or off, not '%s'", text);
}

static bool check_frequency(Target *target, GError **error)
{
    double limit = host_sample_rate(UINT_MAX), frequency = host_sample_rate(DEFAULT_FREQUENCY);
    if (!command_number("-F", target->frequency, 1, 100000, &frequency, error))
        return false;
    if (frequency > limit)
        return fail(error,
                    "-F %s is above kernel.perf_event_max_sample_rate, which is %.0f; lower the "
                    "one or raise the other",
                    target->frequency, limit);
    target->options.plan.frequency = (unsigned)frequency;
    return true;
}

static bool claim_file(Target *target, GError **error)
{
    Destination file = {"-o", target->path ? target->path : "uopscope.data", CONTENT_RECORDING,
                        !target->path};
    target->options.path = target->file = destination_target(file);
    return destination_spare_command(target->options.command, error) &&
           destination_claim(file, error) && destination_claim_old(file, error);
}

/* NULL if the command needs no hook or server, and so repeats the run by itself. */
static char *rerun_of(const Target *target)
{
    const Timing *timing = &target->timing;
    const char *hooks[][2] = {{"--server", timing->servers ? timing->servers[0] : NULL},
                              {"--ready", timing->ready},
                              {"--prepare", timing->prepare},
                              {"--cleanup", timing->cleanup}};
    g_autoptr(GPtrArray) words = g_ptr_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(hooks); i++)
        for (int word = 0; hooks[i][1] && word < 2; word++)
            g_ptr_array_add(words, (char *)hooks[i][word]);
    if (!words->len || !target->options.command)
        return NULL;
    g_ptr_array_add(words, (char *)"--");
    for (char **word = target->options.command; *word; word++)
        g_ptr_array_add(words, *word);
    g_ptr_array_add(words, NULL);
    return text_shell_words((char **)words->pdata);
}

static bool check_repeats(Target *target, GError **error)
{
    Timing *timing = &target->timing;
    const char *repeating = target->count ? "--count" : target->sweep ? "--sweep" : NULL;
    if (repeating && !target->options.command)
        return fail(error,
                    "%s runs copies of the program, so it needs '-- COMMAND' and cannot attach",
                    repeating);
    if (repeating && target->delay)
        return fail(error, "%s %s the whole run, so it cannot go with --delay", repeating,
                    target->count ? "counts" : "times");
    if ((timing->prepare || timing->cleanup || timing->servers) && !target->options.command)
        return fail(
            error, "--prepare, --cleanup and --server go with '-- COMMAND', and not with -p or -t");
    if (timing->servers && timing->servers[1])
        return fail(error, "give one --server; compare takes two");
    target->options.rerun = rerun_of(target);
    return timing_parse_commands(timing, error);
}

bool target_check(Target *target, char **words, GError **error)
{
    RecorderOptions *options = &target->options;
    double percent = 4;
    if (!check_what_to_profile(target, words, error) || !check_frequency(target, error) ||
        !parse_branch_mode(target->branches, &options->plan.branches, error) ||
        !command_number("--branch-budget", target->budget, 0.01, 100, &percent, error) ||
        !command_number("--delay", target->delay, 0, LONGEST_SECONDS, &options->delay, error) ||
        !command_number("--duration", target->duration, 0.001, LONGEST_SECONDS, &options->duration,
                        error) ||
        !cache_limit(&options->cache_limit, error) || !check_repeats(target, error))
        return false;
    if (target->count && !target->calls && options->plan.branches == BRANCHES_AUTO)
        options->plan.branches = BRANCHES_COUNTED;
    options->branch_budget = percent / 100;
    options->calls = target->calls;
    options->command_line = command_line();
    if (options->command)
        memory_explain_exhaustion(STATUS_WRAPPER_FAILED);
    return claim_file(target, error);
}

int target_failure_status(const Target *target, char **argv, const GError *error)
{
    if (g_error_matches(error, UOPSCOPE_ERROR, ERROR_COMMAND_NOT_FOUND))
        return STATUS_NOT_FOUND;
    if (g_error_matches(error, UOPSCOPE_ERROR, ERROR_COMMAND_NOT_RUNNABLE))
        return STATUS_NOT_RUNNABLE;
    /* If the options could not be parsed, only the "--" shows that a command was meant. */
    bool wraps = target->options.command != NULL;
    for (char **word = argv; *word; word++)
        wraps |= g_str_equal(*word, "--") && word[1];
    return wraps ? STATUS_WRAPPER_FAILED : STATUS_FAILED;
}

static void print_summary(const Target *target, const RecordSink *sink)
{
    const RecordingHeader *header = sink->header;
    pointers_each (Warning, warning, header->warnings)
        command_note("%s", warning->message);
    double hits = 0;
    pointers_each (RecordedEvent, event, header->events)
        if (event->role == ROLE_BREAKPOINT && event->count > 0)
            hits += event->count;

    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "wrote %s: %" PRIu64 " time sample%s", target->options.path,
                    sink->time_samples, plural(sink->time_samples));
    if (hits > 0)
        g_string_append_printf(text, " and %.0f branch hit%s", hits, plural((uint64_t)hits));
    if (!isnan(header->seconds))
        g_string_append_printf(text, " in %.2f s", header->seconds);
    if (sink->lost)
        g_string_append_printf(text, "; %" PRIu64 " more were lost, so lower -F", sink->lost);
    command_note("%s", text->str);
}

static bool record(Target *target, bool summarise, Outcome *outcome, GError **error)
{
    g_autoptr(Recorder) recorder = recorder_start(&target->options, error);
    if (!recorder)
        return false;
    const RecordingHeader *header = recorder->sink.header;
    if (!target->options.command && !target->duration)
        command_note("recording %s; press Ctrl-C to stop", header->target);

    bool written = recorder_run(recorder, error);
    if (!recorder_wait(recorder, true)) {
        command_note("%s; waiting for the command, which Ctrl-C will now kill",
                     written ? "recording has stopped" : "the recording cannot be written");
        recorder_wait(recorder, false);
    }
    if (!written || !recorder_finish(recorder, error))
        return false;
    *outcome = (Outcome){.exit_status = header->exit_status,
                         .signal = header->signal,
                         .seconds = header->seconds,
                         .cpu_seconds = header->user_seconds + header->kernel_seconds};
    if (summarise)
        print_summary(target, &recorder->sink);
    return true;
}

/*
 * Runs a hook with a runner of its own. A runner blocks signals, so none may exist during the
 * user's own run.
 */
static bool run_hook(const Target *target, const char *option, char **words, GError **error)
{
    g_autoptr(Bench) bench = words ? runner_new(&target->timing.runner, error) : NULL;
    return !words || (bench && runner_run_hook(bench, option, words, error));
}

static bool record_command(Target *target, bool summarise, Outcome *outcome, GError **error)
{
    const RunnerOptions *hooks = &target->timing.runner;
    if (!run_hook(target, "--prepare", hooks->prepare, error))
        return false;
    Relay *relay = target->sweep ? relay_start(error) : NULL;
    if (target->sweep && !relay)
        return false;
    LaunchSetup relaying = {.apply = relay_redirect, .context = relay};
    target->options.setup = relay ? &relaying : NULL;
    bool is_recorded = record(target, summarise, outcome, error);
    target->options.setup = NULL;
    g_autofree char *digest = relay ? relay_finish(relay) : g_strdup("");
    g_strlcpy(outcome->digests[OUTPUT_STANDARD], digest, DIGEST_CHARACTERS);
    return is_recorded && run_hook(target, "--cleanup", hooks->cleanup, error);
}

/* We stop the server ourselves, so the recording gives the ending of the command that drove it. */
static bool record_server(Target *target, const Program *program, bool summarise, Outcome *outcome,
                          GError **error)
{
    g_autoptr(Bench) bench = runner_new(&target->timing.runner, error);
    g_autoptr(Profile) profile = profile_new();
    if (!bench || !runner_record(bench, program, target->options, outcome, error) ||
        !bench_check(bench, program, outcome, true, error) ||
        !profile_read(profile, target->options.path, &(BinarySearch){0}, error))
        return false;
    Recording *recording = profile->recordings->pdata[0];
    RecordingHeader *header = recording->header;
    header->exit_status = outcome->exit_status;
    header->signal = outcome->signal;
    outcome->cpu_seconds = header->user_seconds + header->kernel_seconds;
    if (summarise)
        command_note("wrote %s, of the server while it was driven", target->options.path);
    return recording_amend(recording, error);
}

/* Each kind of later run has a bench of its own, which reads standard input from where it was. */
static Bench *bench_for_repeats(const Target *target, off_t input_offset, GError **error)
{
    off_t consumed = lseek(STDIN_FILENO, 0, SEEK_CUR);
    lseek(STDIN_FILENO, input_offset, SEEK_SET);
    Bench *bench = runner_new(&target->timing.runner, error);
    lseek(STDIN_FILENO, consumed, SEEK_SET);
    return bench;
}

bool target_record(Target *target, const Command *command, bool summarise, int *status,
                   GError **error)
{
    off_t input_offset = lseek(STDIN_FILENO, 0, SEEK_CUR);
    if (target->count)
        command_note("the command will run three times: to be sampled, and then with its output "
                     "hidden, to be counted and to be traced");
    if (target->sweep)
        command_note("the command will run %s, to be swept; %s its output",
                     target->count ? "twice more" : "three times",
                     target->timing.servers ? "none shows" : "only the first shows");
    Program program = {target->options.command, NULL, target->timing.server_words[0]};
    Outcome first = {0};
    if (!(program.server ? record_server(target, &program, summarise, &first, error)
                         : record_command(target, summarise, &first, error)))
        return false;
    *status = !program.words ? STATUS_DONE : first.signal ? 128 + first.signal : first.exit_status;
    bool was_stopped = first.signal == SIGINT || first.signal == SIGTERM ||
                       first.signal == SIGQUIT || first.signal == SIGHUP || first.signal == SIGPIPE;
    if (was_stopped && (target->sweep || target->count)) {
        command_note("the command was stopped by a signal, so it is not run again");
        return true;
    }
    for (int is_count = 0; is_count < 2; is_count++) {
        if (!(is_count ? target->count : target->sweep))
            continue;
        g_autoptr(Bench) bench = bench_for_repeats(target, input_offset, error);
        if (!bench)
            return false;
        g_auto(Reference) reference;
        reference_init(&reference, bench, program);
        reference.outcome = first;
        if (is_count)
            *reference.outcome.digests[OUTPUT_STANDARD] = 0; /* it compares standard error too */
        else
            bench->state.timeout = bench_timeout_after(first.seconds);
        if (!(is_count ? counting_add(target->options.path, &reference, summarise, error)
                       : sweeping_add(command, target->options.path, &reference, summarise, error)))
            return false;
    }
    return true;
}
