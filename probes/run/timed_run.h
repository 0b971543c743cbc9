/* One run of a command with its output captured, from set-up to outcome. Private to the runner. */
#pragma once

#include "core/experiment/bench.h"
#include "probes/host/launch.h"
#include "probes/host/signals.h"
#include "probes/run/spool.h"
#include "probes/run/syscall_watch.h"

#include <sys/resource.h>

/* What every run of one session shares. */
typedef struct {
    sigset_t signal_mask; /* ours at the start, like the limit on files */
    struct rlimit open_files;
    off_t input_offset; /* where standard input is replayed from; -1 for no input */
    bool has_namespaces;
    GRegex *metric;
    char **check_files;
    const char *results_folder; /* where harnesses are asked to write; NULL not to ask */
    GRegex *chosen;             /* of their benchmarks, or NULL */
    char **ready;               /* succeeds once a server can be driven; or NULL */
    Signals *signals;
    bool is_hook; /* it keeps the terminal, for sudo, and what it starts may stay */
} RunSettings;

typedef struct {
    const RunSettings *settings;
    const Program *program;
    int cpu; /* to pin it to, or -1 */
    bool is_watched;
    Hindrance hindrance;
    char **environment; /* owned */

    LaunchSetup setup;
    Launch *launch;
    int outputs[2], pidfd, mounts;
    SyscallWatch watch;
    char *results;   /* a folder where a harness may write, or NULL */
    Spool *spool;    /* likewise */
    GArray *stopped; /* pid_t, or NULL */
    long turn;       /* of the hindrance */
    uint64_t started;
    bool left_daemons;
    Outcome outcome;

    /* With a server, `launch` is that, and the outputs are those of the command that drives it. */
    int server_log, server_clock;
    pid_t driven; /* in the run of that command, the server */
    struct Driver *driver;
} TimedRun;

/* Gets as far as `setup`, for a recorder to launch with. `run` must not move afterwards. */
bool timed_run_prepare(TimedRun *run, const RunSettings *settings, const Program *program,
                       GError **error);

/* Forks the child, which waits for timed_runs_complete. */
bool timed_run_launch(TimedRun *run, GError **error);

/* Releases the runs and waits for them. Gives up, and fails, at a request to stop. */
bool timed_runs_complete(TimedRun *runs, unsigned count, double timeout, GError **error);

/* Ends whatever is left of the command, and reads how it ended and what it wrote. */
void timed_run_collect(TimedRun *run, Launch *launch);

/* After timed_run_collect, gives the bench the figures that the run printed. */
void timed_run_read_figures(TimedRun *run, Bench *bench);

/* In driver.c. A counter of the CPU time of a process and all that it will start, or -1. */
int driver_open_clock(pid_t server);

/* Has a process wait for the server, run the command, and then stop the server. */
bool driver_start(TimedRun *run, pid_t server, GError **error);

/* Once the server has ended, turns its outcome into that of the command. */
void driver_finish(TimedRun *run);
void driver_free(struct Driver *driver);

void timed_run_clear(TimedRun *run);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TimedRun, timed_run_clear)
