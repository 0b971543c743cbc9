/*
 * Drives a server with the timed command. This is a process of its own, so that to the runner and
 * the recorder a server is one more command that starts and ends.
 */
#include "probes/host/host.h"
#include "probes/host/process.h"
#include "probes/record/perf.h"
#include "probes/run/timed_run.h"

#include <errno.h>
#include <math.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum {
    READY_CHECK_MILLISECONDS = 10,
    IDLE_MILLISECONDS = 100,
    LONGEST_CHECK_SECONDS = 5,
    LONGEST_START_SECONDS = 60,
    LONGEST_STOP_MILLISECONDS = 10000,
};

/* In memory that both processes share. */
typedef struct Driver {
    pid_t pid;
    bool has_driven;
    Outcome load; /* with the server's CPU time in place of its own */
    char failure[160];
} Driver;

/* The CPU time of a process's reaped children: the 16th and 17th fields of /proc/PID/stat. */
static double reaped_seconds(pid_t pid)
{
    g_autofree char *status = host_read("/proc/%d/stat", pid);
    g_auto(GStrv) fields =
        g_strsplit(status && strrchr(status, ')') ? strrchr(status, ')') : "", " ", 17);
    return g_strv_length(fields) < 17
               ? 0
               : (g_ascii_strtod(fields[14], NULL) + g_ascii_strtod(fields[15], NULL)) /
                     (double)sysconf(_SC_CLK_TCK);
}

/* The CPU time of a server and all its descendants, since some give each client a process. */
static double cpu_seconds_of(pid_t server)
{
    g_autoptr(GArray) family = process_family(server);
    double seconds = 0;
    array_each (pid_t, pid, family) {
        clockid_t clock;
        struct timespec time;
        if (clock_getcpuclockid(*pid, &clock) == 0 && clock_gettime(clock, &time) == 0)
            seconds += (double)time.tv_sec + (double)time.tv_nsec / SECOND + reaped_seconds(*pid);
    }
    return seconds;
}

int driver_open_clock(pid_t server)
{
    struct perf_event_attr attr = perf_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK);
    attr.disabled = 0;
    attr.inherit = 1;
    return perf_open(&attr, server, -1, -1);
}

static double counted_seconds(int clock)
{
    PerfTotal total;
    return perf_read(clock, &total) ? (double)total.count / SECOND : NAN;
}

static bool ends_within(int pidfd, int milliseconds)
{
    return poll(&(struct pollfd){pidfd, POLLIN, 0}, 1, milliseconds) > 0;
}

/* With no command to ask, a server is taken to be ready once it has gone idle. */
static bool wait_until_ready(const TimedRun *server_run, pid_t server, int pidfd, GError **error)
{
    RunSettings settings = *server_run->settings;
    settings.input_offset = -1;
    settings.results_folder = NULL;
    Program check = {.words = settings.ready};
    uint64_t deadline = host_clock(CLOCK_MONOTONIC) + LONGEST_START_SECONDS * SECOND;
    while (host_clock(CLOCK_MONOTONIC) < deadline) {
        double before = cpu_seconds_of(server);
        if (ends_within(pidfd, check.words ? READY_CHECK_MILLISECONDS : IDLE_MILLISECONDS))
            return false;
        g_auto(TimedRun) run = {0};
        if (check.words &&
            !(timed_run_prepare(&run, &settings, &check, error) && timed_run_launch(&run, error) &&
              timed_runs_complete(&run, 1, LONGEST_CHECK_SECONDS, error)))
            return false;
        if (check.words ? run.outcome.exit_status == 0
                        : cpu_seconds_of(server) - before < 0.02 * IDLE_MILLISECONDS / 1000)
            return true;
    }
    return fail(error, "the server was not ready after %d s; check --ready", LONGEST_START_SECONDS);
}

static G_NORETURN void drive(const TimedRun *server_run, pid_t server, int pidfd)
{
    Driver *driver = server_run->driver;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    Program program = {.words = server_run->program->words};
    TimedRun load = *server_run;
    load.program = &program;
    load.driven = server;
    load.driver = NULL;
    load.setup = (LaunchSetup){load.setup.apply, &load, NULL, true};
    GError *error = NULL;
    if (wait_until_ready(server_run, server, pidfd, &error) && timed_run_launch(&load, &error)) {
        double before = cpu_seconds_of(server), counted = counted_seconds(load.server_clock);
        if (timed_runs_complete(&load, 1, 0, &error) && !ends_within(pidfd, 0)) {
            driver->load = load.outcome;
            /*
             * Takes the larger: /proc misses workers that nobody reaps, and the perf clock
             * set-user-ID ones.
             */
            driver->load.cpu_seconds =
                fmax(cpu_seconds_of(server) - before, counted_seconds(load.server_clock) - counted);
            driver->load.may_miss_workers = isnan(counted);
            driver->has_driven = true;
        } else {
            kill(-load.launch->pid, SIGKILL);
        }
    }
    g_strlcpy(driver->failure, error ? error->message : "", sizeof(driver->failure));
    syscall(SYS_pidfd_send_signal, pidfd, SIGTERM, NULL, 0);
    if (!ends_within(pidfd, LONGEST_STOP_MILLISECONDS))
        syscall(SYS_pidfd_send_signal, pidfd, SIGKILL, NULL, 0);
    _exit(EXIT_SUCCESS);
}

bool driver_start(TimedRun *run, pid_t server, GError **error)
{
    void *shared =
        mmap(NULL, sizeof(Driver), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    run->driver = shared == MAP_FAILED ? NULL : shared;
    /* Opened here, since a server that ends at once could be reaped before the driver runs. */
    auto_fd int pidfd = (int)syscall(SYS_pidfd_open, server, 0);
    pid_t pid = run->driver && pidfd >= 0 ? fork() : -1;
    if (pid < 0)
        return fail(error, "cannot start a process to drive the server: %s", g_strerror(errno));
    if (pid == 0)
        drive(run, server, pidfd);
    run->driver->pid = pid;
    return true;
}

/* The driver takes the signal as a request to stop, and first ends the load's process group. */
static void stop(Driver *driver)
{
    if (driver->pid > 0) {
        kill(driver->pid, SIGTERM);
        waitpid(driver->pid, NULL, 0);
    }
    driver->pid = 0;
}

void driver_finish(TimedRun *run)
{
    Driver *driver = run->driver;
    Outcome *outcome = &run->outcome;
    g_autofree char *failure = g_strdup(driver->failure);
    stop(driver);
    bool crashed = outcome->signal && outcome->signal != SIGTERM && outcome->signal != SIGKILL;
    if (driver->has_driven && !crashed) {
        driver->load.seconds = outcome->seconds;
        *outcome = driver->load;
        return;
    }
    g_autofree char *words = g_strdup(outcome->last_words), *ending = outcome_ending(outcome);
    if (*failure)
        g_strlcpy(outcome->last_words, failure, sizeof(outcome->last_words));
    else
        g_snprintf(outcome->last_words, sizeof(outcome->last_words), "the server %s too soon: %s",
                   ending, outcome->exit_status ? words : "it must stay in the foreground");
    outcome->exit_status = -1;
    outcome->lost_server = true;
}

void driver_free(Driver *driver)
{
    if (!driver)
        return;
    stop(driver);
    munmap(driver, sizeof(*driver));
}
