/* The part of runtime.S that times slices, and moves a function between its placements. */
#define THREAD_FACTOR 0x61c88647
#define TIMER_SIGNAL 23          /* SIGURG, which does nothing once our handler is taken away */
#define HANDLER_FLAGS 0x1c000004 /* SA_RESTART | SA_ONSTACK | SA_RESTORER | SA_SIGINFO */
#define CONTEXT_RIP 0xa8

/* For the site in rsi: the calling thread's lane in rcx, and the shared file in rdx. */
.macro find_lane
    lea 0(%rip), %rdx
    uses_shared
    mov SITE_LANES(%rsi), %ecx
    add %rdx, %rcx
    cmpl $0, .Lhas_threads(%rip)
    je 1113f
    imul $THREAD_FACTOR, %fs:0, %eax
    shr $24, %eax
    shl $6, %eax
    add %rax, %rcx
1113:
.endm

/* The time stamp in rax. It overwrites rdx. */
.macro read_clock
    lfence
    rdtsc
    shl $32, %rdx
    or %rdx, %rax
.endm

/* The function's count of slices in rdi. */
.macro find_slices
    lea 0(%rip), %rdi
    uses_shared
    mov SITE_SLICES(%rsi), %eax
    add %rax, %rdi
.endm

/* Counts a tick for the site whose number was pushed, and replaces that with where to go on. */
    .p2align 6
public runtime_tick
    save %rax
    save %rcx
    save %rdx
    save %rsi
    imul $SITE_BYTES, 40(%rsp), %esi
    lea .Lstart(%rip), %rax
    add .Lsites_offset(%rip), %rax
    add %rax, %rsi
    find_lane
    subl $1, LANE_LEFT(%rcx)
    js 2f
1:  mov LANE_PLACEMENT(%rcx), %eax
    movslq SITE_WAYS(%rsi,%rax,4), %rax
    lea .Lstart(%rip), %rdx
    add %rdx, %rax
    mov %rax, 40(%rsp)
    restore %rsi
    restore %rdx
    restore %rcx
    restore %rax
    ret
    depth 32
2:  save %rdi
    cmpl $0, SHARED_ATTACHED(%rdx)
    jne 3f
    call runtime_attach
3:  call .Lturn
    restore %rdi
    jmp 1b
    depth 0

/* The routines below take a site in rsi and a lane in rcx, and overwrite rax, rdx and rdi. */

/* Ends the present phase, and begins the next. A quarter more ticks go first, to warm up. */
.Lturn:
    cmpl $0, SITE_LOOP_INSNS(%rsi)
    jne .Lenter_interrupted
    cmpl $PHASE_WARMING, LANE_PHASE(%rcx)
    je 4f
    jb 2f
    call .Lend_slice
    mov LANE_TICKS(%rcx), %edx
    mov %edx, SLICE_TICKS(%rdi)
    /* The next slice gets twice or half the ticks if this one was much too short or too long. */
    lea (%rax,%rax,2), %rdi
    shr %rdi
    cmp .Lslice_cycles(%rip), %rdi
    jae 1f
    cmp $1 << 28, %edx
    jae 2f
    shll LANE_TICKS(%rcx)
1:  shr %rax
    cmp .Lslice_cycles(%rip), %rax
    jb 2f
    shrl LANE_TICKS(%rcx)
2:  call .Lbegin_slice
    test %rdi, %rdi
    jz 5f
    mov SLICE_TICKS(%rdi), %eax
    test %eax, %eax
    cmovz LANE_TICKS(%rcx), %eax
    cmp $1, %eax
    adc $0, %eax
    mov %eax, LANE_TICKS(%rcx)
    shr $2, %eax
    jz 4f
    movl $PHASE_WARMING, LANE_PHASE(%rcx)
    dec %eax
    mov %eax, LANE_LEFT(%rcx)
    ret
