"""`fix` at the loop, in each language. A rebuild must put the loop where the cure has it."""
import os
import pathlib
import re

import pytest

import perfdata
import recording
import support
from placing import apply_fix, winners, write_trials

MAIN = "long kernel(long); int main(void) { return kernel(5) == 7; }"


def loops_in(binary, name):
    """The targets of its backward jumps, by objdump."""
    listing = support.tool("objdump", "-d", "--no-show-raw-insn", binary)
    body = re.search(rf"<[^>\n]*{name}[^>\n]*>:\n(.*?\bret)", listing, re.S)[1]
    jumps = re.findall(r"^ *(\w+):\s+j\w+\s+(\w+) <", body, re.M)
    return sorted({int(to, 16) for at, to in jumps if int(to, 16) < int(at, 16)})


def fix_and_rebuild(build, name="kernel"):
    """Returns the patch. The loop starts across a line, and must end up as the plan says."""
    build()
    (before,) = loops_in("program", name)
    made = perfdata.Recording(pathlib.Path("program").resolve())
    made.sample(made.cycles(), before, count=200)
    inputs = ("-i", made.write(), "--cpu", "zen4")
    cure = support.result("report", *inputs)["cures"][0]
    assert cure["kind"] == "shift"
    patch = apply_fix(*inputs)
    build()
    (after,) = loops_in("program", name)
    assert after % 64 == (before - int(cure["address"], 16) + cure["offset"]) % 64 != before % 64
    return patch


def test_alignment_inside_gnu_assembly_does_not_absorb_the_pad():
    pathlib.Path("main.c").write_text(MAIN)
    pathlib.Path("kernel.s").write_text(
        ".text\n.p2align 6\n.globl kernel\nkernel:\n xor %eax, %eax\n.p2align 6\n"
        + " lea 1(%rdx), %edx\n" * 19 + "1:\n add %rdi, %rax\n xor %rdi, %rdx\n add $3, %rcx\n"
        ' sub $1, %rdi\n jnz 1b\n ret\n.section .note.GNU-stack, ""\n')
    patch = fix_and_rebuild(
        lambda: support.tool("gcc", "-g", "-o", "program", "main.c", "kernel.s"))
    assert "the nops are at the loop" in patch


NASM_BODY = """    xor eax, eax
    times 18 lea edx, [rdx + 1]
.loop:
    MIX rdi
    add rcx, 3
    sub rdi, 1
    jnz .loop
    ret
"""


@pytest.mark.parametrize("function, is_at_loop", [
    (f"global kernel:function\nkernel:\n{NASM_BODY}", False),
    ("%macro UNUSED 0\n.loop:\n    dec eax\n    jnz .loop\n%endmacro\n"
     f"%macro KERNEL 1\nglobal %1:function\n%1:\n{NASM_BODY}%endmacro\nKERNEL kernel\n", True),
], ids=["plain", "macro"])
def test_nasm(function, is_at_loop):
    support.need("nasm")
    pathlib.Path("main.c").write_text(MAIN)
    pathlib.Path("kernel.asm").write_text(
        "section .note.GNU-stack noalloc noexec\nsection .text align=64\n"
        f"%macro MIX 1\n    add rax, %1\n    xor rdx, %1\n%endmacro\n{function}")

    def build():
        support.tool("nasm", "-f", "elf64", "-g", "-F", "dwarf", "kernel.asm")
        support.tool("gcc", "-g", "-o", "program", "main.c", "kernel.o")
    assert ("the nops are at the loop" in fix_and_rebuild(build)) == is_at_loop


def test_go_assembly():
    support.need("go")
    if int(re.search(r"go1\.(\d+)", support.tool("go", "version"))[1]) < 21:
        pytest.skip("PCALIGN needs Go 1.21")
    pathlib.Path("go.mod").write_text("module program\ngo 1.21\n")
    pathlib.Path("main.go").write_text(
        "package main\nfunc kernel(n int64)\nfunc main() { kernel(5) }\n")
    pathlib.Path("kernel_amd64.s").write_text(
        "TEXT ·kernel(SB), 4, $0-8\n\tMOVQ n+0(FP), DI\n\tPCALIGN $64\n" + "\tCLD\n" * 56
        + "loop:\n\tADDQ DI, AX\n\tXORQ DI, DX\n\tADDQ $3, CX\n\tSUBQ $1, DI\n\tJNZ loop\n\tRET\n")
    settings = {**os.environ, "GOCACHE": os.path.abspath("cache"), "GOPROXY": "off",
                "GOPATH": os.path.abspath("path"), "CGO_ENABLED": "0", "GOFLAGS": "-buildvcs=false"}
    patch = fix_and_rebuild(lambda: support.tool("go", "build", "-o", "program", ".", env=settings),
                            r"main\.kernel")
    assert "+\tPCALIGN $64" in patch


