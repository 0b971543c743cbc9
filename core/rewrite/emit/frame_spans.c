/* Unwind rules and call sites for new code, in whatever order its instructions now lie. */
#include "core/binary/unwind/frame_rows.h"
#include "core/rewrite/emit/emit.h"

#include <dwarf.h>

/* The unwind state after the rules written so far. */
typedef struct {
    const Image *image;
    GByteArray *out;
    const FrameRow *row;
    unsigned depth;
    uint32_t offset, written_offset;
} RuleWriter;

static void begin_rule(RuleWriter *writer)
{
    uint32_t advance = writer->offset - writer->written_offset;
    if (advance >= 0x40) {
        bytes_put(writer->out, advance > 0xffff ? DW_CFA_advance_loc4 : DW_CFA_advance_loc2, 1);
        bytes_put(writer->out, advance, advance > 0xffff ? 4 : 2);
    } else if (advance) {
        bytes_put(writer->out, DW_CFA_advance_loc | advance, 1);
    }
    writer->written_offset = writer->offset;
}

static void put_instruction(RuleWriter *writer, uint8_t opcode, uint64_t operand)
{
    begin_rule(writer);
    bytes_put(writer->out, opcode, 1);
    bytes_put_leb128(writer->out, operand);
}

static void put_rule(RuleWriter *writer, FrameRule rule)
{
    begin_rule(writer);
    g_byte_array_append(writer->out, writer->image->bytes + rule.offset, rule.size);
}

static bool is_same(const Image *image, FrameRule a, FrameRule b)
{
    return a.size == b.size &&
           (a.offset == b.offset ||
            memcmp(image->bytes + a.offset, image->bytes + b.offset, a.size) == 0);
}

static uint64_t cfa_offset_at(const FrameRow *row, unsigned depth)
{
    return row->cfa_offset + (row->cfa_register == DWARF_RSP ? depth : 0);
}

static void change_to(RuleWriter *writer, const FrameRow *row, unsigned depth)
{
    const FrameRow *before = writer->row;
    if (row->cfa_expression.size) {
        if (!is_same(writer->image, row->cfa_expression, before->cfa_expression))
            put_rule(writer, row->cfa_expression);
    } else if (before->cfa_expression.size || row->cfa_register != before->cfa_register) {
        put_instruction(writer, DW_CFA_def_cfa, row->cfa_register);
        bytes_put_leb128(writer->out, cfa_offset_at(row, depth));
    } else if (cfa_offset_at(row, depth) != cfa_offset_at(before, writer->depth)) {
        put_instruction(writer, DW_CFA_def_cfa_offset, cfa_offset_at(row, depth));
    }
    for (unsigned i = 0; row != before && i < FRAME_REGISTERS; i++) {
        if (is_same(writer->image, row->registers[i], before->registers[i]))
            continue;
        if (row->registers[i].size)
            put_rule(writer, row->registers[i]);
        else
            put_instruction(writer, DW_CFA_restore_extended, i);
    }
    if (row->args_size != before->args_size)
        put_instruction(writer, DW_CFA_GNU_args_size, row->args_size);
    writer->row = row;
    writer->depth = depth;
}

/* An instruction that the old table leaves out must stay out: a throw from it ends the program. */
static void cover(GArray *sites, const CallSite *old, uint32_t start, uint32_t end)
{
    NewCallSite *last = sites->len ? array_at(sites, NewCallSite, sites->len - 1) : NULL;
    if (!old)
        return;
    if (last && last->end == start && last->old_landing == old->landing &&
        last->action == old->action)
        last->end = end;
    else
        array_push(sites, NewCallSite, start, end, old->action, .old_landing = old->landing);
}

/* Fills the span from `listed` on. Returns the first instruction that it does not cover, or NULL.
 */
static const ListedInsn *fill_span(const Code *code, const ListedInsn *listed,
                                   const ListedInsn *after, FrameSpan *span)
{
    const Image *image = code->image;
    const FrameEntry *frame = span->frame;
    g_autoptr(GArray) rows = frame_rows(image, frame);
    g_auto(ExceptionTable) table = {0};
    if (!rows || !unwind_can_write(image, frame->pointer_encoding) ||
        (frame->lsda && (!unwind_can_write(image, frame->lsda_encoding) ||
                         !exception_table_read(image, frame, &table))))
        return NULL;
    RuleWriter writer = {image, span->rules, array_at(rows, FrameRow, 0),
                         0,     span->start, span->start};
    const FrameRow *row = writer.row, *last_row = row + rows->len - 1;
    for (; listed < after; listed++) {
        const Insn *origin = code_insn(code, listed->insn.origin);
        if (origin->address < frame->start || origin->address >= frame->end)
            break;
        writer.offset = listed->offset;
        span->end = listed->offset + listed->insn.length;
        if (origin->address < row->address || (row < last_row && origin->address >= row[1].address))
            row = array_floor(rows, origin->address);
        if (row != writer.row || listed->insn.depth != writer.depth)
            change_to(&writer, row, listed->insn.depth);
        if (table.sites)
            cover(span->call_sites, call_site_before(table.sites, insn_end(origin)), listed->offset,
                  span->end);
    }
    return listed;
}

Obstacle emit_spans(const Survey *survey, const Code *code, const GArray *listing,
                    Fragment *fragment)
{
    const ListedInsn *listed = array_at(listing, ListedInsn, 0), *after = listed + listing->len;
    while (listed < after) {
        const FrameEntry *frame =
            unwind_entry_at(survey->frames, code_insn(code, listed->insn.origin)->address);
        if (!frame) {
            listed++;
            continue;
        }
        array_push(fragment->spans, FrameSpan, frame, listed->offset, listed->offset,
                   g_byte_array_new(), frame->lsda ? array_new(NewCallSite) : NULL);
        listed = fill_span(code, listed, after,
                           array_at(fragment->spans, FrameSpan, fragment->spans->len - 1));
        if (!listed)
            return OBSTACLE(UNWIND_ENTRY, frame->address);
    }
    return NO_OBSTACLE;
}
