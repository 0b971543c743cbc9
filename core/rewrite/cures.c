/* The copy that cures ask for: padded functions, bypassed stubs, or a whole layout. */
#include "core/rewrite/copy.h"

static Passes passes_for_pads(const Cure *cure)
{
    return (Passes){{{pass_pad, cure->pads}, {pass_shift, cure}, {pass_tables, NULL}}};
}

/*
 * Cures arrive in the order of CureKind, and a function's first decides its code. So a cure for one
 * function overrides a layout, and a bypass is added to a shift or pads.
 */
static void add_function(Copy *copy, GHashTable *numbers, NewFunction function)
{
    const WrittenCure *written = function.owner;
    function.symbol = image_function_with_entry(copy->image, function.entry);
    function.crossing_rule = CROSS_ANYWHERE;
    size_t number = GPOINTER_TO_SIZE(g_hash_table_lookup(numbers, KEY(function.entry)));
    if (!number && function.symbol) {
        number = g_array_append_val(copy->functions, function)->len;
        g_hash_table_insert(numbers, KEY(function.entry), KEY(number));
    }
    if (number && written->cure->kind == CURE_PLT_BYPASS)
        passes_add(&array_at(copy->functions, NewFunction, number - 1)->passes,
                   pass_bypass_required, NULL);
}

static void add_cure(Copy *copy, GHashTable *numbers, WrittenCure *written)
{
    const Cure *cure = written->cure;
    *written = (WrittenCure){.cure = cure};
    if (cure->kind != CURE_LAYOUT) {
        add_function(copy, numbers,
                     (NewFunction){cure->location.address, .passes = passes_for_pads(cure),
                                   .owner = written});
        return;
    }
    array_each (FunctionOrder, order, cure->order->functions)
        add_function(copy, numbers,
                     (NewFunction){order->entry, .passes = passes_for_layout(order, cure->order),
                                   .may_move_pointers = true, .owner = written});
}

/* A layout skips a function that cannot move. A cure for that very function fails. */
static bool check_obstacles(const Copy *copy, GArray *left, GError **error)
{
    bool is_safe = true;
    array_each (NewFunction, function, copy->functions) {
        WrittenCure *written = function->owner;
        if (!function->obstacle.kind)
            continue;
        array_push(left, LeftAlone, function->entry, function->obstacle);
        if (written->cure->kind != CURE_LAYOUT && is_safe) {
            g_autofree char *reason = obstacle_phrase(function->obstacle);
            is_safe = fail(error, "%s", reason);
        }
    }
    return is_safe;
}

static void tell_owners(const Copy *copy)
{
    pointers_each (NewFunction, function, copy->order) {
        WrittenCure *written = function->owner;
        const Fragment *hot = new_function_fragment(function, 0);
        bool is_layout = written->cure->kind == CURE_LAYOUT;
        written->start = written->functions++ ? written->start : hot->address;
        written->end = is_layout ? copy->code.end : hot->address + hot->bytes->len;
        if (!is_layout && function->crossings->len)
            written->crossing = array_at(function->crossings, Crossing, 0)->address;
    }
}

static void sum_savings(const Copy *copy, WrittenCure *written)
{
    array_each (FunctionOrder, order, written->cure->order->functions) {
        const NewFunction *function = copy_function_at(copy, order->entry);
        written->fewer_taken += function && function->owner == written ? order->fewer_taken : 0;
    }
}

bool rewrite_cures(Survey *survey, WrittenCure *cures, unsigned count, GArray *left,
                   const char *path, GError **error)
{
    bool has_layout = false;
    for (unsigned i = 0; i < count; i++)
        has_layout |= cures[i].cure->kind == CURE_LAYOUT;
    g_auto(Copy) copy =
        copy_begin(survey, has_layout ? "reordered code" : "single functions moved");
    g_autoptr(GHashTable) numbers = g_hash_table_new(NULL, NULL);
    for (CureKind kind = 0; kind <= CURE_LAYOUT; kind++)
        for (WrittenCure *written = cures; written < cures + count; written++)
            if (written->cure->kind == kind)
                add_cure(&copy, numbers, written);
    copy_emit_functions(&copy);
    if (has_layout)
        copy_align_to_huge_page(&copy);
    if (!check_obstacles(&copy, left, error) || !copy_place_code(&copy, error))
        return false;
    copy_redirect(&copy);
    copy_end_code(&copy);
    copy_add_tables(&copy);
    copy_add_dynamic_symbols(&copy);
    if (!copy_add_frames(&copy, error) || !copy_add_headers(&copy, error))
        return false;
    copy_fix_up(&copy);
    tell_owners(&copy);
    for (WrittenCure *written = cures; written < cures + count; written++)
        if (written->cure->kind == CURE_LAYOUT)
            sum_savings(&copy, written);
    return copy_write(&copy, COPY_WITH_ORIGINS, path, error);
}
