/*
 * Where events happen. In the loops of `doctor --self-test`, whose addresses come as traits, each
 * happens where it would on a real core. In any other program it happens everywhere alike.
 */

#include "standin.h"

static uint64_t bias;

void note_exec(void)
{
    bias = 0;
}

/* The target's first mapping is of its executable. */
void note_mapping(uint64_t start, uint64_t file_offset)
{
    if (!bias && trait("known_cached"))
        bias = start - file_offset - trait("image_base");
}

uint64_t label(const char *name)
{
    return trait(name) + bias;
}

static bool lies_in(uint64_t address, const char *start, const char *end)
{
    return address >= label(start) && address < label(end);
}

bool misses_op_cache(uint64_t address)
{
    return trait("known_cached")
               ? lies_in(address, "known_decoded", "known_regular")
               : address >= label("outer_top") && address <= label("outer_branch") + 1;
}

bool happens_at(const struct perf_event_attr *attr, uint64_t *address)
{
    /* A precise counter of all branches reports the address of a branch. */
    if (!trait("known_cached") && attr->precise_ip && attr->config == 0x4c4 &&
        trait("inner_branch"))
        *address = label("inner_branch");
    if (!trait("known_cached") || is_cycles(attr) || attr->type == IBS_TYPE)
        return true;
    bool decoded = misses_op_cache(*address) != (trait("swapped") != 0);
    bool regular = lies_in(*address, "known_regular", "known_random");
    bool random = lies_in(*address, "known_random", "known_microcoded");
    switch (attr->config) {
    case 0x879:
    case 0x2aa:
    case 0x20000038f:
        return !decoded;
    case 0x479:
    case 0x1aa:
    case 0x20000048f:
        return decoded;
    case 0x1c6:
        return misses_op_cache(*address);
    case 0x2079:
    case 0x3079:
    case 0x1000000c2:
        return lies_in(*address, "known_microcoded", "known_end");
    default:
        break;
    }
    bool is_mispredict = (attr->config & 0xff) == (trait("amd") ? 0xc3 : 0xc5);
    if (attr->precise_ip)
        *address = trait("skid") ? label(random ? "known_random" : "known_regular")
                                 : label(random ? "known_random_branch" : "inner_branch");
    return random || (regular && !is_mispredict);
}
