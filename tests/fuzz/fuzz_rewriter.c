/* The input is a binary to be padded, laid out and instrumented. Any copy must be a sound ELF file.
 */
#include "core/rewrite/rewriter.h"
#include "core/verify/verify.h"
#include "tests/fuzz/harness.h"
#include "tests/tools/random_cures.h"

enum {
    MOST_FUNCTIONS = 2 /* that are moved alone */
};

static void write_copy(Survey *survey, Cure *taken)
{
    g_autoptr(Cure) cure = taken;
    g_autoptr(GError) error = NULL;
    g_autoptr(GArray) left = array_new(LeftAlone);
    bool written =
        rewrite_cures(survey, &(WrittenCure){.cure = cure}, 1, left, copy_path(), &error);
    /* Of a damaged file it may be refused, but the check itself must be sound. */
    g_autoptr(Image) copy = written ? image_open(copy_path(), NULL) : NULL;
    if (copy)
        verify_copy(cure->location.module->image, copy, &(Verified){0}, NULL);
    check_copy(written, error);
}

static void instrument(Survey *survey, Image *image, GRand *random)
{
    Instrumentation copy = {.shared_path = "counts",
                            .sampled = image_functions(image),
                            .notes_path = g_rand_boolean(random),
                            .is_atomic = g_rand_boolean(random)};
    g_autoptr(GError) error = NULL;
    bool written = rewrite_instrumented(survey, &copy, copy_path(), &error);
    check_copy(written, error);
    instrumentation_clear(&copy);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    Image *image = image_open(input_file(bytes, size), NULL);
    if (!image)
        return 0;
    g_autoptr(GRand) random = g_rand_new_with_seed((guint32)size + bytes[EI_PAD]);
    Module *module = module_new(image->path, MODULE_FILE, image);
    Survey *survey = survey_new(image, module->stubs, NULL);
    GArray *functions = image_functions(image);
    for (unsigned i = 0; survey && i < MIN(functions->len, MOST_FUNCTIONS); i++) {
        const Symbol *function =
            array_at(functions, Symbol, g_rand_int_range(random, 0, (int)functions->len));
        const Code *code = stubs_in_plt(module->stubs, function->start)
                               ? NULL
                               : module_code_at(module, function->start);
        bool has_pads = g_rand_boolean(random), bypasses = g_rand_boolean(random);
        if (code)
            write_copy(survey, random_move(module, code, has_pads, bypasses, random));
    }
    if (survey) {
        write_copy(survey, random_layout(module, 4, size % 2, random));
        instrument(survey, module->image, random);
    }
    survey_free(survey);
    module_free(module);
    return 0;
}
