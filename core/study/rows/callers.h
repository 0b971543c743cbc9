/* From a sampled return address or branch to the call site that it proves. Private to core/study.
 */
#pragma once

#include "core/study/rows/rows.h"

typedef struct {
    Location site;
    const Stub *stub; /* the one to charge: for a shared retpoline, the PLT entry that led to it */
    CallerVia via;
    bool inferred;
} Caller;

/* Checks a sampled caller against the code. False unless that really calls the stub. */
bool caller_verify(const CallerSample *seen, Caller *caller);
