#include "core/ir/relax.h"

static void assign_offsets(const Relaxation *run, unsigned from)
{
    uint32_t offset = from ? run->offsets[from - 1] + run->lengths[from - 1] : 0;
    const Relaxation own = *run; /* a stored offset might alias the count */
    for (unsigned i = from; i < own.count; i++) {
        offset += own.pads ? own.pads[i] : 0;
        own.offsets[i] = offset;
        offset += own.lengths[i];
    }
    run->offsets[run->count] = offset;
}

bool relax_jumps(const Relaxation *run, unsigned *first_grown)
{
    for (unsigned from = 0; from != UINT_MAX;) {
        assign_offsets(run, from);
        from = UINT_MAX;
        for (const ShortJump *jump = run->jumps; jump < run->jumps + run->jump_count; jump++) {
            int64_t distance = (int64_t)run->offsets[jump->target] + jump->skips_lock -
                               run->offsets[jump->at] - jump->length;
            if (run->lengths[jump->at] != jump->length || distance == (int8_t)distance)
                continue;
            if (!jump->long_length)
                return false;
            run->lengths[jump->at] = jump->long_length;
            from = MIN(from, jump->at);
        }
        *first_grown = MIN(*first_grown, from);
    }
    return true;
}

unsigned insn_grown_length(const Insn *insn)
{
    if (insn->kind == INSN_JUMP)
        return insn->length + 3U;
    return insn->condition == CONDITION_NONE ? 0 : insn->length + 4U;
}
