/* What all subcommands share: their description, their exit statuses and their messages. */
#pragma once

#include "core/base/base.h"

enum {
    STATUS_DONE = 0,
    STATUS_CHECK_FAILED = 1,
    STATUS_FAILED = 2,
    /* Around a command of the user's, whose own statuses pass through, as env(1) does it. */
    STATUS_WRAPPER_FAILED = 125,
    STATUS_NOT_RUNNABLE = 126,
    STATUS_NOT_FOUND = 127,
};

typedef struct Command {
    const char *name;
    const char *arguments; /* for the usage line */
    const char *summary;
    const char *examples;
    /* argv[0] is the subcommand. Returns the exit status; main prints `error` if it is set. */
    int (*main)(const struct Command *command, char **argv, GError **error);
} Command;

/*
 * Parses the options of `argv` into the NULL-terminated list of tables, and returns the other
 * words. With `stop_at_word` the first word that is no option ends the options, as "--" always
 * does.
 */
GStrv command_parse(const Command *command, char **argv, const GOptionEntry *const *tables,
                    bool stop_at_word, GError **error);

/* Parses an option's value, if the option was given. Non-numbers and values out of range fail. */
bool command_number(const char *option, const char *text, double lowest, double highest,
                    double *value, GError **error);

/* One line on standard error. Users' text in it stays text. */
void command_note(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* The words that uopscope was started with. */
char **command_line(void);
void command_set_line(char **argv);
