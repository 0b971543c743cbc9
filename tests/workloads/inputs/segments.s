# Two hot loops, for linking into executable segments that lie far apart.
    .globl _start
    .type _start, @function
_start:
    mov $200000000, %ecx
near_loop:
    dec %ecx
    jnz near_loop
    jmp far
    .size _start, . - _start

    .section .far, "ax"
    .type far, @function
far:
    mov $200000000, %ecx
far_loop:
    dec %ecx
    jnz far_loop
    mov $60, %eax
    xor %edi, %edi
    syscall
    .size far, . - far
