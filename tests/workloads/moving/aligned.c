/*
 * Reports a cost that follows from where its hot function lies, so that a trial has a known outcome
 * on any machine. The argument picks something else for a test to see.
 */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* With fewer, a fast CPU leaves too few samples to show that a copy runs. */
#define ROUNDS 12000000

uintptr_t seen_at;

__attribute__((noinline)) void note_caller(void)
{
    seen_at = (uintptr_t)__builtin_return_address(0);
}

__attribute__((noinline, aligned(64))) unsigned hot(unsigned count)
{
    note_caller();
    unsigned value = 1;
    for (unsigned i = 0; i < count; i++)
        value = value * 33 + (value >> 3) + i;
    return value;
}

int run(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    unsigned value = hot(ROUNDS + (unsigned)argc), quarter = seen_at % 64 / 16;
    bool moved = seen_at > (uintptr_t)&seen_at; /* moved code lies after all data */
    if (!strcmp(mode, "cost"))
        printf("cost: %s ns\n", quarter == 2 ? "1,000.0" : "2,000.0");
    else if (!strcmp(mode, "layout"))
        printf("cost: %d ns\n", (moved ? 1000 : 3000) / (quarter == 2 ? 2 : 1));
    else if (!strcmp(mode, "print") || (!strcmp(mode, "file") && freopen("out.txt", "w", stdout)))
        printf("%d\n", moved);
    else if (!strcmp(mode, "status"))
        return moved;
    else if (!strcmp(mode, "hang") && moved)
        pause();
    else if (!strcmp(mode, "pid"))
        printf("%d\n", getpid());
    else if (!strcmp(mode, "socket"))
        close(socket(AF_UNIX, SOCK_STREAM, 0));
    else if (!strcmp(mode, "input"))
        return getchar() != 'x';
    else
        printf("%s %u\n", argv[0], value);
    return 0;
}

#ifndef LIBRARY
int main(int argc, char **argv)
{
    return run(argc, argv);
}
#endif
