/* The figures that a command prints about itself, for --metric. */
#pragma once

#include "core/base/base.h"

typedef struct {
    char *name;
    double value;
    double step; /* of its last printed place; 0 if it was not rounded */
    bool is_cpu_time, has_failed;
    const char *why_missing; /* a clause, if it has no value and did not fail; else NULL */
    bool is_numbered;        /* its label came before, so only its place tells it apart */
} Figure;

/* An array of Figure that owns their names. */
GArray *figures_new(void);

/* Counts how often each label was used. */
GHashTable *labels_new(void);

/* Adds one with no value yet, as "label #2" if `seen` has counted the label. */
Figure *figures_add(GArray *figures, GHashTable *seen, const char *label);

/*
 * Adds a figure for each match: its first group but `name`, or else the whole match. Several are
 * named by that group, or else by the first word of their lines, or as libtest names them. `output`
 * is UTF-8.
 */
void metric_find(const GRegex *pattern, const char *output, GArray *figures);
