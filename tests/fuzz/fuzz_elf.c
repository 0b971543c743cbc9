/* The input is a binary, read by every parser but not modelled, which would take most of the time.
 */
#include "core/binary/debug/debug_files.h"
#include "core/binary/debug/source_age.h"
#include "core/binary/unwind/frame_rows.h"
#include "core/profile/symbolize.h"
#include "tests/fuzz/harness.h"

static void read_function(Module *module, uint64_t address)
{
    Image *image = module->image;
    const Code *code = module_code_at(module, address);
    uint64_t inside = code ? code_insn(code, code->insns->len / 2)->address : address;
    symbolize((Location){module, inside});
    image_definition_at(image, address);
    image_producer_at(image, address);
    source_age(image, inside, "Makefile");
    g_free(image_unread_debug_file(image, address));
    stubs_at(module->stubs, address);
    unwind_return_offset(image, inside);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    Image *image = image_open(input_file(bytes, size), NULL);
    if (!image)
        return 0;
    Module *module = module_new(image->path, MODULE_FILE, image);
    image_soname(image);
    image_uses_origin(image);
    image_relocations(image);
    stubs_plt(module->stubs);
    if (!image_has_lines(image))
        g_free(image_why_no_lines(image));
    /* One of each, chosen by bytes of the header that mean nothing. */
    GArray *functions = image_functions(image);
    g_autoptr(GArray) frames = unwind_entries(image);
    if (functions->len)
        read_function(module, array_at(functions, Symbol, bytes[EI_PAD] % functions->len)->start);
    GArray *rows =
        frames->len
            ? frame_rows(image, array_at(frames, FrameEntry, bytes[EI_PAD + 1] % frames->len))
            : NULL;
    g_clear_pointer(&rows, g_array_unref);
    module_free(module);
    return 0;
}
