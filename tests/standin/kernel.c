/*
 * A stand-in for the kernel of a machine with hardware counters, loaded with LD_PRELOAD. It accepts
 * and refuses events by the rules of arch/x86/events in Linux, and backs each one that it accepts
 * with a real cpu-clock event, so that threads, maps, times and addresses are real.
 *
 * STANDIN_ROOT is a directory whose files replace those of /proc and /sys, and that gets a log of
 * the hardware events asked for. STANDIN lists the machine's traits (standin.py).
 */

#include "standin.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

Event events[MOST_FDS];
int fds_used;

__attribute__((constructor)) static void spare_the_target(void)
{
    unsetenv("LD_PRELOAD");
}

uint64_t trait(const char *name)
{
    char key[64];
    snprintf(key, sizeof(key), " %s=", name);
    const char *traits = getenv("STANDIN"), *found = traits ? strstr(traits, key) : NULL;
    return found ? strtoull(found + strlen(key), NULL, 0) : 0;
}

static const char *redirect(const char *path, char *buffer)
{
    if (strncmp(path, "/sys/bus/event_source", 21) != 0 && strcmp(path, "/proc/cpuinfo") != 0 &&
        strcmp(path, "/proc/sys/kernel/perf_event_paranoid") != 0 &&
        strcmp(path, "/proc/sys/kernel/nmi_watchdog") != 0)
        return path;
    snprintf(buffer, PATH_MAX, "%s%s", getenv("STANDIN_ROOT"), path);
    return buffer;
}

FILE *fopen(const char *filename, const char *modes)
{
    return REAL(fopen)(redirect(filename, (char[PATH_MAX]){0}), modes);
}

DIR *opendir(const char *name)
{
    return REAL(opendir)(redirect(name, (char[PATH_MAX]){0}));
}

int open64(const char *file, int oflag, ...)
{
    va_list rest;
    va_start(rest, oflag);
    int mode = va_arg(rest, int);
    va_end(rest);
    return REAL(open64)(redirect(file, (char[PATH_MAX]){0}), oflag, mode);
}

/* The trait is 601 for Linux 6.1. */
int uname(struct utsname *name)
{
    int status = REAL(uname)(name);
    snprintf(name->release, sizeof(name->release), "%d.%d.0-standin", (int)trait("linux") / 100,
             (int)trait("linux") % 100);
    return status;
}

uint32_t pmu_of(const struct perf_event_attr *attr)
{
    bool is_generic = attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
    uint32_t named = is_generic ? attr->config >> 32 : attr->type;
    return named ? named : PERF_TYPE_RAW;
}

/* CPU 0 has one kind of core, and the others may have a second. */
static uint32_t pmu_on(int cpu)
{
    return trait(cpu == 0 ? "first_pmu" : "other_pmu");
}

static bool is_hardware(const struct perf_event_attr *attr)
{
    return attr->type != PERF_TYPE_SOFTWARE && attr->type != PERF_TYPE_BREAKPOINT;
}

bool is_cycles(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_HARDWARE ? (uint32_t)attr->config == PERF_COUNT_HW_CPU_CYCLES
                                            : attr->config == (trait("amd") ? 0x76 : 0x3c);
}

static int ibs_refusal(const struct perf_event_attr *attr)
{
    if (!attr->exclude_kernel && trait("paranoid") > 1)
        return EACCES;
    if (trait("linux") < 602) /* it has no context for a task */
        return EINVAL;
    bool excludes = attr->exclude_kernel || attr->exclude_user || attr->exclude_hv;
    if (excludes && !(trait("ibs_filter") && (attr->config2 & 1)))
        return EINVAL;
    return attr->sample_period & 0xf ? EINVAL : 0;
}

static int precision_refusal(const struct perf_event_attr *attr)
{
    if (!attr->precise_ip)
        return 0;
    if (!trait("pebs"))
        return EOPNOTSUPP;
    /* Before Ice Lake, only the events on the kernel's list. */
    uint64_t code = attr->config;
    return trait("pebs_all") || code == 0x4c4 || code == 0x4c5 || code == 0x20c4 || code == 0x1c6
               ? 0
               : EINVAL;
}

static int stack_refusal(const struct perf_event_attr *attr)
{
    if (!(attr->sample_type & PERF_SAMPLE_BRANCH_STACK) || trait("lbr"))
        return 0;
    if (!trait("brs"))
        return EOPNOTSUPP;
    return attr->config == 0xc4 && !attr->freq && attr->sample_period > 16 ? 0 : EINVAL;
}

static int refusal(const struct perf_event_attr *attr, int cpu, int leader)
{
    if (trait("paranoid") > 2)
        return EACCES;
    if (trait("seccomp"))
        return EPERM;
    if (attr->build_id && trait("no_build_id"))
        return EINVAL;
    if (attr->type == PERF_TYPE_BREAKPOINT && trait("no_breakpoints"))
        return ENOENT;
    if (!is_hardware(attr))
        return 0;
    if (attr->type == IBS_TYPE)
        return ibs_refusal(attr);
    if (!attr->exclude_kernel)
        return EACCES;
    if (!trait("counters"))
        return ENOENT;
    if (pmu_of(attr) == trait("empty_pmu"))
        return EINVAL;
    if (cpu >= 0 && pmu_of(attr) != pmu_on(cpu))
        return ENOENT;
    /* A group is checked against all the counters, whoever holds them. */
    if (leader >= 0 &&
        (events[leader].attr.type != attr->type || events[leader].members + 2 > trait("counters")))
        return EINVAL;
    return precision_refusal(attr) ? precision_refusal(attr) : stack_refusal(attr);
}

