"""What a layout does beyond ordering: clones, pads, huge pages, and what it leaves in place."""
import os
import pathlib
import re
import subprocess

import pytest

import copies
import recording
import support

HUGE_PAGE = 2 << 20


def moved_code(copy):
    """From each name in the new code to its instructions, as (address, text)."""
    listing = support.tool("objdump", "-d", "--no-show-raw-insn", "-j", ".text.uopscope", copy)
    return {name: [(int(address, 16), text) for address, text in re.findall(r"(\w+):\t(.*)", body)]
            for name, body in re.findall(r"<(\S+)>:\n((?:.+\n)+)", listing)}


def laid_out(binary):
    recording.need_recording()
    copies.count(binary)
    said = support.uopscope("apply", "-i", "counted.data", "-o", "copy", binary).stderr
    assert support.run("./copy").stdout == support.run(binary).stdout
    return said, moved_code("copy")


@pytest.mark.parametrize("debug, dispatches, saved", [("-g0", 2, 50), ("-g", 1, 0)])
def test_a_dispatch_is_cloned_unless_a_debugger_would_miss_it(build, debug, dispatches, saved):
    said, code = laid_out(build("moving/one_case.c", "-O2", debug))
    assert sum(bool(re.search(r"jmp +\*", text)) for _, text in code["main"]) == dispatches
    assert float((re.findall(r"saves \D*([\d.]+)%", said) or [0])[0]) == saved


@pytest.mark.parametrize("flags, moves", [(("-fpie", "-pie"), True),
                                          (("-fno-pie", "-no-pie"), False)])
def test_a_function_stays_if_its_pointers_would_pay_a_jump(build, flags, moves):
    _, code = laid_out(build("moving/callbacks.c", "-O2", *flags))
    assert ("step" in code) == moves
    assert "sum" in code


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_short_hot_loop_lies_in_one_line(build, compiler):
    _, code = laid_out(build("moving/callbacks.c", "-O1", compiler=compiler))
    (start, end), = [(int(jump[1], 16), after) for (address, text), (after, _)
                     in zip(code["sum"], code["sum"][1:])
                     if (jump := re.match(r"j\w+ +(\w+) <sum\+", text))
                     and int(jump[1], 16) < address]
    assert end - start > 32 and start // 64 == (end - 1) // 64


def test_tables_with_no_bound_share_their_entries():
    cases = "".join(f"case {i}: *out += {i * i + 3} * kind; out[{i}]++; break;" for i in range(40))
    switch = f"switch (kind = *kinds++) {{ {cases} default: __builtin_unreachable(); }}"
    pathlib.Path("many.c").write_text(f"""
        __attribute__((noipa)) void run(volatile long *out, const int *kinds)
        {{ long kind; {switch * 12} }}
        static long out[40];
        int main(void) {{ run(out, (int[12]){{1, 39, 7}}); return out[7] != 1; }}
    """)
    support.tool("gcc", "-O1", "-fno-pie", "-no-pie", "-o", "many", "many.c")
    copy = copies.at_random("many", "layout")
    support.run(copy)
    size = re.search(r"\.rodata\.uopscope +(\w+)", support.tool("objdump", "-h", copy))[1]
    assert 12 * 40 * 8 <= int(size, 16) < 3 * 12 * 40 * 8


def write_large_program(kilobytes, *flags):
    """It prints its own smaps."""
    functions = "".join(f".type f{i}, @function\nf{i}: .rept 100\nmovabs $1 << 40, %rax\n.endr\n"
                        f"ret\n.size f{i}, . - f{i}\n" for i in range(kilobytes))
    calls = "".join(f"call f{i}\n" for i in range(kilobytes))
    pathlib.Path("large.s").write_text(
        f'.section .note.GNU-stack, ""\n.text\n{functions}.globl all\n.type all, @function\n'
        f"all: {calls}ret\n.size all, . - all\n")
    pathlib.Path("main.c").write_text("""
        #include <stdio.h>
        void all(void);
        int main(void) {
            all();
            FILE *maps = fopen("/proc/self/smaps", "r");
            for (int byte; (byte = getc(maps)) != EOF;) putchar(byte);
        }""")
    support.tool("gcc", "-O1", "-o", "large", "main.c", "large.s", *flags)


def code_segment(path):
    """The offset, address and alignment of the last executable segment."""
    found = re.findall(r"LOAD +(\w+) (\w+) .* R E (\w+)", support.tool("readelf", "-lW", path))
    return [int(number, 16) for number in found[-1]]


