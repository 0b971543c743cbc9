/* Cures as the trial file keeps them. That file is try's JSON. */
#pragma once

#include "core/base/json.h"
#include "core/cure/cure.h"

enum {
    TRIAL_FORMAT = 2 /* format 1 had no layouts or builds, and is still read */
};

/* The keys of a trial that describe its cure. Its source must have been read. */
json_t *trial_file_entry(const Cure *cure);

/* The winning Cure for each function: one that source can give if there is one. */
GPtrArray *trial_file_read_winners(const char *path, GError **error);

/* The flags and changes to source that were advised, and that no copy could time. */
GPtrArray *trial_file_read_untimed(const char *path, GError **error);

/* The keys `code_digest` and `order`, by which `apply` can write the cure again. */
json_t *trial_file_rewriting(const Cure *cure);

/* The cures that the trial kept for this binary. Fails if there are none for its very code. */
GPtrArray *trial_file_read_kept(const char *path, Module *binary, GError **error);
