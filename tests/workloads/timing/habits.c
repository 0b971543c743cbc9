/* Commands that are awkward to time. The argument picks one. */
#include <fcntl.h>
#include <linux/futex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

__attribute__((noinline)) unsigned hot(unsigned count)
{
    volatile unsigned seed = 1;
    unsigned value = seed;
    while (count--)
        value = value * 33 + (value >> 3);
    return seed = value;
}

/* Counts the runs in a file. */
static long run_number(void)
{
    int log = open("runs", O_WRONLY | O_CREAT | O_APPEND, 0644);
    return write(log, "", 1) == 1 ? lseek(log, 0, SEEK_CUR) : -1;
}

int main(int argc, char **argv)
{
    struct stat status;
    if (!strcmp(argv[1], "fixed")) {
        long count = 0;
        for (; clock() < CLOCKS_PER_SEC / 8; count++)
            hot(100000);
        printf("%ld %d\n", count, getpid());
    } else if (!strcmp(argv[1], "work")) {
        hot((unsigned)atoi(argv[2]));
    } else if (!strcmp(argv[1], "flaky")) {
        hot(12000000);
        puts("cost 1000");
        return run_number() % 5 == 3;
    } else if (!strcmp(argv[1], "lock")) {
        if (flock(open(".", O_RDONLY), LOCK_EX | LOCK_NB))
            return 3;
        hot(12000000);
    } else if (!strcmp(argv[1], "futex")) {
        syscall(SYS_futex, &argc, argc > 2 ? FUTEX_WAKE : FUTEX_WAIT, argc,
                &(struct timespec){0, 1000});
    } else if (!strcmp(argv[1], "identity") && stat("/proc/self/exe", &status) == 0) {
        fprintf(fopen("files", "a"), "%lu.%ld\n", status.st_ino, status.st_ctim.tv_nsec);
    } else if (!strcmp(argv[1], "noisy")) {
        /* With even steps, many pairs would differ alike, and an interval could have no width. */
        long run = run_number();
        printf("cost %ld\n", 100000 + run * run * run * 7919 % 4099);
    }
    return 0;
}
