/*
 * Gives each jump through a constant table a table of its own, which leads to the new code. The
 * program's table keeps its bytes, so whatever else reads it finds the old labels. A jump that is
 * left alone leads to the old code, which still works.
 *
 * The jump must go straight through the table, and nothing else may use the entry. That covers the
 * switches of optimised code, and the loops of Lua and of a Python that is not
 * position-independent. It does not cover a switch at -O0, sums of a label and an offset (glibc's
 * printf), labels stored in bytecode, or a table whose address is kept on the stack.
 */
#include "core/binary/decode/jump_tables.h"
#include "core/rewrite/passes/dispatch.h"
#include "core/rewrite/passes/passes.h"

typedef struct {
    IrFunction *function;
    const Survey *survey;
    RegisterUse *uses;
    RegisterSet *live[LIVE_UNLESS_OVERWRITTEN + 1]; /* by rule, once needed */
    Dispatch *dispatches;                           /* by table; of no table if it did not match */
    bool *has_own_table;                            /* likewise */
    GHashTable *made;   /* from a first user and changed registers to a new table, plus 1 */
    GHashTable *doubts; /* from a first user and a base to what dispatch_doubt_base gave */
    GHashTable *needed; /* from a first user to the registers that its labels may read */
} Tabling;

static const RegisterSet *live_by(Tabling *all, LivenessRule rule)
{
    if (!all->live[rule])
        all->live[rule] = registers_live(all->function->code, all->uses, rule);
    return all->live[rule];
}

/* No language can name the label of a switch, but C can pass that of a computed goto around. */
static LivenessRule rule_for(const JumpTable *table)
{
    return table->entry_size == 4 ? LIVE_IF_NAMED : LIVE_IF_PASSED;
}

static RegisterSet live_at(Tabling *all, uint64_t address, LivenessRule rule)
{
    const Code *code = all->function->code;
    int index = code_index_at(code, address);
    return index >= 0                                ? live_by(all, rule)[index]
           : image_function_at(code->image, address) ? registers_live_at(code->image, address, rule)
                                                     : 0;
}

static bool is_same_table(const IrTable *a, const IrTable *b)
{
    bool is_same = a->entry_size == b->entry_size && a->base == b->base &&
                   a->is_from_itself == b->is_from_itself && a->before == b->before &&
                   a->entries->len == b->entries->len;
    for (unsigned i = 0; is_same && i < a->entries->len; i++) {
        const IrTarget *one = array_at(a->entries, IrTarget, i),
                       *other = array_at(b->entries, IrTarget, i);
        is_same = one->kind == other->kind && one->value == other->value;
    }
    return is_same;
}

/* Where the code at a label reads the label's address, its entry keeps that address. */
static unsigned add_table(Tabling *all, const JumpTable *old, EntryRange reach, RegisterSet changed,
                          IrTable table)
{
    GArray *tables = all->function->tables;
    table.before = (unsigned)-reach.first;
    table.entries = array_new(IrTarget);
    for (int i = reach.first; i < reach.end; i++) {
        uint64_t target = jump_table_target(all->survey->image, old, i);
        array_push(table.entries, IrTarget, target,
                   .kind = changed && (live_at(all, target, rule_for(old)) & changed)
                               ? TARGET_POINTER
                               : TARGET_CODE);
    }
    for (unsigned i = 0; i < tables->len; i++)
        if (is_same_table(array_at(tables, IrTable, i), &table)) {
            g_array_unref(table.entries);
            return i;
        }
    return g_array_append_val(tables, table)->len - 1;
}

static IrTarget table_for(Tabling *all, const Dispatch *dispatch, IrTable form)
{
    const JumpTable *old = dispatch->table;
    void *key = KEY((uint64_t)old->first_user << 16 | dispatch->changed);
    size_t number = GPOINTER_TO_SIZE(g_hash_table_lookup(all->made, key));
    if (!number) {
        number = 1 + add_table(all, old, jump_table_reach(all->function->code, old),
                               dispatch->changed, form);
        g_hash_table_insert(all->made, key, KEY(number));
    }
    return (IrTarget){.value = number - 1, .kind = TARGET_TABLE};
}

/* Gives the place of one of the original's instructions in its block. */
static IrBlock *find_insn(const IrFunction *function, unsigned index, unsigned *place)
{
    IrBlock *block = ir_block(function, function->block_of[index]);
    for (*place = 0; array_at(block->insns, IrInsn, *place)->origin != index ||
                     array_at(block->insns, IrInsn, *place)->is_added;)
        ++*place;
    return block;
}

static IrInsn *insn_at(const IrFunction *function, unsigned index)
{
    unsigned place;
    return array_at(find_insn(function, index, &place)->insns, IrInsn, place);
}

static void read_absolute(Tabling *all, const Dispatch *dispatch)
{
    IrInsn *load = insn_at(all->function, dispatch->table->load);
    load->target = table_for(all, dispatch, (IrTable){.entry_size = 8});
    load->field = dispatch->load.head.raw.disp.offset;
    load->has_base = true;
}

