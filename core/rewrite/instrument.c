/* The copy that counts or traces: probes in every function, and a runtime for them to call. */
#include "core/recording/counts_file.h"
#include "core/rewrite/copy.h"

enum {
    FEWEST_TABLE_BITS = 17,
    IDLE_PREFIX = 0x3e
};

static void size_shared_file(Instrumentation *plan, uint64_t counters, unsigned notes)
{
    plan->map.table_bits = MAX(g_bit_storage(notes) + 1, FEWEST_TABLE_BITS);
    plan->map.table_offset = round_up(SHARED_DATA + 8 * counters, SMALL_PAGE_BYTES);
    uint64_t table_size =
        ((UINT64_C(1) << plan->map.table_bits) + TARGET_PROBES) * TARGET_SLOT_BYTES;
    plan->shared_size = round_up(
        plan->notes_path ? PATH_FILE_BYTES : plan->map.table_offset + table_size, SMALL_PAGE_BYTES);
}

static void gather_probes(const Copy *copy, Instrumentation *plan)
{
    pointers_each (NewFunction, function, copy->order) {
        function->first_counter = plan->map.counters->len;
        g_array_append_vals(plan->map.counters, function->counters->data, function->counters->len);
        /* A note in dropped padding has no site, and would spoil the search by site. */
        array_each (Probe, note, function->notes)
            if (note->site) {
                note->site += new_function_fragment(function, 0)->address;
                g_array_append_val(plan->map.notes, *note);
            }
        array_each (Label, way, function->ways_in)
            g_array_append_val(plan->labels, way->origin);
    }
    g_array_sort(plan->map.notes, compare_leading_u64);
    size_shared_file(plan, plan->map.counters->len, plan->map.notes->len);
}

/* The table of labels uses linear probing with no wrap-around, so it may run past its end. */
static void add_labels(Copy *copy, unsigned count, RuntimeSettings *settings)
{
    unsigned bits = g_bit_storage(count) + 1;
    g_autoptr(GArray) slots = g_array_set_size(array_new(RuntimeLabel), (1U << bits) + 1);
    pointers_each (NewFunction, function, copy->order)
        array_each (Label, way, function->ways_in) {
            uint64_t label = way->origin - copy->runtime,
                     way_in = new_function_address(function, function->places[way->block]);
            unsigned slot = (unsigned)(label * TARGET_FACTOR >> (64 - bits));
            while (array_at(slots, RuntimeLabel, slot)->label)
                slot++;
            g_array_set_size(slots, MAX(slots->len, slot + 2));
            *array_at(slots, RuntimeLabel, slot) =
                (RuntimeLabel){(int32_t)label, (int32_t)(way_in - copy->runtime)};
        }
    bytes_pad(copy->segment, sizeof(RuntimeLabel));
    copy->tables = (Extent){copy_here(copy), copy_here(copy) + slots->len * sizeof(RuntimeLabel)};
    settings->labels_offset = copy_here(copy) - copy->runtime;
    settings->labels_shift = 64 - bits;
    g_byte_array_append(copy->segment, (const uint8_t *)slots->data,
                        slots->len * (unsigned)sizeof(RuntimeLabel));
}

/*
 * Whether another module could call the old entry, which no probe would see. Pointers in code that
 * is not position-independent cannot all be found, so there only a cold part is safe.
 */
static bool may_be_called_unseen(const Survey *survey, const Symbol *function)
{
    bool is_jumped_to = false;
    references_each (use, survey, function->start, function->end) {
        if (use->target == function->start &&
            (use->kind == REFERENCE_ADDRESS || use->kind == REFERENCE_RELOCATION ||
             use->kind == REFERENCE_SYMBOL))
            return true;
        is_jumped_to |= use->kind == REFERENCE_JUMP || use->kind == REFERENCE_DATA;
    }
    return survey->image->header.e_type == ET_EXEC && !is_jumped_to;
}

static void note_left(const Copy *copy, Instrumentation *plan)
{
    array_each (NewFunction, function, copy->functions) {
        if (function->obstacle.kind)
            array_push(plan->left, LeftAlone, function->entry, function->obstacle);
        else if (new_function_crosses_at_entry(function))
            g_array_append_val(plan->trampolines, function->entry);
        else if (may_be_called_unseen(copy->survey, function->symbol))
            array_push(plan->left, LeftAlone, function->entry,
                       OBSTACLE(NO_ROOM_AT_ENTRY, function->entry));
    }
}

