/* Every instruction must unwind, and pass exceptions on, as its origin does. */
#include "core/binary/unwind/frame_rows.h"
#include "core/verify/checker.h"

#include <dwarf.h>

static void cursor_clear(FrameCursor *cursor)
{
    g_clear_pointer(&cursor->rows, g_array_unref);
    exception_table_clear(&cursor->table);
    *cursor = (FrameCursor){0};
}

void frame_cursors_clear(FrameCursors *cursors)
{
    cursor_clear(&cursors->twin);
    cursor_clear(&cursors->old);
}

/*
 * Moves to the unwind entry at an address; true if that is a new one. A damaged entry has no rows.
 */
static bool move_to(FrameCursor *cursor, const Image *image, GArray *frames, uint64_t address)
{
    const FrameEntry *frame = cursor->frame;
    if (frame && address >= frame->start && address < frame->end)
        return false;
    cursor_clear(cursor);
    frame = cursor->frame = unwind_entry_at(frames, address);
    if (frame && (!frame->lsda || exception_table_read(image, frame, &cursor->table)))
        cursor->rows = frame_rows(image, frame);
    return true;
}

static bool is_same_text(Cursor a, Cursor b)
{
    return cursor_left(&a) == cursor_left(&b) && memcmp(a.at, b.at, cursor_left(&a)) == 0;
}

static uint64_t personality_of(const Image *image, const FrameEntry *frame)
{
    Cursor field = image_bytes_at(image, frame->personality_field);
    return frame->personality_field
               ? unwind_read_pointer(image, &field, frame->personality_encoding)
               : 0;
}

static bool has_same_common(const Checker *checker, const FrameEntry *twin, const FrameEntry *old)
{
    return twin->code_alignment == old->code_alignment &&
           twin->data_alignment == old->data_alignment &&
           twin->return_register == old->return_register &&
           twin->is_signal_frame == old->is_signal_frame &&
           twin->personality_encoding == old->personality_encoding &&
           personality_of(checker->copy, twin) == personality_of(checker->original, old) &&
           is_same_text(twin->common_instructions, old->common_instructions);
}

/* The new table may need fewer of the actions and types. */
static bool has_same_handlers(const Checker *checker, const ExceptionTable *twin,
                              const ExceptionTable *old)
{
    if (twin->has_landing_base ||
        (twin->site_encoding != old->site_encoding && twin->site_encoding != DW_EH_PE_uleb128) ||
        twin->type_encoding != old->type_encoding || twin->action_bytes > old->action_bytes ||
        twin->type_count > old->type_count ||
        twin->specification_bytes > old->specification_bytes ||
        memcmp(twin->actions.at, old->actions.at, twin->action_bytes) != 0 ||
        memcmp(twin->types_end.at, old->types_end.at, twin->specification_bytes) != 0)
        return false;
    Cursor types = exception_table_types(twin), old_types = exception_table_types(old);
    old_types.at = old_types.end - cursor_left(&types);
    while (cursor_left(&types))
        if (unwind_read_pointer(checker->copy, &types, twin->type_encoding) !=
            unwind_read_pointer(checker->original, &old_types, old->type_encoding))
            return false;
    return true;
}

static bool is_same_rule(const Checker *checker, FrameRule twin, FrameRule old)
{
    return is_same_text(cursor_over(checker->copy->bytes + twin.offset, twin.size),
                        cursor_over(checker->original->bytes + old.offset, old.size));
}

static bool is_same_row(const Checker *checker, const FrameRow *twin, const FrameRow *old)
{
    bool is_same = is_same_rule(checker, twin->cfa_expression, old->cfa_expression) &&
                   twin->args_size == old->args_size &&
                   (old->cfa_expression.size || (twin->cfa_register == old->cfa_register &&
                                                 twin->cfa_offset == old->cfa_offset));
    for (unsigned i = 0; is_same && i < FRAME_REGISTERS; i++)
        is_same = is_same_rule(checker, twin->registers[i], old->registers[i]);
    return is_same;
}

static bool is_same_site(Checker *checker, const CallSite *twin, const CallSite *old)
{
    if (!twin || !old)
        return twin == old;
    return twin->action == old->action && !twin->landing == !old->landing &&
           (!old->landing || is_same_landing(checker, twin->landing, old->landing));
}

