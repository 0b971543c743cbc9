/* A program that cares where its code lies, in the way that a macro chooses. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define OPAQUE __attribute__((noinline, used))
#define BEGIN(name) ".p2align 4; .globl " #name "; .type " #name ", @function; " #name ":"
#define END(name) ".size " #name ", . - " #name "\n"

uintptr_t caller;
long work(long), other(long);

OPAQUE void note_caller(void)
{
    caller = (uintptr_t)__builtin_return_address(0);
}

#if defined(TAGS)
#define TAGGED(name, bytes)                                                                        \
    OPAQUE __attribute__((aligned(bytes))) long name(long x)                                       \
    {                                                                                              \
        return x + (bytes) + __LINE__;                                                             \
    }
TAGGED(a, 32)
TAGGED(b, 32)
TAGGED(c, 64)
TAGGED(d, 64)
TAGGED(e, 256)
long (*volatile pointers[])(long) = {a, b, c, d, e};
#define BITS(i, mask) ((uintptr_t)pointers[i] & (mask))
#define RESULT (BITS(0, 31) | BITS(1, 31) | BITS(2, 63) | BITS(3, 63) | BITS(4, 255))

#elif defined(RETURN_ADDRESS)
OPAQUE long work(long x)
{
    note_caller();
    return x + (long)caller % 1;
}
#define RESULT (work(1), caller - (uintptr_t)work < 64)

#elif defined(RANGE)
__asm__(".text;" BEGIN(first) "ret;" END(first) BEGIN(work) "push %rax; call note_caller;"
                                                            "pop %rax; ret;" END(work)
                                                                BEGIN(last) "ret;" END(last));
extern char first[], last[];
#define RESULT (work(1), caller >= (uintptr_t)first && caller < (uintptr_t)last)

#elif defined(SECTION)
OPAQUE __attribute__((section("hooks"))) long work(long x)
{
    note_caller();
    return x + (long)caller % 1;
}
extern char __start_hooks[], __stop_hooks[];
char *volatile bounds[] = {__start_hooks, __stop_hooks};
#define RESULT (work(1), caller >= (uintptr_t)bounds[0] && caller < (uintptr_t)bounds[1])

#elif defined(CHECKSUM)
OPAQUE long work(long x)
{
    note_caller();
    return x * 3;
}
OPAQUE static long sum_of(const unsigned char *bytes)
{
    long sum = 0;
    for (int i = 0; i < 12; i++)
        sum = sum * 31 + ((const volatile unsigned char *)bytes)[i];
    return sum;
}
#define RESULT (sum_of((const unsigned char *)work) + work(1))

#elif defined(DATA_FROM_CODE)
/* As NASM's position-independent code finds its tables. */
__asm__(".section .rodata; numbers: .long 5, 6, 7, 8; .text;" BEGIN(
    other) "lea 1(%rdi), %rax;"
           "nop; ret;" END(other)
               BEGIN(work) "lea other(%rip), %r11; test %rdi, %rdi; jnz 1f; ret;"
                           "1: mov numbers - other(%r11,%rdi,4), %eax; ret;" END(work));
#define RESULT (work(2) + other(0))

#elif defined(DATA_FROM_TABLE)
/* As dav1d finds its constants from the address of a jump table. */
__asm__(".section .rodata; .p2align 2; cases: .long 1f - cases, 2f - cases; numbers: .long 50, 60;"
        ".text;" BEGIN(work) "lea cases(%rip), %r8; movslq (%r8,%rdi,4), %rax; add %r8, %rax;"
                             "jmp *%rax; 1: mov numbers - cases(%r8), %eax; ret;"
                             "2: mov numbers + 4 - cases(%r8), %eax; ret;" END(work));
#define RESULT (work(0) * 100 + work(1))

#elif defined(INLINE_ARGUMENT)
__asm__(".text;" BEGIN(other) "pop %rcx; movzbl 1(%rcx), %eax; add $2, %rcx; jmp *%rcx;" END(other)
            BEGIN(work) "call other; .byte 0x66, 0x90; ret;" END(work));
#define RESULT work(0)

#elif defined(FALLS_THROUGH)
/* The jump at the first entry would cover the padding through which it runs on. */
__asm__(".text;" BEGIN(work) "inc %edi;" END(work)
            BEGIN(other) "lea 40(%rdi), %rax; nop; ret;" END(other));
