/* Cleanups that a thread's exit unwinds through, whichever personality routine is linked in. */
#include <pthread.h>
#include <stdio.h>

static void say(const int *depth)
{
    printf("left %d\n", *depth);
}

__attribute__((noinline)) static int descend(int level)
{
    __attribute__((cleanup(say))) int depth = level;
    if (level == 5)
        pthread_exit(NULL);
    return level % 2 ? descend(level + 1) : descend(level + 1) * 3;
}

static void *start(void *unused)
{
    return descend(0) ? unused : NULL;
}

int main(void)
{
    pthread_t thread;
    return pthread_create(&thread, NULL, start, NULL) || pthread_join(thread, NULL);
}
