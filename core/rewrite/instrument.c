/* Adds the runtime to an instrumented copy, and tells its maker where the probes lie. */
#include "core/binary/relocations.h"
#include "core/rewrite/copy.h"
#include "core/rewrite/runtime.h"

#include <dwarf.h>

enum {
    FEWEST_TABLE_BITS = 17,
    IDLE_PREFIX = 0x3e
};

/* Returns the address of code that attaches to the shared file, and goes on to `next`. */
static uint64_t add_hook(Copy *copy, uint64_t next)
{
    GByteArray *out = copy->segment;
    uint64_t hook = copy_here(copy);
    bytes_put(out, 0xe8fa1e0ff3, 5); /* endbr64; call */
    bytes_put(
        out, copy->runtime + (uint64_t)(runtime_attach - runtime_start) - (copy_here(copy) + 4), 4);
    bytes_put(out, 0xe9, 1);
    bytes_put(out, copy_label(copy, next) - (copy_here(copy) + 4), 4);
    return hook;
}

/* The entry point of a program, and the first initialiser of a library. Some files are both. */
static bool add_hooks(Copy *copy, GError **error)
{
    Image *image = copy->image;
    uint64_t entry = image->header.e_entry, value = 0, size = 0;
    if (entry)
        memcpy(copy->file + offsetof(Elf64_Ehdr, e_entry), &(uint64_t){add_hook(copy, entry)},
               sizeof(entry));
    if (image_dynamic_entry(image, DT_INIT, &value)) {
        copy_patch(copy, copy_dynamic_field(copy, DT_INIT), add_hook(copy, value), 8);
        return true;
    }
    const Relocation *first = image_dynamic_entry(image, DT_INIT_ARRAYSZ, &size) && size &&
                                      image_dynamic_entry(image, DT_INIT_ARRAY, &value)
                                  ? image_relocation_at(image, value)
                                  : NULL;
    if (first && first->type == R_X86_64_RELATIVE) {
        copy_patch_pointer(copy, value, add_hook(copy, first->value));
        return true;
    }
    return !image_is_library(image) || copy->instrumentation->notes_path ||
           fail(error, "it has no initialiser from which to start counting");
}

static void size_shared_file(Instrumentation *plan, uint64_t counters, unsigned notes)
{
    plan->table_bits = MAX(g_bit_storage(notes) + 1, FEWEST_TABLE_BITS);
    plan->table_offset = round_up(SHARED_DATA + 8 * counters, SMALL_PAGE_BYTES);
    uint64_t table_size = ((UINT64_C(1) << plan->table_bits) + TARGET_PROBES) * TARGET_SLOT_BYTES;
    plan->shared_size = round_up(
        plan->notes_path ? PATH_FILE_BYTES : plan->table_offset + table_size, SMALL_PAGE_BYTES);
}

bool copy_add_runtime(Copy *copy, GError **error)
{
    Instrumentation *plan = copy->instrumentation;
    pointers_each (NewFunction, move, copy->order) {
        move->first_counter = plan->counters->len;
        g_array_append_vals(plan->counters, move->counters->data, move->counters->len);
        array_each (Probe, note, move->notes)
            note->site += new_function_fragment(move, 0)->address;
        g_array_append_vals(plan->notes, move->notes->data, move->notes->len);
    }
    size_shared_file(plan, plan->counters->len, plan->notes->len);
    RuntimeSettings settings = {plan->shared_size,
                                plan->counters->len,
                                plan->table_offset,
                                64 - plan->table_bits,
                                (uint64_t)plan->number << STEP_MODULE_SHIFT,
                                ""};
    if (g_strlcpy(settings.shared_path, plan->shared_path, sizeof(settings.shared_path)) >=
        sizeof(settings.shared_path))
        return fail(error, "the path %s is too long; set TMPDIR", plan->shared_path);

    GByteArray *out = copy->segment;
    bytes_pad(out, LINE_BYTES);
    unsigned start = out->len;
    plan->runtime = copy->runtime = copy_here(copy);
    g_byte_array_append(out, runtime_start, (unsigned)(runtime_end - runtime_start));
    memcpy(out->data + start, &settings, sizeof(settings));
    out->data[start + (runtime_lock - runtime_start)] = plan->is_atomic ? LOCK_PREFIX : IDLE_PREFIX;
    bool is_hooked = add_hooks(copy, error);
    copy->code.end = copy_here(copy);
    return is_hooked;
}

