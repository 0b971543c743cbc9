/*
 * The stand-in kernel's rings. The profiler maps a copy of each real one, into which records move
 * whenever it polls or stops an event, with the branch stacks and IBS data that hardware would add.
 */

#include "standin.h"

#include <dlfcn.h>
#include <errno.h>
#include <poll.h>
#include <stdarg.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    PAGE = 4096,
    STACK_DEPTH = 16,
    LOOP_TRIPS = 4
};

typedef struct {
    struct perf_event_header header;
    uint64_t id, ip, task, time;
    uint64_t more[256];
} Sample;

typedef union {
    Sample sample;
    uint8_t bytes[1 << 16];
} Record;

void *mmap(void *addr, size_t len, int prot, int flags, int fd, off_t offset)
{
    /* Not through dlsym, which a sanitizer that is starting up cannot bear. */
    Event *event = event_at(fd);
    if (event && trait("locked_bytes") && len > trait("locked_bytes")) {
        errno = EPERM;
        return MAP_FAILED;
    }
    void *real = mmap64(addr, len, prot, flags, fd, offset);
    if (!event || event->attr.type == PERF_TYPE_BREAKPOINT || real == MAP_FAILED)
        return real;
    event->ring = real;
    event->ring_size = len - PAGE;
    event->shown = mmap64(NULL, len, prot, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return event->shown;
}

/* The history of `nested` in tests/workloads/counted.c, newest first. */
static void add_branch_stack(Sample *sample)
{
    struct perf_branch_entry stack[STACK_DEPTH];
    for (int i = 0; i < STACK_DEPTH; i++) {
        bool outer = i % LOOP_TRIPS == 0;
        stack[i] =
            (struct perf_branch_entry){.from = label(outer ? "outer_branch" : "inner_branch"),
                                       .to = label(outer ? "outer_top" : "inner_top"),
                                       .predicted = !trait("brs"),
                                       .cycles = trait("amd") ? 0 : 2};
    }
    sample->more[0] = STACK_DEPTH;
    memcpy(sample->more + 1, stack, sizeof(stack));
    sample->header.size += sizeof(uint64_t) + sizeof(stack);
}

/* The size, the capabilities, IC_FETCH_CTL, and the linear and physical addresses. */
static void add_ibs_fetch(Sample *sample)
{
    static unsigned fetches;
    bool missed = misses_op_cache(sample->ip);
    if (++fetches % 4 == 0 && !trait("ibs_filter")) {
        sample->header.misc = PERF_RECORD_MISC_KERNEL;
        sample->ip = 0xffffffff81000000;
    }
    sample->more[0] = 28 | UINT64_C(0xbff) << 32;
    sample->more[1] = UINT64_C(3) << 49 | (uint64_t)missed << 60;
    sample->more[2] = sample->ip;
    sample->more[3] = 0;
    sample->header.size += 4 * sizeof(uint64_t);
}

/* False if the hardware would have taken no sample there. */
static bool embellish(Sample *sample)
{
    for (Event *event = events; event < events + fds_used; event++) {
        if (!event->open || event->id != sample->id)
            continue;
        Turns turns = turns_of(event);
        if (!(turns.mask >> event->overflows++ % turns.count & 1) ||
            (event->hardware && !happens_at(&event->attr, &sample->ip)))
            return false;
        if (event->attr.sample_type & PERF_SAMPLE_BRANCH_STACK)
            add_branch_stack(sample);
        if (event->attr.type == IBS_TYPE)
            add_ibs_fetch(sample);
        break;
    }
    return true;
}

static void deliver(const Event *event)
{
    static Record record;
    struct perf_event_mmap_page *ring = event->ring, *shown = event->shown;
    uint8_t *from = (uint8_t *)ring + PAGE, *to = (uint8_t *)shown + PAGE;
    size_t size = event->ring_size;
    uint64_t head = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE), tail = ring->data_tail;
    while (tail < head) {
        size_t length = ((struct perf_event_header *)(from + tail % size))->size;
        for (size_t i = 0; i < length; i++)
            record.bytes[i] = from[(tail + i) % size];
        if (record.sample.header.type == PERF_RECORD_COMM)
            note_exec();
        if (record.sample.header.type == PERF_RECORD_MMAP2) /* its start and its file offset */
            note_mapping(record.sample.ip, record.sample.time);
        if (record.sample.header.type == PERF_RECORD_SAMPLE && !embellish(&record.sample)) {
            tail += length;
            continue;
        }
        if (shown->data_head + record.sample.header.size - shown->data_tail > size)
            break;
        for (size_t i = 0; i < record.sample.header.size; i++)
            to[shown->data_head++ % size] = record.bytes[i];
        tail += length;
    }
    __atomic_store_n(&ring->data_tail, tail, __ATOMIC_RELEASE);
}

static void deliver_all(void)
{
    for (const Event *event = events; event < events + fds_used; event++)
        if (event->ring)
            deliver(event);
}

int ppoll(struct pollfd *fds, nfds_t nfds, const struct timespec *timeout, const sigset_t *ss)
{
    int ready = REAL(ppoll)(fds, nfds, timeout, ss);
    deliver_all();
    return ready;
}

int ioctl(int fd, unsigned long request, ...)
{
    va_list rest;
    va_start(rest, request);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    int status = REAL(ioctl)(fd, request, argument);
    if (event_at(fd) && request == PERF_EVENT_IOC_ID)
        events[fd].id = *(uint64_t *)argument;
    if (event_at(fd) && request == PERF_EVENT_IOC_DISABLE)
        deliver_all();
    return status;
}
