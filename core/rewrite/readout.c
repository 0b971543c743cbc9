#include "core/rewrite/readout.h"

#include "core/recording/shared_file.h"

void readout_runs(const Instrumentation *copy, const uint8_t *shared, GArray *runs)
{
    for (unsigned i = 0; i < copy->counters->len; i++) {
        const Probe *probe = array_at(copy->counters, Probe, i);
        uint64_t executions = load_u64(shared + SHARED_DATA, i);
        if (executions && !probe->is_edge)
            array_push(
                runs, CountedRun, probe->start, probe->last, executions,
                probe->is_conditional ? MIN(load_u64(shared + SHARED_DATA, i + 1), executions) : 0);
    }
}

const Probe *readout_note(const Instrumentation *copy, int64_t site)
{
    const Probe *note = array_floor(copy->notes, copy->runtime + (uint64_t)site);
    return note && note->site == copy->runtime + (uint64_t)site ? note : NULL;
}

GArray *readout_targets(const Instrumentation *copy, const uint8_t *shared)
{
    GArray *targets = array_new(SeenTarget);
    for (uint64_t i = 0; i < (UINT64_C(1) << copy->table_bits) + TARGET_PROBES; i++) {
        const uint8_t *slot = shared + copy->table_offset + i * TARGET_SLOT_BYTES;
        uint64_t key = load_u64(slot, 0), count = load_u64(slot, 1), site = load_u64(slot, 2);
        const Probe *note = count ? readout_note(copy, (int64_t)site) : NULL;
        if (note)
            array_push(targets, SeenTarget, note->start, count,
                       key - site * TARGET_FACTOR + copy->runtime);
    }
    return targets;
}

bool readout_dropped_targets(const uint8_t *shared)
{
    return load_u64(shared + SHARED_DROPPED, 0) != 0;
}

GArray *readout_processes(const Instrumentation *copy, const uint8_t *shared)
{
    GArray *processes = array_new(SeenProcess);
    uint32_t count = (uint32_t)load_u64(shared + SHARED_PROCESSES, 0);
    for (size_t i = 0; i < MIN(count, MOST_BASES); i++)
        array_push(processes, SeenProcess, (uint32_t)load_u64(shared + SHARED_BASES, 2 * i),
                   load_u64(shared + SHARED_BASES, 2 * i + 1) - copy->runtime);
    return processes;
}
