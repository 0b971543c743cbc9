/*
 * driver JOB [CALLS]: makes so many calls of a job in jobs.py. With no number, it prints the
 * nanoseconds of one, for each byte of its input.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

enum {
    INPUT_BYTES = 1 << 16,
    INPUTS = 8 /* in turn, or the predictor would learn every branch by heart */
};

void (*prepare(int job))(void);
void fill(const char *text, const char *noise);

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static double call(void (*job)(void), const char *input)
{
    static size_t calls;
    input += calls++ % INPUTS * INPUT_BYTES;
    fill(input, input + INPUTS * (size_t)INPUT_BYTES);
    double start = now();
    if (job)
        job();
    return now() - start;
}

int main(int count, char **words)
{
    const char *input = mmap(0, 2 * (size_t)INPUT_BYTES * INPUTS, PROT_READ, MAP_PRIVATE,
                             open("input", O_RDONLY), 0);
    if (count < 2 || input == MAP_FAILED)
        return 1;
    call(NULL, input);
    void (*job)(void) = prepare(atoi(words[1]));
    for (int calls = count > 2 ? atoi(words[2]) : 0; calls > 0; calls--)
        call(job, input);
    while (count == 2 && getchar() != EOF) {
        call(job, input); /* warms the caches */
        printf("%.0f\n", call(job, input));
        fflush(stdout);
    }
    return 0;
}
