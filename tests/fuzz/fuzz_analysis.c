/* The input is a binary. It is linted, or reported on as if samples had fallen all over its code.
 */
#include "tests/fuzz/harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    Image *image = image_open(input_file(bytes, size), NULL);
    if (!image)
        return 0;
    g_autoptr(Profile) profile = profile_new();
    Module *module = profile_add_image(profile, image);
    bool lint = size % 2;
    if (!lint)
        pretend_to_record(profile, module);
    analyse_and_render(profile, lint ? "lint" : "report",
                       (Scope){.binary = module, .has_no_profile = lint});
    return 0;
}
