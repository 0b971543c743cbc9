/* The steps that make a copy. */
#include "core/rewrite/copy.h"
#include "core/base/parallel.h"

static void copy_clear(Copy *copy)
{
    g_array_unref(copy->functions);
    g_ptr_array_unref(copy->order);
    g_array_unref(copy->headers);
    g_array_unref(copy->sections);
    g_byte_array_unref(copy->segment);
    g_free(copy->file);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Copy, copy_clear)

static Copy copy_begin(const Survey *survey)
{
    enum {
        ADDED_SECTIONS = 8
    };
    Image *image = survey->image;
    const GElf_Ehdr *header = &image->header;
    Copy copy = {.survey = survey,
                 .image = image,
                 .functions = array_new(NewFunction),
                 .order = g_ptr_array_new(),
                 .file = g_memdup2(image->bytes, image->size),
                 .lowest = UINT64_MAX,
                 .segment = g_byte_array_new(),
                 .headers = g_array_set_size(array_new(Elf64_Phdr), header->e_phnum),
                 .sections = array_new(Elf64_Shdr)};
    g_array_set_clear_func(copy.functions, new_function_clear);
    array_each (Segment, loaded, image->segments) {
        copy.lowest = MIN(copy.lowest, loaded->address);
        copy.base =
            MAX(copy.base, round_up(loaded->address + loaded->memory_size, SMALL_PAGE_BYTES));
    }
    for (unsigned i = 0; i < header->e_phnum; i++)
        gelf_getphdr(image->elf, (int)i, array_at(copy.headers, Elf64_Phdr, i));
    if (header->e_shstrndx && header->e_shstrndx < header->e_shnum &&
        header->e_shnum + ADDED_SECTIONS < SHN_LORESERVE)
        g_array_append_vals(copy.sections, image->bytes + header->e_shoff, header->e_shnum);
    return copy;
}

static void move_assemble(void *function, void *copy)
{
    emit_function(((Copy *)copy)->survey, function);
}

/* The moves were added in the order in which they are to lie. */
static void assemble(Copy *copy)
{
    g_autoptr(GArray) entries = array_new(uint64_t);
    array_each (NewFunction, move, copy->functions)
        g_array_append_val(entries, move->entry);
    g_array_sort(copy->functions, compare_leading_u64);
    parallel_each_element(copy->functions, move_assemble, copy);
    array_each (uint64_t, entry, entries)
        if (copy_function_at(copy, *entry))
            g_ptr_array_add(copy->order, copy_function_at(copy, *entry));
}

static bool finish(Copy *copy, const char *path, GError **error)
{
    if (!copy->order->len)
        return fail(error, "none of its functions can safely be moved");
    copy_choose_entries(copy);
    copy_place(copy);
    copy_redirect(copy);
    if (!copy->instrumentation)
        copy_move_tracepoints(copy);
    if ((copy->instrumentation && !copy_add_runtime(copy, error)) ||
        !copy_add_frames(copy, error) || !copy_add_headers(copy, error))
        return false;
    copy_fix_up(copy);
    if (copy->instrumentation)
        copy_finish_instrumentation(copy);
    return copy_write(copy, path, error);
}

Passes passes_for_layout(const FunctionOrder *order, const ModuleOrder *module)
{
    Passes passes = {{{pass_shrink, NULL}, {pass_order, order}}};
    if (module->binds_own_calls)
        passes_add(&passes, pass_bind_own_calls, NULL);
    passes_add(&passes, pass_bypass, NULL);
    passes_add(&passes, pass_straighten, NULL);
    passes_add(&passes, pass_pad, order->pads);
    return passes;
}

/* A function's first cure places it, and a later one can only add a bypass. */
static void add_move(Copy *copy, GHashTable *taken, uint64_t entry, WrittenCure *moved,
                     const FunctionOrder *order)
{
    const Symbol *symbol = image_function_at(copy->image, entry);
    size_t number = GPOINTER_TO_SIZE(g_hash_table_lookup(taken, KEY(entry)));
    if (!number && symbol && symbol->start == entry) {
        array_push(
            copy->functions, NewFunction, .entry = entry, .symbol = symbol, .owner = moved,
            .may_move_pointers = order,
            .passes = order ? passes_for_layout(order, moved->cure->order)
                            : (Passes){{{pass_pad, moved->cure->pads}, {pass_shift, moved->cure}}});
        g_hash_table_insert(taken, KEY(entry), KEY(number = copy->functions->len));
    }
    if (number && moved->cure->kind == CURE_PLT_BYPASS)
        passes_add(&array_at(copy->functions, NewFunction, number - 1)->passes,
                   pass_bypass_required, NULL);
}

bool rewrite_cures(Survey *survey, WrittenCure *functions, unsigned count, const char *path,
                   GError **error)
{
    survey_port_keeps = false;
    g_auto(Copy) copy = copy_begin(survey);
    g_autoptr(GHashTable) taken = g_hash_table_new(NULL, NULL);
    for (CureKind kind = 0; kind <= CURE_LAYOUT; kind++)
        for (WrittenCure *moved = functions; moved < functions + count; moved++) {
            if (moved->cure->kind != kind)
                continue;
            *moved = (WrittenCure){.cure = moved->cure};
            if (moved->cure->order)
                array_each (FunctionOrder, order, moved->cure->order->functions)
                    add_move(&copy, taken, order->entry, moved, order);
            else
                add_move(&copy, taken, moved->cure->location.address, moved, NULL);
        }
    assemble(&copy);
    bool is_safe = true;
    array_each (NewFunction, move, copy.functions)
        if (move->obstacle.kind && !move->may_move_pointers) {
            ((WrittenCure *)move->owner)->refused = true;
            is_safe = is_safe && fail(error, "%s", obstacle_phrase(move->obstacle));
        }
    if (!is_safe || !finish(&copy, path, error))
        return false;
    pointers_each (NewFunction, move, copy.order) {
        WrittenCure *moved = move->owner;
        const Fragment *hot = new_function_fragment(move, 0);
        moved->start = moved->functions++ ? moved->start : hot->address;
        moved->end = moved->cure->order ? copy.code.end : hot->address + hot->bytes->len;
        moved->trampoline = move->entry_jump;
    }
    return true;
}

bool rewrite_instrumented(Survey *survey, Instrumentation *instrumentation, const char *path,
                          GError **error)
{
    g_auto(Copy) copy = copy_begin(survey);
    copy.instrumentation = instrumentation;
    survey_port_keeps = true;
    instrumentation->counters = array_new(Probe);
    instrumentation->notes = array_new(Probe);
    instrumentation->left = array_new(LeftAlone);
    instrumentation->landings = array_new(Landing);
    instrumentation->trampolines = array_new(uint64_t);
    array_each (Symbol, function, image_functions(survey->image))
        if (!stubs_in_plt(survey->stubs, function->start) &&
            (!instrumentation->entries ||
             g_hash_table_contains(instrumentation->entries, KEY(function->start))))
            array_push(copy.functions, NewFunction, .entry = function->start, .symbol = function,
                       .passes = {{{instrumentation->notes_path ? pass_trace : pass_count,
                                    &instrumentation->is_atomic},
                                   {pass_shrink, NULL}}});
    assemble(&copy);
    return finish(&copy, path, error);
}
