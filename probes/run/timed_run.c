#include "probes/run/timed_run.h"

#include "core/base/files.h"
#include "probes/host/host.h"
#include "probes/host/process.h"
#include "probes/run/bind_mount.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

static bool redirect_streams(const TimedRun *run)
{
    /* Opened afresh, so that runs do not share a position in it. */
    bool serves = run->program->server;
    off_t offset = serves ? -1 : run->settings->input_offset;
    int input = open(offset < 0 ? "/dev/null" : "/proc/self/fd/0", O_RDONLY | O_CLOEXEC);
    return input >= 0 && lseek(input, MAX(offset, 0), SEEK_SET) >= 0 &&
           dup2(input, STDIN_FILENO) >= 0 &&
           dup2(serves ? run->server_log : run->outputs[0], STDOUT_FILENO) >= 0 &&
           dup2(serves ? run->server_log : run->outputs[1], STDERR_FILENO) >= 0;
}

/* In the background, a use of the terminal would stop the command for good. */
static void leave_terminal(void)
{
    auto_fd int terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (terminal >= 0)
        ioctl(terminal, TIOCNOTTY);
}

static bool set_up_child(const void *context)
{
    const TimedRun *run = context;
    const Program *program = run->program;
    setpgid(0, 0); /* so that a timeout can end its children too */
    if (!run->settings->is_hook)
        leave_terminal();
    signal(SIGPIPE, SIG_DFL);
    sigprocmask(SIG_SETMASK, &run->settings->signal_mask, NULL);
    setrlimit(RLIMIT_NOFILE, &run->settings->open_files);
    if (run->cpu >= 0) {
        cpu_set_t one;
        CPU_ZERO(&one);
        CPU_SET((size_t)run->cpu, &one);
        sched_setaffinity(0, sizeof(one), &one);
    }
    if (!redirect_streams(run) || (program->stand_ins && run->settings->has_namespaces &&
                                   !bind_mount_privately(program->stand_ins)))
        return false;
    environ = run->environment;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (run->is_watched)
        syscall_watch_install(run->outputs[0]);
    return true;
}

bool timed_run_prepare(TimedRun *run, const RunSettings *settings, const Program *program,
                       GError **error)
{
    /* Without namespaces, the bench lets a copy stand in only for the command's own executable. */
    const char *executable =
        !settings->has_namespaces && program->stand_ins && program->stand_ins->len
            ? array_at(program->stand_ins, StandIn, 0)->copy
            : NULL;
    *run = (TimedRun){
        .settings = settings,
        .program = program,
        .cpu = -1,
        .setup = {set_up_child, run, executable, !settings->is_hook},
        .outputs = {-1, -1},
        .watch.listener = -1,
        .server_log = -1,
        .server_clock = -1,
        .environment = g_get_environ(),
        .pidfd = -1,
        .mounts = -1,
    };
    if (settings->results_folder) {
        static unsigned serial;
        run->results = g_strdup_printf("%s/results-%u", settings->results_folder, serial++);
        g_autofree char *stream = g_strconcat(run->results, ".json", NULL);
        if (!(run->spool = spool_new(stream, error)))
            return false;
        run->watch.own_file = spool_path(run->spool);
        run->environment = harness_environment(run->environment, program->words, stream,
                                               run->results, settings->chosen);
    }
    return (!program->server || (run->server_log = file_open_scratch(error)) >= 0) &&
           (run->outputs[0] = file_open_scratch(error)) >= 0 &&
           (run->outputs[1] = file_open_scratch(error)) >= 0;
}

bool timed_run_launch(TimedRun *run, GError **error)
{
    run->launch = launch_new(program_measured(run->program), &run->setup, error);
    if (!run->launch)
        return false;
    run->pidfd = (int)syscall(SYS_pidfd_open, run->launch->pid, 0);
    if (run->pidfd < 0)
        return fail(error, "cannot wait for %s: %s; timing needs Linux 5.3", run->launch->program,
                    g_strerror(errno));
    if (run->is_watched)
        run->watch.listener = syscall_watch_listen(run->pidfd, run->outputs[0]);
    if (run->program->server)
        run->server_clock = driver_open_clock(run->launch->pid);
    /* Holding the mount namespace open keeps its teardown out of the measured time. */
    g_autofree char *mounts = g_strdup_printf("/proc/%d/ns/mnt", run->launch->pid);
    run->mounts = open(mounts, O_RDONLY | O_CLOEXEC);
    return true;
}

void timed_run_clear(TimedRun *run)
{
    if (!run->settings)
        return;
    driver_free(run->driver); /* first, since it asks the server to stop and gives it time */
    if (run->launch && !run->launch->ended)
        kill(-run->launch->pid, SIGKILL);
    launch_free(run->launch);
    fd_close(&run->outputs[0]);
    fd_close(&run->outputs[1]);
    fd_close(&run->watch.listener);
    fd_close(&run->server_log);
    fd_close(&run->server_clock);
    spool_free(run->spool);
    g_strfreev(run->environment);
    if (run->results)
        file_remove_tree(run->results);
    g_free(run->results);
    fd_close(&run->pidfd);
    fd_close(&run->mounts);
}

