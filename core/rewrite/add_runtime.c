/* Puts the runtime in a copy, and has the copy call it as it starts. */
#include "core/binary/elf/relocations.h"
#include "core/rewrite/copy.h"

#include <dwarf.h>

/* Returns the address of code that calls a routine of the runtime, and goes on to `next`. */
static uint64_t add_hook(Copy *copy, const uint8_t *routine, uint64_t next)
{
    GByteArray *out = copy->segment;
    uint64_t hook = copy_here(copy);
    const IrInsn steps[] = {IR_INSN(ENDBR64, {0}), IR_INSN(CALL, operand_immediate(TO_TARGET)),
                            IR_INSN(JMP, operand_immediate(TO_TARGET))};
    const uint64_t targets[] = {0, copy->runtime + (uint64_t)(routine - runtime_start),
                                copy_label(copy, next)};
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
        g_byte_array_append(out, steps[i].bytes, steps[i].field ? steps[i].field : steps[i].length);
        if (steps[i].field)
            bytes_put(out, targets[i] - (copy_here(copy) + 4), 4);
    }
    return hook;
}

/* The entry point of a program, and the first initialiser of a library. Some files are both. */
static void add_hooks(Copy *copy)
{
    Image *image = copy->image;
    uint64_t entry = image->header.e_entry, value = 0, size = 0;
    if (entry)
        memcpy(copy->file + offsetof(Elf64_Ehdr, e_entry),
               &(uint64_t){add_hook(copy, runtime_attach, entry)}, sizeof(entry));
    if (image_dynamic_entry(image, DT_INIT, &value)) {
        copy_patch(copy, copy_dynamic_field(copy, DT_INIT), add_hook(copy, runtime_attach, value),
                   8);
        copy->attaches_at_start = true;
        return;
    }
    const Relocation *first = image_dynamic_entry(image, DT_INIT_ARRAYSZ, &size) && size &&
                                      image_dynamic_entry(image, DT_INIT_ARRAY, &value)
                                  ? image_relocation_at(image, value)
                                  : NULL;
    bool has_initialiser = first && first->type == R_X86_64_RELATIVE;
    if (has_initialiser)
        copy_patch_pointer(copy, value, add_hook(copy, runtime_attach, first->value));
    copy->attaches_at_start = has_initialiser || !image_is_library(image);
}

static void describe_runtime(Copy *copy)
{
    unsigned offset = 0;
    for (const RuntimeDepth *depth = runtime_depths; depth->offset; offset = depth++->offset) {
        bytes_put(copy->runtime_rules, DW_CFA_advance_loc2 | (depth->offset - offset) << 8, 3);
        bytes_put(copy->runtime_rules, DW_CFA_def_cfa_offset, 1);
        bytes_put_leb128(copy->runtime_rules, depth->bytes + 8U);
    }
}

void copy_add_runtime(Copy *copy)
{
    bytes_pad(copy->segment, LINE_BYTES);
    copy->runtime = copy_here(copy);
    copy->runtime_size = (uint64_t)(runtime_end - runtime_start);
    g_byte_array_append(copy->segment, runtime_start, (unsigned)copy->runtime_size);
    describe_runtime(copy);
    add_hooks(copy);
    copy->code.end = copy_here(copy);
}

void copy_add_finaliser(Copy *copy, const uint8_t *routine)
{
    uint64_t old;
    if (image_dynamic_entry(copy->image, DT_FINI, &old))
        copy_patch(copy, copy_dynamic_field(copy, DT_FINI), add_hook(copy, routine, old), 8);
    copy->code.end = copy_here(copy);
}

bool copy_finish_with_runtime(Copy *copy, RuntimeSettings *settings, const char *shared_path,
                              const char *path, GError **error)
{
    if (g_strlcpy(settings->shared_path, shared_path, sizeof(settings->shared_path)) >=
        sizeof(settings->shared_path))
        return fail(error, "the path %s is too long", shared_path);
    memcpy(copy_bytes_at(copy, copy->runtime), settings, sizeof(*settings));
    if (!copy_add_frames(copy, error) || !copy_add_headers(copy, error))
        return false;
    copy_fix_up(copy);
    for (const uint32_t *end = runtime_shared_uses; *end; end++)
        memcpy(copy_bytes_at(copy, copy->runtime + *end - 4),
               &(uint32_t){(uint32_t)(copy->shared - (copy->runtime + *end))}, 4);
    return copy_write(copy, settings->description_size ? COPY_WITH_ORIGINS : COPY_PLAIN, path,
                      error);
}
