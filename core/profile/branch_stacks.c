/*
 * A branch stack lists taken branches. The code between one's target and the next one ran straight
 * through, so the conditional branches there were not taken.
 */
#include "core/profile/branches.h"
#include "core/profile/reading.h"
#include "core/profile/runs.h"

enum {
    LONGEST_RUN = 16384
};

typedef struct {
    Location start;
    uint64_t end, count;
} StackRun;

static gboolean run_equal(gconstpointer a, gconstpointer b)
{
    return location_equal(a, b) && ((const StackRun *)a)->end == ((const StackRun *)b)->end;
}

static void add_run(Reading *reading, Location start, Location end)
{
    if (start.module != end.module || !start.module->image ||
        end.address - start.address > LONGEST_RUN)
        return;
    if (!reading->runs)
        reading->runs = g_hash_table_new_full(location_hash, run_equal, g_free, NULL);
    StackRun wanted = {start, end.address, 0}, *run = g_hash_table_lookup(reading->runs, &wanted);
    if (!run)
        g_hash_table_add(reading->runs, run = g_memdup2(&wanted, sizeof(wanted)));
    run->count++;
}

/* AMD also records branches on a path that was then abandoned. */
static bool is_real(struct perf_branch_entry entry)
{
    enum {
        SPECULATION_SHIFT = 24,
        WRONG_PATH = 1
    };
    return entry.from && entry.to &&
           (load_u64((const uint8_t *)&entry, 2) >> SPECULATION_SHIFT & 3) != WRONG_PATH;
}

/*
 * Each entry holds the cycles since the one before. Their sum back to the same branch is one
 * iteration.
 */
static void add_iteration(BranchSite *branch, const Sample *sample, uint64_t index)
{
    struct perf_branch_entry latch = sample_branch(sample, index);
    uint64_t cycles = latch.cycles;
    while (latch.to <= latch.from && cycles && ++index < sample->branch_count) {
        struct perf_branch_entry earlier = sample_branch(sample, index);
        if (earlier.from == latch.from) {
            branch->iteration_cycles += cycles;
            branch->iterations++;
            return;
        }
        /* An enclosing loop's branch, or an interrupt, means that the loop was left in between. */
        if (!earlier.cycles || earlier.from >> 63 ||
            (earlier.from > latch.from && earlier.to <= latch.to &&
             earlier.from - earlier.to < LONGEST_RUN))
            return;
        cycles += earlier.cycles;
    }
}

void reading_add_branch_stack(Reading *reading, const RecordedEvent *event, const Sample *sample)
{
    bool unfiltered = event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_ANY;
    BranchSite *newer = NULL; /* counted once the run that led to it is known */
    struct perf_branch_entry newer_entry = {0};
    Location newer_from = {0};
    for (uint64_t i = 0; i < sample->branch_count; i++) {
        struct perf_branch_entry entry = sample_branch(sample, i);
        if (!is_real(entry))
            continue;
        Location from = reading_locate(reading, sample, entry.from),
                 to = reading_locate(reading, sample, entry.to);
        BranchSite *branch = from.module->kind < MODULE_KERNEL ? branch_site(from) : NULL;
        /*
         * The oldest entry is not counted: the code before it is unknown, so it would bias rates to
         * taken.
         */
        BranchSite *counted = unfiltered ? newer : branch;
        if (counted) {
            counted->taken++;
            struct perf_branch_entry own = unfiltered ? newer_entry : entry;
            counted->mispredicted += own.mispred;
            counted->mispredicted_known |= own.mispred || own.predicted; /* BRS sets neither */
            counted->not_taken_known = unfiltered && counted->insn.length;
        }
        if (unfiltered && newer)
            add_run(reading, to, newer_from);
        if (branch && unfiltered)
            add_iteration(branch, sample, i);
        if (branch && branch->dispatch)
            dispatch_add_target(branch->dispatch, to, 1);
        newer = branch;
        newer_entry = entry;
        newer_from = from;
    }
}

/*
 * Walks a straight run, to count its branches or only to check it. A run that passes an
 * unconditional jump is stale, as after an interrupt.
 */
static bool walk_run(const StackRun *run, bool count)
{
    Location at = run->start;
    for (Insn insn; at.address < run->end; at.address += insn.length) {
        if (!insn_decode(image_bytes_at(at.module->image, at.address), at.address, &insn) ||
            insn.kind > INSN_CONDITIONAL)
            return false;
        if (count && insn.kind == INSN_CONDITIONAL) {
            BranchSite *branch = branch_site(at);
            branch->not_taken += run->count;
            branch->not_taken_known = true;
        }
    }
    return at.address == run->end;
}

void reading_count_not_taken(Reading *reading)
{
    if (!reading->runs)
        return;
    table_each (StackRun, run, reading->runs)
        if (walk_run(run, false) && walk_run(run, true))
            array_push(run->start.module->runs, Run, run->start.address, run->end, run->count);
    g_clear_pointer(&reading->runs, g_hash_table_unref);
}
