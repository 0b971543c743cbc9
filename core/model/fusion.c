/*
 * Which pairs fuse. D is documented, M is measured by others, and U is uncertain.
 *
 * Intel's large cores fuse a branch with test and and; with cmp, add and sub except on sign, parity
 * or overflow; and with inc and dec except also on carry (M). Nothing fuses if it writes memory, is
 * RIP-relative, has both memory and an immediate, or if the branch starts a line. A test compares
 * 352 pairs with GNU as, which differs only in also taking add to memory for a pair.
 *
 * Ice Lake is sometimes said not to fuse inc, dec or a memory operand. But timed among nops on Ice
 * Lake-SP, each such pair takes 1.09 slots, as cmp does, against 2.07 for pairs that test the sign.
 *
 * Zen fuses cmp and test (D), and from Zen 3 simple ALU operations (U). Zen 4 also pairs nops (M),
 * and Zen 5 a mov with an ALU operation (D M).
 */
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