static bool base_is_proved(Tabling *all, const Dispatch *dispatch)
{
    void *key = KEY((uint64_t)dispatch->table->first_user << 16 | register_bit(dispatch->base));
    bool *is_doubted = g_hash_table_lookup(all->doubts, key);
    if (!is_doubted) {
        is_doubted = dispatch_doubt_base(all->survey, all->function->code, all->uses, dispatch);
        g_hash_table_insert(all->doubts, key, is_doubted);
    }
    return !is_doubted[dispatch->table->load];
}

/* The registers that anything after the load may read, in its own block or at any label. */
static RegisterSet needed_after(Tabling *all, const Dispatch *dispatch)
{
    const JumpTable *table = dispatch->table;
    size_t needed = GPOINTER_TO_SIZE(g_hash_table_lookup(all->needed, KEY(table->first_user)));
    if (!needed) {
        needed = register_bit(ZYDIS_REGISTER_RSP);
        for (unsigned i = dispatch_count_pointers(all->survey, all->function->code, table);
             i-- > 0;)
            needed |= live_at(all, jump_table_target(all->survey->image, table, i),
                              LIVE_UNLESS_OVERWRITTEN);
        g_hash_table_insert(all->needed, KEY(table->first_user), KEY(needed));
    }
    if (table->load != table->jump)
        needed |= live_by(all, LIVE_UNLESS_OVERWRITTEN)[table->load + 1];
    return (RegisterSet)needed;
}

/*
 * The base keeps its value, and the load reads a table of offsets from the old one. That serves for
 * pointers too, since new ones would need relocations.
 */
static bool read_beside_base(Tabling *all, const Dispatch *dispatch)
{
    const JumpTable *table = dispatch->table;
    bool is_jump = table->load == table->jump;
    ZydisRegister result = is_jump ? ZYDIS_REGISTER_NONE : dispatch->load.operands->reg.value,
                  offset = result;
    if (!base_is_proved(all, dispatch))
        return false;
    if (is_jump || result == dispatch->base) {
        RegisterSet spare =
            (RegisterSet) ~(needed_after(all, dispatch) | register_bit(dispatch->base));
        if (!spare)
            return false;
        offset = ZYDIS_REGISTER_RAX + (unsigned)__builtin_ctz(spare);
    }
    IrInsn added[] = {IR_INSN(MOVSXD, operand_register(offset),
                              operand_indexed(dispatch->base, dispatch->index, 4, TO_TARGET, 4)),
                      IR_INSN(LEA, operand_register(is_jump ? offset : result),
                              operand_indexed(dispatch->base, offset, 1, 0, 8)),
                      IR_PREFIXED(dispatch->load.head.attributes & ZYDIS_ATTRIB_HAS_NOTRACK, JMP,
                                  operand_register(offset))};
    added->target = table_for(all, dispatch, (IrTable){.entry_size = 4, .base = table->address});
    added->has_base = true;
    added->base = table->address;
    for (size_t i = 0; i < G_N_ELEMENTS(added); i++)
        added[i].origin = table->load;
    unsigned place;
    GArray *insns = find_insn(all->function, table->load, &place)->insns;
    g_array_insert_vals(g_array_remove_index(insns, place), place, added,
                        table->entry_size == 4 ? 1
                        : is_jump              ? 3
                                               : 2);
    return true;
}

/* The switches that share one table of offsets. */
typedef struct {
    const JumpTable *table;
    EntryRange reach;
    RegisterSet changed;
    int number;         /* of the new table, or -1 */
    bool has_other_use; /* the table's address may serve for something else too */
} Switch;

static Switch *switch_of(GHashTable *switches, const Code *code, const Dispatch *dispatch)
{
    const JumpTable *table = dispatch->table;
    Switch *known = g_hash_table_lookup(switches, KEY(table->address));
    if (!known) {
        known = g_memdup2(&(Switch){table, .number = -1}, sizeof(Switch));
        g_hash_table_insert(switches, KEY(table->address), known);
    }
    if (table == array_at(code->tables, JumpTable, table->first_user)) {
        EntryRange reach = jump_table_reach(code, table);
        known->reach =
            (EntryRange){MIN(reach.first, known->reach.first), MAX(reach.end, known->reach.end)};
    }
    return known;
}

static Switch *switch_taken_by(GHashTable *switches, const Insn *insn)
{
    return insn->mnemonic == ZYDIS_MNEMONIC_LEA && insn->relative_at
               ? g_hash_table_lookup(switches, KEY(insn->target))
               : NULL;
}

/*
 * A table of offsets works wherever it lies, so where its address serves only such jumps, each lea
 * takes the new one. No instruction then changes its size.
 */
