"""Programs that depend on their data, labels, code addresses and file form. Every kind of copy
must behave as the original, or be refused with a remedy."""
import os
import pathlib
import re
import shutil

import pytest

import copies
import oracles
import recording
import support

LINKS = [("-fpie", "-pie"), ("-fno-pie", "-no-pie")]


def check_all_copies(binary):
    expected = support.run(binary).stdout
    assert expected
    for how, seed in ("pads", 1), ("layout", 1), ("layout", 2), ("layout", 3), ("mixed", 4):
        copy = copies.at_random(binary, how, seed, least_moved=0.3)
        assert support.run(copy).stdout == expected, (how, seed)
    assert support.run(copies.counting(binary)).stdout == expected


def without_lines(binary):
    """A copy then puts its jumps over several instructions."""
    support.tool("strip", "-g", "-o", "original", binary)
    return "./original"


def section(binary, name):
    support.tool("objcopy", "-O", "binary", f"--only-section={name}", binary, "section")
    return pathlib.Path("section").read_bytes()


@pytest.mark.parametrize("link", LINKS, ids=" ".join)
@pytest.mark.parametrize("compiler, level", [("gcc", "-O2"), ("gcc", "-O0"), ("clang", "-O2")])
def test_labels_keep_their_values(build, compiler, level, link):
    check_all_copies(without_lines(build("contract/labels.c", level, *link, compiler=compiler)))


@pytest.mark.parametrize("link", LINKS, ids=" ".join)
def test_switches_leave_the_programs_data_alone(build, link):
    binary = build("moving/awkward.cc", "-O2", *link, compiler="g++")
    for copy in copies.at_random(binary, "layout"), copies.counting(binary, "counting"):
        assert section(copy, ".rodata") == section(binary, ".rodata")
    assert section("copy", ".rodata.uopscope")


@pytest.mark.parametrize("link", LINKS, ids=" ".join)
@pytest.mark.parametrize("way", [
    "TAGS", "RETURN_ADDRESS", "RANGE", "SECTION", "CHECKSUM", "DATA_FROM_CODE", "DATA_FROM_TABLE",
    "INLINE_ARGUMENT", "FALLS_THROUGH", "SECOND_ENTRY", "FROM_UNDECODED", "FLAGS",
    "HARDENED_LOADS", "COPIED", "THUNK", "OFFSETS", "FAULT_TABLE", "ENTRY_IN_DATA"])
def test_addresses_keep_their_meaning(build, way, link):
    compiler = "clang" if way == "HARDENED_LOADS" else "gcc"
    check_all_copies(without_lines(build("contract/addresses.c", "-O2", f"-D{way}", "-rdynamic",
                                         *link, compiler=compiler)))


def test_appended_data_still_ends_the_file(build):
    shutil.copy(build("contract/addresses.c", "-DAPPENDED"), "archive")
    with open("archive", "ab") as file:
        file.write(b"a payload that ends in Z")
    assert support.run("./archive").stdout == f"{ord('Z')}\n"
    check_all_copies("./archive")


@pytest.mark.parametrize("runtime", [("--rtlib=compiler-rt", "--unwindlib=libgcc"), ()],
                         ids=["compiler-rt", "libgcc"])
def test_every_personality_routine_finds_its_pads(build, runtime):
    binary = build("contract/cleanups.c", "-O2", "-fexceptions", *runtime, compiler="clang")
    assert support.run(binary).stdout.count("left") == 6
    check_all_copies(binary)


def test_static_musl_cancels_and_detaches_threads(build):
    check_all_copies(build("contract/musl_threads.c", "-O2", "-static", compiler="musl-gcc"))


def refusal(binary):
    return support.run(copies.MOVE, binary, "copy", 1, "layout", status=1).stderr


@pytest.mark.parametrize("link", LINKS, ids=" ".join)
def test_a_program_that_knows_the_end_of_its_code_is_refused(build, link):
    assert "etext" in refusal(build("contract/addresses.c", "-O2", "-DEND_OF_TEXT", *link))


def test_a_dynamic_loader_is_refused():
    assert "-static" in refusal("/lib64/ld-linux-x86-64.so.2")


