/* Macro-fusion: which neighbours a CPU treats as one operation. */
#pragma once

#include "core/binary/decode/insn.h"
#include "core/cpu/cpu.h"

/* Whether `branch` fuses with `first` when it directly follows it within a line. */
bool fusion_pairs(const CpuModel *cpu, const Insn *first, const Insn *branch);

/* Whether any CPU fuses the two. No pad ever goes between such a pair. */
static inline bool fusion_possible(const Insn *first, const Insn *branch)
{
    return first->fusion != FUSES_NEVER && branch->condition != CONDITION_NONE &&
           branch->kind == INSN_CONDITIONAL;
}
