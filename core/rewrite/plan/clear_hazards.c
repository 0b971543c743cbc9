/* Runs the planner on a reordered function, for hazards that fitting it to lines leaves. */
#include "core/cure/planner.h"
#include "core/rewrite/plan/hot_part.h"

/* The least saving, as a share of the module's instructions, that pays for spreading code out. */
static const double LEAST_SAVING = 0.001;

enum {
    MOST_INSNS = 20000,
    SCRATCH_ADDRESS = 1 << 20
};

/* The hot part as the planner takes it: one instruction for each of the listing's. */
static Code *code_of_listing(const HotPart *part, uint64_t start, GByteArray *bytes)
{
    GArray *insns = array_new(Insn);
    array_each (ListedInsn, listed, part->listing) {
        Insn insn = ir_describe(part->function, &listed->insn, start + listed->offset);
        if (listed->is_near)
            insn.target = start + part->places[listed->insn.target.value].offset +
                          listed->insn.target.skips_lock;
        g_array_append_val(insns, insn);
        g_byte_array_append(bytes, listed->insn.bytes, listed->insn.length);
    }
    return code_of_insns(insns, cursor_over(bytes->data, bytes->len));
}

static InsnHeat *heat_of(const HotPart *part, const Code *code)
{
    g_autoptr(GArray) observed = array_new(Observation);
    array_each (ListedFlow, flow, part->flow)
        array_push(observed, Observation, flow->executions / part->module_instructions, 0,
                   flow->taken_rate, flow->executions, 0);
    return heat_estimate(code, array_at(observed, Observation, 0));
}

/*
 * The original's instruction before which a pad goes; -1 in a clone, or before an added jump. At a
 * block's start that is its label, which may belong to a dropped nop or to empty blocks before it.
 */
static int pad_origin(const HotPart *part, const ListedInsn *listed)
{
    const IrFunction *function = part->function;
    array_each (unsigned, number, ir_part(function, 0)->blocks)
        if (part->places[*number].offset == listed->offset && ir_block(function, *number)->is_label)
            return (int)ir_block(function, *number)->first;
    bool is_added_jump =
        listed->edge && !insn_is_branch(code_insn(function->code, listed->insn.origin));
    return is_added_jump || !ir_block(function, listed->block)->is_label ? -1
                                                                         : (int)listed->insn.origin;
}

static void add_pad(GArray *pads, uint64_t address, unsigned bytes)
{
    unsigned place = array_count_up_to(pads, address);
    Pad *known = place ? array_at(pads, Pad, place - 1) : NULL;
    Pad added = {address, .bytes = bytes};
    if (known && known->address == address)
        known->bytes += bytes;
    else
        g_array_insert_val(pads, place, added);
}

void hot_part_clear_hazards(HotPart *part, const GPtrArray *cpus, FunctionOrder *order)
{
    hot_part_list(part);
    if (!part->listing->len || part->listing->len > MOST_INSNS)
        return;
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    g_autoptr(Code) code = code_of_listing(part, SCRATCH_ADDRESS + (unsigned)order->offset, bytes);
    g_autofree InsnHeat *heat = heat_of(part, code);
    g_autoptr(GArray) remaining = array_new(Hazard);
    g_autoptr(Cure) plan =
        plan_function(&(Problem){code, heat, cpus, NULL}, NULL, remaining, &(double){0});
    if (!plan || plan->saving < LEAST_SAVING || !function_order_may_start_at(order, plan->offset))
        return;
    order->offset = (int)plan->offset;
    array_each (Pad, pad, plan->pads) {
        int origin = pad_origin(
            part, array_at(part->listing, ListedInsn, code_index_at(code, pad->address)));
        if (origin >= 0)
            add_pad(order->pads, code_insn(part->function->code, (unsigned)origin)->address,
                    pad->bytes);
    }
}
