/*
 * The code that an instrumented copy carries. Here it is only data. It makes system calls itself,
 * since it may run before libc is ready, or be part of libc.
 */
#include "core/rewrite/sweep_state.h"

#include <asm/prctl.h>
#include <sys/syscall.h>

#define OPEN_FLAGS 0x80002 /* O_RDWR | O_CLOEXEC */
#define READ_WRITE 3
#define MAP_SHARED 1
#define MOVE_TO_FIXED 3
#define JUMP_TO_TOP_BYTES 4 /* notrack jmp *(%rsp) */
#define CPU_SEGMENT 0x7b /* Linux keeps the CPU's number in this segment's limit */

.macro public name
    .globl \name
    .hidden \name
\name:
.endm

.macro uses_shared
1111:
    .subsection 1
    .long 1111b - runtime_start
    .previous
.endm

/* From here on, this many bytes lie below the return address. A signal's handler may unwind. */
.macro depth bytes
    .set .Ldepth, \bytes
1112:
    .subsection 2
    .short 1112b - runtime_start, .Ldepth
    .previous
.endm

.macro save register
    push \register
    depth .Ldepth+8
.endm

.macro restore register
    pop \register
    depth .Ldepth-8
.endm

/* Quicker than pushf and popf. */
.macro save_flags
    save %rax
    lahf
    seto %al
    save %rax
.endm

.macro restore_flags
    restore %rax
    add $0x7f, %al
    sahf
    restore %rax
.endm

    .section .rodata
    .subsection 1
    .p2align 2
public runtime_shared_uses

    .subsection 2
    .p2align 1
public runtime_depths

    .subsection 0
    .p2align 6
public runtime_start
.Lstart:
.Lshared_size:   .quad 0
.Lcounter_count: .quad 0
.Ltable_offset:  .quad 0
.Ltable_shift:   .quad 0
.Lstep_module:   .quad 0
.Llabels_offset: .quad 0
.Llabels_shift:  .quad 0
.Lsites_offset:  .quad 0
.Lslice_cycles:  .quad 0
.Lhas_threads:   .quad 0
.Ldescription_offset: .quad 0
.Ldescription_size:   .quad 0
.Lown_code_size: .quad 0
.Ltimer:         .skip TIMER_ATTRIBUTE_BYTES
.Lshared_path:   .skip 1024
.Lfactor:        .quad TARGET_FACTOR

/* Maps the shared file over this process's zeros, adding what was counted until now. */
public runtime_attach
    pushf
    depth 8
    .irp register, rax, rbx, rcx, rdx, rsi, rdi, r8, r9, r10, r11
    save %\register
    .endr
    lea 0(%rip), %rbx
    uses_shared
    cmpl $0, SHARED_ATTACHED(%rbx)
    jne 9f
    movl $1, SHARED_ATTACHED(%rbx) /* so that a failure is not tried again */
    movl $1, SHARED_QUIET(%rbx)

    /* A lane is found through fs, which a static program has yet to set. */
    cmpl $0, .Lhas_threads(%rip)
    je 3f
    mov $SYS_arch_prctl, %eax
    mov $ARCH_GET_FS, %edi
    lea SHARED_BASES(%rbx), %rsi
    syscall
    cmpq $0, (%rsi)
    jne 3f
    mov $SYS_arch_prctl, %eax
    mov $ARCH_SET_FS, %edi
    syscall

3:  cmpq $0, .Ldescription_size(%rip)
    je 4f
    call .Lopen_own_file
    jmp 5f
4:  mov $SYS_openat, %eax
    mov $-100, %edi
    lea .Lshared_path(%rip), %rsi
    mov $OPEN_FLAGS, %edx
    syscall
5:  test %rax, %rax
    js 9f
    mov %rax, %r8
    mov $SYS_mmap, %eax
    xor %edi, %edi
    mov .Lshared_size(%rip), %rsi
    mov $READ_WRITE, %edx
    mov $MAP_SHARED, %r10d
    mov .Ldescription_size(%rip), %r9
    syscall
    mov %rax, %r9
    mov $SYS_close, %eax
    mov %r8, %rdi
    syscall
    test %r9, %r9
    js 9f
    movl $1, SHARED_ATTACHED(%r9)

    mov .Lcounter_count(%rip), %rcx
1:  sub $1, %rcx
    jb 2f
    mov SHARED_DATA(%rbx,%rcx,8), %rax
    test %rax, %rax
    jz 1b
    lock add %rax, SHARED_DATA(%r9,%rcx,8)
    jmp 1b

2:  mov $SYS_mremap, %eax
    mov %r9, %rdi
    mov %rsi, %rdx
    mov $MOVE_TO_FIXED, %r10d
    mov %rbx, %r8
    syscall
    /* A service's addresses are a secret. */
    cmpq $0, .Ldescription_size(%rip)
    jne 9f
    mov $SYS_getpid, %eax
    syscall
    mov $1, %ecx
    lock xadd %ecx, SHARED_PROCESSES(%rbx)
    and $MOST_BASES - 1, %ecx
    shl $4, %ecx
    lea .Lstart(%rip), %rdx
    mov %rax, SHARED_BASES(%rbx,%rcx)
    mov %rdx, SHARED_BASES + 8(%rbx,%rcx)
