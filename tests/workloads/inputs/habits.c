/*
 * Things that programs do and profilers get wrong.
 *   habits plugins LIBRARY...   loads each, runs its `first` or `second`, and unloads it
 *   habits clock                reads the clock, which is in the vDSO
 *   habits generated            runs code that it wrote, and names it to nobody
 *   habits children COUNT       forks that many, each of which works for 300 microseconds
 *   habits crowd COUNT          starts that many idle threads and, last, two busy ones
 *   habits jail ROOT PATH ARG   runs a program in a chroot
 */
#include "../busy.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static __attribute__((noinline)) void work(double seconds)
{
    static volatile unsigned turns;
    for (double end = seconds_from_now(seconds); thread_seconds() < end;)
        for (int turn = 0; turn < 50000; turn++)
            turns++;
}

static void plugins(char **paths)
{
    for (; *paths; paths++) {
        void *library = dlopen(*paths, RTLD_NOW), *first = dlsym(library, "first");
        void (*entry)(double) = (void (*)(double))(first ? first : dlsym(library, "second"));
        printf("%p\n", (void *)entry);
        entry(0.04);
        dlclose(library);
    }
}

static void read_clock(void)
{
    struct timespec now;
    for (double end = seconds_from_now(0.15); thread_seconds() < end;)
        for (int i = 0; i < 10000; i++)
            clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
}

static void run_generated(void)
{
    static const unsigned char countdown[] = {0xff, 0xcf, 0x75, 0xfc, 0xc3};
    void *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, countdown, sizeof(countdown));
    for (double end = seconds_from_now(0.1); thread_seconds() < end;)
        ((void (*)(int))code)(1000000);
}

static void children(long count)
{
    while (count--) {
        if (fork() == 0) {
            work(0.0003);
            _exit(0);
        }
        if (count % 8 == 0)
            while (wait(NULL) > 0)
                continue;
    }
}

static void *live(void *busy)
{
    if (busy)
        work(100);
    pause();
    return NULL;
}

static void crowd(long count)
{
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 16);
    pthread_t thread;
    for (long i = 0; i < count + 2; i++)
        pthread_create(&thread, &small, live, i < count ? NULL : &thread);
    puts("ready");
    fflush(stdout);
    pause();
}

int main(int argc, char **argv)
{
    if (strcmp(argv[1], "plugins") == 0)
        plugins(argv + 2);
    else if (strcmp(argv[1], "clock") == 0)
        read_clock();
    else if (strcmp(argv[1], "generated") == 0)
        run_generated();
    else if (strcmp(argv[1], "children") == 0)
        children(strtol(argv[2], NULL, 10));
    else if (strcmp(argv[1], "crowd") == 0)
        crowd(strtol(argv[2], NULL, 10));
    else
        return chroot(argv[2]) || chdir("/") || execv(argv[3], argv + 3);
    return 0;
}