enum {
    HINDERING_MILLISECONDS = 10,
    TIMEOUT_CHECK_MILLISECONDS = 50
};

/*
 * Stops or resumes all descendants. Signalling the group would miss workers that leave it, as
 * PostgreSQL's do.
 */
static void set_stopped(TimedRun *run, bool stops)
{
    if (stops == (run->stopped != NULL))
        return;
    if (stops)
        run->stopped = process_family(run->driven ? run->driven : run->launch->pid);
    /* Parents stop first and go on last, so that none sees a stopped child. */
    for (unsigned i = 0, count = run->stopped->len; i < count; i++)
        kill(g_array_index(run->stopped, pid_t, stops ? i : count - 1 - i),
             stops ? SIGSTOP : SIGCONT);
    if (!stops)
        g_clear_pointer(&run->stopped, g_array_unref);
}

static void hinder(TimedRun *run, bool has_ended)
{
    if (!run->hindrance || run->program->server)
        return;
    long turn = (long)(run->outcome.seconds * 1000 / HINDERING_MILLISECONDS);
    if (run->hindrance == HINDRANCE_TOKEN && turn != run->turn && !has_ended)
        set_stopped(run, true);
    set_stopped(run, run->hindrance == HINDRANCE_HALF && turn % 2 && !has_ended);
    run->turn = turn;
}

/* Returns whether the run goes on. */
static bool check_run(TimedRun *run, const struct pollfd polled[2], double timeout)
{
    double seconds = (double)(host_clock(CLOCK_MONOTONIC) - run->started) / SECOND;
    if (polled[1].revents & POLLIN)
        syscall_watch_next(&run->watch, seconds);
    if (run->pidfd < 0)
        return false;
    run->outcome.seconds = seconds;
    run->outcome.timed_out = !polled[0].revents && timeout > 0 && run->outcome.seconds > timeout;
    hinder(run, polled[0].revents || run->outcome.timed_out);
    if (polled[0].revents || run->outcome.timed_out) {
        run->outcome.queued_seconds =
            run->is_watched ? process_queued_seconds(run->launch->pid) : 0;
        fd_close(&run->pidfd);
        kill(-run->launch->pid, SIGKILL);
    }
    return run->pidfd >= 0;
}

bool timed_runs_complete(TimedRun *runs, unsigned count, double timeout, GError **error)
{
    enum {
        MOST_AT_ONCE = 2
    };
    Signals *signals = runs->settings->signals;
    for (TimedRun *run = runs; run < runs + count; run++) {
        run->started = host_clock(CLOCK_MONOTONIC);
        if (!launch_release(run->launch, error) ||
            (run->program->server && !driver_start(run, run->launch->pid, error)))
            return false;
    }
    for (bool running = true; running;) {
        struct pollfd polled[1 + 2 * MOST_AT_ONCE] = {{signals->fd, POLLIN, 0}};
        for (size_t i = 0; i < count; i++) {
            polled[1 + 2 * i] = (struct pollfd){runs[i].pidfd, POLLIN, 0};
            polled[2 + 2 * i] = (struct pollfd){runs[i].watch.listener, POLLIN, 0};
        }
        poll(polled, 1 + 2 * count, runs->hindrance ? 1 : TIMEOUT_CHECK_MILLISECONDS);
        running = false;
        for (size_t i = 0; i < count; i++)
            running |= check_run(&runs[i], &polled[1 + 2 * i], timeout);
        if (running && launch_awaits_terminal(runs->launch))
            return fail(error, "%s wants the terminal, which it cannot have; have it ask nothing",
                        runs->launch->program);
        StopRequest request;
        if (signals_next(signals, &request)) {
            set_stopped(runs, false);
            g_set_error_literal(error, UOPSCOPE_ERROR, ERROR_INTERRUPTED, "interrupted");
            return false;
        }
    }
    for (TimedRun *run = runs; run < runs + count; run++)
        timed_run_collect(run, run->launch);
    return true;
}

static const char *contents_of(GMappedFile *file, size_t *size)
{
    *size = file ? g_mapped_file_get_length(file) : 0;
    return *size ? g_mapped_file_get_contents(file) : "";
}

static void keep_last_line(int output, Outcome *outcome)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(output, FALSE, NULL);
    size_t size;
    const char *text = contents_of(file, &size);
    size_t kept = MIN(size, sizeof(outcome->last_words) - 1);
    g_autofree char *tail = g_strchomp(g_strndup(text + size - kept, kept));
    const char *newline = strrchr(tail, '\n');
    g_strlcpy(outcome->last_words, newline ? newline + 1 : tail, sizeof(outcome->last_words));
}

