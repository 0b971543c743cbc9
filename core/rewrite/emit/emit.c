#include "core/rewrite/emit/emit.h"

IrFunction *emit_prepare(const Survey *survey, const Code *code, NewFunction *result)
{
    g_autoptr(GArray) entries = array_new(uint64_t);
    if ((result->obstacle = survey_check_function(survey, code, entries)).kind)
        return NULL;
    result->crossings = crossings_find(survey, code, result->crossing_rule);
    array_each (Crossing, crossing, result->crossings)
        if (!crossing->is_at_entry)
            g_array_append_val(entries, crossing->address);
    g_autoptr(IrFunction) function = ir_lift(code, entries);
    result->obstacle = passes_run(&result->passes, function, survey);
    return result->obstacle.kind ? NULL : g_steal_pointer(&function);
}

/* Instructions that kept their distances share one entry. */
static void note_origin(GArray *origins, Origin origin)
{
    const Origin *last = origins->len ? array_at(origins, Origin, origins->len - 1) : NULL;
    if (!last || last->offset - last->old_offset != origin.offset - origin.old_offset)
        g_array_append_val(origins, origin);
}

static void put_listing(const Survey *survey, const IrFunction *function, const GArray *listing,
                        Fragment *fragment)
{
    array_each (ListedInsn, listed, listing) {
        const IrInsn *insn = &listed->insn;
        uint32_t end = listed->offset + insn->length;
        g_byte_array_append(fragment->bytes, insn->bytes, insn->length);
        if (insn->target.kind && !listed->is_near)
            array_push(fragment->fixups, Fixup, insn->target, insn->has_base ? insn->base : end,
                       listed->offset + insn->field, insn->has_base);
        if (insn->note)
            array_at(function->notes, Probe, insn->note - 1)->site = end;
        uint64_t origin = code_insn(function->code, insn->origin)->address;
        note_origin(fragment->origins,
                    (Origin){listed->offset, (uint32_t)(origin - survey->lowest)});
    }
}

static void span_clear(void *data)
{
    FrameSpan *span = data;
    g_byte_array_unref(span->rules);
    g_clear_pointer(&span->call_sites, g_array_unref);
}

static void fragment_clear(void *data)
{
    Fragment *fragment = data;
    g_byte_array_unref(fragment->bytes);
    g_array_unref(fragment->fixups);
    g_array_unref(fragment->spans);
    g_array_unref(fragment->origins);
}

static Obstacle emit_part(const Survey *survey, const IrFunction *function, unsigned part,
                          NewFunction *result)
{
    g_autoptr(GArray) listing = emit_listing(function, part, result->places);
    array_push(result->fragments, Fragment, g_byte_array_new(), array_new(Fixup),
               array_new(FrameSpan), array_new(Origin), *ir_part(function, part), 0);
    Fragment *fragment = new_function_fragment(result, part);
    fragment->form.blocks = NULL;
    g_array_set_clear_func(fragment->spans, span_clear);
    put_listing(survey, function, listing, fragment);
    return emit_spans(survey, function->code, listing, fragment);
}

/* Adds a jump to a landing pad. An unwinder enters indirectly, so the pad's endbr64 is repeated. */
static BlockPlace add_way_to_landing(const Survey *survey, Fragment *fragment, int part,
                                     uint64_t landing)
{
    GByteArray *bytes = fragment->bytes;
    BlockPlace place = {part, bytes->len};
    Cursor pad = image_bytes_at(survey->image, landing);
    Insn first;
    if (insn_decode(pad, landing, &first) && first.mnemonic == ZYDIS_MNEMONIC_ENDBR64)
        g_byte_array_append(bytes, pad.at, first.length);
    const IrInsn *jump = ir_jump_form(CONDITION_ALWAYS, true);
    g_byte_array_append(bytes, jump->bytes, jump->length);
    array_push(fragment->fixups, Fixup, {landing, TARGET_CODE, false}, bytes->len, bytes->len - 4,
               false);
    note_origin(fragment->origins, (Origin){place.offset, (uint32_t)(landing - survey->lowest)});
    return place;
}

/*
 * Some personality routines count landing pads from the start of the unwind entry, whatever the
 * table says. So a pad that lies no later than that is reached by a jump that does.
 */
static void place_landings(const Survey *survey, NewFunction *result, int part)
{
    Fragment *fragment = new_function_fragment(result, (unsigned)part);
    g_autoptr(GHashTable) ways = NULL;
    array_each (FrameSpan, span, fragment->spans)
        for (unsigned i = 0; span->call_sites && i < span->call_sites->len; i++) {
            NewCallSite *site = array_at(span->call_sites, NewCallSite, i);
            const Label *label = array_floor(result->labels, site->old_landing);
            site->landing = label && label->origin == site->old_landing
                                ? result->places[label->block]
                                : (BlockPlace){-1, 0};
            if (!site->old_landing || site->landing.part > part ||
                (site->landing.part == part && site->landing.offset > span->start))
                continue;
            ways = ways ? ways : g_hash_table_new(NULL, NULL);
            size_t known = GPOINTER_TO_SIZE(g_hash_table_lookup(ways, KEY(site->old_landing)));
            site->landing = known ? (BlockPlace){part, (uint32_t)known}
                                  : add_way_to_landing(survey, fragment, part, site->old_landing);
            g_hash_table_insert(ways, KEY(site->old_landing), KEY(site->landing.offset));
        }
}

static void emit_parts(const Survey *survey, const IrFunction *function, NewFunction *result)
{
    result->fragments = array_new(Fragment);
    g_array_set_clear_func(result->fragments, fragment_clear);
    result->places = g_new0(BlockPlace, function->blocks->len);
    for (unsigned i = 0; i < function->blocks->len; i++)
        result->places[i].part = -1;
    for (unsigned part = 0; part < function->parts->len && !result->obstacle.kind; part++)
        result->obstacle = emit_part(survey, function, part, result);
    result->labels = array_new(Label);
    for (unsigned i = 0; i < function->blocks->len; i++)
        if (ir_block(function, i)->is_label && result->places[i].part >= 0)
            array_push(result->labels, Label,
                       code_insn(function->code, ir_block(function, i)->first)->address, i);
    g_array_sort(result->labels, compare_leading_u64);
    for (unsigned part = 0; part < result->fragments->len; part++)
        place_landings(survey, result, (int)part);
    result->tables = g_array_ref(function->tables);
    result->counters = g_array_ref(function->counters);
    result->notes = g_array_ref(function->notes);
    result->ways_in = g_array_ref(function->ways_in);
}

void emit_function(const Survey *survey, NewFunction *result)
{
    g_autoptr(Code) code = code_decode(survey->image, result->symbol);
    result->obstacle = OBSTACLE(UNDECODED, result->entry);
    g_autoptr(IrFunction) function = code ? emit_prepare(survey, code, result) : NULL;
    if (function)
        emit_parts(survey, function, result);
}

void new_function_clear(void *data)
{
    NewFunction *function = data;
    GArray **arrays[] = {&function->fragments, &function->crossings, &function->labels,
                         &function->ways_in,   &function->tables,    &function->counters,
                         &function->notes};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        g_clear_pointer(arrays[i], g_array_unref);
    g_free(function->places);
    g_free(function->table_addresses);
}
