// Small, yet with all that the parsers know: loops, a jump table, inlining, a PLT, a virtual call
// and an exception table.
#include <cstdlib>

struct Shape {
    virtual int area(int scale)
    {
        return scale * 3;
    }
};

static inline int mix(int value)
{
    return value & 4 ? value * 7 : value >> 1;
}

__attribute__((noinline)) int step(Shape *shape, int kind, int value)
{
    switch (kind % 6) {
    case 0:
        return mix(value);
    case 1:
        return shape->area(value) + 1;
    case 2:
        return value ^ rand();
    case 3:
        return value - 9;
    case 4:
        if (kind < 0)
            throw value;
        return value / 3;
    default:
        return ~value;
    }
}

int main()
{
    Shape shape;
    int value = 1;
    for (int i = 0; i < 4000000; i++)
        try {
            value = step(&shape, i, value & 0xffff);
        } catch (int thrown) {
            value = thrown;
        }
    return value == -1;
}
