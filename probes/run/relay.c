#include "probes/run/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>

enum {
    PIPE_BYTES = 1 << 20,
    CHUNK_BYTES = 1 << 16,
    POLL_MILLISECONDS = 50
};

struct Relay {
    int ends[2];
    int has_ended; /* the command has; a daemon that it left may keep the pipe open */
    GChecksum *sum;
    GThread *thread;
};

static bool pass_on(const uint8_t *bytes, size_t size)
{
    for (ssize_t written; size; bytes += written, size -= (size_t)written) {
        poll(&(struct pollfd){STDOUT_FILENO, POLLOUT, 0}, 1, -1);
        if ((written = write(STDOUT_FILENO, bytes, size)) < 0 && errno != EAGAIN)
            return false;
        written = MAX(written, 0);
    }
    return true;
}

/* When our reader has gone, the closed pipe tells the command so. */
static void *pump(void *data)
{
    Relay *relay = data;
    uint8_t bytes[CHUNK_BYTES];
    for (size_t late_bytes = 0; late_bytes <= PIPE_BYTES;) {
        bool has_ended = g_atomic_int_get(&relay->has_ended);
        int ready =
            poll(&(struct pollfd){relay->ends[0], POLLIN, 0}, 1, has_ended ? 0 : POLL_MILLISECONDS);
        if (ready <= 0 && !has_ended)
            continue;
        ssize_t size = ready > 0 ? read(relay->ends[0], bytes, sizeof(bytes)) : 0;
        if (size <= 0 || !pass_on(bytes, (size_t)size))
            break;
        g_checksum_update(relay->sum, bytes, size);
        late_bytes += has_ended ? (size_t)size : 0;
    }
    close(relay->ends[0]);
    return NULL;
}

Relay *relay_start(GError **error)
{
    g_autofree Relay *relay = g_new0(Relay, 1);
    if (pipe2(relay->ends, O_CLOEXEC) != 0)
        return fail_null(error, "cannot make a pipe: %s", g_strerror(errno));
    fcntl(relay->ends[0], F_SETPIPE_SZ, PIPE_BYTES);
    relay->sum = g_checksum_new(G_CHECKSUM_MD5);
    /* Signals are for the recorder's thread. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    relay->thread = g_thread_new("relay", pump, relay);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return g_steal_pointer(&relay);
}

bool relay_redirect(const void *relay)
{
    return dup2(((const Relay *)relay)->ends[1], STDOUT_FILENO) >= 0;
}

char *relay_finish(Relay *relay)
{
    g_atomic_int_set(&relay->has_ended, true);
    close(relay->ends[1]);
    g_thread_join(relay->thread);
    char *digest = g_strdup(g_checksum_get_string(relay->sum));
    g_checksum_free(relay->sum);
    g_free(relay);
    return digest;
}
