/*
 * Threads as musl makes them. It cancels one by comparing its program counter with two labels, and
 * a detached one unmaps its own stack before it exits.
 */
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int ends[2];
static sem_t done;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static long total;

static int by_value(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

static void *work(void *seed)
{
    int numbers[500];
    char text[64];
    for (int i = 0; i < 500; i++)
        numbers[i] = (int)((long)seed * 7919 + i * 104729L) % 1009;
    qsort(numbers, 500, sizeof(*numbers), by_value);
    snprintf(text, sizeof(text), "%d.%03d", numbers[250], numbers[17]);
    pthread_mutex_lock(&lock);
    total += (long)(1000 * strtod(text, NULL));
    pthread_mutex_unlock(&lock);
    sem_post(&done);
    return NULL;
}

static void *wait_for_input(void *result)
{
    char byte;
    sem_post(&done);
    return read(ends[0], &byte, 1) ? NULL : result;
}

int main(void)
{
    pthread_t thread;
    void *result;
    alarm(30);
    if (pipe(ends) || sem_init(&done, 0, 0))
        return 1;
    for (long i = 0; i < 64; i++)
        if (pthread_create(&thread, NULL, work, (char *)NULL + i) || pthread_detach(thread))
            return 1;
    for (int i = 0; i < 64; i++)
        sem_wait(&done);
    if (pthread_create(&thread, NULL, wait_for_input, NULL))
        return 1;
    sem_wait(&done);
    usleep(50000);
    pthread_cancel(thread);
    pthread_join(thread, &result);
    printf("%ld %s\n", total, result == PTHREAD_CANCELED ? "cancelled" : "read");
    return 0;
}
