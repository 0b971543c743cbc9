// Dispatches in a known order, in the way that its first argument names.
#include "../busy.h"

#include <cstdlib>
#include <cstring>

#define APART __attribute__((noinline))

struct Shape {
    virtual unsigned area(unsigned value) const = 0;
};
struct Square : Shape {
    APART unsigned area(unsigned value) const override
    {
        return value + 1;
    }
};
struct Tile : Square {
}; // another class with the same method
struct Circle : Shape {
    APART unsigned area(unsigned value) const override
    {
        return value + 2;
    }
};
struct Star : Shape {
    APART unsigned area(unsigned value) const override
    {
        return value + 3;
    }
};

struct Named {
    virtual ~Named() = default;
};
struct Badge : Named, Shape {
    unsigned size = 4;
    unsigned area(unsigned value) const override;
};
APART unsigned Badge::area(unsigned value) const
{
    return value + size;
}

typedef unsigned Step(unsigned);
extern "C" {
APART unsigned often(unsigned value)
{
    return value + 5;
}
APART unsigned seldom(unsigned value)
{
    return value + 6;
}

enum {
    COUNT = 1000
};
Shape *shapes[COUNT];
Step *steps[COUNT], *hook;

APART unsigned by_class(unsigned value)
{
    for (Shape *shape : shapes)
        value = shape->area(value); // virtual call
    return value;
}

APART unsigned by_table(unsigned value)
{
    for (Step *&step : steps)
        value = step(value); // writable table
    return value;
}

APART unsigned by_global(unsigned value)
{
    for (int i = 0; i < COUNT; i++)
        value = hook(value); // global pointer
    return value;
}
}

int main(int, char **argv)
{
    Shape *square = new Square, *tile = new Tile, *circle = new Circle, *star = new Star;
    Shape *pattern[] = {square, square, square, square, tile, tile, tile, circle, circle, star};
    Shape *badge = new Badge;
    for (int i = 0; i < COUNT; i++) {
        shapes[i] = strcmp(argv[1], "badges") ? pattern[i % 10] : badge;
        steps[i] = i % 10 ? often : seldom;
    }
    hook = seldom;
    Step *round = !strcmp(argv[1], "table")    ? by_table
                  : !strcmp(argv[1], "global") ? by_global
                                               : by_class;
    for (double end = seconds_from_now(atof(argv[2])); thread_seconds() < end;)
        for (int i = 0; i < 100; i++)
            round(0);
}
