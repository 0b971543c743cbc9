/*
 * A counter in every run, where the flags are dead if there is such a place.
 *
 * Elsewhere it saves them below the red zone. Increments are locked if the original had threads or
 * several processes. The counters lie in a shared file, so they survive a crash or SIGKILL, and
 * follow fork and exec.
 */
#include "core/binary/elf/relocations.h"
#include "core/rewrite/passes/probes.h"
#include "core/rewrite/runtime.h"

enum {
    SAVED_DEPTH = RED_ZONE + 8
};

typedef struct {
    bool *flags_live;
    IrInsn increment;
    bool owes_counter; /* the present run has yet to pass a place where the flags are dead */
} Counting;

/* lahf and seto keep the flags in rax, which is far quicker than pushf and popf. */
static void add_increment(const ProbePoint *point, const Counting *counting)
{
    const Operand rax = operand_register(ZYDIS_REGISTER_RAX),
                  al = operand_register(ZYDIS_REGISTER_AL),
                  top = operand_memory(ZYDIS_REGISTER_RSP, 0);
    IrInsn increment =
        ir_aimed(counting->increment, TARGET_COUNTER, point->function->counters->len - 1);
    if (!counting->flags_live[point->index] || probe_may_lack_stack(point)) {
        probe_add(point, increment, 0);
        return;
    }
    const IrInsn guarded[] = {IR_INSN(MOV, top, rax),
                              IR_INSN(LAHF, {0}),
                              IR_INSN(SETO, al),
                              increment,
                              IR_INSN(ADD, al, operand_immediate(INT8_MAX)),
                              IR_INSN(SAHF, {0}),
                              IR_INSN(MOV, rax, top)};
    probe_move_stack(point, 0, SAVED_DEPTH);
    for (size_t i = 0; i < G_N_ELEMENTS(guarded); i++)
        probe_add(point, guarded[i], SAVED_DEPTH);
    probe_move_stack(point, SAVED_DEPTH, 0);
}

static void note_target(const ProbePoint *point)
{
    const Code *code = point->function->code;
    const Insn *insn = code_insn(code, point->index);
    const Relocation *slot =
        insn->relative_at ? image_relocation_at(code->image, insn->target) : NULL;
    if ((slot && stub_is_got_slot(slot)) || !probe_push_target(point))
        return;
    probe_call(point, runtime_note_target, RED_ZONE + 8,
               &(Probe){.start = insn->address, .last = insn->address});
    probe_move_stack(point, RED_ZONE, 0);
}

static void count_before(const ProbePoint *point, void *context)
{
    Counting *counting = context;
    const bool *live = counting->flags_live + point->index;
    bool is_due = counting->owes_counter && !*live;
    if (point->starts_run) {
        g_array_append_val(point->function->counters, point->run);
        counting->owes_counter = true;
        is_due = !*live || !memchr(live, false, point->run_last + 1 - point->index);
    }
    if (is_due) {
        add_increment(point, counting);
        counting->owes_counter = false;
    }
    if (insn_is_indirect(code_insn(point->function->code, point->index)))
        note_target(point);
}

/* Returns a new block on the way from a conditional jump to the instruction after it. */
static unsigned count_falling_through(IrFunction *function, IrBlock *block,
                                      const Counting *counting)
{
    unsigned number = ir_add_block(function, block->last);
    IrBlock *edge = ir_block(function, number);
    edge->next = block->next;
    block->next.target = ir_to_block(number);
    array_push(function->counters, Probe, .is_edge = true);
    add_increment(&(ProbePoint){.function = function, .block = edge, .index = block->last + 1},
                  counting);
    return number;
}

Obstacle pass_count(IrFunction *function, const Survey *survey, const void *argument)
{
    g_autofree bool *flags_live = flags_liveness(survey, function->code);
    Counting counting = {
        flags_live,
        IR_PREFIXED(*(const bool *)argument ? ZYDIS_ATTRIB_HAS_LOCK : 0, INC, operand_at_target()),
        false};
    IrPart *part = ir_part(function, 0);
    g_autoptr(GArray) order = part->blocks;
    part->blocks = array_new(unsigned);
    array_each (unsigned, number, order) {
        IrBlock *block = ir_block(function, *number);
        probe_block(function, block, count_before, &counting);
        g_array_append_val(part->blocks, *number);
        /* A fall-through needs its own counter only if jumps lead to the next run too. */
        if (code_insn(function->code, block->last)->kind == INSN_CONDITIONAL &&
            function->is_entered[block->last + 1])
            array_push(part->blocks, unsigned, count_falling_through(function, block, &counting));
    }
    return NO_OBSTACLE;
}
