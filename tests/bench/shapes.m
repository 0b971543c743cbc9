/*
 * Sends two messages to each object of an array of mixed classes, and prints the nanoseconds that
 * an object takes. With -DCACHED, the methods are kept in ENTRIES entries indexed by class >> SHIFT.
 *
 *     shapes SECONDS mixed            four classes in random order
 *     shapes SECONDS sorted           the same, grouped by class
 *     shapes SECONDS random HITS      four classes that share an entry; HITS percent repeat the last
 *     shapes SECONDS cycling HITS     the same in a regular order, which the processor can predict
 */
#include "../workloads/busy.h"

#include <objc/message.h>
#include <objc/runtime.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef ENTRIES
#define ENTRIES 1
#define SHIFT 0
#endif
#define INDEX(class) (((uintptr_t)(class) >> SHIFT) % ENTRIES)

__attribute__((objc_root_class))
@interface Shape { Class isa; }
- (long)width;
- (long)height;
@end

@implementation Shape
- (long)width { return 0; }
- (long)height { return 0; }
@end

#define SHAPE(n)                                                                                   \
    @interface Shape##n : Shape @end                                                               \
    @implementation Shape##n                                                                       \
    - (long)width { return 1##n; }                                                                 \
    - (long)height { return 2##n; }                                                                \
    @end
#define EIGHT(n) SHAPE(n##0) SHAPE(n##1) SHAPE(n##2) SHAPE(n##3) SHAPE(n##4) SHAPE(n##5) SHAPE(n##6) SHAPE(n##7)
EIGHT(0) EIGHT(1) EIGHT(2) EIGHT(3) EIGHT(4) EIGHT(5) EIGHT(6) EIGHT(7)

enum { CLASSES = 64, IN_USE = 4, COUNT = 1000 };

typedef long (*Getter)(id, SEL);

#if defined LOOK_UP_FIRST
/* The cached loop without its cache, which tells what the cache itself is worth. */
__attribute__((noinline, aligned(64))) long total_area(Shape **shapes)
{
    long total = 0;
    for (int i = 0; i < COUNT; i++) {
        id shape = shapes[i];
        Getter width = (Getter)objc_msg_lookup(shape, @selector(width));
        Getter height = (Getter)objc_msg_lookup(shape, @selector(height));
        total += width(shape, @selector(width)) * height(shape, @selector(height));
    }
    return total;
}
#elif !defined CACHED
__attribute__((noinline, aligned(64))) long total_area(Shape **shapes)
{
    long total = 0;
    for (int i = 0; i < COUNT; i++) {
        long width = [shapes[i] width];
        total += width * [shapes[i] height];
    }
    return total;
}
#else
__attribute__((noinline, aligned(64))) long total_area(Shape **shapes)
{
    struct { Class class; Getter width, height; } cache[ENTRIES] = {0}, *entry;
    long total = 0;
    for (int i = 0; i < COUNT; i++) {
        id shape = shapes[i];
        Class class = object_getClass(shape);
        entry = &cache[INDEX(class)];
        if (entry->class != class) {
            entry->class = class;
            entry->width = (Getter)objc_msg_lookup(shape, @selector(width));
            entry->height = (Getter)objc_msg_lookup(shape, @selector(height));
        }
        total += entry->width(shape, @selector(width)) * entry->height(shape, @selector(height));
    }
    return total;
}
#endif

static void choose_classes(Class *classes, int colliding)
{
    int chosen = 0;
    for (int n = 0; n < CLASSES && chosen < IN_USE; n++) {
        char name[16];
        snprintf(name, sizeof(name), "Shape%02o", n);
        classes[chosen] = objc_getClass(name);
        chosen += !colliding || INDEX(classes[chosen]) == INDEX(classes[0]);
    }
    if (chosen < IN_USE) {
        fputs("too few classes share an entry\n", stderr);
        exit(1);
    }
}

int main(int argc, char **argv)
{
    static Shape *shapes[COUNT];
    Class classes[IN_USE];
    int colliding = argc > 3, sorted = !strcmp(argv[2], "sorted"), cycling = !strcmp(argv[2], "cycling");
    choose_classes(classes, colliding);
    for (int i = 0, n = 0; i < COUNT; i++) {
        if (!colliding)
            n = sorted ? i * IN_USE / COUNT : rand() % IN_USE;
        else if (cycling)
            n = i * (100 - atoi(argv[3])) / 100 % IN_USE;
        else if (rand() % 100 >= atoi(argv[3]))
            n = (n + 1 + rand() % (IN_USE - 1)) % IN_USE;
        shapes[i] = class_createInstance(classes[n], 0);
    }
    double start = thread_seconds(), objects = 0;
    for (; thread_seconds() < start + atof(argv[1]); objects += 100 * COUNT)
        for (int i = 0; i < 100; i++)
            total_area(shapes);
    printf("%.3f\n", 1e9 * (thread_seconds() - start) / objects);
    return 0;
}