9:
    .irp register, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rbx, rax
    restore %\register
    .endr
    popf
    depth 0
    ret

/* Counts the target that was pushed, for the site that calls. A full table only notes the loss. */
    .p2align 6
public runtime_note_target
    save_flags
    save %rcx
    save %rdx
    save %rsi
    lea 0(%rip), %rsi
    uses_shared
    cmpl $0, SHARED_ATTACHED(%rsi)
    je 7f
1:  lea .Lstart(%rip), %rax
    mov 40(%rsp), %rdx
    sub %rax, %rdx
    imul .Lfactor(%rip), %rdx
    add 48(%rsp), %rdx
    sub %rax, %rdx
    mov .Lfactor(%rip), %rax
    imul %rdx, %rax
    mov .Ltable_shift(%rip), %ecx
    shr %cl, %rax
    shl $5, %rax
    add .Ltable_offset(%rip), %rsi
    add %rax, %rsi
    cmp %rdx, (%rsi)
    jne 4f
public runtime_lock
2:  lock incq 8(%rsi)
3:  restore %rsi
    restore %rdx
    restore %rcx
    restore_flags
    ret $8
    depth 40

4:  mov .Lown_code_size(%rip), %rcx
    jrcxz 8f
    lea .Lstart(%rip), %rax
    sub 48(%rsp), %rax
    cmp %rcx, %rax
    ja 3b
8:  mov $TARGET_PROBES, %ecx
5:  mov (%rsi), %rax
    test %rax, %rax
    jnz 6f
    lock cmpxchg %rdx, (%rsi)
    jne 6f
    lea .Lstart(%rip), %rcx
    mov 40(%rsp), %rax
    sub %rcx, %rax
    mov %rax, 16(%rsi)
    jmp 2b
6:  cmp %rax, %rdx
    je 2b
    add $TARGET_SLOT_BYTES, %rsi
    dec %ecx
    jnz 5b
    lea 0(%rip), %rsi
    uses_shared
    movl $1, SHARED_DROPPED(%rsi)
    jmp 3b
7:  call runtime_attach
    jmp 1b
    depth 0

/*
 * Replaces the label that was pushed with its way in. The caller then jumps there; for an address
 * that is no label, just past that jump.
 */
    .p2align 6
public runtime_translate
    save_flags
    save %rcx
    save %rdx
    save %rsi
    lea .Lstart(%rip), %rsi
    mov 48(%rsp), %rdx
    sub %rsi, %rdx
    mov .Lfactor(%rip), %rax
    imul %rdx, %rax
    mov .Llabels_shift(%rip), %ecx
    shr %cl, %rax
    lea (%rsi,%rax,8), %rcx
    add .Llabels_offset(%rip), %rcx
1:  movslq (%rcx), %rax
    test %rax, %rax
    jz 3f
    add $8, %rcx
    cmp %rax, %rdx
    jne 1b
    movslq -4(%rcx), %rax
    add %rsi, %rax
2:  mov %rax, 48(%rsp)
    restore %rsi
    restore %rdx
    restore %rcx
    restore_flags
    ret
    depth 40
3:  mov 40(%rsp), %rax
    add $JUMP_TO_TOP_BYTES, %rax
    jmp 2b
    depth 0

/* Notes the site that calls, while a stretch is wanted. */
    .p2align 6
public runtime_note_step
    save %rcx
    mov 0(%rip), %ecx
    uses_shared
    jrcxz 1f
    restore %rcx
    ret
    depth 8
1:  save_flags
    lea .Lstart(%rip), %rax
    mov 24(%rsp), %rcx
    sub %eax, %ecx
    jmp .Lput_step
    depth 0

/* Notes the class of the object in the first argument, unless that is nil or a tagged value. */
public runtime_note_class
    save %rcx
    save_flags
    cmp $4096, %rdi
    jl 9f
    test $7, %dil
    jnz 9f
    mov (%rdi), %ecx
    bts $STEP_CLASS_BIT, %rcx

.Lput_step:
    save %rdx
    lea 0(%rip), %rdx
    uses_shared
    cmpl $0, SHARED_ATTACHED(%rdx)
    jne 1f
    call runtime_attach
1:  cmpl $0, SHARED_QUIET(%rdx)
    jne 8f
    or .Lstep_module(%rip), %rcx
    mov $CPU_SEGMENT, %eax
    lsl %eax, %eax
    and $0xfff, %eax
    shl $STEP_CPU_SHIFT, %rax
    or %rax, %rcx
    mov $1, %eax
    lock xadd %eax, SHARED_STEPS(%rdx)
    cmp $STRETCH_STEPS, %eax
    jae 7f
    mov %rcx, SHARED_DATA(%rdx,%rax,8)
    jmp 8f
7:  movl $1, SHARED_QUIET(%rdx)
8:  restore %rdx
9:  restore_flags
    restore %rcx
    ret

#include "core/rewrite/counts_file.inc"
#include "core/rewrite/sweep_runtime.inc"
public runtime_end

    .subsection 1
    .long 0
    .subsection 2
    .short 0, 0

    .section .note.GNU-stack, "", @progbits
/* So that linking this in does not take the marks for indirect branch tracking and shadow stacks from us. */
#ifdef __CET__
#include <cet.h>
#endif
