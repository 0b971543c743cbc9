/* What is left of work that a compiler may have removed, read from the instructions. */
#pragma once

#include "core/binary/decode/code.h"

typedef enum {
    FATE_LOOP, /* one that does something */
    FATE_EMPTY_LOOP,
    FATE_NO_LOOP, /* and the code does not show why */
    FATE_CLOSED_FORM,
    FATE_CONSTANT,
    FATE_DELETED,
} LoopFate;

const char *loop_fate_name(LoopFate fate);

/* Whether a loop does nothing but step one counter and test it. */
bool loop_is_empty(const Code *code, int loop);

/* FATE_EMPTY_LOOP if all its loops are empty. */
LoopFate loop_fate_of(const Code *code);
