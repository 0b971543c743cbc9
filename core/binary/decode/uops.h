/* What an instruction costs the front end: its uops, its fusion class and its uop cache slots. */
#pragma once

#include "core/binary/decode/forms.h"

/* The form's kind and target must be set already. */
void uops_classify(const ZydisDecodedInstruction *decoded, InsnForm *form);

/* Whether this value of a form's constant, of `size` bytes, takes a second uop cache slot. */
bool uops_is_wide(const Insn *insn, int64_t constant, unsigned size);