static void take_new_offsets(Tabling *all)
{
    const Code *code = all->function->code;
    g_autoptr(GHashTable) switches = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autofree RegisterUse *other_uses =
        g_memdup2(all->uses, code->insns->len * sizeof(RegisterUse));
    const Dispatch *after = all->dispatches + code->tables->len;
    for (const Dispatch *each = all->dispatches; each < after; each++) {
        if (!each->table || each->table->entry_size != 4)
            continue;
        switch_of(switches, code, each)->changed |= each->changed;
        other_uses[each->table->load].reads = register_bit(each->index);
        other_uses[each->add].reads = 0;
    }
    if (!g_hash_table_size(switches))
        return;
    g_autofree RegisterSet *live = registers_live(code, other_uses, LIVE_IF_NAMED);
    for (unsigned i = 0; i < code->insns->len; i++) {
        Switch *users = switch_taken_by(switches, code_insn(code, i));
        if (users && (live[i + 1] & all->uses[i].writes))
            users->has_other_use = true;
    }
    for (unsigned i = 0; i < code->insns->len; i++) {
        Switch *users = switch_taken_by(switches, code_insn(code, i));
        if (!users || users->has_other_use)
            continue;
        if (users->number < 0)
            users->number = (int)add_table(all, users->table, users->reach, users->changed,
                                           (IrTable){.entry_size = 4, .is_from_itself = true});
        insn_at(all->function, i)->target =
            (IrTarget){(uint64_t)users->number, TARGET_TABLE, false};
    }
    for (const Dispatch *each = all->dispatches; each < after; each++)
        if (each->table && each->table->entry_size == 4)
            all->has_own_table[each - all->dispatches] =
                !((Switch *)g_hash_table_lookup(switches, KEY(each->table->address)))
                     ->has_other_use ||
                read_beside_base(all, each);
}

static void give_tables(Tabling *all)
{
    const Code *code = all->function->code;
    for (unsigned i = 0; i < code->tables->len; i++) {
        const JumpTable *table = array_at(code->tables, JumpTable, i);
        Dispatch *dispatch = &all->dispatches[i];
        dispatch->table = table;
        if (!all->dispatches[table->first_user].table ||
            !dispatch_match(all->survey, code, all->uses, live_by(all, rule_for(table)), dispatch))
            dispatch->table = NULL;
        else if (table->entry_size == 8 && dispatch->base)
            all->has_own_table[i] = read_beside_base(all, dispatch);
        else if ((all->has_own_table[i] = table->entry_size == 8))
            read_absolute(all, dispatch);
    }
    take_new_offsets(all);
}

/* The first jump of these blocks that leads back to the old code. */
static Obstacle find_stray_jump(const IrFunction *function, const Survey *survey,
                                const bool *has_own_table, const GArray *blocks)
{
    const Code *code = function->code;
    array_each (unsigned, number, blocks) {
        unsigned last = ir_block(function, *number)->last;
        if (!code_is_computed_jump(code, last))
            continue;
        const JumpTable *table = code_table_of(code, last);
        if (table ? !has_own_table[table - array_at(code->tables, JumpTable, 0)]
                  : facts_at(survey, code->start)->has_hidden_labels)
            return OBSTACLE(COMPUTED_JUMP, code_insn(code, last)->address);
    }
    return NO_OBSTACLE;
}

static Obstacle add_tables(IrFunction *function, const Survey *survey, const GArray *hot_blocks)
{
    unsigned count = function->code->tables->len;
    g_autofree bool *has_own_table = g_new0(bool, count + 1);
    if (count) {
        g_autofree RegisterUse *uses = registers_used_in(function->code);
        g_autofree Dispatch *dispatches = g_new0(Dispatch, count);
        g_autoptr(GHashTable) made = g_hash_table_new(NULL, NULL),
                              doubts = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                              needed = g_hash_table_new(NULL, NULL);
        Tabling all = {function,      survey, uses,   {0},   dispatches,
                       has_own_table, made,   doubts, needed};
        give_tables(&all);
        for (size_t i = 0; i < G_N_ELEMENTS(all.live); i++)
            g_free(all.live[i]);
    }
    return find_stray_jump(function, survey, has_own_table, hot_blocks);
}

Obstacle pass_tables_required(IrFunction *function, const Survey *survey,
                              G_GNUC_UNUSED const void *argument)
{
    return add_tables(function, survey, ir_part(function, 0)->blocks);
}

Obstacle pass_tables_in_hot_blocks(IrFunction *function, const Survey *survey, const void *argument)
{
    g_autoptr(GArray) blocks = array_new(unsigned);
    array_each (uint64_t, address, (const GArray *)argument)
        g_array_append_val(blocks, function->block_of[code_index_over(function->code, *address)]);
    return add_tables(function, survey, blocks);
}

Obstacle pass_tables(IrFunction *function, const Survey *survey, const void *argument)
{
    pass_tables_required(function, survey, argument);
    return NO_OBSTACLE;
}
