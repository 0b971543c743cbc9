"""Seeded random functions, shaped like compilers' small loops."""
import random

import assembly

PLAIN = ["mov %rsi,%rdx", "mov (%rdi),%eax", "mov %eax,8(%rdi)", "lea 1(%rax,%rdx,4),%r8",
         "imul %edx,%eax", "shl $3,%r9", "movzbl (%rsi,%rcx),%edx", "mov $100000,%r10d",
         "xor %eax,%edx", "add $8,%rsi", "addsd 256(%rdi),%xmm0", "cltq"]
FLAGS = ["cmp %rsi,%rdi", "test %eax,%eax", "cmp $1000,%edx", "sub $1,%r8", "dec %ecx",
         "cmpb $0,(%rsi)", "ucomisd %xmm1,%xmm0"]
CONDITIONS = ["je", "jne", "jl", "jge", "jb", "ja", "js"]


def plain(chance, least, most):
    return chance.choices(PLAIN, k=chance.randint(least, most))


def branch(chance, label):
    return [chance.choice(FLAGS), f"{chance.choice(CONDITIONS)} {label}"]


def labelled(label, lines):
    return [f"{label}: {lines[0]}", *lines[1:]]


def loop(chance, dense):
    body = plain(chance, 1, 5)
    for _ in range(chance.randint(0, 3)):
        if chance.random() < 0.5:
            body += branch(chance, "9f") + plain(chance, 0, 3)
        else:
            body += branch(chance, "2f") + plain(chance, 1, 3) + labelled(2, plain(chance, 1, 3))
    if dense:
        body += ["cwtl"] * chance.randint(14, 22)
    return labelled(1, body) + branch(chance, "1b")


def function(chance, most_loops, dense):
    lines = plain(chance, 1, 6)
    for _ in range(chance.randint(1, most_loops)):
        if chance.random() < 0.4:
            lines += branch(chance, "3f") + ["ret"] + labelled(3, plain(chance, 1, 3))
        lines += loop(chance, chance.random() < dense) + plain(chance, 1, 4)
    return assembly.Function(lines + ["9: ret"], chance.randrange(0, 64, 16))


def functions(seed, count, most_loops=1, dense=0):
    """`dense` is the fraction of the loops that get a run of one-byte instructions."""
    chance = random.Random(seed)
    return {f"f{number}": function(chance, most_loops, dense) for number in range(count)}
