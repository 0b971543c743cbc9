/* The code that a recording's jitdumps say lay at an address, as of a sample's time. */
#pragma once

#include "core/profile/profile.h"

typedef struct JitSources JitSources;

/* NULL if the recording tells of no jitdump. Each is read when a sample first needs it. */
JitSources *jit_sources_new(Profile *profile, const Recording *recording,
                            const BinarySearch *search);
void jit_sources_free(JitSources *sources);

/*
 * The module that holds the address, which is added to the profile if it is new; or NULL. Code
 * from before `since` is gone.
 */
Module *jit_sources_module_at(JitSources *sources, const Sample *sample, uint64_t address,
                              uint64_t since);

/*
 * Whether it is one of the files that 'perf inject --jit' makes of a dump. They hold code at other
 * offsets in its lines than it ran at, so the dump beside them is read in their place.
 */
bool path_is_injected(const char *path);

/* The key of a process's dump in the header's `jit_dumps`. The caller frees it. */
char *jit_dump_key(uint32_t pid, uint64_t inode);

/*
 * The flags that make runtimes write a jitdump, for messages. .NET 10 cuts its dump short unless it
 * has both of its settings.
 */
#define JITDUMP_FLAGS                                                                              \
    "node --perf-prof; wasmtime --profile=jitdump; DOTNET_PerfMapEnabled=1 "                       \
    "DOTNET_PerfMapStubGranularity=2; or java -agentpath:DIR/libperf-jvmti.so"
