#include "core/ir/ir.h"

static void block_free(void *block)
{
    g_array_unref(((IrBlock *)block)->insns);
    g_free(block);
}

static void part_clear(void *part)
{
    g_array_unref(((IrPart *)part)->blocks);
}

static void table_clear(void *table)
{
    g_array_unref(((IrTable *)table)->entries);
}

void ir_free(IrFunction *function)
{
    if (!function)
        return;
    g_ptr_array_unref(function->blocks);
    g_free(function->block_of);
    g_free(function->is_entered);
    g_array_unref(function->parts);
    g_array_unref(function->tables);
    g_array_unref(function->counters);
    g_array_unref(function->notes);
    g_array_unref(function->ways_in);
    g_free(function);
}

unsigned ir_add_block(IrFunction *function, unsigned origin)
{
    IrBlock *block = g_new(IrBlock, 1);
    *block = (IrBlock){.insns = array_new(IrInsn), .first = origin, .last = origin};
    g_ptr_array_add(function->blocks, block);
    return function->blocks->len - 1;
}

IrPart *ir_add_part(IrFunction *function)
{
    array_push(function->parts, IrPart, .blocks = array_new(unsigned), .alignment = 1);
    return ir_part(function, function->parts->len - 1);
}

IrPart *ir_cold_part(IrFunction *function)
{
    array_each (IrPart, part, function->parts)
        if (part->is_cold)
            return part;
    IrPart *part = ir_add_part(function);
    part->is_cold = true;
    return part;
}

IrInsn *ir_append(IrBlock *block, IrInsn insn, unsigned origin)
{
    insn.origin = origin;
    g_array_append_val(block->insns, insn);
    return array_at(block->insns, IrInsn, block->insns->len - 1);
}

/* Assembly may run on into the next function. */
IrEdge ir_edge_to(const IrFunction *function, unsigned index)
{
    const Code *code = function->code;
    bool is_inside = index < code->insns->len;
    return (IrEdge){.target = is_inside ? ir_to_block(function->block_of[index])
                                        : (IrTarget){.value = code->end, .kind = TARGET_CODE},
                    .origin = is_inside ? index : code->insns->len - 1,
                    .condition = CONDITION_ALWAYS};
}

/* xbegin has a target too, but only a long form, so it is kept as an instruction. */
static bool is_edge(const Insn *insn)
{
    return insn->kind == INSN_JUMP || (insn->kind == INSN_CONDITIONAL &&
                                       (insn->is_short || insn->condition != CONDITION_NONE));
}

static IrEdge lift_jump(const IrFunction *function, unsigned index)
{
    const Insn *insn = code_insn(function->code, index);
    IrEdge edge = {.target = {.value = insn->target, .kind = TARGET_CODE},
                   .origin = index,
                   .condition = insn->kind == INSN_JUMP ? CONDITION_ALWAYS : insn->condition,
                   .is_long = !insn->is_short,
                   .is_kept = true};
    if (insn->target_index >= 0) {
        edge.target = ir_to_block(function->block_of[insn->target_index]);
        edge.target.skips_lock =
            code_insn(function->code, (unsigned)insn->target_index)->address != insn->target;
    }
    unsigned opcode_bytes = edge.condition == CONDITION_NONE            ? 0
                            : insn->is_short || insn->kind == INSN_JUMP ? 1
                                                                        : 2;
    edge.prefix_length = (uint8_t)(insn->relative_at - opcode_bytes);
    memcpy(edge.prefix, code_bytes_of(function->code, index).at, edge.prefix_length);
    return edge;
}

static IrInsn lift_insn(const Code *code, unsigned index)
{
    const Insn *insn = code_insn(code, index);
    IrTargetKind kind = !insn->relative_at                     ? TARGET_NONE
                        : insn_is_direct(insn)                 ? TARGET_CODE
                        : insn->mnemonic == ZYDIS_MNEMONIC_LEA ? TARGET_POINTER
                                                               : TARGET_ADDRESS;
    IrInsn lifted = {.length = insn->length,
                     .field = insn->relative_at,
                     .target = {.value = insn->target, .kind = kind}};
    memcpy(lifted.bytes, code_bytes_of(code, index).at, insn->length);
    return lifted;
}

static void fill_block(const IrFunction *function, IrBlock *block)
{
    const Insn *last = code_insn(function->code, block->last);
    for (unsigned i = block->first; i < block->last + !is_edge(last); i++)
        ir_append(block, lift_insn(function->code, i), i);
    if (insn_falls_through(last))
        block->next = ir_edge_to(function, block->last + 1);
    if (is_edge(last))
        *(last->kind == INSN_JUMP ? &block->next : &block->taken) =
            lift_jump(function, block->last);
}

