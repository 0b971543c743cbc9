/*
 * Notices a command that runs for a set time, however fast its code is. Hindered, an ordinary one
 * takes longer for the same CPU time, and such a one loses CPU time, whatever set-up comes
 * first. So does a server whose load runs for a set time.
 */
#include "core/experiment/bench.h"

#include <math.h>

static const double SHORTEST_SECONDS = 0.05, LEAST_BUSY = 0.1, LEAST_SERVING_SECONDS = 0.002;

/*
 * Limits on a hindered run's CPU time, as a fraction of a plain run's. A fixed-time command with no
 * set-up keeps a half.
 */
static const double MOST_KEPT = 0.85, CLEARLY_HALVED = 0.6;

enum {
    LOSSES_NEEDED = 6 /* hindered runs in a row that lose work; a clear loss counts twice */
};

static bool is_near(double a, double b)
{
    return fabs(a - b) < 0.03 * a + 0.005;
}

static bool is_busy(const Program *program, const Outcome *outcome)
{
    return outcome->cpu_seconds > (program->server
                                       ? LEAST_SERVING_SECONDS
                                       : LEAST_BUSY * (outcome->seconds - outcome->queued_seconds));
}

/*
 * Whether the command might run for a fixed time. If not, the test with hindered runs is skipped.
 */
static bool could_be(const Program *program, const Outcome *first, const Outcome *second)
{
    /* On a busy machine, a run that was watched spends most of its time waiting for us. */
    return first->seconds >= SHORTEST_SECONDS &&
           (is_busy(program, first) || is_busy(program, second)) &&
           (is_near(first->seconds, second->seconds) ||
            is_near(first->cpu_seconds, second->cpu_seconds) ||
            memcmp(first->digests, second->digests, sizeof(first->digests)) != 0);
}

bool bench_look_for_fixed_time(Bench *bench, const Program *program, const Outcome *first,
                               const Outcome *second, GError **error)
{
    if (bench_has_metric(bench) || bench->results.has_fixed_time || !bench->operations->hinder ||
        !could_be(program, first, second))
        return true;
    /*
     * The stop signals alone can lose work, as they cut dd's reads short. So the later control runs
     * get the signals too.
     */
    Outcome plain = *first, hindered;
    for (int losses = 0; losses < LOSSES_NEEDED;) {
        if ((losses &&
             !bench->operations->hinder(bench, program, HINDRANCE_TOKEN, &plain, error)) ||
            !bench->operations->hinder(bench, program, HINDRANCE_HALF, &hindered, error))
            return false;
        double kept = hindered.cpu_seconds / plain.cpu_seconds;
        if (hindered.exit_status != first->exit_status || !(kept < MOST_KEPT))
            return true;
        losses += kept < CLEARLY_HALVED ? 2 : 1;
    }
    bench->results.has_fixed_time = true;
    warn(bench->results.warnings, "fixed-duration",
         "%s runs for a fixed time, however fast %s is, so %s says nothing. Give it a fixed amount "
         "of work, or take the figure that it prints with --metric.",
         *program->words, program->server ? "the server" : "its code",
         program->server ? "the server's CPU time" : "its time");
    return true;
}
