/* A new .eh_frame, with the old entries and those of the moved code, and its index. */
#include "core/rewrite/copy.h"

#include <dwarf.h>

void copy_put_pointer(Copy *copy, uint8_t encoding, uint64_t value)
{
    bool is_relative = value && (encoding & 0x70) == DW_EH_PE_pcrel;
    bytes_put(copy->segment, is_relative ? value - copy_here(copy) : value,
              unwind_pointer_size(encoding));
}

/* Returns where the copy of an old record lies. */
static uint64_t copy_record(Copy *copy, uint64_t address)
{
    uint64_t here = copy_here(copy);
    Cursor bytes = image_bytes_at(copy->image, address), length = bytes;
    g_byte_array_append(copy->segment, bytes.at, 4 + cursor_u32(&length));
    return here;
}

/* Corrects a pointer in a record that has moved by `distance`. */
static bool correct(Copy *copy, uint64_t field, uint64_t distance, uint8_t encoding)
{
    if (!field)
        return true;
    uint64_t value = 0;
    uint8_t *bytes = copy->segment->data + (field + distance - copy->base);
    memcpy(&value, bytes, unwind_pointer_size(encoding));
    value -= value && (encoding & 0x70) == DW_EH_PE_pcrel ? distance : 0;
    memcpy(bytes, &value, unwind_pointer_size(encoding));
    return unwind_can_write(copy->image, encoding);
}

typedef struct {
    uint64_t start, entry;
} IndexRow;

static bool copy_frame(Copy *copy, const FrameEntry *frame, GHashTable *commons, GArray *index)
{
    uint64_t common = GPOINTER_TO_SIZE(g_hash_table_lookup(commons, KEY(frame->common_address)));
    if (!common) {
        common = copy_record(copy, frame->common_address);
        g_hash_table_insert(commons, KEY(frame->common_address), KEY(common));
        if (!correct(copy, frame->personality_field, common - frame->common_address,
                     frame->personality_encoding))
            return false;
    }
    uint64_t entry = copy_record(copy, frame->address);
    uint32_t back = (uint32_t)(entry + 4 - common);
    memcpy(copy->segment->data + (entry + 4 - copy->base), &back, sizeof(back));
    array_push(index, IndexRow, frame->start, entry);
    return correct(copy, frame->address + 8, entry - frame->address, frame->pointer_encoding) &&
           correct(copy, frame->lsda_field, entry - frame->address, frame->lsda_encoding);
}

typedef struct {
    const FrameSpan *span;
    uint64_t start, lsda;
} NewFrame;

static void put_frame(Copy *copy, const NewFrame *new, GHashTable *commons, GArray *index)
{
    GByteArray *out = copy->segment;
    const FrameEntry *frame = new->span->frame;
    array_push(index, IndexRow, new->start, copy_here(copy));
    unsigned start = out->len;
    bytes_put(out, 0, 4);
    bytes_put(out,
              copy_here(copy) -
                  GPOINTER_TO_SIZE(g_hash_table_lookup(commons, KEY(frame->common_address))),
              4);
    copy_put_pointer(copy, frame->pointer_encoding, new->start);
    copy_put_pointer(copy, frame->pointer_encoding & 0x0f, new->span->end - new->span->start);
    if (frame->has_augmentation)
        bytes_put(out, frame->lsda_field ? unwind_pointer_size(frame->lsda_encoding) : 0, 1);
    if (frame->lsda_field)
        copy_put_pointer(copy, frame->lsda_encoding, new->lsda);
    g_byte_array_append(out, new->span->rules->data, new->span->rules->len);
    bytes_pad(out, 4);
    memcpy(out->data + start, &(uint32_t){out->len - start - 4}, 4);
}

static void put_runtime_frame(Copy *copy, GArray *index)
{
    /* The usual common entry: relative pointers, and the return address on top of the stack. */
    static const uint8_t common[] = "\x14\0\0\0\0\0\0\0\x01zR\0\x01\x78\x10\x01\x1b"
                                    "\x0c\x07\x08\x90\x01\0";
    g_autoptr(GHashTable) commons = g_hash_table_new(NULL, NULL);
    g_hash_table_insert(commons, KEY(0), KEY(copy_here(copy)));
    g_byte_array_append(copy->segment, common, sizeof(common));
    FrameEntry frame = {.pointer_encoding = DW_EH_PE_pcrel | DW_EH_PE_sdata4,
                        .has_augmentation = true};
    FrameSpan span = {&frame, 0, (uint32_t)copy->runtime_size, copy->runtime_rules, NULL};
    put_frame(copy, &(NewFrame){&span, copy->runtime, 0}, commons, index);
}

static void put_index(Copy *copy, GArray *index)
{
    GByteArray *out = copy->segment;
    g_array_sort(index, compare_leading_u64);
    uint64_t base = copy_here(copy);
    const uint8_t head[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                            DW_EH_PE_datarel | DW_EH_PE_sdata4};
    g_byte_array_append(out, head, sizeof(head));
    copy_put_pointer(copy, head[1], copy->frames.start);
    bytes_put(out, index->len, 4);
    array_each (IndexRow, row, index) {
        bytes_put(out, row->start - base, 4);
        bytes_put(out, row->entry - base, 4);
    }
    copy->frame_index = (Extent){base, copy_here(copy)};
}

bool copy_add_frames(Copy *copy, GError **error)
{
    g_autoptr(GArray) added = array_new(NewFrame), index = array_new(IndexRow);
    g_autoptr(GHashTable) commons = g_hash_table_new(NULL, NULL);
    bytes_pad(copy->segment, 8);
    copy->exception_tables.start = copy_here(copy);
    pointers_each (NewFunction, function, copy->order)
        array_each (Fragment, part, function->fragments)
            array_each (FrameSpan, span, part->spans) {
                uint64_t start = part->address + span->start;
                if (span->end > span->start)
                    array_push(added, NewFrame, span, start,
                               span->call_sites
                                   ? copy_add_exception_table(copy, function, start, span)
                                   : 0);
            }
    bytes_pad(copy->segment, 8);
    copy->frames.start = copy->exception_tables.end = copy_here(copy);
    if (!added->len)
        return true;
    array_each (FrameEntry, frame, copy->survey->frames)
        if (!copy_frame(copy, frame, commons, index))
            return fail(error,
                        "its unwind entry at 0x%" PRIx64
                        " holds a pointer of a kind that cannot be moved",
                        frame->address);
    array_each (NewFrame, frame, added)
        put_frame(copy, frame, commons, index);
    if (copy->runtime_size)
        put_runtime_frame(copy, index);
    bytes_put(copy->segment, 0, 4); /* ends the entries */
    bytes_pad(copy->segment, 4);
    copy->frames.end = copy_here(copy);
    put_index(copy, index);
    return true;
}
