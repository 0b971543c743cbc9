/* What is left of work that a compiler may have removed, read from the instructions. */
#pragma once

#include "core/code/code.h"

typedef enum {
    REMAINS_LOOP, /* one that does something */
    REMAINS_EMPTY_LOOP,
    REMAINS_NO_LOOP, /* and the code does not show why */
    REMAINS_CLOSED_FORM,
    REMAINS_CONSTANT,
    REMAINS_DELETED,
} Remains;

const char *remains_name(Remains remains);

/* Whether a loop does nothing but step one counter and test it. */
bool loop_is_empty(const Code *code, int loop);

/* REMAINS_EMPTY_LOOP if all its loops are empty. */
Remains remains_of(const Code *code);
