/* Finds a function's loops from its blocks and edges. Private to core/code. */
#pragma once

#include "core/code/code.h"

void loops_find(Code *code);