@pytest.mark.parametrize("flags", [("-pie",), ("-no-pie",), ("-static",)], ids=" ".join)
def test_much_code_lies_on_a_huge_page_boundary_also_once_stripped(flags):
    write_large_program(2300, *flags)
    copies.at_random("large", "layout")
    support.tool("strip", "-o", "stripped", "copy")
    for path in "./copy", "./stripped":
        offset, address, alignment = code_segment(path)
        assert (offset % HUGE_PAGE, address % HUGE_PAGE, alignment) == (0, 0, HUGE_PAGE)
        assert "Rss" in support.run(path).stdout


def test_little_code_is_not_padded_to_a_huge_page():
    write_large_program(100)
    assert copies.at_random("large", "layout").stat().st_size < HUGE_PAGE // 2


def huge_kilobytes(smaps):
    return sum(map(int, re.findall(r"r-xp .*\n(?:[A-Z].*\n)*?FilePmdMapped: +(\d+)", smaps)))


def test_huge_pages_arrive_where_they_do_for_a_linked_program():
    recording.need_recording()
    write_large_program(2300, f"-Wl,-z,max-page-size={HUGE_PAGE},-z,separate-code")
    with open(os.open("linked", os.O_WRONLY | os.O_CREAT, 0o755), "wb", buffering=0) as linked:
        linked.write(pathlib.Path("large").read_bytes())
    if not huge_kilobytes(subprocess.check_output("./linked", text=True)):
        pytest.skip("this kernel or file system gives files no huge pages")
    write_large_program(2300)
    copies.count("sh", "-c", "for i in $(seq 20); do ./large; done | wc -c | tr -d 0-9")
    assert huge_kilobytes(support.run(copies.from_counts("large")).stdout) >= HUGE_PAGE >> 10


def test_a_stripped_twin_may_lack_a_function_that_was_counted():
    recording.need_recording()
    pathlib.Path("bare.s").write_text("""
        .section .note.GNU-stack, ""
        .text
        .skip 64, 0xcc
        .type tiny, @function
        tiny: lea 1(%rdi), %eax; ret
        .size tiny, . - tiny
        .skip 64, 0xcc
        .data
        .globl distance
        distance: .quad tiny - .
    """)
    pathlib.Path("main.c").write_text("""
        extern long distance;
        int main(void) {
            int (*volatile tiny)(int) = (int (*)(int))((char *)&distance + distance), sum = 0;
            for (int i = 0; i < 50000000; i++) sum = i % 3 ? tiny(sum) : sum - 2;
            return sum != -1;
        }""")
    support.tool("gcc", "-O1", "-o", "whole", "main.c", "bare.s")
    support.tool("strip", "-o", "twin", "whole")
    copies.count("./whole")
    support.run(copies.from_counts("twin"))


def test_clones_of_one_instruction_may_lie_side_by_side():
    pathlib.Path("spin.c").write_text("""
        volatile long turns;
        void spin(void) { turns = 1; for (;;) __asm__("incq %0" : "+m"(turns)); }
        int main(void) { return 0; }""")
    support.tool("gcc", "-O1", "-o", "spin", "spin.c")
    most = max(sum("incq" in text for name, insns in
                   moved_code(copies.at_random("spin", "layout", seed)).items()
                   for _, text in insns) for seed in range(1, 16))
    assert most > 2


def test_a_stored_order_keeps_its_clones():
    """Never regenerate this file: it stands for those that users have committed."""
    fixtures = support.ROOT / "tests/fixtures"
    support.uopscope("apply", "--trial", fixtures / "cloned-2.trial", "-o", "copy",
                     fixtures / "cloned-2")
    assert sum(bool(re.search(r"jmp +\*", text)) for _, text in moved_code("copy")["interpret"]) > 1
    assert support.run("./copy").stderr == "242697735848804129\n"


def test_a_counted_report_does_not_ask_to_count_again():
    recording.need_recording()
    write_large_program(300)
    pathlib.Path("main.c").write_text(
        "void all(void); int main(void) { for (int i = 0; i < 20000; i++) all(); }")
    support.tool("gcc", "-O1", "-o", "large", "main.c", "large.s")
    copies.count("./large")
    said = " ".join(support.uopscope("report", "-i", "counted.data").stdout.split())
    assert "'uopscope try -i counted.data -- COMMAND'" in said
