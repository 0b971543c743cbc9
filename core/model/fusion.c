#include "core/model/fusion.h"

/* Bit n stands for condition codes 2n and 2n+1, a condition and its negation. */
enum {
    ON_ZERO_OR_LESS = 1 << 2 | 1 << 6 | 1 << 7,
    ON_CARRY = 1 << 1 | 1 << 3,
    ON_ANY = 0xff,
};

static const uint8_t conditions[][FUSES_OR_XOR + 1] = {
    [FUSION_INTEL] = {[FUSES_TEST] = ON_ANY,
                      [FUSES_AND] = ON_ANY,
                      [FUSES_CMP] = ON_ZERO_OR_LESS | ON_CARRY,
                      [FUSES_ADD_SUB] = ON_ZERO_OR_LESS | ON_CARRY,
                      [FUSES_INC_DEC] = ON_ZERO_OR_LESS},
    [FUSION_AMD_COMPARE] = {[FUSES_TEST] = ON_ANY, [FUSES_CMP] = ON_ANY},
    [FUSION_AMD_ALU] = {0, ON_ANY, ON_ANY, ON_ANY, ON_ANY, ON_ANY, ON_ANY},
};

bool fusion_pairs(const CpuModel *cpu, const Insn *first, const Insn *branch)
{
    return fusion_possible(first, branch) &&
           (conditions[cpu->core->fusion][first->fusion] >> branch->condition / 2 & 1);
}
