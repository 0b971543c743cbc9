/* What must hold before a jump may read a table other than the program's. */
#pragma once

#include "core/binary/decode/registers.h"
#include "core/rewrite/survey/survey.h"

/* The instructions from the load of an entry to the jump. */
typedef struct {
    const JumpTable *table;
    InsnDetail load;
    ZydisRegister base, index; /* the first is none for an absolute address */
    unsigned add;              /* the instruction that adds the base to an offset */
    RegisterSet changed;       /* they hold the entry, or the label, when the jump is made */
} Dispatch;

/* False unless the table is constant, and the entry serves for nothing but the jump. */
bool dispatch_match(const Survey *survey, const Code *code, const RegisterUse *uses,
                    const RegisterSet *live, Dispatch *dispatch);

/* The entries of a table of pointers, with those at its end that lead out of the function. */
unsigned dispatch_count_pointers(const Survey *survey, const Code *code, const JumpTable *table);

/* By instruction: whether the base may hold anything but the table. The caller frees it. */
bool *dispatch_doubt_base(const Survey *survey, const Code *code, const RegisterUse *uses,
                          const Dispatch *dispatch);
