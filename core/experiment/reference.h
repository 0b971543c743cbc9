/* What the original command does, which every variant of it must do too. */
#pragma once

#include "core/experiment/bench.h"
#include "core/rewrite/rewriter.h"

enum {
    NOT_FLAKY = -2
};

typedef struct {
    Bench *bench;
    Program program;
    Outcome outcome;
    bool varies[OUTPUT_KINDS];
    int flaky_status;    /* a second exit status that the original has given, or NOT_FLAKY */
    GPtrArray *variants; /* every Variant of this command */
    GHashTable *surveys; /* by Module */
} Reference;

/* Runs nothing, so the caller must fill in the outcome. */
void reference_init(Reference *reference, Bench *bench, Program program);

/* Runs the command twice. With `profile`, records the second run into it. */
bool reference_establish(Reference *reference, Bench *bench, Program program, Profile **profile,
                         GError **error);

/* Frees its variants too. Safe on one that is all zeros. */
void reference_clear(Reference *reference);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reference, reference_clear)

/* Why an outcome is not what the original gives, or NULL. May run the original again to be sure. */
char *reference_objection(Reference *reference, const Outcome *outcome);

/*
 * The survey that all copies of a module share. Fails, with the reason, if it cannot be rewritten.
 */
Survey *reference_survey(Reference *reference, Module *module, GError **error);
