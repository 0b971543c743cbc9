/* Text from users and their binaries, made safe to show. */
#pragma once

#include "core/base/base.h"

/* Valid UTF-8 that cannot steer a terminal: other bytes and control characters appear as \xNN. */
char *text_printable(const char *text);

/* The words as a shell would need them typed. */
char *text_shell_words(char *const *words);

/* With a capital and a full stop. */
char *text_sentence(const char *clause);

/* The part of a path after its last slash. */
const char *text_basename(const char *path);

/* Cuts off the next line, which LF, CRLF or CR ends, as for a compiler. NULL at the end. */
char *text_next_line(char **rest);

/* By a regular expression over bytes. False for NULL. */
bool text_matches(const char *pattern, const char *text);
