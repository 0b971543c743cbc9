/* How many uops an instruction makes, and the other properties that the front end cares about. */
#pragma once

#include "core/binary/decode/insn.h"

/* `insn` already has its kind and target. */
void uops_classify(const ZydisDecodedInstruction *decoded, Insn *insn);
