/* What the simulator makes of a profile's paths, scaled up to its exact counts. */
#pragma once

#include "core/model/frontend.h"
#include "core/model/simulator.h"
#include "core/profile/profile.h"

/* Totals over all executions of some code. */
typedef struct {
    double instructions;
    UopSources uops;
    double switches; /* from the uop cache to the legacy decoders */
    double misses[STRUCTURES];
} Simulated;

void simulated_add(Simulated *sum, const Simulated *part);

static inline double simulated_uops(const Simulated *simulated)
{
    return simulated->uops.dsb + simulated->uops.mite + simulated->uops.lsd + simulated->uops.ms;
}

typedef struct {
    uint64_t address;
    Simulated simulated;
} SimulatedSite;

typedef struct {
    const CpuModel *cpu;
    GHashTable *sites; /* by Module: SimulatedSite by address, none across a 32-byte window */
    Simulated total;
    double line_use; /* of the bytes that L1i misses bring in, the part that ever runs; or NAN */
    unsigned stretches;
} Simulation;

/* NULL if the profile has no path, or with a warning if its traces missed much of the hot code. */
Simulation *simulation_new(const Profile *profile, const CpuModel *cpu, GPtrArray *warnings);
void simulation_free(Simulation *simulation);

/* NULL if none of the module was simulated. */
GArray *simulation_sites(const Simulation *simulation, const Module *module);

/* Thread-safe. `simulation` may be NULL, and the result is then all zeros. */
Simulated simulation_sum(const Simulation *simulation, const Module *module, uint64_t start,
                         uint64_t end);

const char *structure_name(Structure structure);   /* for scripts: "l1i" */
const char *structure_phrase(Structure structure); /* for people: "L1i" */

/* What its misses cost, at the CPU table's nominal penalties. */
double structure_cycles(const CpuCore *core, const Simulated *simulated, Structure structure);
