#include "probes/run/bind_mount.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/wait.h>

static bool write_setting(const char *path, const char *text)
{
    auto_fd int fd = open(path, O_WRONLY | O_CLOEXEC);
    return fd >= 0 && write(fd, text, strlen(text)) > 0;
}

/* Without privilege a mount namespace needs a user namespace, in which we stay who we are. */
static bool enter_user_namespace(void)
{
    g_autofree char *user = g_strdup_printf("%u %u 1", geteuid(), geteuid());
    g_autofree char *group = g_strdup_printf("%u %u 1", getegid(), getegid());
    return unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 &&
           write_setting("/proc/self/setgroups", "deny") &&
           write_setting("/proc/self/uid_map", user) && write_setting("/proc/self/gid_map", group);
}

bool bind_mount_privately(const GArray *stand_ins)
{
    /* Mounts are made private first, or the new ones would spread to the rest of the system. */
    bool bound = (unshare(CLONE_NEWNS) == 0 || enter_user_namespace()) &&
                 mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0;
    array_each (StandIn, stand_in, stand_ins)
        bound = bound && mount(stand_in->copy, stand_in->original, NULL, MS_BIND, NULL) == 0;
    /* A folder that is mounted over the current one is seen only after entering it again. */
    g_autofree char *here = g_get_current_dir();
    array_each (StandIn, stand_in, stand_ins)
        bound = bound && (!g_file_test(stand_in->copy, G_FILE_TEST_IS_DIR) || chdir(here) == 0);
    return bound;
}

static int try_in_child(const char *original)
{
    g_autoptr(GArray) itself = array_new(StandIn);
    array_push(itself, StandIn, original, (char *)original);
    pid_t child = fork();
    if (child == 0)
        _exit(bind_mount_privately(itself) ? 0 : errno);
    int status;
    if (child < 0 || waitpid(child, &status, 0) != child)
        return errno;
    return WIFEXITED(status) ? WEXITSTATUS(status) : EPERM;
}

const char *bind_mount_refusal(const char *original)
{
    int number = try_in_child(original);
    /* unshare gives ENOSPC for a limit on namespaces, which would read as a full disk. */
    return number == ENOSPC ? "user.max_user_namespaces or user.max_mnt_namespaces is too low"
           : number         ? g_strerror(number)
                            : NULL;
}
