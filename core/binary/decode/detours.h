/* Paths that leave a function and come back, as through its .cold part. */
#pragma once

#include "core/binary/decode/code.h"

/* The instruction at which the path from a jump out of the function soon returns, or -1. */
int detour_return(const Code *code, const Insn *jump);
