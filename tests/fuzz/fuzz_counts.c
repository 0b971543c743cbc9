/*
 * The input is the unpacked counts of the program that FUZZ_PROGRAM names. They are reported on,
 * exported, and made into a layout.
 */
#include "core/jobs/apply/apply.h"
#include "reports/export/export.h"
#include "tests/fuzz/harness.h"

#include <zstd.h>

static Counts *decode(const uint8_t *bytes, size_t size)
{
    size_t room = ZSTD_compressBound(size);
    g_autofree uint8_t *section = g_malloc0(4 + room);
    section[0] = 1; /* the version */
    return counts_decode(
        cursor_over(section, 4 + ZSTD_compress(section + 4, room, bytes, size, 1)));
}

static void export(Profile *profile)
{
    const ExportRequest request = {profile};
    g_autoptr(GString) out = g_string_new(NULL);
    g_autoptr(BoltProfile) bolt = bolt_profile_new(&request, NULL);
    g_autoptr(LinkOrder) order = link_order_new(&request, NULL);
    g_autoptr(FlatProfile) flat = flat_profile_new(&request, NULL);
    if (bolt)
        fdata_render(out, bolt);
    if (order)
        order_file_render(out, order);
    if (flat)
        pprof_render(out, flat, NULL);
}

static void lay_out(Profile *profile, Module *module)
{
    g_autoptr(GPtrArray) cpus = g_ptr_array_new();
    g_ptr_array_add(cpus, (void *)cpu_model_named("zen3", NULL));
    g_autoptr(GError) error = NULL;
    bool written = apply_profile(profile, &(Scope){.binary = module, .cpus = cpus}, module, false,
                                 copy_path(), &(Applied){0}, &error);
    check_copy(written, error);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    Counts *counts = decode(bytes, size);
    if (!counts)
        return 0;
    Image *image = image_open(g_getenv("FUZZ_PROGRAM"), NULL);
    if (!image)
        g_error("FUZZ_PROGRAM names no binary");
    g_autoptr(Profile) profile = profile_new();
    Module *module = profile_add_image(profile, image);
    GPtrArray *modules = g_ptr_array_new();
    pointers_each (ModuleCounts, counted, counts->modules)
        g_ptr_array_add(modules, strstr(counted->path, ".so") ? NULL : module);
    pretend_to_record(profile, module);
    profile_add_counts(profile, counts, modules);
    if (size % 3 == 0) {
        analyse_and_render(profile, "report", (Scope){0});
        return 0;
    }
    profile_finish(profile);
    if (size % 3 == 1)
        export(profile);
    else
        lay_out(profile, module);
    return 0;
}
