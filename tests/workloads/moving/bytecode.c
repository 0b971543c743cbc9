/* An interpreter with a switch, short tails and a case that never runs. */
#include <stdio.h>

__attribute__((noinline)) unsigned long interpret(const volatile unsigned char *code,
                                                  unsigned long value)
{
    for (;;)
        switch (*code++) {
        case 0:
            return value;
        case 1:
            value = value * 3 + 1;
            break;
        case 2:
            value ^= value >> 7;
            break;
        case 3:
            value += value & 1 ? 5 : value << 9;
            break;
        case 4:
            value -= *code;
            break;
        case 5:
            puts("never");
            break;
        }
}

int main(void)
{
    static const unsigned char code[] = {1, 2, 3, 4, 2, 2, 1, 3, 4, 1, 3, 2, 4, 4, 1, 2, 0};
    unsigned long value = 1;
    for (long i = 0; i < 12000000; i++)
        value = interpret(code, value);
    printf("%lu\n", value);
    return 0;
}
