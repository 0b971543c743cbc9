#include "core/rewrite/emit/emit.h"

IrFunction *emit_prepare(const Survey *survey, const Code *code, const Passes *passes,
                         Obstacle *obstacle)
{
    g_autoptr(GArray) entries = array_new(uint64_t);
    *obstacle = survey_check_function(survey, code, entries);
    g_autoptr(IrFunction) function = obstacle->kind ? NULL : ir_lift(code, entries);
    for (const Pass *pass = passes->list; pass->run && !obstacle->kind; pass++)
        *obstacle = pass->run(function, survey, pass->argument);
    return obstacle->kind ? NULL : g_steal_pointer(&function);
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
    /* PORT */
    if (ir_part(function, 0)->starts_page) {
        result->keeps_distances = true;
        array_each (ListedInsn, item, listing)
            if (item + 1 < item_after ||
                (item->offset && ir_block(function, item->block)->first == item->insn.origin &&
                 (item[-1].block != item->block)))
                result->keeps_distances &=
                    item->offset ==
                    code_insn(function->code, item->insn.origin)->address - function->code->start;
        array_each (Fixup, fixup, fragment->fixups)
            if (result->keeps_distances && fixup->target.kind == TARGET_POINTER &&
                code_index_at(function->code, fixup->target.value) > 0)
                fixup->target.kind = TARGET_CODE;
    }
    return emit_spans(survey, function->code, listing, fragment);
}

static void emit_parts(const Survey *survey, const IrFunction *function, NewFunction *result)
{
    result->fragments = array_new(Fragment);
    g_array_set_clear_func(result->fragments, fragment_clear);
    result->places = g_new(BlockPlace, function->blocks->len);
    for (unsigned i = 0; i < function->blocks->len; i++)
        result->places[i].part = -1;
    for (unsigned part = 0; part < function->parts->len && !result->obstacle.kind; part++)
        result->obstacle = emit_part(survey, function, part, result);
    result->labels = array_new(Label);
    for (unsigned i = 0; i < function->blocks->len; i++)
        if (ir_block(function, i)->is_label && result->places[i].part >= 0)
            array_push(result->labels, Label,
                       code_insn(function->code, ir_block(function, i)->first)->address, i);
    result->tables = g_array_ref(function->tables);
    result->counters = g_array_ref(function->counters);
    result->notes = g_array_ref(function->notes);
    /* PORT */
    const Code *code = function->code;
    result->entry_jump =
        code->start + (code_insn(code, 0)->mnemonic == ZYDIS_MNEMONIC_ENDBR64 ? 4 : 0);
    array_each (Insn, insn, code->insns)
        result->has_early_label |=
            insn->target > result->entry_jump && insn->target < result->entry_jump + 5;
}

void emit_function(const Survey *survey, NewFunction *result)
{
    g_autoptr(Code) code = code_decode(survey->image, result->symbol);
    result->obstacle = OBSTACLE(UNDECODED, result->entry);
    g_autoptr(IrFunction) function =
        code ? emit_prepare(survey, code, &result->passes, &result->obstacle) : NULL;
    if (function)
        emit_parts(survey, function, result);
}

void new_function_clear(void *data)
{
    NewFunction *function = data;
    GArray **arrays[] = {&function->fragments, &function->labels, &function->tables,
                         &function->counters, &function->notes};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        g_clear_pointer(arrays[i], g_array_unref);
    g_free(function->places);
    g_free(function->table_addresses);
}