/* Events per microsecond. A hypervisor's filter lets the others open, and count nothing. */
static uint64_t rate_of(const struct perf_event_attr *attr)
{
    uint64_t unit = attr->config & 0xff;
    if (trait("dead") || (trait("basic") && !is_cycles(attr) && (unit < 0xc2 || unit > 0xc5)))
        return 0;
    if ((unit == 0xaa && trait("no_op_sources")) ||
        (attr->config && attr->config == trait("filtered")))
        return 0;
    if (attr->config == 0x20000038f || attr->config == 0x20000048f)
        return trait(attr->config == 0x20000038f ? "dsb" : "mite") / 4;
    if (attr->config == 0x879 || attr->config == 0x2aa)
        return trait("dsb");
    if (attr->config == 0x479 || attr->config == 0x1aa)
        return trait("mite");
    if (unit == 0xa8 || attr->config == 0x4aa)
        return 0; /* firmware has switched the loop buffer off */
    return attr->freq ? 1000 : attr->sample_period / 1000;
}

static void log_request(const struct perf_event_attr *attr, int cpu, int leader, int error)
{
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s/requests", getenv("STANDIN_ROOT"));
    FILE *log = fopen(path, "ae");
    fprintf(log,
            "{\"type\": %u, \"config\": %llu, \"precise\": %d, \"stack\": %d, \"cpu\": %d, "
            "\"leader\": %lld, \"exclusive\": %d, \"errno\": %d}\n",
            attr->type, attr->config, attr->precise_ip,
            (attr->sample_type & PERF_SAMPLE_BRANCH_STACK) != 0, cpu,
            leader < 0 ? -1 : (long long)events[leader].attr.config, attr->exclusive, error);
    fclose(log);
}

static long open_event(const struct perf_event_attr *attr, pid_t tid, int cpu, int leader,
                       unsigned long flags)
{
    int error = refusal(attr, cpu, leader);
    Event event = {.open = true,
                   .hardware = is_hardware(attr),
                   .attr = *attr,
                   .tid = tid,
                   .cpu = cpu,
                   .leader = leader};
    if (event.hardware)
        log_request(attr, cpu, leader, error);
    if (error) {
        errno = error;
        return -1;
    }
    struct perf_event_attr real = *attr;
    if (event.hardware) {
        event.rate = rate_of(attr);
        real.type = PERF_TYPE_SOFTWARE;
        real.config = event.rate ? PERF_COUNT_SW_CPU_CLOCK : PERF_COUNT_SW_DUMMY;
        real.config1 = real.config2 = real.branch_sample_type = real.precise_ip = 0;
        real.exclude_kernel = 1;
        real.sample_type &= ~(PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_RAW);
        if (!attr->freq && event.rate)
            real.sample_period = attr->sample_period * 1000 / event.rate;
        real.pinned = real.exclusive = 0;
    }
    if (attr->freq && trait("fastest_timer") && attr->sample_freq > trait("fastest_timer"))
        real.sample_freq = trait("fastest_timer");
    int fd = (int)REAL(syscall)(SYS_perf_event_open, &real, tid, cpu, leader, flags);
    if (fd < 0)
        return -1;
    if (fd >= MOST_FDS)
        abort();
    events[fd] = event;
    fds_used = fd < fds_used ? fds_used : fd + 1;
    if (leader >= 0)
        events[leader].members++;
    return fd;
}

long syscall(long sysno, ...)
{
    long word[6];
    va_list rest;
    va_start(rest, sysno);
    for (int i = 0; i < 6; i++)
        word[i] = va_arg(rest, long);
    va_end(rest);
    if (sysno == SYS_perf_event_open)
        return open_event((void *)word[0], (pid_t)word[1], (int)word[2], (int)word[3], word[4]);
    return REAL(syscall)(sysno, word[0], word[1], word[2], word[3], word[4], word[5]);
}

ssize_t read(int fd, void *buf, size_t nbytes)
{
    ssize_t size = REAL(read)(fd, buf, nbytes);
    const Event *event = event_at(fd);
    if (event && event->hardware && size == 2 * sizeof(uint64_t)) {
        uint64_t *count_and_running = buf;
        Turns turns = turns_of(event);
        bool elsewhere = event->cpu < 0 && pmu_of(&event->attr) != pmu_on(sched_getcpu());
        uint64_t had = elsewhere ? 0 : __builtin_popcountll(turns.mask);
        count_and_running[0] = count_and_running[0] * event->rate / 1000 * had / turns.count;
        count_and_running[1] = count_and_running[1] * had / turns.count;
        if (event->attr.pinned && event->cpu >= 0 && trait("evicted"))
            return 0;
    }
    return size;
}

int close(int fd)
{
    if (event_at(fd) && event_at(events[fd].leader))
        events[events[fd].leader].members--;
    if (event_at(fd))
        events[fd] = (Event){0};
    return REAL(close)(fd);
}