4:  movl $PHASE_TIMED, LANE_PHASE(%rcx)
    mov LANE_TICKS(%rcx), %eax
    dec %eax
    mov %eax, LANE_LEFT(%rcx)
    read_clock
    mov %rax, LANE_STARTED(%rcx)
    ret
5:  movl $0x7fffffff, LANE_LEFT(%rcx)
    ret

/* Stores the slice's time. Gives that in rax, and the slice in rdi. */
.Lend_slice:
    read_clock
    sub LANE_STARTED(%rcx), %rax
    mov $0xffffffff, %edx
    cmp %rax, %rdx
    cmova %rax, %rdx
    find_slices
    mov LANE_SLICE(%rcx), %eax
    shl $4, %eax
    lea SLICES_AT(%rdi,%rax), %rdi
    mov %edx, SLICE_CYCLES(%rdi)
    mov %rdx, %rax
    ret

/* Takes the next slice and its placement. Gives the slice in rdi, or 0 once there are no more. */
.Lbegin_slice:
    movl $PHASE_IDLE, LANE_PHASE(%rcx)
    find_slices
    mov $1, %eax
    lock xadd %eax, (%rdi)
    cmp $MOST_SLICES, %eax
    jae 1f
    mov %eax, LANE_SLICE(%rcx)
    shl $4, %eax
    lea SLICES_AT(%rdi,%rax), %rdi
    mov SLICE_PLACEMENT(%rdi), %eax
    mov %eax, LANE_PLACEMENT(%rcx)
    jmp 2f
1:  xor %edi, %edi
2:  mov LANE_PLACEMENT(%rcx), %eax
    movslq SITE_ENTRIES(%rsi,%rax,4), %rax
    lea .Lstart(%rip), %rdx
    add %rdx, %rax
    mov %rax, LANE_ENTRY(%rcx)
    ret

/*
 * A lone loop has no place to tick, so a timer interrupts it. The timer only fires in user code, so
 * it never breaks a system call; its mapping keeps it alive, so the program sees no descriptor.
 */
.Lenter_interrupted:
    call .Lbegin_slice
    movl $0, LANE_LEFT(%rcx)
    btsl $0, LANE_HAS_TIMER(%rcx)
    jc 9f
    .irp register, rbx, rcx, rsi, r8, r9, r10, r11
    save %\register
    .endr
    sub $32, %rsp
    depth .Ldepth+32
    mov $SYS_rt_sigprocmask, %eax
    xor %edi, %edi
    xor %esi, %esi
    mov %rsp, %rdx
    mov $8, %r10d
    syscall
    btl $TIMER_SIGNAL - 1, (%rsp)
    jc 8f /* the program may be waiting for the signal */
    mov $SYS_rt_sigaction, %eax
    mov $TIMER_SIGNAL, %edi
    syscall
    lea .Lon_timer(%rip), %rax
    cmp %rax, (%rsp)
    je 1f
    cmpq $0, (%rsp)
    jne 8f /* the program has a use of its own for the signal */
    mov %rax, (%rsp)
    movq $HANDLER_FLAGS, 8(%rsp)
    lea .Lafter_timer(%rip), %rax
    mov %rax, 16(%rsp)
    movq $-1, 24(%rsp)
    mov $SYS_rt_sigaction, %eax
    mov %rsp, %rsi
    xor %edx, %edx
    syscall
1:  mov $SYS_perf_event_open, %eax
    lea .Ltimer(%rip), %rdi
    xor %esi, %esi
    mov $-1, %edx
    mov $-1, %r10d
    mov $8, %r8d /* PERF_FLAG_FD_CLOEXEC */
    syscall
    mov %eax, %ebx
    test %eax, %eax
    js 8f
    mov $SYS_gettid, %eax
    syscall
    movl $0, (%rsp) /* F_OWNER_TID */
    mov %eax, 4(%rsp)
    mov %ebx, %edi
    mov $15, %esi /* F_SETOWN_EX */
    mov %rsp, %rdx
    mov $SYS_fcntl, %eax
    syscall
    mov $10, %esi /* F_SETSIG */
    mov $TIMER_SIGNAL, %edx
    mov $SYS_fcntl, %eax
    syscall
    test %eax, %eax
    js 7f
    mov $4, %esi /* F_SETFL */
    mov $0x2000, %edx /* O_ASYNC */
    mov $SYS_fcntl, %eax
    syscall
    mov $SYS_mmap, %eax
    xor %edi, %edi
    mov $4096, %esi
    mov $1, %edx /* PROT_READ */
    mov $MAP_SHARED, %r10d
    mov %ebx, %r8d
    xor %r9d, %r9d
    syscall
