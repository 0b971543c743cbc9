#include "core/binary/jit/jit_image.h"

#include "core/binary/elf/symbols.h"

Image *jit_image_new(const char *path, JitDump *dump, const GPtrArray *generation)
{
    Image *image = g_new(Image, 1);
    *image = (Image){
        .path = g_strdup(path),
        .status = dump->status,
        .header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
                               EV_CURRENT},
                   .e_type = ET_EXEC,
                   .e_machine = EM_X86_64,
                   .e_version = EV_CURRENT},
        .bytes = g_bytes_get_data(dump->file, NULL),
        .size = g_bytes_get_size(dump->file),
        .segments = array_new(Segment),
        .dump = jitdump_ref(dump),
        .generated = array_new(JitCode),
        .functions = array_new(Symbol),
        .objects = array_new(Symbol),
    };
    /* An ELF file of just a header answers every question about sections with none. */
    elf_version(EV_CURRENT);
    image->elf = elf_memory((char *)&image->header, sizeof(image->header));
    pointers_each (JitCode, code, generation)
        if (code->bytes)
            g_array_append_vals(image->generated, code, 1);
    g_array_sort(image->generated, compare_leading_u64);
    array_each (JitCode, code, image->generated) {
        uint64_t size = code->end - code->start;
        array_push(image->segments, Segment, code->start, size,
                   (uint64_t)(code->bytes - image->bytes), size, true, false);
        array_push(image->functions, Symbol, code->start, code->end,
                   *code->name ? code->name : NULL, .is_inferred = false);
    }
    return image;
}
