/* Collects the candidates for a stub's caller from a sample in the stub. The study checks them. */
#include "core/profile/reading.h"

static gboolean is_same_caller(gconstpointer left, gconstpointer right)
{
    const CallerSample *a = left, *b = right;
    return location_equal(a, b) && a->stub == b->stub && a->kind == b->kind;
}

GHashTable *caller_samples_new(void)
{
    return g_hash_table_new_full(location_hash, is_same_caller, g_free, NULL);
}

static bool is_in_stub(Location location)
{
    return location.module->stubs && stubs_at(location.module->stubs, location.address);
}

/* The newest branch from outside any stub, if the stack has not run on past the sampled one. */
static bool find_entering_branch(Reading *reading, const RecordedEvent *event, const Sample *sample,
                                 CallerSample *seen)
{
    enum {
        MOST_SKID = 6
    };
    uint64_t type = event->attr.branch_sample_type;
    for (uint64_t i = 0; i < MIN(sample->branch_count, MOST_SKID); i++) {
        struct perf_branch_entry entry = sample_branch(sample, i);
        Location from = reading_locate(reading, sample, entry.from),
                 to = reading_locate(reading, sample, entry.to);
        if (!(type & PERF_SAMPLE_BRANCH_ANY)) {
            /* The LBR's call stack misses tail calls, as the real stack does. */
            Insn call;
            if (!(type & PERF_SAMPLE_BRANCH_CALL_STACK) || !from.module->image ||
                !insn_decode(image_bytes_at(from.module->image, from.address), from.address, &call))
                return false;
            *seen = (CallerSample){{from.module, insn_end(&call)},
                                   seen->stub_module,
                                   seen->stub,
                                   CALLER_FROM_STACK,
                                   0};
            return true;
        }
        if (is_in_stub(to) && !is_in_stub(from)) {
            seen->location = from;
            seen->kind = CALLER_FROM_BRANCH;
            return true;
        }
    }
    return false;
}

static uint64_t first_return_address(const Sample *sample)
{
    bool past_ip = false;
    for (uint64_t i = 0; i < sample->callchain_length; i++) {
        uint64_t address = load_u64(sample->callchain, i);
        if (address >> 63) /* a context marker, or the kernel */
            continue;
        if (past_ip)
            return address;
        past_ip = true;
    }
    return 0;
}

void reading_add_caller(Reading *reading, const RecordedEvent *event, const Sample *sample,
                        Location in_stub, Site site, double time)
{
    CallerSample seen = {
        .stub_module = in_stub.module, .stub = site.stub, .kind = CALLER_FROM_STACK};
    if (!find_entering_branch(reading, event, sample, &seen)) {
        uint64_t address = 0;
        if (site.return_offset >= 0 &&
            (size_t)site.return_offset + 8 <= (size_t)(sample->stack.end - sample->stack.at))
            address = load_u64(sample->stack.at + site.return_offset, 0);
        else if ((address = first_return_address(sample)))
            seen.kind = CALLER_FROM_FRAME;
        seen.location = reading_locate(reading, sample, address);
    }
    if (!seen.location.module->image)
        return;
    CallerSample *known = g_hash_table_lookup(reading->profile->caller_samples, &seen);
    if (!known)
        g_hash_table_add(reading->profile->caller_samples, known = g_memdup2(&seen, sizeof(seen)));
    known->time += time;
}
