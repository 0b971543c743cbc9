/* What a sample inside a stub holds about the caller. Whether it is true is judged later. */
#include "core/profile/reading.h"

static gboolean clue_equal(gconstpointer left, gconstpointer right)
{
    const CallerClue *a = left, *b = right;
    return location_equal(a, b) && a->stub == b->stub && a->kind == b->kind;
}

GHashTable *clues_new(void)
{
    return g_hash_table_new_full(location_hash, clue_equal, g_free, NULL);
}

static bool is_in_stub(Location location)
{
    return location.module->stubs && stubs_at(location.module->stubs, location.address);
}

/* The newest branch from outside any stub, if the stack has not run on past the sampled one. */
static bool find_entering_branch(Reading *reading, const RecordedEvent *event, const Sample *sample,
                                 CallerClue *clue)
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
            /* A stack of calls misses tail calls, as the real stack does. */
            Insn call;
            if (!(type & PERF_SAMPLE_BRANCH_CALL_STACK) || !from.module->image ||
                !insn_decode(image_bytes_at(from.module->image, from.address), from.address, &call))
                return false;
            *clue = (CallerClue){
                {from.module, insn_end(&call)}, clue->stub_module, clue->stub, CLUE_STACK, 0};
            return true;
        }
        if (is_in_stub(to) && !is_in_stub(from)) {
            clue->location = from;
            clue->kind = CLUE_BRANCH;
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

void reading_add_clue(Reading *reading, const RecordedEvent *event, const Sample *sample,
                      Location in_stub, Site site)
{
    CallerClue clue = {.stub_module = in_stub.module, .stub = site.stub, .kind = CLUE_STACK};
    if (!find_entering_branch(reading, event, sample, &clue)) {
        uint64_t address = 0;
        if (site.return_offset >= 0 &&
            (size_t)site.return_offset + 8 <= (size_t)(sample->stack.end - sample->stack.at))
            address = load_u64(sample->stack.at + site.return_offset, 0);
        else if ((address = first_return_address(sample)))
            clue.kind = CLUE_FRAME;
        clue.location = reading_locate(reading, sample, address);
    }
    if (!clue.location.module->image)
        return;
    CallerClue *known = g_hash_table_lookup(reading->profile->clues, &clue);
    if (!known)
        g_hash_table_add(reading->profile->clues, known = g_memdup2(&clue, sizeof(clue)));
    known->samples++;
}
