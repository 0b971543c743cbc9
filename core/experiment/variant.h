/* A runnable program: the original, or the original with some cures. */
#pragma once

#include "core/cure/cure.h"
#include "core/experiment/reference.h"

/*
 * A command with some of its files replaced by copies. With only `program` set, it is the user's
 * own command, which need only succeed.
 */
typedef struct {
    Program program;
    Reference *reference; /* owns it */
    GPtrArray *cures;     /* Cure, which must outlive it; of any modules */

    bool is_original; /* its stand-ins are plain copies */

    double moved_share; /* of its cured functions' samples, in the new code; or NAN */
    char *refusal;      /* why it cannot be timed, or NULL */
    Module *culprit;    /* whose copy could not be written, or NULL */
    GArray *left;       /* LeftAlone: the functions of that module which the rewriter refused */
} Variant;

/* An array that owns the paths of its copies. */
GArray *stand_ins_new(void);

/* Writes nothing yet. */
Variant *variant_new(Reference *reference, Cure *const *cures, unsigned count);
void variant_free(Variant *variant);

/*
 * The original command, with a plain copy for each module that the variant changes, so that both
 * start alike.
 */
Variant *variant_original_of(const Variant *variant);

/*
 * Writes its files anew. Identical files can run 1 to 2% apart, by the pages that they happen to
 * get, so each pair must draw its own if the interval is to allow for that.
 */
bool variant_freshen(Variant *variant, const Bench *bench, GError **error);

/*
 * Has a new scratch path replace the module, and returns it for the caller to write a copy to.
 * Fails, with the reason, if the module cannot be replaced.
 */
const char *variant_add_copy(Variant *variant, const Module *module, GError **error);
bool variant_check_runnable(const char *copy, GError **error);

/*
 * Writes a copy of each module that has cures, unless that is done, and checks by sampling that
 * they behave and are what runs. Fails only if runs cannot be made; all else sets `refusal`.
 */
bool variant_build(Variant *variant, GError **error);

/* Writes the copies and checks nothing; a failure sets `refusal`. The second removes them. */
void variant_write(Variant *variant);
void variant_discard(Variant *variant);

/*
 * In blame.c. Whether a run ended wrongly through no fault of the variant, and should be made
 * again. May run things to find out, and change the pairing or set `refusal`.
 */
bool variant_is_excused(Variant *variant, Bench *bench, const Outcome *outcome, bool was_paired);

enum {
    MOST_EXCUSES = 10 /* in a row */
};

/*
 * Sets `refusal` if a copy's run differs from the original's. Fails if a user's own command failed.
 */
bool variant_check(Variant *variant, const Bench *bench, const Outcome *outcome, GError **error);
