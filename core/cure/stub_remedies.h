/* What to call each kind of stub, what removes it, and what that risks. */
#pragma once

#include "core/cure/cure.h"

typedef struct {
    const char *name; /* no two remedies share one */
    CureKind kind;
    BuildFlags flags; /* of the ways that `fix` offers, the one that `try --build` times; or 0 */
    double most_won;  /* the most of the stub's own time that it saves (docs/calls.md) */
    const char *fix, *risk;
} StubRemedy;

const StubRemedy *stub_remedy(const Stub *stub);

/* The remedy for a library's calls to its own `callee`, by name. The caller frees it. */
char *own_function_fix(const char *callee);

const char *stub_kind_name(StubKind kind);
