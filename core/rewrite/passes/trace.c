/* Each run notes itself in the path, and each look-up of a method notes its receiver's class. */
#include "core/binary/elf/relocations.h"
#include "core/rewrite/passes/probes.h"
#include "core/rewrite/runtime.h"

static bool calls_lookup(const Survey *survey, const Insn *insn)
{
    const Relocation *slot = insn->kind == INSN_CALL
                                 ? stubs_slot_behind(survey->stubs, insn->target)
                             : insn->kind == INSN_INDIRECT_CALL && insn->relative_at
                                 ? image_relocation_at(survey->image, insn->target)
                                 : NULL;
    return slot && stub_is_lookup_name(slot->symbol);
}

static void trace_before(const ProbePoint *point, void *survey)
{
    if (point->starts_run && !probe_may_lack_stack(point)) {
        probe_move_stack(point, 0, RED_ZONE);
        probe_call(point, runtime_note_step, RED_ZONE, &point->run);
        probe_move_stack(point, RED_ZONE, 0);
    }
    if (calls_lookup(survey, code_insn(point->function->code, point->index)))
        probe_call(point, runtime_note_class, 0, NULL);
}

Obstacle pass_trace(IrFunction *function, const Survey *survey, G_GNUC_UNUSED const void *argument)
{
    array_each (unsigned, number, ir_part(function, 0)->blocks)
        probe_block(function, ir_block(function, *number), trace_before, (void *)survey);
    return NO_OBSTACLE;
}
