#include "core/recording/readout.h"

#include "core/recording/shared_file.h"

void readout_runs(const ProbeMap *map, const uint8_t *shared, GArray *runs)
{
    for (unsigned i = 0; i < map->counters->len; i++) {
        const Probe *probe = array_at(map->counters, Probe, i);
        uint64_t executions = load_u64(shared + SHARED_DATA, i);
        if (executions && !probe->is_edge)
            array_push(
                runs, CountedRun, probe->start, probe->last, executions,
                probe->is_conditional ? MIN(load_u64(shared + SHARED_DATA, i + 1), executions) : 0);
    }
}

const Probe *readout_note(const ProbeMap *map, int64_t site)
{
    const Probe *note = array_floor(map->notes, map->runtime + (uint64_t)site);
    return note && note->site == map->runtime + (uint64_t)site ? note : NULL;
}

GArray *readout_targets(const ProbeMap *map, const uint8_t *shared)
{
    GArray *targets = array_new(SeenTarget);
    for (uint64_t i = 0; i < (UINT64_C(1) << map->table_bits) + TARGET_PROBES; i++) {
        const uint8_t *slot = shared + map->table_offset + i * TARGET_SLOT_BYTES;
        uint64_t key = load_u64(slot, 0), count = load_u64(slot, 1), site = load_u64(slot, 2);
        const Probe *note = count ? readout_note(map, (int64_t)site) : NULL;
        if (note)
            array_push(targets, SeenTarget, note->start, count,
                       key - site * TARGET_FACTOR + map->runtime);
    }
    return targets;
}

bool readout_dropped_targets(const uint8_t *shared)
{
    return load_u64(shared + SHARED_DROPPED, 0) != 0;
}

GArray *readout_processes(const ProbeMap *map, const uint8_t *shared)
{
    GArray *processes = array_new(SeenProcess);
    uint32_t count = (uint32_t)load_u64(shared + SHARED_PROCESSES, 0);
    for (size_t i = 0; i < MIN(count, MOST_BASES); i++)
        array_push(processes, SeenProcess, (uint32_t)load_u64(shared + SHARED_BASES, 2 * i),
                   load_u64(shared + SHARED_BASES, 2 * i + 1) - map->runtime);
    return processes;
}
