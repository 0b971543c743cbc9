/* The one way in which a command writes a file: checked before the work, and replaced whole. */
#pragma once

#include "core/profile/profile.h"

typedef enum {
    CONTENT_RESULT, /* a report, a trial or an export, which may also go to a pipe or a device */
    CONTENT_RECORDING,
    CONTENT_BINARY,
} Content;

typedef struct {
    const char *option, *path; /* without a path, nothing is to be written */
    Content content;
    bool is_default; /* the user did not choose the name, so a glob may have put it in a command */
} Destination;

/*
 * These name files that no destination may replace, under any name, and fail if one that is
 * claimed already would. Each takes NULL.
 */
bool destination_spare(const char *path, GError **error);
bool destination_spare_each(char *const *paths, GError **error);
bool destination_spare_command(char *const *words, GError **error); /* and its arguments */
bool destination_spare_mapped(const Profile *profile, GError **error);

/* Fails unless it can be written, at no cost to an input or another claim. Touches nothing. */
bool destination_claim(Destination destination, GError **error);

/* The file that is written, past any symbolic links. The caller frees the path. */
char *destination_target(Destination destination);

/* Where an earlier file of this name is kept. */
bool destination_claim_old(Destination destination, GError **error);

/* Each checks again, since the work may have made a file of that name, or read it as source. */
bool destination_write(Destination destination, const GString *bytes, GError **error);

/* Copies the file at `source`, and gives it the mode and extended attributes of the one at `model`.
 */
bool destination_write_like(Destination destination, const char *source, const char *model,
                            GError **error);
