/*
 * Part of runtime.S: how a deployed copy opens its file of counts. Others may write in the folder,
 * so it follows no link, and uses no file that is not its user's alone.
 */
#define OWN_FLAGS 0xa0942 /* O_RDWR | O_CREAT | O_NOCTTY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC */
#define EXCLUSIVE 0x80
#define FIXED_NAMES 4
#define LIMIT_OF_FILE_SIZE 1
#define HOST_NAME_AT 65
#define LINKS_AT 16
#define MODE_AT 24
#define OWNER_AT 28
#define SIZE_AT 48

/* The frame holds the path, room for what the kernel gives, and these. */
#define ANSWER 1056
#define USER 1456
#define FLAGS 1460
#define NAME_END 1464
#define FILE_SIZE 1472
#define HASH 1480
#define NAMES_LEFT 1488
#define FRAME 1496

/* Returns the descriptor, or -1. Changes all that a call may. */
.Lopen_own_file:
    depth 0
    sub $FRAME, %rsp
    depth FRAME
    mov .Lshared_size(%rip), %r8
    add .Ldescription_size(%rip), %r8
    mov %r8, FILE_SIZE(%rsp)
    /* Passing this limit would kill the program. */
    mov $SYS_getrlimit, %eax
    mov $LIMIT_OF_FILE_SIZE, %edi
    lea ANSWER(%rsp), %rsi
    syscall
    cmp %r8, (%rsi)
    jb 8f

    /* Each user of each host has a file, since a network file system cannot share a mapping. */
    mov $SYS_geteuid, %eax
    syscall
    mov %eax, USER(%rsp)
    mov %rax, %r8
    mov $SYS_uname, %eax
    mov %rsi, %rdi
    syscall
    test %rax, %rax
    js 8f
    add $HOST_NAME_AT, %rsi
1:  movzbl (%rsi), %eax
    inc %rsi
    add %rax, %r8
    imul .Lfactor(%rip), %r8
    test %eax, %eax
    jnz 1b
    lea .Lshared_path(%rip), %rsi
    mov %rsp, %rdi
1:  lodsb
    stosb
    test %al, %al
    jnz 1b
    dec %rdi
    mov %rdi, NAME_END(%rsp)
    movl $OWN_FLAGS, FLAGS(%rsp)
    movl $FIXED_NAMES, NAMES_LEFT(%rsp)

2:  mov %r8, HASH(%rsp)
    mov NAME_END(%rsp), %rdi
    mov $8, %ecx
1:  rol $4, %r8
    mov %r8d, %eax
    and $15, %eax
    lea .Ldigits(%rip), %rsi
    mov (%rsi,%rax), %al
    stosb
    loop 1b
    mov .Lsuffix(%rip), %rax
    stosq
    mov $SYS_openat, %eax
    mov $-100, %edi
    mov %rsp, %rsi
    mov FLAGS(%rsp), %edx
    mov $0600, %r10d
    syscall
    mov %rax, %rdi
    test %rax, %rax
    js 7f
    mov $SYS_fstat, %eax
    lea ANSWER(%rsp), %rsi
    syscall
    test %rax, %rax
    js 6f
    mov MODE_AT(%rsi), %eax
    and $0170022, %eax /* the file's type, and whether others may write it */
    cmp $0100000, %eax
    jne 6f
    mov USER(%rsp), %eax
    cmp %eax, OWNER_AT(%rsi)
    jne 6f
    cmpq $1, LINKS_AT(%rsi)
    jne 6f
    mov FILE_SIZE(%rsp), %r10
    cmp %r10, SIZE_AT(%rsi)
    je 3f
    cmpq $0, SIZE_AT(%rsi)
    jne 6f

    /* With its blocks reserved, a full disk cannot fault a later increment. */
3:  mov $SYS_fallocate, %eax
    xor %esi, %esi
    xor %edx, %edx
    syscall
    test %rax, %rax
    js 5f
    mov $SYS_pread64, %eax
    lea ANSWER(%rsp), %rsi
    mov $8, %edx
    xor %r10d, %r10d
    syscall
    mov (%rsi), %r8
    lea .Lstart(%rip), %rsi
    add .Ldescription_offset(%rip), %rsi
    cmp %r8, (%rsi)
    je 4f
    test %r8, %r8
    jnz 6f
    /* The magic number goes last, so a reader never sees half of a description. */
    mov $SYS_pwrite64, %eax
    add $8, %rsi
    mov .Ldescription_size(%rip), %rdx
    sub $8, %rdx
    mov $8, %r10d
    syscall
    cmp %rax, %rdx
    jne 5f
    mov $SYS_pwrite64, %eax
    sub $8, %rsi
    mov $8, %edx
    xor %r10d, %r10d
    syscall
4:  mov %rdi, %rax
    jmp 9f

5:  mov $SYS_close, %eax /* another name would fare no better */
    syscall
    jmp 8f
6:  mov $SYS_close, %eax
    syscall
    testl $EXCLUSIVE, FLAGS(%rsp)
    jz 7f
    mov $SYS_unlink, %eax /* the file is new, on a file system that keeps no owners or modes */
    mov %rsp, %rdi
    syscall
    /* If all the usual names are taken, a new file gets one that nobody could foresee. */
7:  mov HASH(%rsp), %r8
    add .Lfactor(%rip), %r8
    decl NAMES_LEFT(%rsp)
    jg 2b
    js 8f
    orl $EXCLUSIVE, FLAGS(%rsp)
    rdtsc
    imul .Lfactor(%rip), %rax
    mov %rax, %r8
    jmp 2b
8:  mov $-1, %rax
9:  add $FRAME, %rsp
    depth 0
    ret

.Ldigits: .ascii "0123456789abcdef"
.Lsuffix: .asciz ".counts"
