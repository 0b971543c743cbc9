/*
 * A cache of decoded instructions. The bytes before an instruction's displacement and immediate
 * decide all but its target and whether its constant is wide. A program has only a few thousand
 * such forms, so Zydis needs to see few of its instructions.
 */
#pragma once

#include "core/binary/decode/insn.h"

/* A signed little-endian field of an instruction. Its size may be 0. */
typedef struct {
    uint8_t at, size;
} InsnField;

typedef enum __attribute__((packed)) {
    TARGET_NONE,
    TARGET_RELATIVE,
    TARGET_ABSOLUTE
} TargetKind;

typedef struct {
    Insn insn; /* without its address, target and wide_constant */
    TargetKind target_kind;
    InsnField target;
    InsnField constant; /* its size is 0 if no value would make it wide */
} InsnForm;

/* The known form that `bytes` start with, or NULL. The instruction may run past them. */
const InsnForm *form_find(Cursor bytes);

/* Remembers the form that these leading bytes decide, if there is room. Both are thread-safe. */
void form_remember(Cursor leading, const InsnForm *form);
