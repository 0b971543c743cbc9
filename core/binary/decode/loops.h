/* Finds a function's loops from its blocks and edges. Private to core/binary. */
#pragma once

#include "core/binary/decode/code.h"

void loops_find(Code *code);
