#include "core/experiment/shared_file.h"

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
