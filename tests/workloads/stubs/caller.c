/* Spends its time calling through a stub, in the way that its argument names. */
#include "../busy.h"

#include <string.h>

unsigned tiny(unsigned value), other(unsigned value);
unsigned own_calls(unsigned value), count_up(unsigned value);

#define ROUND __attribute__((noinline)) unsigned

static char text[] = "x";
static unsigned (*volatile pointer)(unsigned);

ROUND looping(unsigned value)
{
    for (int i = 0; i < 1000; i++)
        value = tiny(value); /* in a loop */
    return value;
}

ROUND once(unsigned value)
{
    return other(value) * 3; /* in no loop */
}

ROUND forward(unsigned value)
{
    return tiny(value + 5); /* tail call */
}

ROUND forward_either(unsigned value)
{
    if (value & 1)
        return tiny(value + 5);
    __asm__ volatile("");
    return tiny(other(value) * 3 + value);
}

ROUND via_forward(unsigned value)
{
    return forward(value) * 3;
}

ROUND via_either(unsigned value)
{
    return forward_either(value) * 3;
}

ROUND measure(unsigned value)
{
    for (int i = 0; i < 1000; i++) {
        const char *start = text;
        __asm__ volatile("" : "+r"(start));
        value += (unsigned)strlen(start); /* ifunc */
    }
    return value;
}

ROUND indirect(unsigned value)
{
    for (int i = 0; i < 1000; i++)
        value = pointer(value); /* through a pointer */
    return value;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        unsigned (*round)(unsigned);
    } ways[] = {{"looping", looping},   {"once", once},     {"measure", measure},
                {"indirect", indirect}, {"own", own_calls}, {"tls", count_up}};
    unsigned value = 0;
    pointer = once;
    for (size_t way = 0; argc > 1 && way < sizeof(ways) / sizeof(*ways); way++)
        for (double end = seconds_from_now(0.1);
             !strcmp(argv[1], ways[way].name) && thread_seconds() < end;)
            for (int i = 0; i < 2000; i++)
                value = ways[way].round(value);
#ifdef TAKE_ADDRESS
    pointer = tiny;
#endif
    return 0;
}
