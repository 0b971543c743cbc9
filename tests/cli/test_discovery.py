"""Functions with no symbol or unwind entry, and loops that run through a cold part."""
import pathlib

import pytest

import oracles
import perfdata
import recording
import support

LOOP = "1: add %rdi, %rax; xor %rdi, %rdx; add $3, %rcx; sub $1, %rdi; jnz 1b\n"

# An export with no size, then what only a call, a table and a lea lead to, with data between.
KERNELS = f"""
    .text
    .globl exported
    .hidden called
    .globl called
exported:
    lea table(%rip), %rax; call *(%rax); lea taken(%rip), %rax; call *%rax
    mov constants(%rip), %eax; lea constants(%rip), %rcx; add 8(%rcx), %eax; ret
    .p2align 6
called: xor %eax, %eax; .nops 54; {LOOP} ret
    .p2align 4
stored: test %edi, %edi; jz 2f; ret; .p2align 4; 2: mov $2, %eax; ret
    .p2align 4
constants: .long 0x11c3c031, 0, 0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0, 0
taken: mov $3, %eax; imul %eax, %eax; ret
    .data
table: .quad stored
    .section .note.GNU-stack, ""
"""
MAIN = """#include <stdio.h>
long called(long), exported(long);
int main(void) { printf("%ld %x\\n", called(500000000), (unsigned)exported(1)); }"""


def build_stripped(*flags):
    pathlib.Path("kernels.s").write_text(KERNELS)
    pathlib.Path("main.c").write_text(MAIN)
    support.tool("gcc", "-O2", "-rdynamic", *flags, "-o", "named", "main.c", "kernels.s")
    support.tool("strip", "-o", "stripped", "named")


@pytest.mark.parametrize("flags", [(), ("-no-pie",)], ids=" ".join)
def test_each_function_is_found_where_the_linker_put_it(flags):
    build_stripped(*flags)
    starts = {words[2]: int(words[0], 16)
              for words in map(str.split, support.tool("nm", "named").splitlines()) if words[2:]}
    found = {int(row["address"], 16): row
             for row in support.result("lint", "--all", "stripped")["functions"]}
    within = {start for start in found if starts["exported"] <= start <= starts["taken"]}
    assert within - {starts["constants"]} == {
        starts[name] for name in ("exported", "called", "stored", "taken")}
    assert found[starts["exported"]]["symbol"] == "exported"
    assert int(found[starts["exported"]]["end"], 16) < starts["called"]


def test_such_a_function_is_counted_and_moved_and_the_data_is_not():
    recording.need_recording()
    build_stripped()
    expected = support.run("./stripped").stdout
    result = support.result("run", "--count", "--cpu", "zen4", "--", "./stripped")
    assert result["assessment"]["unreadable_share"] < 0.01 and result["functions"][0]["calls"] == 1
    assert result["findings"][0]["rule"] == "loop-straddle" and result["counting"]["exact"]
    support.uopscope("apply", "-i", "uopscope.data", "-o", "copy", "stripped")
    assert support.run("./copy").stdout == expected


def test_a_loop_through_a_cold_part_is_seen_only_if_it_ran():
    pathlib.Path("split.s").write_text("""
        .macro function name; .p2align 6; .nops 56; .type \\name, @function; \\name:; .endm
        .globl main
        function main; xor %eax, %eax
        1: add %rdi, %rax; xor %rdi, %rdx; sub $1, %rdi; {disp32} jnz 2f; ret; .size main, . - main
        function main.cold
        2: add %rdi, %r8; xor %rdi, %r9; add $5, %r10; {disp32} jmp 1b
        .size main.cold, . - main.cold
        .section .note.GNU-stack, ""\n""")
    support.tool("gcc", "-o", "split", "split.s")
    symbols = oracles.symbols("split")
    made = perfdata.Recording(pathlib.Path("split").resolve())
    cycles = made.cycles()
    made.sample(cycles, symbols["main"][0] + 2, count=100)
    made.sample(cycles, symbols["main.cold"][0], count=100)
    findings = support.result("report", "-i", made.write(), "--cpu", "zen4")["findings"]
    assert {row["symbol"] for row in findings} == {"main", "main.cold"}
    assert not [row for row in support.result("lint", "--cpu", "zen4", "--all", "split")["findings"]
                if row["symbol"].startswith("main")]
