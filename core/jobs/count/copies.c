#include "core/jobs/count/copies.h"

#include "core/recording/shared_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

bool shared_file_create(SharedFile *file, const char *path, uint64_t size, GError **error)
{
    auto_fd int fd = open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    void *bytes = fd < 0 || (errno = posix_fallocate(fd, 0, (off_t)size))
                      ? MAP_FAILED
                      : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (bytes == MAP_FAILED)
        return fail(error, "cannot create %s: %s; set TMPDIR", path, g_strerror(errno));
    *file = (SharedFile){bytes, size};
    file->bytes[SHARED_ATTACHED] = 1;
    return true;
}

void shared_file_clear(SharedFile *file)
{
    if (file->bytes)
        munmap(file->bytes, file->size);
}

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
    Survey *survey = reference_survey(variant->reference, copy->module, error);
    const char *path = survey ? variant_add_copy(variant, copy->module, error) : NULL;
    if (!path)
        return false;
    if (!rewrite_instrumented(survey, &copy->instrumentation, path, error) ||
        !variant_check_runnable(path, error)) {
        g_array_set_size(variant->program.stand_ins, variant->program.stand_ins->len - 1);
        return false;
    }
    copy->path = path;
    return true;
}
