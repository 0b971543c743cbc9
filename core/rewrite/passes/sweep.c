/*
 * Many placements of one function, between which the runtime moves as it runs. It ticks at its
 * entry, and at chosen places inside; there a jump to a stub takes the room of the instructions
 * that the stub runs, so that all other code keeps its offsets.
 */
#include "core/rewrite/passes/dispatch.h"
#include "core/rewrite/passes/probes.h"
#include "core/rewrite/runtime.h"
#include "core/rewrite/sweep_state.h"

enum {
    PUSHED_DEPTH = RED_ZONE + 8,
    NO_PLACEMENT = MOST_PLACEMENTS /* of the code that other functions jump back to */
};

/* The original's instructions that a stub takes over. */
typedef struct {
    unsigned first, last;
    GArray *table_leas; /* unsigned: instructions whose results are needed there */
} TickSite;

typedef struct {
    const Survey *survey;
    const SweptFunction *plan;
    GArray *sites; /* TickSite, without the entry */
} Sweeping;

static Operand lane_field(unsigned bytes)
{
    return operand_indexed(ZYDIS_REGISTER_RIP, ZYDIS_REGISTER_NONE, 0, TO_TARGET, bytes);
}

static IrInsn in_lane(const Sweeping *sweeping, IrInsn insn, unsigned field)
{
    return ir_aimed(insn, TARGET_COUNTER, (sweeping->plan->lanes_offset + field - SHARED_DATA) / 8);
}

static ProbePoint add_cold_block(IrFunction *function, unsigned origin, unsigned *number)
{
    *number = ir_add_block(function, origin);
    g_array_append_vals(ir_cold_part(function)->blocks, number, 1);
    return (ProbePoint){function, ir_block(function, *number), .index = origin};
}

static void call_runtime(const Sweeping *sweeping, const ProbePoint *point, unsigned site)
{
    probe_move_stack(point, 0, RED_ZONE);
    probe_add(point, IR_INSN(PUSH, operand_immediate(sweeping->plan->number * MOST_SITES + site)),
              RED_ZONE);
    probe_call(point, runtime_tick, PUSHED_DEPTH, NULL);
    probe_add(point,
              IR_PREFIXED(ZYDIS_ATTRIB_HAS_NOTRACK, JMP, operand_memory(ZYDIS_REGISTER_RSP, 0)),
              PUSHED_DEPTH);
}

/* Returns the block that gives the stack back and goes on to `next`. */
static IrBlock *add_way_in(IrFunction *function, unsigned origin, unsigned next, uint64_t key)
{
    unsigned number;
    ProbePoint way = add_cold_block(function, origin, &number);
    probe_move_stack(&way, PUSHED_DEPTH, 0);
    way.block->next = (IrEdge){ir_to_block(next), origin, .condition = CONDITION_ALWAYS};
    array_push(function->ways_in, Label, key, number);
    return way.block;
}

/* Without threads most ticks need no call. Returns the block that ticks, and goes on to `next`. */
static unsigned add_tick(const Sweeping *sweeping, IrFunction *function, unsigned site,
                         unsigned placement, unsigned next)
{
    unsigned origin = ir_block(function, next)->first, slow, quick;
    ProbePoint point = add_cold_block(function, origin, &slow);
    call_runtime(sweeping, &point, site);
    if (sweeping->plan->has_threads)
        return slow;
    point = add_cold_block(function, origin, &quick);
    /* A call that began in another placement may have returned here. */
    const IrInsn steps[] = {
        in_lane(sweeping, IR_INSN(CMP, lane_field(4), operand_immediate(placement)),
                LANE_PLACEMENT),
        ir_aimed(IR_INSN(JNZ, operand_immediate(TO_TARGET)), TARGET_BLOCK, slow),
        in_lane(sweeping, IR_INSN(SUB, lane_field(4), operand_immediate(1)), LANE_LEFT),
        ir_aimed(IR_INSN(JS, operand_immediate(TO_TARGET)), TARGET_BLOCK, slow)};
    for (size_t i = site ? 0 : 2; i < G_N_ELEMENTS(steps); i++)
        probe_add(&point, steps[i], 0);
    if (site)
        point.block->next = (IrEdge){ir_to_block(next), origin, .condition = CONDITION_ALWAYS};
    else
        probe_add(&point,
                  in_lane(sweeping, IR_PREFIXED(ZYDIS_ATTRIB_HAS_NOTRACK, JMP, lane_field(8)),
                          LANE_ENTRY),
                  0);
    return quick;
}