/* The text of an output, or only its last `most` bytes. */
static char *text_of(int output, size_t most)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(output, FALSE, NULL);
    size_t size;
    const char *bytes = contents_of(file, &size);
    return g_utf8_make_valid(bytes + size - MIN(size, most), (gssize)MIN(size, most));
}

/* Hashes an output without the matches of --metric, since a copy is meant to change those. */
static void digest_output(TimedRun *run, OutputKind kind)
{
    GRegex *pattern = run->settings->metric;
    g_autofree char *text = pattern ? text_of(run->outputs[kind], SIZE_MAX) : NULL;
    g_autofree char *rest =
        text ? g_regex_replace_literal(pattern, text, -1, 0, "", 0, NULL) : NULL;
    g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(run->outputs[kind], FALSE, NULL);
    size_t size = rest ? strlen(rest) : 0;
    const char *bytes = rest ? rest : contents_of(file, &size);
    run->outcome.has_output |= size > 0;
    run->outcome.has_standard_output |= size > 0 && kind == OUTPUT_STANDARD;
    g_autofree char *digest =
        g_compute_checksum_for_data(G_CHECKSUM_MD5, (const uint8_t *)bytes, size);
    g_strlcpy(run->outcome.digests[kind], digest, sizeof(run->outcome.digests[kind]));
}

/*
 * Looks at the end of the output first, since most commands are not harnesses and may print
 * gigabytes.
 */
static const Harness *read_harness(const TimedRun *run, int output, const char *streamed,
                                   GArray *figures)
{
    enum {
        END_BYTES = 1 << 20
    };
    g_autofree char *command = g_strjoinv(" ", run->program->words),
                    *text = text_of(output, END_BYTES);
    HarnessRun left = {command, text, streamed, run->results, run->outcome.seconds};
    const Harness *harness = harness_read(&left, figures);
    if (lseek(output, 0, SEEK_END) <= END_BYTES || (!harness && !strstr(text, " ns/op")))
        return harness;
    g_autofree char *whole = text_of(output, SIZE_MAX);
    left.output = whole;
    g_array_set_size(figures, 0);
    return harness_read(&left, figures);
}

void timed_run_read_figures(TimedRun *run, Bench *bench)
{
    const RunSettings *settings = run->settings;
    g_autoptr(GArray) figures = figures_new();
    const Harness *harness = NULL;
    /*
     * A harness is recognised only in the first runs, or the compared figure would change midway.
     */
    bool may_be_harness = run->results && (bench->results.harness || bench->results.runs < 2);
    g_autofree char *streamed = may_be_harness ? spool_finish(run->spool) : NULL;
    for (OutputKind kind = 0; kind <= OUTPUT_ERRORS && !figures->len; kind++) {
        g_autofree char *text = settings->metric ? text_of(run->outputs[kind], SIZE_MAX) : NULL;
        if (text)
            metric_find(settings->metric, text, figures);
        else if (may_be_harness)
            harness = read_harness(run, run->outputs[kind], streamed, figures);
    }
    bench_note_figures(bench, harness, figures, settings->chosen, &run->outcome);
}

static void digest_files(char **paths, Outcome *outcome)
{
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_MD5);
    for (; paths && *paths; paths++) {
        g_autoptr(GMappedFile) file = g_mapped_file_new(*paths, FALSE, NULL);
        gssize size = file ? (gssize)g_mapped_file_get_length(file) : -1;
        outcome->lacks_file |= !file;
        g_checksum_update(sum, (const uint8_t *)&size, sizeof(size));
        if (size > 0)
            g_checksum_update(sum, (const uint8_t *)g_mapped_file_get_contents(file), size);
    }
    g_strlcpy(outcome->digests[OUTPUT_FILES], g_checksum_get_string(sum),
              sizeof(outcome->digests[0]));
}

void timed_run_collect(TimedRun *run, Launch *launch)
{
    Outcome *outcome = &run->outcome;
    kill(-launch->pid, SIGKILL);
    launch_signal(launch, SIGKILL); /* it may have left its group */
    while (!launch_has_ended(launch))
        g_usleep(200);
    run->left_daemons = launch->reaper && launch->reaper->daemons;
    outcome->exit_status = launch->exit_status;
    outcome->signal = launch->signal;
    outcome->cpu_seconds = launch->usage.user + launch->usage.kernel;
    outcome->metric = NAN;
    keep_last_line(run->driver ? run->server_log : run->outputs[OUTPUT_ERRORS], outcome);
    if (run->driver)
        driver_finish(run);
    digest_output(run, OUTPUT_STANDARD);
    digest_output(run, OUTPUT_ERRORS);
    digest_files(run->settings->check_files, outcome);
}
