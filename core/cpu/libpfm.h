/* Event names to codes, through libpfm4, whose own perf_event_attr must not meet the kernel's. */
#pragma once

#include "core/cpu/cpu.h"

typedef struct {
    uint32_t type;
    uint64_t config, config1, config2;
    uint64_t period; /* 0 unless the name asks for one */
    unsigned precise;
    bool from_libpfm;
    bool is_for_efficiency_cores; /* its code means something else on a performance core */
    bool suits_any_core;          /* a raw code or a generic event, not one of a model's table */
} Encoding;

/* A raw event of any model, present or not: libpfm4's code if it has one, else the table's. */
Encoding encoding_of(const CpuModel *cpu, const EventCode *event);

/* An event of this machine, in libpfm4's syntax. */
bool encoding_parse(const char *name, Encoding *encoding, GError **error);