uint64_t copy_add_runtime_frame(Copy *copy)
{
    /* The usual common entry: relative pointers, and the return address on top of the stack. */
    static const uint8_t common[] = "\x14\0\0\0\0\0\0\0\x01zR\0\x01\x78\x10\x01\x1b"
                                    "\x0c\x07\x08\x90\x01\0";
    GByteArray *out = g_byte_array_append(copy->segment, common, sizeof(common));
    uint64_t entry = copy_here(copy);
    unsigned start = out->len, offset = 0;
    bytes_put(out, 0, 4);
    bytes_put(out, sizeof(common) + 4, 4);
    copy_put_pointer(copy, DW_EH_PE_pcrel | DW_EH_PE_sdata4, copy->runtime);
    bytes_put(out, (uint64_t)(runtime_end - runtime_start), 4);
    bytes_put(out, 0, 1); /* no augmentation */
    for (const RuntimeDepth *depth = runtime_depths; depth->offset; offset = depth++->offset) {
        bytes_put(out, DW_CFA_advance_loc2 | (depth->offset - offset) << 8, 3);
        bytes_put(out, DW_CFA_def_cfa_offset, 1);
        bytes_put_leb128(out, depth->bytes + 8U);
    }
    bytes_pad(out, 4);
    memcpy(out->data + start, &(uint32_t){out->len - start - 4}, 4);
    return entry;
}

static GHashTable *find_exports(const Image *image)
{
    GHashTable *exports = g_hash_table_new(NULL, NULL);
    GElf_Shdr section = {0};
    image_section(image, ".dynsym", &section);
    Cursor rest = image_bytes_at(image, section.sh_addr),
           table = cursor_split(&rest, section.sh_size);
    for (; cursor_left(&table) >= sizeof(Elf64_Sym); table.at += sizeof(Elf64_Sym))
        g_hash_table_add(exports, KEY(load_u64(table.at + offsetof(Elf64_Sym, st_value), 0)));
    return exports;
}

/*
 * Whether another module could call the old entry, which no probe would see. Pointers in code that
 * is not position-independent cannot all be found, so there only a cold part is safe.
 */
static bool may_be_called_unseen(const Copy *copy, const NewFunction *move, GHashTable *exports)
{
    bool is_jumped_to = false;
    references_each (use, copy->survey, move->entry, move->symbol->end) {
        if (use->target == move->entry &&
            (use->kind == REFERENCE_ADDRESS || use->kind == REFERENCE_RELOCATION))
            return true;
        is_jumped_to |= use->kind == REFERENCE_JUMP || use->kind == REFERENCE_TABLE;
    }
    return g_hash_table_contains(exports, KEY(move->entry)) ||
           (copy->image->header.e_type == ET_EXEC && !is_jumped_to);
}

void copy_finish_instrumentation(Copy *copy)
{
    Instrumentation *plan = copy->instrumentation;
    g_autoptr(GHashTable) exports = find_exports(copy->image);
    for (const uint32_t *end = runtime_shared_uses; *end; end++)
        memcpy(copy->segment->data + (copy->runtime - copy->base) + *end - 4,
               &(uint32_t){(uint32_t)(copy->shared - (copy->runtime + *end))}, 4);
    array_each (NewFunction, move, copy->functions) {
        if (move->obstacle.kind) {
            array_push(plan->left, LeftAlone, move->entry, obstacle_phrase(move->obstacle));
            continue;
        }
        if (move->entry_jump)
            g_array_append_val(plan->trampolines, move->entry);
        else if (may_be_called_unseen(copy, move, exports))
            array_push(plan->left, LeftAlone, move->entry,
                       g_strdup("pointers may lead to its entry, which has no room for a jump"));
        references_each (use, copy->survey, move->entry, move->symbol->end)
            if (use->kind >= REFERENCE_RELOCATION && copy_label(copy, use->target) != use->target)
                array_push(plan->landings, Landing, copy_label(copy, use->target), use->target);
    }
}

void instrumentation_clear(Instrumentation *instrumentation)
{
    if (!instrumentation->left)
        return;
    array_each (LeftAlone, left, instrumentation->left)
        g_free(left->reason);
    GArray **arrays[] = {&instrumentation->counters, &instrumentation->notes,
                         &instrumentation->left, &instrumentation->landings,
                         &instrumentation->trampolines};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        g_clear_pointer(arrays[i], g_array_unref);
}
