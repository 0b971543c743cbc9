#include "probes/record/recorder.h"

#include "core/base/text.h"
#include "core/binary/elf/image.h"
#include "core/profile/hot_binaries.h"
#include "probes/host/descriptors.h"
#include "probes/host/host.h"
#include "probes/record/breakpoint.h"

#include <poll.h>

#define PASS_INTERVAL (100 * MILLISECOND)
#define GRACE (2 * SECOND)

static void close_events(Recorder *recorder)
{
    g_clear_pointer(&recorder->sink.bursts, scheduler_free);
    g_clear_pointer(&recorder->calls, calls_bpf_free);
    g_clear_pointer(&recorder->sampler, sampler_free);
}

void recorder_free(Recorder *recorder)
{
    if (!recorder)
        return;
    close_events(recorder);
    accounting_free(recorder->sink.accounting);
    g_clear_pointer(&recorder->sink.images, g_hash_table_unref);
    g_hash_table_unref(recorder->sink.execs);
    g_hash_table_unref(recorder->sink.jit_files);
    g_array_unref(recorder->sink.jit_dumps);
    launch_free(recorder->launch);
    writer_free(recorder->sink.writer);
    signals_free(recorder->signals);
    header_free(recorder->sink.header);
    g_free(recorder);
}

static uint64_t nanoseconds(double seconds)
{
    return (uint64_t)(seconds * SECOND);
}

/*
 * Sets the recorder's signals and limits. Call it after the fork, so that the command inherits
 * none.
 */
static void prepare_ourselves(void)
{
    signal(SIGPIPE, SIG_IGN);
    descriptors_raise_limit();
}

/* False if calls cannot be watched at all. */
static bool prepare_calls(Recorder *recorder)
{
    GPtrArray *warnings = recorder->sink.header->warnings;
    int refusal = breakpoint_refusal();
    if (refusal) {
        warn(warnings, "no-calls", "--calls needs breakpoints, which are %s",
             event_refusal(refusal));
        return false;
    }
    const char *lack;
    recorder->calls = calls_bpf_new(&lack);
    if (!recorder->calls)
        warn(warnings, "no-bpf",
             "--calls %s; without BPF, only the targets that registers and read-only tables show "
             "are known, and few classes",
             lack);
    return true;
}

static bool open_events(Recorder *recorder, const EventPlan *plan, GError **error)
{
    RecordSink *sink = &recorder->sink;
    const RecorderOptions *options = recorder->options;
    recorder->sampling = recorder->launch && options->delay == 0;
    SamplerOptions how = {.inherit = !options->attachment.threads_only,
                          .track_on_exec = recorder->launch != NULL,
                          .sample_on_exec = recorder->sampling};
    recorder->sampler = sampler_new(plan, how, sink, error);
    if (!recorder->sampler)
        return false;
    bool watches_calls = options->calls && prepare_calls(recorder);
    BurstOptions watching = {.budget = options->branch_budget,
                             .frequency = options->plan.frequency,
                             .conditions = plan->uses_breakpoints,
                             .favour_calls = watches_calls,
                             .calls = recorder->calls};
    if (plan->uses_breakpoints || watches_calls)
        sink->bursts = scheduler_new(sink->header, sink->writer, watching);
    if (options->cache_limit)
        sink->images =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)image_free);
    g_autoptr(GArray) targets = recorder->launch
                                    ? g_array_append_val(array_new(pid_t), recorder->launch->pid)
                                    : g_array_ref(options->attachment.ids);
    sink->accounting = accounting_new(targets, options->attachment.threads_only);
    return recorder->launch ? sampler_add_thread(recorder->sampler, recorder->launch->pid, error)
                            : attach_open(&options->attachment, recorder->sampler, sink, error);
}

Recorder *recorder_start(const RecorderOptions *options, GError **error)
{
    g_autoptr(Recorder) recorder = g_new0(Recorder, 1);
    recorder->options = options;
    recorder->sink.execs = execs_new();
    recorder->sink.jit_files = jit_files_new();
    recorder->sink.jit_dumps = jit_dumps_new();
    RecordingHeader *header = recorder->sink.header = header_new();
    host_describe(header);
    header->command_line = options->command_line;
    header->rerun = g_strdup(options->rerun);
    header->target = options->command ? text_shell_words(options->command)
                                      : attach_describe(&options->attachment, error);
    g_autoptr(EventPlan) plan =
        header->target ? event_plan_for_host(header, &options->plan, error) : NULL;
    if (!plan || !event_plan_probe(plan, error))
        return NULL;
    event_plan_warn(plan, header->warnings);

    if (options->command) {
        recorder->launch = launch_new(options->command, options->setup, error);
        if (!recorder->launch)
            return NULL;
    }
    prepare_ourselves();
    recorder->signals = signals_new(error);
    recorder->sink.writer = recorder->signals ? writer_new(options->path, error) : NULL;
    if (!recorder->sink.writer || !open_events(recorder, plan, error))
        return NULL;

    header->started = (double)host_clock(CLOCK_REALTIME) / SECOND + options->delay;
    if (!writer_begin(recorder->sink.writer, header, error) ||
        !writer_flush(recorder->sink.writer, error))
        return NULL;
    recorder->sampling_from = host_clock(CLOCK_MONOTONIC) + nanoseconds(options->delay);
    if ((recorder->launch && !launch_release(recorder->launch, error)) ||
        !writer_publish(recorder->sink.writer, error))
        return NULL;
    return g_steal_pointer(&recorder);
}