bool check_unwinding(Checker *checker, FrameCursors *cursors, const Insn *insn, uint64_t origin)
{
    FrameCursor *twin = &cursors->twin, *old = &cursors->old;
    uint64_t address = insn->address;
    if (insn->mnemonic == ZYDIS_MNEMONIC_INT3)
        return true;
    bool is_fresh = move_to(twin, checker->copy, checker->new_frames, address);
    if (is_fresh && twin->frame && twin->frame->start == address)
        CHECKER_COUNT(checker, frames, 1);
    /* The jumps that pass exceptions on to an earlier pad lie outside any entry. */
    if (!twin->frame && insn_only_leads_on(insn))
        return true;
    is_fresh |= move_to(old, checker->original, checker->old_frames, origin);
    if (!twin->frame && !old->frame)
        return true;
    if (!twin->rows || !old->rows ||
        (is_fresh && (!has_same_common(checker, twin->frame, old->frame) ||
                      !twin->frame->lsda != !old->frame->lsda)))
        return checker_fault(checker, address, "the unwind entry is not that of 0x%" PRIx64,
                             origin);
    if (is_fresh && old->frame->lsda && !has_same_handlers(checker, &twin->table, &old->table))
        return checker_fault(checker, address, "the exception table is not that of 0x%" PRIx64,
                             origin);
    const FrameRow *row = array_floor(twin->rows, address),
                   *old_row = array_floor(old->rows, origin);
    if ((row != twin->row || old_row != old->row) &&
        (!row || !old_row || !is_same_row(checker, twin->row = row, old->row = old_row)))
        return checker_fault(checker, address, "the unwind rules are not those of 0x%" PRIx64,
                             origin);
    Insn source;
    if (!old->frame->lsda || insn_only_leads_on(insn) ||
        !decode_at(checker->original, origin, &source))
        return true;
    const CallSite *site = call_site_before(twin->table.sites, insn_end(insn)),
                   *old_site = call_site_before(old->table.sites, insn_end(&source));
    return (site == twin->site && old_site == old->site) ||
           is_same_site(checker, twin->site = site, old->site = old_site) ||
           checker_fault(checker, address,
                         "an exception lands elsewhere than in the original at 0x%" PRIx64, origin);
}

static bool has_old_frame(const Checker *checker, const FrameEntry *old)
{
    for (unsigned i = array_count_up_to(checker->new_frames, old->start); i-- > 0;) {
        const FrameEntry *twin = array_at(checker->new_frames, FrameEntry, i);
        if (twin->start != old->start)
            break;
        if (twin->end == old->end && twin->lsda == old->lsda &&
            has_same_common(checker, twin, old) &&
            is_same_text(twin->instructions, old->instructions))
            return true;
    }
    return false;
}

/* Unwinders search this index, and never read the entries in order. */
static void check_index(Checker *checker, uint64_t address)
{
    const uint8_t head[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                            DW_EH_PE_datarel | DW_EH_PE_sdata4};
    GArray *frames = checker->new_frames;
    GElf_Shdr section = {0};
    image_section(checker->copy, ".eh_frame", &section);
    Cursor index = image_bytes_at(checker->copy, address);
    if (!is_same_text(cursor_split(&index, sizeof(head)), cursor_over(head, sizeof(head))) ||
        unwind_read_pointer(checker->copy, &index, head[1]) != section.sh_addr ||
        cursor_u32(&index) != frames->len) {
        checker_fault(checker, address, ".eh_frame_hdr does not list every unwind entry");
        return;
    }
    array_each (FrameEntry, frame, frames) {
        uint64_t start = address + (uint64_t)(int32_t)cursor_u32(&index),
                 entry = address + (uint64_t)(int32_t)cursor_u32(&index);
        if (start != frame->start || entry != frame->address)
            checker_fault(checker, frame->start,
                          ".eh_frame_hdr does not point at the unwind entry");
    }
}

void check_old_frames(Checker *checker)
{
    array_each (FrameEntry, old, checker->old_frames)
        if (!has_old_frame(checker, old))
            checker_fault(checker, old->start, "the old code's unwind entry is lost or changed");
    GElf_Phdr index = {0};
    image_program_header(checker->copy, PT_GNU_EH_FRAME, &index);
    if (checker->new_frames->len > checker->old_frames->len)
        check_index(checker, index.p_vaddr);
}
