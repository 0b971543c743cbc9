/* A study's verdict, in words that every format shares. The caller frees each string. */
#pragma once

#include "core/study/study.h"

char *verdict_reason(const Study *study);
char *verdict_next_step(const Study *study);

/* Whether the reason quotes this warning, so that a report need not repeat it. */
bool verdict_quotes(const Warning *warning);

/* The most that a placement of any swept function could gain. */
char *swept_bound_sentence(Swept swept);