long (*volatile pointer)(long) = work;
#define RESULT (pointer(1) + work(2))

#elif defined(SECOND_ENTRY)
__asm__(".text;" BEGIN(work) "inc %edi; .globl other; .type other, @function;"
                             "other: lea 9(%rdi), %rax; ret;" END(work) END(other));
#include <dlfcn.h>
#define RESULT (work(1) + ((long (*)(long))dlsym(NULL, "other"))(100))

#elif defined(FROM_UNDECODED)
__asm__(".text;" BEGIN(work) "inc %edi; 1: lea 9(%rdi), %rax; ret;" END(work)
            BEGIN(other) "jmp 2f; .byte 0x06; 2: jmp 1b;" END(other));
#define RESULT (work(1) * 100 + other(1))

#elif defined(FLAGS)
/* One takes the zero flag from its caller and one gives it back, both through pointers. */
__asm__(".text;" BEGIN(takes) "setz %al; movzbl %al, %eax; ret;" END(takes)
            BEGIN(gives) "cmp $3, %edi; jne 1f; mov %edi, %eax; 1: ret;" END(gives)
                BEGIN(work) "lea gives(%rip), %r8; lea takes(%rip), %r9; call *%r8;"
                            "mov %edi, %edi; call *%r9; ret;" END(work));
#define RESULT (work(3) * 10 + work(4))

#elif defined(COPIED)
OPAQUE long work(long x)
{
    return x * 1234567;
}
static long first_bytes(void)
{
    static volatile size_t size = sizeof(long);
    long bytes;
    memcpy(&bytes, (void *)work, size);
    return bytes;
}
#define RESULT (first_bytes() + work(1))

#elif defined(THUNK)
__asm__(".section .rodata; number: .long 77; .text;" BEGIN(other) "mov (%rsp), %rax; ret;" END(
    other) BEGIN(work) "call other; 1: mov number - 1b(%rax), %eax; ret;" END(work));
#define RESULT work(0)

#elif defined(OFFSETS)
/* Functions by their distances from a table. */
__asm__(".text;" BEGIN(work) "lea 1(%rdi), %rax; nop; ret;" END(work)
            BEGIN(other) "lea 2(%rdi), %rax; nop; ret;" END(
                other) ".section .rodata; .p2align 2; .globl offsets; offsets: .long work - "
                       "offsets, other - offsets; .text");
extern const int offsets[];
long (*volatile pointer)(long) = other;
volatile int which = 1;
#define RESULT ((const char *)offsets + offsets[which] == (const char *)pointer)

#elif defined(FAULT_TABLE)
/* A list of return addresses, as a kernel lists the instructions that may fault. */
__asm__(".text;" BEGIN(work) "push %rax; call note_caller; 1: pop %rax; ret;" END(
    work) ".section places, \"a\"; .p2align 2; .globl place; place: .long 1b - .; .text");
extern const int place[];
#define RESULT (work(0), caller == (uintptr_t)place + (uintptr_t)place[0])

#elif defined(ENTRY_IN_DATA)
__asm__(".text;" BEGIN(work) "neg %edi; 1: lea 9(%rdi), %eax; ret;" END(
    work) ".data; .p2align 3; .globl entries; entries: .quad work, 1b; .text");
extern long (*entries[])(long);
#define RESULT (entries[0](1) * 100 + entries[1](1))

#elif defined(END_OF_TEXT)
extern char etext[];
char *volatile bound = etext;
#define RESULT (note_caller(), caller < (uintptr_t)bound)

#elif defined(HARDENED_LOADS)
OPAQUE __attribute__((speculative_load_hardening)) long work(long x)
{
    note_caller();
    return ((volatile uintptr_t *)x)[0] != 0;
}
#define RESULT work((long)&caller)

#elif defined(APPENDED)
static long last_byte(void)
{
    FILE *self = fopen("/proc/self/exe", "r");
    return self && !fseek(self, -1, SEEK_END) ? fgetc(self) : -1;
}
#define RESULT last_byte()
#else
#define RESULT 0
#endif

int main(void)
{
    printf("%ld\n", (long)(RESULT));
    return 0;
}