bool *ir_find_entered(const Code *code, const GArray *entries)
{
    bool *is_entered = g_new0(bool, code->insns->len + 1);
    is_entered[0] = is_entered[code->insns->len] = true;
    array_each (Insn, insn, code->insns)
        if (insn->target_index >= 0)
            is_entered[insn->target_index] = true;
    array_each (uint64_t, entry, entries) {
        int index = code_index_at(code, *entry);
        if (index >= 0)
            is_entered[index] = true;
    }
    return is_entered;
}

IrFunction *ir_lift(const Code *code, const GArray *entries)
{
    IrFunction *function = g_new(IrFunction, 1);
    *function = (IrFunction){.code = code,
                             .blocks = g_ptr_array_new_with_free_func(block_free),
                             .block_of = g_new(unsigned, code->insns->len),
                             .is_entered = ir_find_entered(code, entries),
                             .parts = array_new(IrPart),
                             .tables = array_new(IrTable),
                             .counters = array_new(Probe),
                             .notes = array_new(Probe),
                             .ways_in = array_new(Label)};
    g_array_set_clear_func(function->parts, part_clear);
    g_array_set_clear_func(function->tables, table_clear);
    GArray *order = ir_add_part(function)->blocks;
    for (unsigned i = 0, number = 0; i < code->insns->len; i++) {
        if (function->is_entered[i] || code_block(code, code_insn(code, i)->block)->first == i) {
            number = ir_add_block(function, i);
            ir_block(function, number)->is_label = true;
            g_array_append_val(order, number);
        }
        ir_block(function, number)->last = i;
        function->block_of[i] = number;
    }
    pointers_each (IrBlock, block, function->blocks)
        fill_block(function, block);
    return function;
}

IrFunction *ir_clone(const IrFunction *function)
{
    g_autoptr(GArray) entries = array_new(uint64_t);
    for (unsigned i = 0; i < function->code->insns->len; i++)
        if (function->is_entered[i])
            g_array_append_val(entries, code_insn(function->code, i)->address);
    return ir_lift(function->code, entries);
}

static void renumber(IrTarget *target, unsigned blocks, unsigned tables)
{
    target->value += target->kind == TARGET_BLOCK   ? blocks
                     : target->kind == TARGET_TABLE ? tables
                                                    : 0;
}

/* Points the absorbed function's jump tables at its own blocks, since it loses its labels. */
static void absorb_tables(IrFunction *function, IrFunction *other, unsigned blocks)
{
    array_each (IrTable, table, other->tables) {
        array_each (IrTarget, entry, table->entries) {
            int index = entry->kind == TARGET_CODE ? code_index_at(other->code, entry->value) : -1;
            if (index > 0 && ir_block(other, other->block_of[index])->first == (unsigned)index)
                *entry = ir_to_block(blocks + other->block_of[index]);
        }
        g_array_ref(table->entries);
        g_array_append_vals(function->tables, table, 1);
    }
}

void ir_absorb(IrFunction *function, IrFunction *other)
{
    unsigned blocks = function->blocks->len, tables = function->tables->len;
    absorb_tables(function, other, blocks);
    pointers_each (IrBlock, block, other->blocks) {
        array_each (IrInsn, insn, block->insns)
            renumber(&insn->target, blocks, tables);
        renumber(&block->taken.target, blocks, tables);
        renumber(&block->next.target, blocks, tables);
        block->is_label = false;
    }
    g_ptr_array_extend_and_steal(function->blocks, other->blocks);
    other->blocks = g_ptr_array_new();
    array_each (IrPart, part, other->parts) {
        array_each (unsigned, number, part->blocks)
            *number += blocks;
        g_array_ref(part->blocks);
        g_array_append_vals(function->parts, part, 1);
    }
    array_each (Label, way, other->ways_in)
        array_push(function->ways_in, Label, way->origin, way->block + blocks);
}

Insn ir_describe(const IrFunction *function, const IrInsn *insn, uint64_t address)
{
    Insn described = *code_insn(function->code, insn->origin);
    if (insn->is_added)
        insn_decode(cursor_over(insn->bytes, insn->length), address, &described);
    described.address = address;
    described.length = insn->length;
    described.target = insn_is_direct(&described) ? 0 : described.target;
    return described;
}
