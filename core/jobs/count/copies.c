#include "core/jobs/count/copies.h"

enum {
    SLOW_FILE_BYTES = 16 << 20 /* copying such a file takes seconds, so the user is told */
};

static void copy_clear(void *data)
{
    InstrumentedCopy *copy = data;
    instrumentation_clear(&copy->instrumentation);
    shared_file_clear(&copy->shared);
    if (copy->path)
        unlink(copy->path);
}

GArray *instrumented_copies_new(void)
{
    GArray *copies = array_new(InstrumentedCopy);
    g_array_set_clear_func(copies, copy_clear);
    return copies;
}

bool instrumented_copy_write(InstrumentedCopy *copy, Variant *variant, GError **error)
{
    size_t size = copy->module->image->size;
    if (size >= SLOW_FILE_BYTES)
        bench_tell(variant->reference->bench, "making a copy of %s (%zu MB) to %s",
                   copy->module->name, size / 1000000,
                   copy->instrumentation.notes_path ? "trace it" : "count its branches");
    Survey *survey = reference_survey(variant->reference, copy->module, error);
    const char *path = survey ? variant_add_copy(variant, copy->module, error) : NULL;
    if (!path)
        return false;
    copy->instrumentation.sampled = copy->module->sites;
    if (!rewrite_instrumented(survey, &copy->instrumentation, path, error) ||
        !variant_check_runnable(path, error)) {
        g_array_set_size(variant->program.stand_ins, variant->program.stand_ins->len - 1);
        return false;
    }
    copy->path = path;
    return true;
}
