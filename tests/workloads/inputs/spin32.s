# A 32-bit program. Decoded as 64-bit code, its `dec` would be a prefix.
    .globl _start
    .type _start, @function
_start:
    mov $300000000, %ecx
1:  dec %ecx
    jnz 1b
    mov $1, %eax
    xor %ebx, %ebx
    int $0x80
    .size _start, . - _start
