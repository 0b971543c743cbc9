/*
 * Forks workers that drop root and call handle() 1,000 times each, and then waits for its input to
 * end. With -DRELEASE it is a later version of itself.
 */
#include <execinfo.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

volatile long seen;

#ifdef RELEASE
__attribute__((noinline)) void audit(long request)
{
    seen ^= request;
}
#endif

__attribute__((noinline)) void trace(void)
{
    void *frames[3];
    backtrace_symbols_fd(frames, backtrace(frames, 3), STDOUT_FILENO);
    seen = 0;
}

__attribute__((noinline)) void handle(long request)
{
    for (long i = 0; i < 20000; i++)
        if (i % 3)
            seen += i;
        else
            seen -= request;
#ifdef RELEASE
    if (request % 2)
        audit(request);
#endif
    if (request < 0) {
        trace();
        seen = 1;
    }
}

int main(int argc, char **argv)
{
    (void)argv;
    if (argc > 1)
        handle(-argc);
    for (int worker = 0; worker < 2 && argc == 1; worker++) {
        if (!fork()) {
            if (!getuid() && setuid(65534))
                seen = 1;
            for (long request = 0; request < 1000; request++)
                handle(request);
            _exit(0);
        }
        wait(NULL);
    }
    puts("ready");
    fflush(stdout);
    return getchar() != EOF;
}
