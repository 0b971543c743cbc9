/* The model of the uop cache, the legacy decoders and the loop buffer (docs/model.md). */
#pragma once

#include "core/model/layout.h"

/* Fills in how this CPU would cache and deliver the placed instructions. */
void frontend_model(Layout *layout, const CpuModel *cpu);

/* Whether a window still overflows if an instruction belongs where its last byte lies. */
bool frontend_overflows_either_way(const Layout *layout, const CacheWindow *window);

/* Weighted uops by where they come from. */
typedef struct {
    double dsb, mite, lsd, ms;
} UopSources;

void frontend_add_sources(const Placed *placed, UopSources *sources);
