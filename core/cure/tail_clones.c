/*
 * Tail duplication. Where a block must jump to its likeliest successor, a clone of the path from
 * there can follow it instead, if that path soon ends in a jump or return of its own.
 */
#include "core/cure/order.h"
#include "core/profile/runs.h"

static const unsigned NO_BLOCK = UINT_MAX;

/* A clone must save a taken branch at least this often, since the counts do not show whole paths.
 */
static const double LEAST_SAVING_RATE = 0.5;

enum {
    MOST_CLONED_BYTES = 64,
    ADDED_JUMP_BYTES = 8 /* that a clone's ways out add to it, roughly */
};

bool block_may_be_cloned(const Code *code, const Block *block)
{
    for (unsigned i = block->first; i <= block->last; i++)
        if (insn_is_call(code_insn(code, i)))
            return false;
    return block->first > 0;
}

/* A block's ways on, by how often they were taken. */
typedef struct {
    double executions;
    unsigned likeliest, other; /* or NO_BLOCK */
    double to_likeliest, to_other;
    unsigned next; /* the block that lies after it, or NO_BLOCK */
} Exits;

static double flow_to(const Exits *exits, unsigned block)
{
    return block == NO_BLOCK           ? 0
           : block == exits->likeliest ? exits->to_likeliest
           : block == exits->other     ? exits->to_other
                                       : 0;
}

static Exits *find_exits(const Code *code, const uint64_t *executions, const GArray *flow,
                         const GArray *order)
{
    Exits *all = g_new(Exits, code_block_count(code));
    for (unsigned i = 0; i < code_block_count(code); i++)
        all[i] = (Exits){
            (double)executions[code_block(code, i)->last], NO_BLOCK, NO_BLOCK, 0, 0, NO_BLOCK};
    for (unsigned i = 1; i < order->len; i++)
        all[g_array_index(order, unsigned, i - 1)].next = g_array_index(order, unsigned, i);
    array_each (FlowEdge, edge, flow) {
        Exits *exits = &all[edge->from];
        if (code_insn(code, code_block(code, edge->from)->last)->kind == INSN_INDIRECT_JUMP)
            continue;
        bool is_likeliest = (double)edge->count > exits->to_likeliest;
        exits->other = is_likeliest ? exits->likeliest : edge->to;
        exits->to_other = is_likeliest ? exits->to_likeliest : (double)edge->count;
        exits->likeliest = is_likeliest ? edge->to : exits->likeliest;
        exits->to_likeliest = MAX(exits->to_likeliest, (double)edge->count);
    }
    return all;
}

typedef struct {
    unsigned blocks;
    double fewer_taken;
} ClonedPath;

/*
 * The start of the likeliest path from `from` that is best cloned. Each fall into a clone saves a
 * taken branch, and each fall that the original would have made is lost.
 */
static ClonedPath choose_path(const Code *code, const Exits *all, unsigned from, double byte_price)
{
    const Exits *start = &all[from];
    double flow = start->to_likeliest, saved = -flow_to(start, start->next), best_profit = 0;
    uint64_t bytes = 0;
    ClonedPath best = {0};
    for (unsigned block = start->likeliest, length = 1;
         block != NO_BLOCK && block != from && block != start->next;
         block = all[block].likeliest, length++) {
        const Block *whole = code_block(code, block);
        const Exits *exits = &all[block];
        bytes += code_span(code, whole->first, whole->last);
        if (bytes > MOST_CLONED_BYTES || !(exits->executions > 0) ||
            !block_may_be_cloned(code, whole))
            break;
        double part = flow / exits->executions;
        saved += flow - part * flow_to(exits, exits->next);
        double if_last = saved + part * flow_to(exits, start->next),
               profit = if_last - byte_price * (double)(bytes + ADDED_JUMP_BYTES);
        if (profit > best_profit && if_last > LEAST_SAVING_RATE * start->to_likeliest) {
            best_profit = profit;
            best = (ClonedPath){length, if_last};
        }
        flow = part * exits->to_likeliest;
    }
    return best;
}

double clone_tails(const Code *code, const uint64_t *executions, const GArray *flow,
                   double byte_price, GArray *order)
{
    g_autofree Exits *all = find_exits(code, executions, flow, order);
    g_autoptr(GArray) plain = g_array_copy(order);
    double fewer_taken = 0;
    g_array_set_size(order, 0);
    array_each (unsigned, number, plain) {
        g_array_append_val(order, *number);
        ClonedPath path = choose_path(code, all, *number, byte_price);
        for (unsigned block = *number; path.blocks; path.blocks--) {
            block = all[block].likeliest;
            array_push(order, unsigned, block | CLONED_BLOCK);
        }
        fewer_taken += path.fewer_taken;
    }
    return fewer_taken;
}
