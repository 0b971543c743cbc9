/*
 * Our overhead is the breakpoint hits and interrupts, each times its measured cost. The rest is
 * split in the ratio that the kernel books, which most kernels find by looking once a tick. That
 * ratio misses children that nobody waited for, those of a -t target, and an attached target's last
 * 0.1 s. The total leaves out the end of each exit.
 */
#include "core/recording/cpu_time.h"

#include <math.h>

/*
 * A child that began before the recording adds its whole lifetime to the parent that reaps it. So
 * children's time is capped at the part of the total that the targets' own time leaves.
 */
static double kernel_share(const CpuUsage *usage)
{
    double own = usage->booked.own.user + usage->booked.own.kernel;
    double children = usage->booked.children.user + usage->booked.children.kernel;
    double weight = children > 0 ? CLAMP((usage->total - own) / children, 0, 1) : 0;
    double booked = own + weight * children;
    return booked > 0 ? (usage->booked.own.kernel + weight * usage->booked.children.kernel) / booked
                      : 0;
}

/*
 * Our traps and interrupts run with interrupts off. A tick that falls due in one is taken on the
 * return, so the kernel books their time to the code that they interrupted.
 */
void cpu_time_split(const CpuUsage *usage, RecordingHeader *header)
{
    double kernel = usage->total * kernel_share(usage);
    double user = fmax(usage->total - kernel - usage->user_only_overhead, 0);
    double kept = user + kernel > 0 ? fmax(1 - usage->timer_overhead / usage->total, 0) : 0;
    header->user_seconds = user * kept;
    header->kernel_seconds = kernel * kept;
    header->overhead_seconds = fmax(usage->total - (user + kernel) * kept, 0);
}

/* The kernel silently skips a timer's periods if it is due again before its interrupt returns. */
void cpu_time_check_rate(const CpuUsage *usage, uint64_t samples, unsigned frequency,
                         GPtrArray *warnings)
{
    /* The kernel's split into user and kernel time is rough, and means nothing for a brief run. */
    const double least_seconds = 0.2, least_part = 0.7;
    double seconds = usage->total * (1 - kernel_share(usage));
    if (seconds >= least_seconds && (double)samples < least_part * frequency * seconds)
        warn(warnings, "rate-not-reached",
             "-F asked for %u samples a second, but this machine gave a rate of about %.0f; the "
             "sampling itself then distorts the target, so lower 'uopscope record -F'",
             frequency, (double)samples / seconds);
}
