/* instrument BINARY COPY COUNTS: writes a counting copy, and the file in which it will count. */
#include "core/jobs/count/copies.h"

static bool write_copy(Module *module, const char *path, const char *counts, GError **error)
{
    g_autoptr(Survey) survey = survey_new(module->image, module->stubs, error);
    Instrumentation copy = {.shared_path = counts, .sampled = image_functions(module->image)};
    g_auto(SharedFile) shared = {0};
    bool is_written = survey && rewrite_instrumented(survey, &copy, path, error) &&
                      shared_file_create(&shared, counts, copy.shared_size, error);
    if (is_written)
        printf("%u counters; %u functions left alone\n", copy.map.counters->len, copy.left->len);
    instrumentation_clear(&copy);
    return is_written;
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    Image *image = argc == 4 ? image_open(argv[1], &error) : NULL;
    if (image) {
        Module *module = module_new(argv[1], MODULE_FILE, image);
        write_copy(module, argv[2], argv[3], &error);
        module_free(module);
    }
    if (error || !image)
        fprintf(stderr, "%s\n", error ? error->message : "usage: instrument BINARY COPY COUNTS");
    return error || !image;
}
