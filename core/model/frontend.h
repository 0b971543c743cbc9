/* The model of the uop cache, the legacy decoders and the loop buffer (docs/model.md). */
#pragma once

#include "core/model/layout.h"

/* Fills in how this CPU would cache and deliver the placed instructions. */
void frontend_model(Layout *layout, const CpuModel *cpu);

/* Where published sources disagree, the interpretation that the model does not follow. */
typedef enum {
    READING_LAST_BYTE_OWNS,       /* an instruction belongs to the window of its last byte */
    READING_CALLS_LEAVE_WAY_OPEN, /* as do returns */
} OtherReading;

bool frontend_still_overflows(const Layout *layout, const CacheWindow *window,
                              OtherReading reading);

/* Weighted uops by where they come from. */
typedef struct {
    double dsb, mite, lsd, ms;
} UopSources;

void frontend_add_sources(const LayoutInsn *placed, UopSources *sources);