7:  mov $SYS_close, %eax
    mov %ebx, %edi
    syscall
8:  add $32, %rsp
    depth .Ldepth-32
    .irp register, r11, r10, r9, r8, rsi, rcx, rbx
    restore %\register
    .endr
9:  ret

/* For a finaliser, since dlclose unmaps the handler. It keeps no register that a call need not. */
public runtime_drop_handler
    sub $32, %rsp
    depth 32
    mov $SYS_rt_sigaction, %eax
    mov $TIMER_SIGNAL, %edi
    xor %esi, %esi
    mov %rsp, %rdx
    mov $8, %r10d
    syscall
    lea .Lon_timer(%rip), %rax
    cmp %rax, (%rsp)
    jne 1f
    movq $0, (%rsp)
    mov $SYS_rt_sigaction, %eax
    mov %rsp, %rsi
    xor %edx, %edx
    syscall
1:  add $32, %rsp
    depth 0
    ret

/* A slice's ticks are how far the loop's counter went. The loop goes on in the next placement. */
.Lon_timer:
    endbr64
    mov %rdx, %r8
    lea .Lstart(%rip), %r9
    mov CONTEXT_RIP(%r8), %r10
    sub %r9, %r10
    mov .Lsites_offset(%rip), %rsi
    add %r9, %rsi
1:  cmpl $0, SITE_LANES(%rsi)
    je 9f
    mov SITE_LOOP_TOTAL(%rsi), %r11d
    test %r11d, %r11d
    jz 4f
    find_lane
    movslq SITE_LOOP_TABLE(%rsi), %rdi
    add %r9, %rdi
2:  movslq -4(%rdi,%r11,4), %rax
    cmp %rax, %r10
    je 5f
    dec %r11d
    jnz 2b
    movl $PHASE_IDLE, LANE_PHASE(%rcx)
4:  add $MOST_SITES * SITE_BYTES, %rsi
    jmp 1b

5:  lea -1(%r11), %eax
    xor %edx, %edx
    divl SITE_LOOP_INSNS(%rsi)
    mov %edx, %r11d
    mov SITE_COUNTER(%rsi), %edx
    mov (%r8,%rdx), %r10d
    cmp LANE_PLACEMENT(%rcx), %eax
    jne 6f
    cmpl $PHASE_TIMED, LANE_PHASE(%rcx)
    jne 6f
    call .Lend_slice
    mov LANE_COUNTER(%rcx), %eax
    sub %r10d, %eax
    mov %eax, %edx
    neg %eax
    cmovs %edx, %eax
    mov %eax, SLICE_TICKS(%rdi)
6:  mov %r10d, LANE_COUNTER(%rcx)
    call .Lbegin_slice
    test %rdi, %rdi
    jz 9f
    mov LANE_PLACEMENT(%rcx), %eax
    imul SITE_LOOP_INSNS(%rsi), %eax
    add %r11d, %eax
    movslq SITE_LOOP_TABLE(%rsi), %rdi
    add %r9, %rdi
    movslq (%rdi,%rax,4), %rax
    add %r9, %rax
    mov %rax, CONTEXT_RIP(%r8)
    movl $PHASE_TIMED, LANE_PHASE(%rcx)
    read_clock
    mov %rax, LANE_STARTED(%rcx)
9:  ret

.Lafter_timer:
    mov $SYS_rt_sigreturn, %eax
    syscall