/* A register that holds another placement's table would lead back there. */
static void take_own_tables(const IrFunction *function, const TickSite *site, IrBlock *way)
{
    array_each (unsigned, index, site->table_leas)
        pointers_each (IrBlock, block, function->blocks)
            for (unsigned i = 0; block != way && i < block->insns->len; i++) {
                IrInsn insn = *array_at(block->insns, IrInsn, i);
                if (insn.origin != *index || insn.is_added || insn.target.kind != TARGET_TABLE)
                    continue;
                insn.is_added = true;
                ir_append(way, insn, site->first);
            }
}

static void add_site(const Sweeping *sweeping, IrFunction *function, unsigned number,
                     unsigned placement)
{
    const TickSite *site = array_at(sweeping->sites, TickSite, number - 1);
    unsigned before = function->block_of[site->first], taken_over, place = 0, bytes = 0;
    IrBlock *block = ir_block(function, before),
            *stub = add_cold_block(function, site->first, &taken_over).block;
    unsigned after = ir_add_block(function, MIN(site->last + 1, block->last));
    IrBlock *rest = ir_block(function, after);
    array_each (IrInsn, insn, block->insns) {
        place += insn->origin < site->first;
        if (insn->origin >= site->first)
            g_array_append_vals(insn->origin <= site->last ? stub->insns : rest->insns, insn, 1);
        bytes += insn->origin >= site->first && insn->origin <= site->last ? insn->length : 0;
    }
    g_array_set_size(block->insns, place);
    rest->taken = block->taken;
    rest->next = block->next;
    rest->pad = bytes - JUMP_BYTES;
    stub->next = (IrEdge){ir_to_block(after), rest->first, .condition = CONDITION_ALWAYS};
    block->taken = (IrEdge){0};
    block->next = (IrEdge){ir_to_block(add_tick(sweeping, function, number, placement, taken_over)),
                           site->first, .condition = CONDITION_ALWAYS};
    GArray *order = ir_part(function, 0)->blocks;
    for (place = 0; g_array_index(order, unsigned, place) != before;)
        place++;
    g_array_insert_val(order, place + 1, after);
    take_own_tables(function, site,
                    add_way_in(function, site->first, taken_over, way_in_key(number, placement)));
}

static void add_placement(const Sweeping *sweeping, IrFunction *all, const IrFunction *lifted,
                          unsigned placement)
{
    const Cure *cure = sweeping->plan->placements->pdata[placement];
    g_autoptr(IrFunction) function = ir_clone(lifted);
    pass_pad(function, sweeping->survey, cure->pads);
    pass_shift(function, sweeping->survey, cure);
    pass_tables(function, sweeping->survey, NULL);
    if (cure->kind == CURE_PLT_BYPASS)
        pass_bypass(function, sweeping->survey, NULL);
    for (unsigned site = 1; site <= sweeping->sites->len; site++)
        add_site(sweeping, function, site, placement);
    unsigned first = sweeping->plan->first_crossed, entry = function->block_of[first];
    add_way_in(function, first, entry, way_in_key(0, placement));
    array_push(function->ways_in, Label, way_in_key(MOST_SITES, placement), entry);
    ir_absorb(all, function);
}

