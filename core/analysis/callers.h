/* From a clue to the call site that it proves. Private to core/analysis. */
#pragma once

#include "core/analysis/report.h"

typedef struct {
    Location site;
    const Stub *stub; /* the one to charge: for a shared retpoline, the PLT entry that led to it */
    CallerVia via;
    bool inferred;
} Caller;

/* False unless the code bears the clue out. */
bool caller_from_clue(const CallerClue *clue, Caller *caller);