def test_a_file_with_capabilities_is_refused_and_its_plain_copy_is_not(build):
    shutil.copy(build("contract/cleanups.c"), "capable")
    support.need("setcap")
    if support.run("setcap", "cap_net_raw+p", "capable", status=None).returncode:
        pytest.skip("file capabilities cannot be set here")
    assert "setcap" in refusal("capable")
    support.tool("cp", "capable", "plain")
    copies.at_random("plain", "layout")


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_a_breakpoint_on_any_old_instruction_does_no_harm(build, level):
    binary = build("contract/cleanups.c", level, "-fexceptions", *LINKS[1])
    copy = copies.at_random(binary, "layout")
    addresses = [each.address for name in ("main", "start", "descend")
                 for each in oracles.function(binary, name)]
    pathlib.Path("script").write_text(
        "".join(f'dprintf *{address}, "hit\\n"\n' for address in addresses) + "run\n")
    said = support.tool("gdb", "-nx", "-batch", "-x", "script", copy)
    if "hit" not in support.tool("gdb", "-nx", "-batch", "-x", "script", binary):
        pytest.skip("gdb cannot run programs here")
    assert "hit" in said and "exited normally" in said and said.count("left") == 6


def test_valgrind_runs_with_a_copy_of_libc(build):
    binary = build("contract/labels.c", "-O2")
    (libc,) = re.findall(r"libc\.so\.6 => (\S+)", support.tool("ldd", binary))
    copies.at_random(libc, "layout", copy="libc.so.6")
    assert support.tool("valgrind", "-q", "--error-exitcode=9", binary, env={
        **os.environ, "LD_LIBRARY_PATH": os.getcwd()}) == support.run(binary).stdout


@pytest.mark.parametrize("program, function, job", [
    ("lua5.4", None, ("-e", "local s = 0 for i = 1, 6e7 do s = s ~ i end print(s)")),
    ("/usr/bin/python3", "_PyEval_EvalFrameDefault",
     ("-c", "def f():\n s = 0\n for i in [*range(200)] * 60000: s = i if s else 1\nf()")),
])
def test_the_loops_of_interpreters_move(program, function, job):
    recording.need_recording()
    support.need(program)
    path = os.path.realpath(shutil.which(program))
    copies.count(path, *job)
    copy = copies.from_counts(path)
    support.uopscope("record", "-o", "copy.data", "--", copy, *job)
    moved = min(int(address, 16) for address in re.findall(
        r"\.text\.uopscope +\w+ +(\w+)", support.tool("readelf", "-SW", copy)))
    hottest = support.result("report", "-i", "copy.data")["functions"][0]
    assert int(hottest["address"], 16) >= moved and function in (None, hottest["symbol"])


def test_apply_says_what_stayed_and_its_share():
    recording.need_recording()
    pathlib.Path("spin.c").write_text("""
        __attribute__((noinline, section("hooks"))) void spin(void)
        { for (volatile long i = 0; i < 200000000; i++); }
        int main(void) { spin(); }""")
    support.tool("gcc", "-O2", "-o", "spin", "spin.c")
    copies.count("./spin")
    said = support.uopscope("apply", "-i", "counted.data", "-o", "copy", "spin").stderr
    share = re.search(r"  spin \(([\d.]+)%\): .* bounds of its section", said)
    assert share and float(share[1]) > 80 and f"holds {share[1]}% of" in said


@pytest.mark.parametrize("expression, is_refused", [
    ("moved", True), ("getpid()", False), ("7", False)])
def test_counts_are_refused_if_the_copy_prints_something_else(expression, is_refused):
    recording.need_recording()
    pathlib.Path("tell.c").write_text("""
        #include <stdio.h>
        #include <unistd.h>
        char data;
        __attribute__((noinline)) char *where(void) { return __builtin_return_address(0); }
        int main(void) {
            for (volatile long i = 0; i < 50000000; i++);
            int moved = where() > &data;
            printf("%%d\\n", %s);
        }""" % expression)
    support.tool("gcc", "-O1", "-o", "tell", "tell.c")
    copies.count("./tell")
    found = support.result("report", "-i", "counted.data")
    assert ("counted-run-differs" in support.warning_codes(found)) == is_refused
    assert (found["counting"] is None) == is_refused
    support.uopscope("apply", "-i", "counted.data", "-o", "copy", "tell", status=2 * is_refused)
