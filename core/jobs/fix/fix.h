/* `fix`: the changes to source that make layouts permanent. Nothing here writes a file. */
#pragma once

#include "core/jobs/fix/source_file.h"
#include "core/view/view.h"

typedef struct {
    const Cure *cure;
    const SourceFile *file; /* NULL if no patch could be written */
    char *advice;           /* what to do instead or as well; or NULL */
    char *name;             /* as a report spells it */
    GPtrArray *commands;    /* for a layout: ways to get it from the build, each a line; or NULL */
} Change;

typedef struct {
    GPtrArray *cures; /* those that no study owns */
    GPtrArray *files;
    GArray *changes; /* Change */
    GPtrArray *warnings;
    char *check; /* the command that notices a stale layout, or NULL */
} Fix;

/*
 * It has every cure that a report with these options shows. `source_directory` may be NULL. The
 * study must outlive the result.
 */
Fix *fix_from_study(const Study *study, const ViewOptions *options, const char *source_directory);
Fix *fix_from_trial(const char *path, const char *source_directory, GError **error);
void fix_free(Fix *fix);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Fix, fix_free)