/* Returns the last signal that asked us to stop, or 0. */
static int pass_on_signals(Recorder *recorder)
{
    StopRequest request = {0};
    while (signals_next(recorder->signals, &request))
        if (recorder->launch && !request.from_terminal)
            launch_signal(recorder->launch, request.number);
    return request.number;
}

static bool target_is_running(Recorder *recorder)
{
    return recorder->launch ? !launch_has_ended(recorder->launch)
                            : attach_any_alive(&recorder->options->attachment);
}

static bool record_passes(Recorder *recorder, GError **error)
{
    RecordSink *sink = &recorder->sink;
    double duration = recorder->options->duration;
    uint64_t end = duration > 0 ? recorder->sampling_from + nanoseconds(duration) : UINT64_MAX;
    for (uint64_t now; (now = host_clock(CLOCK_MONOTONIC)) < end && !pass_on_signals(recorder) &&
                       target_is_running(recorder);) {
        recorder->seen_alive = now;
        sampler_drain(recorder->sampler);
        if (!recorder->sampling && now >= recorder->sampling_from) {
            accounting_start(sink->accounting);
            recorder->sampling_from = host_clock(CLOCK_MONOTONIC);
            sampler_start(recorder->sampler);
            recorder->sampling = true;
        }
        accounting_update(sink->accounting);
        uint64_t pause = sink->bursts ? scheduler_advance(sink->bursts) : PASS_INTERVAL;
        if (!writer_flush(sink->writer, error))
            return false;
        uint64_t until_next_step = (recorder->sampling ? end : recorder->sampling_from) - now;
        sampler_wait(recorder->sampler, recorder->signals->fd, MIN(pause, until_next_step));
    }
    return true;
}

static void note_times(Recorder *recorder, uint64_t stopped, double burst_overhead)
{
    RecordSink *sink = &recorder->sink;
    const Launch *launch = recorder->launch;
    /* We learn that an attached target has ended only at the next pass. */
    if (!launch && !target_is_running(recorder))
        stopped = CLAMP(sink->last_exit, recorder->seen_alive, stopped);
    sink->header->seconds = (double)(stopped - MIN(stopped, recorder->sampling_from)) / SECOND;

    CpuUsage usage = {.user_only_overhead = burst_overhead};
    usage.booked =
        accounting_stop(sink->accounting, launch && launch->ended ? &launch->usage : NULL);
    sampler_usage(recorder->sampler, &usage);
    cpu_time_split(&usage, sink->header);
    RecordingHeader *header = sink->header;
    header->queued_seconds = accounting_queued(sink->accounting, header->seconds,
                                               header->user_seconds + header->kernel_seconds +
                                                   fmax(header->overhead_seconds, 0));
    unsigned frequency = recorder->options->plan.frequency;
    if (frequency > DEFAULT_FREQUENCY)
        cpu_time_check_rate(&usage, sink->time_samples + sink->lost, frequency,
                            sink->header->warnings);
}

bool recorder_run(Recorder *recorder, GError **error)
{
    RecordSink *sink = &recorder->sink;
    bool written = record_passes(recorder, error);
    double burst_overhead = sink->bursts ? scheduler_stop(sink->bursts) : 0;
    sampler_stop(recorder->sampler);
    uint64_t stopped = host_clock(CLOCK_MONOTONIC);
    sampler_drain(recorder->sampler);
    if (recorder->sampling)
        note_times(recorder, stopped, burst_overhead);
    else if (recorder->options->delay > 0)
        warn(sink->header->warnings, "ended-in-delay",
             "the recording ended before the delay of %g s did, so it has no samples; shorten "
             "--delay",
             recorder->options->delay);
    close_events(recorder);
    return written && writer_flush(sink->writer, error);
}

bool recorder_wait(Recorder *recorder, bool briefly)
{
    uint64_t end = briefly ? host_clock(CLOCK_MONOTONIC) + GRACE : UINT64_MAX;
    while (recorder->launch && target_is_running(recorder) && host_clock(CLOCK_MONOTONIC) < end) {
        struct pollfd signals = {.fd = recorder->signals->fd, .events = POLLIN};
        poll(&signals, 1, PASS_INTERVAL / MILLISECOND);
        if (pass_on_signals(recorder) == SIGINT && !briefly)
            launch_signal(recorder->launch, SIGKILL);
    }
    return !recorder->launch || recorder->launch->ended;
}

bool recorder_finish(Recorder *recorder, GError **error)
{
    RecordingHeader *header = recorder->sink.header;
    if (recorder->launch) {
        header->exit_status = recorder->launch->exit_status;
        header->signal = recorder->launch->signal;
    } else {
        attach_note_execs(&recorder->options->attachment, &recorder->sink);
    }
    if (!recorder->sink.lost)
        execs_warn_of_privileged(recorder->sink.execs, header->warnings);
    jit_files_keep(recorder->sink.jit_files, recorder->options->path, header);
    if (recorder->sink.images)
        hot_binaries_cache(recorder->options->path, recorder->sink.images, recorder->sink.jit_dumps,
                           recorder->options->cache_limit, header);
    header->finished = true;
    return writer_finish(recorder->sink.writer, header, error);
}