/* Plain instructions that fill a jump's room, from a place where the flags are dead. */
static bool find_room(const IrFunction *function, const bool *flags_live, const IrBlock *block,
                      TickSite *site)
{
    const Code *code = function->code;
    for (site->first = block->first; site->first <= block->last; site->first++)
        for (site->last = site->first;
             !flags_live[site->first] && site->last <= block->last &&
             code_insn(code, site->last)->kind == INSN_PLAIN &&
             code_insn(code, site->last)->mnemonic != ZYDIS_MNEMONIC_ENDBR64;
             site->last++)
            if (code_span(code, site->first, site->last) >= JUMP_BYTES)
                return true;
    return false;
}

static void find_table_leas(const Sweeping *sweeping, const Code *code)
{
    g_autofree RegisterUse *uses = code->tables->len ? registers_used_in(code) : NULL;
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    array_each (JumpTable, table, code->tables)
        for (unsigned i = 0; table->entry_size == 4 && i < code->insns->len; i++) {
            const Insn *insn = code_insn(code, i);
            if (insn->mnemonic != ZYDIS_MNEMONIC_LEA || insn->target != table->address ||
                !uses[i].writes ||
                !g_hash_table_add(seen, KEY(insn->target << 16 | uses[i].writes)))
                continue;
            Dispatch dispatch = {table, .base = ZYDIS_REGISTER_RAX +
                                                (unsigned)__builtin_ctz(uses[i].writes)};
            g_autofree bool *is_doubted =
                dispatch_doubt_base(sweeping->survey, code, uses, &dispatch);
            array_each (TickSite, site, sweeping->sites)
                if (!is_doubted[site->first])
                    g_array_append_val(site->table_leas, i);
        }
}

static void site_clear(void *site)
{
    g_array_unref(((TickSite *)site)->table_leas);
}

/* Chooses where to tick: in each list of blocks, the first that has room for a jump. */
static void choose_sites(const Sweeping *sweeping, const IrFunction *function,
                         const bool *flags_live)
{
    g_autofree bool *is_used = g_new0(bool, function->blocks->len);
    pointers_each (GArray, choices, sweeping->plan->tick_places)
        array_each (uint64_t, address, choices) {
            unsigned number = function->block_of[code_index_over(function->code, *address)];
            TickSite site;
            if (is_used[number] || sweeping->sites->len + 1 == MOST_SITES ||
                !find_room(function, flags_live, ir_block(function, number), &site))
                continue;
            is_used[number] = true;
            site.table_leas = array_new(unsigned);
            g_array_append_val(sweeping->sites, site);
            break;
        }
    if (sweeping->sites->len)
        find_table_leas(sweeping, function->code);
}

Obstacle pass_sweep(IrFunction *function, const Survey *survey, const void *argument)
{
    const SweptFunction *plan = argument;
    if (facts_at(survey, function->code->start)->takes_flags)
        return OBSTACLE(TAKES_FLAGS, function->code->start);
    unsigned first = plan->first_crossed;
    g_autofree bool *flags_live = flags_liveness(survey, function->code);
    if (first && flags_live[first])
        return OBSTACLE(NO_ROOM_AT_ENTRY, function->code->start);
    g_autoptr(GArray) sites = array_new(TickSite);
    g_array_set_clear_func(sites, site_clear);
    Sweeping sweeping = {survey, plan, sites};
    choose_sites(&sweeping, function, flags_live);
    g_autoptr(IrFunction) lifted = ir_clone(function);
    Obstacle stray = pass_tables_in_hot_blocks(function, survey, plan->hot_blocks);
    if (stray.kind)
        return stray;
    for (unsigned site = 1; site <= sites->len; site++)
        add_site(&sweeping, function, site, NO_PLACEMENT);
    unsigned entry = function->block_of[first];
    ir_block(function, entry)->is_label = false;
    unsigned tick = add_tick(&sweeping, function, 0, NO_PLACEMENT, entry);
    ir_block(function, tick)->is_label = true;
    if (first)
        ir_block(function, function->block_of[first - 1])->next.target = ir_to_block(tick);
    array_each (unsigned, placement, plan->order)
        add_placement(&sweeping, function, lifted, *placement);
    return NO_OBSTACLE;
}
