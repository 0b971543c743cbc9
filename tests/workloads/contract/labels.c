/* Interpreters that do more with their labels than jump to them. Each prints what it sees. */
#include <stdint.h>
#include <stdio.h>

static const unsigned char program[] = {0, 1, 1, 0, 2, 1, 3};

/* The label stays in a register, and is compared after the jump. */
__attribute__((noinline)) static long remembers(const unsigned char *op, long value)
{
    static void *const table[] = {&&add, &&scale, &&again, &&stop};
    void *to;
next:
    to = table[*op++];
    goto *to;
add:
    value += 3 + (to == &&add);
    goto next;
scale:
    value *= 5 + (to == table[1]);
    goto next;
again:
    value ^= to == &&stop;
    goto next;
stop:
    return value;
}

/* A second table names the labels of the first. */
__attribute__((noinline)) static long lists(const unsigned char *op, long value, int asked)
{
    static void *const table[] = {&&add, &&scale, &&again, &&stop};
    static void *const volatile reversed[] = {&&stop, &&again, &&scale, &&add};
    for (int i = 0; asked >= 0 && i < 4; i++)
        if (reversed[i] == table[asked])
            return i;
    goto *table[*op++];
add:
    value += 7;
    goto *table[*op++];
scale:
    value *= 3;
    goto *table[*op++];
again:
    value = -value;
    goto *table[*op++];
stop:
    return value;
}

/* Distances between labels are kept in 16 bits, and 0 stands for the first. */
__attribute__((noinline)) static long narrows(const unsigned char *op, long value)
{
    static void *const table[] = {&&add, &&scale, &&again, &&stop};
    volatile int16_t offsets[4];
    for (int i = 0; i < 4; i++)
        offsets[i] = (int16_t)((char *)table[i] - (char *)&&add);
next:
    value += !offsets[*op];
    goto *((char *)&&add + offsets[*op++]);
add:
    value += 11;
    goto next;
scale:
    value *= 7;
    goto next;
again:
    value -= 2;
    goto next;
stop:
    return value;
}

/* The program changes its table, as a debugger's hook does. */
__attribute__((noinline)) static long rewires(const unsigned char *op, long value)
{
    static void *table[] = {&&add, &&scale, &&again, &&stop};
    goto *table[*op++];
add:
    value += 1;
    goto *table[*op++];
scale:
    value *= 2;
    goto *table[*op++];
again:
    table[1] = &&add;
    goto *table[*op++];
stop:
    return value;
}

/* Most of the table is empty, and nothing shows how far its index goes. */
__attribute__((noinline)) static long sparse(const volatile unsigned *op, long value)
{
    static void *const table[2048] = {[0] = &&add, [600] = &&scale, [2000] = &&stop};
    goto *table[*op++];
add:
    value += 5;
    goto *table[*op++];
scale:
    value *= 9;
    goto *table[*op++];
stop:
    return value;
}

char room[1 << 17]; /* so that moved code is out of reach of 16 bits */

int main(int argc, char **argv)
{
    const unsigned char *volatile op = program;
    printf("%ld %ld %ld %ld", remembers(op, argc), lists(op, argc, -argc), narrows(op, argc),
           rewires(op, argc));
    printf(" %ld", sparse((unsigned[]){0, 600, 0, 2000}, argc));
    for (volatile int i = 0; i < 4; i++)
        printf(" %ld", lists(op, 0, i));
    return 0;
}
