/* Cures made of random choices, far harsher than any that a profile gives. */
#pragma once

#include "core/cure/order.h"

static inline bool one_in(GRand *random, int count)
{
    return g_rand_int_range(random, 0, count) == 0;
}

static inline Cure *random_move(Module *module, const Code *code, bool has_pads, bool bypasses,
                                GRand *random)
{
    g_autofree uint8_t *pads = g_new0(uint8_t, code->insns->len);
    for (unsigned i = 0; i < code->insns->len; i++)
        if (one_in(random, 12))
            pads[i] = (uint8_t)g_rand_int_range(random, 1, 64);
    unsigned offset = (unsigned)g_rand_int_range(random, 0, 64);
    return cure_moving(module, code, offset, has_pads ? pads : NULL, bypasses);
}

static inline void shuffle(GArray *array, GRand *random)
{
    size_t size = g_array_get_element_size(array);
    g_autofree char *spare = g_malloc(size);
    for (unsigned count = array->len; count > 1; count--) {
        char *last = array->data + (count - 1) * size,
             *other = array->data + (size_t)g_rand_int_range(random, 0, (int)count) * size;
        memcpy(spare, last, size);
        memmove(last, other, size);
        memcpy(other, spare, size);
    }
}

/* After one block in three, clones along a random path from it. */
static inline void add_random_clones(GArray *steps, const Code *code, GRand *random)
{
    g_autoptr(GArray) plain = g_array_copy(steps);
    g_array_set_size(steps, 0);
    array_each (uint32_t, step, plain) {
        g_array_append_val(steps, *step);
        unsigned number =
            code_insn(code, (unsigned)code_index_at(code, code->start + *step))->block;
        for (int left = one_in(random, 3) ? g_rand_int_range(random, 1, 5) : 0; left; left--) {
            const Block *block = code_block(code, number);
            if (!block->edge_count)
                break;
            number = code_successor(code, block,
                                    (unsigned)g_rand_int_range(random, 0, (int)block->edge_count));
            if (number == code_block_count(code))
                break;
            uint64_t address = code_insn(code, code_block(code, number)->first)->address;
            array_push(steps, uint32_t, (uint32_t)(address - code->start) | CLONED_BLOCK);
        }
    }
}

static inline void add_random_order(ModuleOrder *order, const Code *code, GRand *random)
{
    FunctionOrder *function = module_order_add(order, code->start);
    double hot_share = g_rand_double(random);
    for (unsigned i = 0; i < code_block_count(code); i++) {
        uint64_t address = code_insn(code, code_block(code, i)->first)->address;
        if (g_rand_double(random) < hot_share)
            array_push(function->blocks, uint32_t, (uint32_t)(address - code->start));
        if (one_in(random, 12))
            array_push(function->pads, Pad, address, (unsigned)g_rand_int_range(random, 1, 64));
    }
    shuffle(function->blocks, random);
    add_random_clones(function->blocks, code, random);
    if (one_in(random, 4))
        function->offset = g_rand_int_range(random, 0, 64);
}

/* One function in `stays` is left out, so that old and new code call each other; 0 for none. */
static inline Cure *random_layout(Module *module, int stays, bool binds_own_calls, GRand *random)
{
    Cure *cure = cure_new(CURE_LAYOUT, (Location){module, NO_ADDRESS}, NULL);
    cure->order = module_order_new();
    cure->order->binds_own_calls = binds_own_calls;
    array_each (Symbol, function, image_functions(module->image)) {
        if (stubs_in_plt(module->stubs, function->start) || (stays && one_in(random, stays)))
            continue;
        g_autoptr(Code) code = code_decode(module->image, function);
        if (code && code->insns->len)
            add_random_order(cure->order, code, random);
    }
    shuffle(cure->order->functions, random);
    return cure;
}
