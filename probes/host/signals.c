#include "probes/host/signals.h"

#include <errno.h>
#include <sys/signalfd.h>

static void do_nothing(int number)
{
    (void)number;
}

/* exec resets a handler to the default action, whereas SIG_IGN would pass on to the command. */
void signals_survive_file_limit(void)
{
    if (signal(SIGXFSZ, do_nothing) == SIG_IGN)
        signal(SIGXFSZ, SIG_IGN);
}

Signals *signals_new(GError **error)
{
    sigset_t watched;
    sigemptyset(&watched);
    sigaddset(&watched, SIGCHLD);
    sigaddset(&watched, SIGINT);
    sigaddset(&watched, SIGTERM);
    sigaddset(&watched, SIGQUIT);
    struct sigaction hangup;
    sigaction(SIGHUP, NULL, &hangup);
    if (hangup.sa_handler != SIG_IGN) /* as under nohup */
        sigaddset(&watched, SIGHUP);

    int fd = signalfd(-1, &watched, SFD_CLOEXEC | SFD_NONBLOCK);
    if (fd < 0)
        return fail_null(error, "cannot watch for signals: %s; see 'ulimit -n'", g_strerror(errno));
    Signals *signals = g_new(Signals, 1);
    signals->fd = fd;
    sigprocmask(SIG_BLOCK, &watched, &signals->earlier_mask);
    return signals;
}

void signals_free(Signals *signals)
{
    if (!signals)
        return;
    for (StopRequest request; signals_next(signals, &request);)
        continue;
    sigprocmask(SIG_SETMASK, &signals->earlier_mask, NULL);
    fd_close(&signals->fd);
    g_free(signals);
}

bool signals_next(Signals *signals, StopRequest *request)
{
    struct signalfd_siginfo info;
    while (read(signals->fd, &info, sizeof(info)) == sizeof(info)) {
        if (info.ssi_signo == SIGCHLD)
            continue;
        /* A terminal's hang-up goes to the session's leader alone. */
        bool ours_alone = info.ssi_signo == SIGHUP && getsid(0) == getpid();
        *request = (StopRequest){(int)info.ssi_signo, info.ssi_code == SI_KERNEL && !ours_alone};
        return true;
    }
    return false;
}
