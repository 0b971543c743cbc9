/* Hot functions of every shape that a sweep must get in and out of. The argument names one. */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline, used))

static unsigned char bytes[4096];

APART unsigned lone(unsigned count)
{
    unsigned value = 1;
    for (unsigned i = 0; i < count; i++)
        value = value * 33 + (value >> 3) + i;
    return value;
}

APART unsigned twice(unsigned count)
{
    unsigned value = 1;
    for (unsigned i = 0; i < 2 * count; i++)
        value = value * 33 + (value >> 3) + i;
    for (unsigned i = 0; i < count; i++)
        value = value * 33 + (value >> 5) + i;
    return value;
}

APART unsigned nested(unsigned rounds)
{
    unsigned value = 1;
    for (unsigned round = 0; round < rounds; round++) {
        for (unsigned i = round % 7; i < sizeof(bytes); i++)
            value = value * 33 + bytes[i];
        bytes[round % sizeof(bytes)] = (unsigned char)(value >> 9);
    }
    return value;
}

APART unsigned leaf(unsigned value)
{
    return value * value / 7 + 3;
}

APART unsigned recursive(unsigned depth)
{
    return depth < 2 ? depth : (recursive(depth - 1) * 3) ^ (recursive(depth - 2) + depth);
}

APART unsigned interpreter(unsigned steps)
{
    unsigned value = 1, other = 2;
    for (unsigned i = 0; i < steps; i++)
        switch (bytes[i % sizeof(bytes)]) {
        case 0:
            value += other * 5;
            break;
        case 1:
            other ^= value >> 3;
            break;
        case 2:
            value = value * 9 + other;
            break;
        case 3:
            other += i;
            break;
        case 4:
            value ^= other << 2;
            break;
        case 5:
            value /= other | 1;
            other = value + 77 * i;
            break;
        default:
            other = ~other;
        }
    return value + other;
}

/* It has no counter, and no other place where its work could be counted. */
APART uint32_t uncounted(uint32_t state, uint32_t end)
{
    do
        state = state * 1664525 + 1013904223;
    while (state >> 4 != end);
    return state;
}

APART uintptr_t place_of_caller(void)
{
    return (uintptr_t)__builtin_return_address(0);
}

/* It does a third of the work when it starts in the third quarter of a line. */
APART __attribute__((aligned(64))) unsigned rigged(unsigned value)
{
    unsigned count = place_of_caller() % 64 / 16 == 2 ? 300 : 900;
    for (unsigned i = 0; i < count; i++)
        bytes[i] = (unsigned char)(bytes[i + 1] * 3 + (bytes[i / 2] ^ i));
    return value + 1;
}

/* A short jump to its second instruction, and no padding, leave no room at the entry of `entered`.
 * `returning` has its table in the register in which a call returns a value. */
unsigned entered(unsigned), returning(unsigned);
__asm__(".macro function name; .type \\name, @function; \\name: .cfi_startproc; .endm\n"
        ".macro finish name; .cfi_endproc; .size \\name, . - \\name; .endm\n"
        ".text\n"
        "function enters; mov %esi, %eax; jmp 1f; finish enters\n"
        "function entered; mov %edi, %eax\n"
        "1: .rept 12; imul $33333, %eax, %eax; .endr; inc %eax; ret; finish entered\n"
        "function pair; lea 1(%rax), %edx; ret; finish pair\n"
        "function returning; mov $1, %eax\n"
        "2: .rept 8; imul $33333, %eax, %eax; .endr; mov %edi, %ecx; and $1, %ecx\n"
        "lea 5f(%rip), %rdx; movslq (%rdx,%rcx,4), %rcx; add %rdx, %rcx; jmp *%rcx\n"
        "3: call pair; imul $77777, %edx, %eax; dec %edi; jnz 2b; ret\n"
        "4: call pair; imul $55555, %edx, %eax; dec %edi; jnz 2b; ret; finish returning\n"
        ".section .rodata; .p2align 2; 5: .long 3b - 5b, 4b - 5b; .text");

static void *work(void *result)
{
    *(unsigned *)result = nested(30000);
    return NULL;
}

static unsigned in_threads(void)
{
    pthread_t threads[3];
    unsigned results[3];
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, work, &results[i]);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    return 3;
}

static unsigned in_children(void)
{
    int status, sum = 0;
    for (int i = 0; i < 3; i++)
        if (!fork())
            _exit((int)(nested(30000) % 100));
    while (wait(&status) > 0)
        sum += WEXITSTATUS(status);
    return (unsigned)sum;
}

static unsigned (*volatile pointer)(unsigned);

static unsigned calls(unsigned (*function)(unsigned), unsigned count)
{
    unsigned value = 1;
    for (pointer = function; count--;)
        value = pointer(value);
    return value;
}

static unsigned run(const char *shape, unsigned one)
{
    if (!strcmp(shape, "lone")) /* no signal may break the sleep after it */
        return lone(400000000 * one) + (unsigned)nanosleep(&(struct timespec){0, 20000000}, NULL);
    if (!strcmp(shape, "once"))
        return access("done", F_OK) ? fclose(fopen("done", "w")), nested(90000 * one) & 0 : 0;
    return !strcmp(shape, "nested")        ? nested(90000 * one)
           : !strcmp(shape, "leaf")        ? calls(leaf, 120000000)
           : !strcmp(shape, "recursive")   ? recursive(39 * one)
           : !strcmp(shape, "interpreter") ? interpreter(200000000 * one)
           : !strcmp(shape, "uncounted")   ? uncounted(one, 12345 * one)
           : !strcmp(shape, "entered")     ? calls(entered, 40000000)
           : !strcmp(shape, "returning")   ? returning(50000000)
           : !strcmp(shape, "twice")       ? twice(200000000 * one)
           : !strcmp(shape, "rigged")      ? calls(rigged, 500000)
           : !strcmp(shape, "threads")     ? in_threads()
                                           : in_children();
}

int main(int argc, char **argv)
{
    for (unsigned i = 0; i < sizeof(bytes); i++)
        bytes[i] = (unsigned char)(i % 97 ? i % 5 : 5);
    printf("%u\n", run(argv[1], (unsigned)argc - 1));
    return 0;
}
