/* Finds the functions whose loops a compiler removed. They take no time, so samples cannot. */
#pragma once

#include "core/profile/module.h"
#include "core/study/idle/loop_fate.h"

typedef struct {
    Location location;
    const char *file; /* with `line`, where the loop is in the source, if that can be told */
    int line;
    const Code *code;
    LoopFate fate;
    bool has_source_loop;
} Suspect;

Suspect suspect_of(Module *module, const Code *code);

/* Appends the likeliest among main and what it calls, the likeliest first. */
void suspects_from_main(Module *module, GArray *suspects);

/* Whether a linkage name, which may be NULL, is that of the function that a harness times. */
bool is_benchmark_name(const char *name);
