#include "core/binary/decode/detours.h"

enum {
    MOST_STEPS = 48, /* a loop with a longer detour is not tight */
    MOST_BRANCHES = 8
};

int detour_return(const Code *code, const Insn *jump)
{
    const Symbol *other = code->image && !code->image->generated
                              ? image_function_at(code->image, jump->target)
                              : NULL;
    uint64_t paths[MOST_BRANCHES] = {jump->target};
    unsigned count = other && other->start != code->start, steps = 0;
    for (unsigned path = 0; path < count; path++) {
        Insn insn;
        for (uint64_t at = paths[path];
             at < other->end && steps++ < MOST_STEPS &&
             insn_decode(image_bytes_at(code->image, at), at, &insn) && !insn.releases_frame;
             at = insn_end(&insn)) {
            bool is_jump = insn.kind == INSN_CONDITIONAL || insn.kind == INSN_JUMP;
            int index = is_jump ? code_index_at(code, insn.target) : -1;
            /* Two functions that jump to each other's entries are calling each other. */
            if (index > 0 || (index == 0 && jump->target != other->start))
                return index;
            if (is_jump && count < MOST_BRANCHES && insn.target >= other->start)
                paths[count++] = insn.target;
            if (!insn_falls_through(&insn) || insn_is_call(&insn))
                break;
        }
    }
    return -1;
}
