/* Which of a file's calls and jumps dispatch, and where each gets its target. */
#pragma once

#include "core/binary/calls/call_operand.h"
#include "core/binary/decode/insn.h"

/* What a file's symbols and relocations say of its calls. The file is read once, and let go. */
typedef struct CallTargets CallTargets;

/* NULL if the file is no ELF image. */
CallTargets *call_targets_new(const char *path);
void call_targets_free(CallTargets *targets);

/*
 * Whether a branch, decoded at its file offset, is indirect, or calls a retpoline thunk or an
 * Objective-C look-up. A look-up's operand is 0, as only its receiver varies. With NULL for
 * `targets` only the instruction is consulted, and a slot at a fixed address is taken for the
 * GOT's.
 */
bool dispatch_operand(const CallTargets *targets, const Insn *branch, Cursor bytes,
                      CallOperand *operand);
