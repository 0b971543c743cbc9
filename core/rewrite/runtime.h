/* The code that an instrumented copy carries, from runtime.S. */
#pragma once

#include "core/rewrite/sweep_state.h"

#include <stdint.h>

/* Opens the runtime. Sites and targets are counted from there. */
typedef struct {
    uint64_t shared_size, counter_count, table_offset, table_shift, step_module;
    uint64_t labels_offset, labels_shift;
    uint64_t sites_offset, slice_cycles, has_threads;
    uint64_t description_offset, description_size, own_code_size; /* 0 unless it is deployed */
    uint8_t timer[TIMER_ATTRIBUTE_BYTES];                         /* a perf_event_attr */
    char shared_path[1024];
} RuntimeSettings;

/* A slot in the table of labels, which is hashed by `label` and ends in an empty slot. */
typedef struct {
    int32_t label, way_in;
} RuntimeLabel;

extern const uint8_t runtime_start[], runtime_end[];

/* Its routines, which keep all registers and flags; and the prefix of the target's increment. */
extern const uint8_t runtime_attach[], runtime_note_target[], runtime_note_step[],
    runtime_note_class[], runtime_translate[], runtime_lock[];

/* The first changes the flags, and the second whatever a call may. */
extern const uint8_t runtime_tick[], runtime_drop_handler[];

/* Offsets, up to a 0, of the ends of the instructions whose last four bytes must lead to the shared
 * file. */
extern const uint32_t runtime_shared_uses[];

/* From each offset on, up to one of 0: how many bytes lie below the routine's return address. */
typedef struct {
    uint16_t offset, bytes;
} RuntimeDepth;

extern const RuntimeDepth runtime_depths[];
