// All that moved code must keep working, with output that shows if any of it does not.
#include <cstdio>
#include <cstdlib>
#include <execinfo.h>
#include <stdexcept>
#include <string>

#define APART __attribute__((noinline))

static unsigned destroyed;

struct Guard {
    APART ~Guard()
    {
        destroyed++;
    }
};

APART static unsigned thrower(unsigned value)
{
    Guard guard;
    if (value % 7 == 0)
        throw std::out_of_range("seven");
    if (value % 11 == 0)
        throw value;
    return value * 3;
}

APART unsigned catcher(unsigned count)
{
    unsigned sum = 0;
    for (unsigned i = 0; i < count; i++) {
        try {
            Guard guard;
            sum += thrower(i);
        } catch (const std::logic_error &error) {
            sum += std::string(error.what()).size();
        } catch (unsigned value) {
            sum ^= value;
        }
    }
    return sum;
}

APART unsigned switcher(unsigned count)
{
    unsigned value = 1;
    for (unsigned i = 0; i < count; i++) {
        // clang-format off
        switch (i % 7) {
        case 0: value += 17; break;
        case 1: value ^= value >> 3; break;
        case 2: value *= 5; break;
        case 3: value -= i; break;
        case 4: value = ~value; break;
        case 5: value <<= 1; break;
        default: value |= 9;
        }
        // clang-format on
    }
    return value;
}

APART unsigned threaded(unsigned count)
{
    static const void *const handlers[] = {&&add, &&shift, &&multiply, &&again};
    unsigned value = 1, step = 0;
    goto *handlers[count & 1];
add:
    value += 17;
    goto *handlers[++step & 3];
shift:
    value ^= value >> 3;
    goto *handlers[++step & 3];
multiply:
    value *= 5;
    goto *handlers[++step & 3];
again:
    if (step < count)
        goto *handlers[++step & 3];
    return value;
}

// Offsets between labels are fixed when it is compiled, so pads inside would break it.
APART unsigned by_differences(unsigned count)
{
    static const int offsets[] = {0, (int)((char *)&&odd - (char *)&&even)};
    unsigned value = 1, step = 0;
even:
    value += 3;
    if (++step >= count)
        return value;
    goto *((char *)&&even + offsets[step & 1]);
odd:
    value *= 7;
    step++;
    goto *((char *)&&even + offsets[step & 1]);
}

static int compare(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

static int (*volatile stored)(const void *, const void *) = compare;

APART static int depth(int levels)
{
    void *frames[64];
    volatile int found = levels ? depth(levels - 1) : backtrace(frames, 64);
    return found;
}

int main(int argc, char **argv)
{
    unsigned count = argc > 1 ? (unsigned)strtoul(argv[1], nullptr, 10) : 1000;
    int numbers[] = {3, 1, 2};
    qsort(numbers, 3, sizeof(int), stored);
    unsigned caught = catcher(1000);
    printf("%u %u %u %u %u\n", caught, destroyed, switcher(count), threaded(count),
           by_differences(count));
    printf("%d %d %d\n", numbers[0], stored == compare, depth(5));
    return 0;
}