/* What was only inferred to be a function may be data, which a jump at its entry would spoil. */
static bool is_known_code(const Survey *survey, const Symbol *function, GArray *sampled)
{
    const uint64_t *sample = array_floor(sampled, function->end - 1);
    if (!function->is_inferred || (sample && *sample >= function->start))
        return true;
    references_each (use, survey, function->start, function->start + 1)
        if (use->kind == REFERENCE_CALL && use->size)
            return true;
    return false;
}

static void add_functions(Copy *copy, const Instrumentation *plan)
{
    Passes passes = {{{plan->notes_path ? pass_trace : pass_count, &plan->is_atomic},
                      {pass_translate, NULL},
                      {pass_shrink, NULL}}};
    array_each (Symbol, function, image_functions(copy->image))
        if (!stubs_in_plt(copy->survey->stubs, function->start) &&
            is_known_code(copy->survey, function, plan->sampled) &&
            (!plan->entries || g_hash_table_contains(plan->entries, KEY(function->start))))
            array_push(copy->functions, NewFunction, function->start, function, passes,
                       .crossing_rule = CROSS_AT_ENTRY);
}

/* A deployed copy may start many times, at other addresses, so it counts only its own targets. */
static void add_description(Copy *copy, const Instrumentation *plan, RuntimeSettings *settings)
{
    g_autoptr(GArray) left = array_new(Extent);
    array_each (LeftAlone, function, plan->left)
        array_push(left, Extent, function->entry,
                   image_function_at(copy->image, function->entry)->end);
    g_autofree char *path = realpath(copy->image->path, NULL);
    g_autoptr(GByteArray) description = counts_file_describe(
        path ? path : copy->image->path, &copy->image->build_id, &plan->map, left);
    settings->description_offset = copy_here(copy) - copy->runtime;
    settings->description_size = description->len;
    settings->own_code_size = copy->runtime - copy->survey->lowest;
    g_byte_array_append(copy->segment, description->data, description->len);
    copy->tables.end = copy_here(copy);
}

/* The name holds a digest of the counters' meanings, so different copies never share a file. */
static char *deployed_path(const Copy *copy, const Instrumentation *plan,
                           const RuntimeSettings *settings)
{
    g_autofree char *digest = g_compute_checksum_for_data(
        G_CHECKSUM_MD5, copy_bytes_at(copy, copy->runtime + settings->description_offset),
        settings->description_size);
    return g_strdup_printf("%s.%.12s.", plan->shared_path, digest);
}

bool rewrite_instrumented(Survey *survey, Instrumentation *plan, const char *path, GError **error)
{
    g_auto(Copy) copy = copy_begin(survey, plan->notes_path ? "tracing" : "counting");
    plan->map.counters = array_new(Probe);
    plan->map.notes = array_new(Probe);
    plan->left = array_new(LeftAlone);
    plan->labels = array_new(uint64_t);
    plan->trampolines = array_new(uint64_t);
    add_functions(&copy, plan);
    copy_emit_functions(&copy);
    if (!copy_place_code(&copy, error))
        return false;
    copy_redirect(&copy);
    gather_probes(&copy, plan);
    note_left(&copy, plan);
    copy_add_runtime(&copy);
    if (!copy.attaches_at_start && !plan->notes_path)
        return fail(error, "it has no initialiser from which to start counting");
    copy_end_code(&copy);
    plan->map.runtime = copy.runtime;
    copy.shared_size = plan->shared_size;
    RuntimeSettings settings = {.shared_size = plan->shared_size,
                                .counter_count = plan->map.counters->len,
                                .table_offset = plan->map.table_offset,
                                .table_shift = 64 - plan->map.table_bits,
                                .step_module = (uint64_t)plan->number << STEP_MODULE_SHIFT};
    add_labels(&copy, plan->labels->len, &settings);
    copy_bytes_at(&copy, copy.runtime)[runtime_lock - runtime_start] =
        plan->is_atomic ? LOCK_PREFIX : IDLE_PREFIX;
    if (!plan->is_deployed)
        return copy_finish_with_runtime(&copy, &settings, plan->shared_path, path, error);
    add_description(&copy, plan, &settings);
    copy_add_dynamic_symbols(&copy);
    g_autofree char *start = deployed_path(&copy, plan, &settings);
    return copy_finish_with_runtime(&copy, &settings, start, path, error);
}

void instrumentation_clear(Instrumentation *instrumentation)
{
    GArray **arrays[] = {&instrumentation->map.counters, &instrumentation->map.notes,
                         &instrumentation->left, &instrumentation->labels,
                         &instrumentation->trampolines};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        g_clear_pointer(arrays[i], g_array_unref);
}
