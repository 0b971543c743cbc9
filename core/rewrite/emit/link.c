/* Gives the new code its addresses, and points it at what it refers to. */
#include "core/base/parallel.h"
#include "core/rewrite/copy.h"
#include "core/rewrite/runtime.h"

enum {
    INT3 = 0xcc
};

NewFunction *copy_function_at(const Copy *copy, uint64_t address)
{
    NewFunction *function = array_floor(copy->functions, address);
    return function && address < function->symbol->end && !function->obstacle.kind ? function
                                                                                   : NULL;
}

static uint64_t block_address(const NewFunction *function, uint64_t block)
{
    return new_function_address(function, function->places[block]);
}

uint64_t copy_label(const Copy *copy, uint64_t address)
{
    const NewFunction *function = copy_function_at(copy, address);
    const Label *label = function ? array_floor(function->labels, address) : NULL;
    return label && label->origin == address ? block_address(function, label->block) : address;
}

static void place(Copy *copy, Fragment *fragment)
{
    GByteArray *out = copy->segment;
    const IrPart *form = &fragment->form;
    uint64_t free =
        form->starts_page ? round_up(copy_here(copy), SMALL_PAGE_BYTES) : copy_here(copy);
    fragment->address = free + (form->offset - free) % form->alignment;
    g_ptr_array_add(copy->placed, fragment);
    unsigned end = out->len;
    g_byte_array_set_size(out, (unsigned)(fragment->address - copy->base));
    if (out->len > end)
        memset(out->data + end, INT3, out->len - end);
    g_byte_array_append(out, fragment->bytes->data, fragment->bytes->len);
}

/* C++ keeps a flag in the lowest bit of a pointer to a method, and programs keep more. */
static bool can_move_pointers(const Survey *survey, const NewFunction *function)
{
    const FunctionFacts *facts = facts_of(survey, function->symbol);
    return function->may_move_pointers && !facts->keeps_address &&
           new_function_fragment(function, 0)->address % MAX(facts->alignment, ENTRY_ALIGNMENT) ==
               0;
}

bool copy_place_code(Copy *copy, GError **error)
{
    for (int is_cold = 0; is_cold < 2; is_cold++)
        pointers_each (NewFunction, function, copy->order)
            array_each (Fragment, fragment, function->fragments)
                if (fragment->form.is_cold == is_cold)
                    place(copy, fragment);
    pointers_each (NewFunction, function, copy->order)
        function->moves_pointers = can_move_pointers(copy->survey, function);
    copy->code = (Extent){copy->base, copy_here(copy)};
    if (copy->order->len || !copy->functions->len)
        return copy->order->len || fail(error, "it has no functions to move");
    const NewFunction *first = array_at(copy->functions, NewFunction, 0);
    g_autofree char *reason = obstacle_phrase(first->obstacle);
    return fail(error,
                "none of its functions can safely be moved; as for the one at 0x%" PRIx64 ", %s",
                first->entry, reason);
}

static uint64_t resolve(const Copy *copy, const NewFunction *function, IrTarget target)
{
    const NewFunction *pointed_to;
    switch (target.kind) {
    case TARGET_BLOCK:
        return block_address(function, target.value) + target.skips_lock;
    case TARGET_CODE:
        return copy_label(copy, target.value);
    case TARGET_POINTER:
        pointed_to = copy_function_at(copy, target.value);
        return pointed_to && pointed_to->moves_pointers && pointed_to->entry == target.value
                   ? block_address(pointed_to, 0)
                   : target.value;
    case TARGET_TABLE:
        return function->table_addresses[target.value];
    case TARGET_COUNTER:
        return copy->shared + SHARED_DATA + 8 * (function->first_counter + target.value);
    case TARGET_RUNTIME:
        return copy->runtime + target.value;
    default:
        return target.value;
    }
}

/*
 * Returns where the entries lie. A table takes along the function's tables that follow it in the
 * original, so its entries often end one of those that are `written` (Extent), and can share it.
 */
static uint64_t put_entries(Copy *copy, const NewFunction *function, const IrTable *table,
                            GArray *written)
{
    GByteArray *out = copy->segment;
    bytes_pad(out, table->entry_size);
    uint64_t start = copy_here(copy),
             base = table->is_from_itself ? start + (uint64_t)table->before * table->entry_size
                                          : table->base;
    array_each (IrTarget, entry, table->entries)
        bytes_put(out, resolve(copy, function, *entry) - base, table->entry_size);
    if (table->is_from_itself)
        return start;
    uint64_t size = copy_here(copy) - start;
    array_each (Extent, other, written)
        if (other->end - other->start >= size && other->end % table->entry_size == 0 &&
            !memcmp(copy_bytes_at(copy, other->end - size), copy_bytes_at(copy, start), size)) {
            g_byte_array_set_size(out, (unsigned)(start - copy->base));
            return other->end - size;
        }
    array_push(written, Extent, start, start + size);
    return start;
}

static int longest_first(const void *a, const void *b)
{
    return COMPARE((*(IrTable *const *)b)->entries->len, (*(IrTable *const *)a)->entries->len);
}

static void put_tables(Copy *copy, NewFunction *function)
{
    g_autoptr(GArray) written = array_new(Extent);
    g_autoptr(GPtrArray) tables = g_ptr_array_new();
    array_each (IrTable, table, function->tables)
        g_ptr_array_add(tables, table);
    g_ptr_array_sort(tables, longest_first);
    function->table_addresses = g_new(uint64_t, tables->len);
    pointers_each (IrTable, table, tables)
        function->table_addresses[table - array_at(function->tables, IrTable, 0)] =
            put_entries(copy, function, table, written) +
            (uint64_t)table->before * table->entry_size;
}

void copy_add_tables(Copy *copy)
{
    bytes_pad(copy->segment, 8);
    copy->tables.start = copy_here(copy);
    pointers_each (NewFunction, function, copy->order)
        put_tables(copy, function);
    copy->tables.end = copy_here(copy);
}

static void fix_up(void *item, void *context)
{
    const NewFunction *function = item;
    const Copy *copy = context;
    array_each (Fragment, fragment, function->fragments)
        array_each (Fixup, fixup, fragment->fixups) {
            uint64_t base = fixup->base + (fixup->has_base ? 0 : fragment->address);
            uint32_t distance = (uint32_t)(resolve(copy, function, fixup->target) - base);
            memcpy(copy_bytes_at(copy, fragment->address + fixup->field), &distance,
                   sizeof(distance));
        }
}

void copy_fix_up(Copy *copy)
{
    parallel_each(copy->order->pdata, copy->order->len, fix_up, copy);
}
