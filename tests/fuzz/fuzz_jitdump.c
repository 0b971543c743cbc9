/* The input is a jitdump. One generation is reported on as if samples had fallen all over it. */
#include "core/binary/jit/jit_image.h"
#include "tests/fuzz/harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    g_autoptr(JitDump) dump = jitdump_open(input_file(bytes, size), NULL);
    if (!dump)
        return 0;
    g_autoptr(GPtrArray) generation = g_ptr_array_new();
    array_each (JitCode, code, dump->code)
        if (code->generation == size % 2)
            g_ptr_array_add(generation, code);
    Image *image = jit_image_new("jit-1.dump", dump, generation);
    uint64_t covered = 0;
    array_each (JitCode, code, image->generated) {
        if (code->start < covered)
            g_error("two functions of one generation overlap");
        covered = code->end;
    }
    g_autoptr(Profile) profile = profile_new();
    Module *module =
        profile_add_module(profile, "[jit 1]", module_new("[jit 1]", MODULE_ANONYMOUS, image));
    pretend_to_record(profile, module);
    analyse_and_render(profile, "report", (Scope){0});
    return 0;
}
