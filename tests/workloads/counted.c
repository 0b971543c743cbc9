/* counted SECONDS: a loop of four trips inside another, which the stand-in kernel tells of. */
#include "busy.h"

#include <stdlib.h>

void nested(long turns);
__asm__(".text\n"
        ".p2align 6\n"
        ".type nested, @function\n"
        "nested: .cfi_startproc\n"
        "outer_top: mov $4, %ecx\n"
        "inner_top: imul %rax, %rax\n"
        "    sub $1, %ecx\n"
        "inner_branch: jne inner_top\n"
        "    sub $1, %rdi\n"
        "outer_branch: jne outer_top\n"
        "    ret\n"
        ".cfi_endproc\n"
        ".size nested, . - nested\n");

int main(int argc, char **argv)
{
    for (double end = seconds_from_now(strtod(argv[argc - 1], NULL)); thread_seconds() < end;)
        nested(200000);
    return 0;
}
