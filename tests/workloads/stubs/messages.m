/* Sends one message to objects of several classes in turn, which all inherit the method. */
#include "../busy.h"

#include <objc/runtime.h>
#include <stdio.h>
#include <stdlib.h>

__attribute__((objc_root_class))
@interface Root { Class isa; }
- (unsigned)next:(unsigned)value;
@end

@implementation Root
- (unsigned)next:(unsigned)value { return value + 1; }
@end

enum { COUNT = 1920 };
static Root *objects[COUNT];

#ifdef ONE_STEP
/* GNU's runtime has no objc_msgSend, so this stands in for that of the others. */
unsigned objc_msgSend(id receiver, SEL selector, unsigned value);
__asm__(".text\n.globl objc_msgSend\n.type objc_msgSend, @function\nobjc_msgSend: .cfi_startproc\n"
        "push %rdi\n.cfi_adjust_cfa_offset 8\npush %rsi\n.cfi_adjust_cfa_offset 8\n"
        "push %rdx\n.cfi_adjust_cfa_offset 8\ncall objc_msg_lookup@PLT\n"
        "pop %rdx\n.cfi_adjust_cfa_offset -8\npop %rsi\n.cfi_adjust_cfa_offset -8\n"
        "pop %rdi\n.cfi_adjust_cfa_offset -8\njmp *%rax\n"
        ".cfi_endproc\n.size objc_msgSend, . - objc_msgSend");
#define NEXT(object, value) objc_msgSend(object, @selector(next:), value)
#else
#define NEXT(object, value) [object next:value]
#endif

__attribute__((noinline)) unsigned send_all(unsigned value)
{
    for (int i = 0; i < COUNT; i++)
        value = NEXT(objects[i], value); /* message */
    return value;
}

/* Arguments: how many classes, how many objects of one stand in a row, and the seconds to run. */
int main(int argc, char **argv)
{
    int classes = atoi(argv[1]), run = atoi(argv[2]);
    for (int i = 0; i < COUNT; i++) {
        char name[32];
        snprintf(name, sizeof(name), "Heir%d", i / run % classes);
        if (!objc_lookUpClass(name))
            objc_registerClassPair(objc_allocateClassPair(objc_getClass("Root"), name, 0));
        objects[i] = class_createInstance(objc_getClass(name), 0);
    }
    for (double end = seconds_from_now(atof(argv[3])); thread_seconds() < end;)
        for (int i = 0; i < 100; i++)
            send_all(0);
    return 0;
}
