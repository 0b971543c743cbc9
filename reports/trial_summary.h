/* What `try` found, in words that every format shares. The caller frees each string. */
#pragma once

#include "core/jobs/try/try.h"

char *trials_summary(const TrialReport *result);

/* What a trial changes, and the function or modules that it changes. */
char *trial_layout_phrase(const Trial *trial);
char *trial_function_phrase(const Trial *trial);
char *trial_modules_phrase(const Candidate *layout);

/* A sentence on a trial that is faster. */
char *trial_winner_phrase(const Trial *trial);