# Each loop divides unless its call returns to the quarter of a line that it wants.
TWO_LOOPS = """
#include <stdio.h>
#include <stdlib.h>
volatile unsigned long divisor = 3;
__attribute__((noinline)) unsigned long quarter(void)
{
    __asm__ volatile("");
    return (unsigned long)__builtin_return_address(0) % 64 / 16;
}
__attribute__((noinline)) unsigned long kernel(unsigned long first, unsigned long second)
{
    unsigned long v = 1, slow = 0;
    for (int i = 0; i < 300; i++) {
        unsigned long miss = quarter() != first;
        v = v * v * v * v * v + 1;
        if (__builtin_expect(miss, 1)) v = v / divisor / divisor, slow |= 1;
    }
    for (int i = 0; i < 300; i++) {
        unsigned long miss = quarter() != second;
        v = v * v * v * v * v + 3;
        if (__builtin_expect(miss, 1)) v = v / divisor / divisor, slow |= 2;
    }
    divisor = 3 + (v == 7);
    return slow;
}
int main(int argc, char **argv)
{
    unsigned long slow = 0;
    for (int i = 0; i < (argc > 3 ? 1 : 60000); i++) slow = kernel(atoi(argv[1]), atoi(argv[2]));
    return argc > 3 ? (int)slow : 0;
}
"""


@pytest.mark.parametrize("compiler", ["gcc", "clang", "g++"])
def test_two_loops_that_want_different_shifts_get_a_pad_between_them(compiler):
    recording.need_recording()
    pathlib.Path("two.c").write_text(TWO_LOOPS)

    def misses(first, second):
        return support.run("./program", first, second, "tell", status=None).returncode
    build = (compiler, "-O2", "-g", "-fno-unroll-loops", "-o", "program", "two.c")
    support.tool(*build)
    now = [next(at for at in range(4) if not misses(at, at) & bit) for bit in (1, 2)]
    wanted = (now[0] + 1) % 4, (now[1] + 3) % 4
    support.uopscope("record", "--sweep", "--", "./program", *wanted)
    patch = apply_fix()
    assert '__asm__ volatile(".nops 32")' in patch and "modelled" not in patch
    assert "check where" in patch
    support.tool(*build)
    assert misses(*wanted) == 0


def test_a_pad_before_a_loop_in_rust():
    support.need("rustc")
    pathlib.Path("two.rs").write_text("""#[inline(never)]
fn kernel(mut v: u64, n: u64) -> u64 {
    loop {
        v = v.wrapping_mul(33) + 1; if v % 1024 == n { break; }
    }
    loop {
        v = v.wrapping_mul(77) + 3; if v % 4096 == n { break; }
    }
    v
}
fn main() { let n = std::env::args().count() as u64; println!("{}", kernel(n + 5, n)); }
""")
    build = ("rustc", "-O", "-g", "-o", "program", "two.rs")
    support.tool(*build)
    before = loops_in("program", "kernel")
    (trial,) = [each for each in winners("program", 5) if "kernel" in each["symbol"]]
    trial["plan"]["pads"] = [{"address": hex(before[1]), "bytes": 16, "line": 6,
                              "file": trial["source"]["file"], "starts_line": True}]
    write_trials([trial])
    apply_fix("--trial", "trial.json")
    support.tool(*build, "-C", f"link-arg=-T{os.path.abspath('uopscope.ld')}")
    shift = 5 - int(trial["address"], 16)
    assert [at % 64 for at in loops_in("program", "kernel")] == [
        (before[0] + shift) % 64, (before[1] + shift + 16) % 64]
