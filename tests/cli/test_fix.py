"""`fix`: its patches must apply, build, and put the code where they say."""
import json
import os
import pathlib
import re
import shutil

import pytest

import oracles
import perfdata
import placing
import recording
import support
from placing import apply_fix

BODY = "{\n    unsigned v = 1;\n    while (n--)\n        v = v * 33 + (v >> 3);\n    return v;\n}\n"
BY_SCRIPT = r"scripted|^Shape::~?Shape\((long)?\)|Box<|operator\(\)\(long"
MAIN = "int main(int argc, char **argv) { return hot(argc) == 7; }"


def write_trial(binary, name, offset, pads=(), reproducible=True, **source):
    """A trial file as try writes it, with one winner."""
    made_up = perfdata.Recording(pathlib.Path(binary).resolve())
    made_up.sample(made_up.cycles(), address_of(binary, name))
    row = support.result("report", "-i", made_up.write())["functions"][0]
    row.update(verdict="faster", speedup=1.5, reproducible=reproducible, loops=[],
               plan={"align": 64, "offset": offset, "pads": list(pads)},
               source={"file": row["file"], "producer": "GNU C17", "built": 2**32, **source})
    pathlib.Path("trial.json").write_text(json.dumps({"trial_format": 1, "trials": [row]}))


def address_of(binary, name):
    return next(start for symbol, (start, _) in oracles.symbols(binary).items() if name in symbol)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("name, head, ending", [
    ("a.c", "__attribute__((noinline)) unsigned hot(unsigned n)\n", "\n"),
    ("a b.c", "/* Hot. */\nstatic __attribute__((noinline)) unsigned\nhot(unsigned n)\n",
     "\r\n"),
    ("a.c", "\ufeff__attribute__((noinline)) unsigned hot(unsigned n)\n", "\n"),
    ("a.cc", "// Old.\ntemplate <class T> __attribute__((noinline)) T hot(T n)\n", "\r"),
])
def test_c_and_cpp(compiler, name, head, ending):
    pathlib.Path(name).write_bytes((head + BODY + MAIN).replace("\n", ending).encode())
    for offset, tool in ((48, ("patch", "--binary", "-p1")), (16, ("git", "apply"))):
        support.tool(compiler, "-O2", "-g", "-o", "program", name)
        text = pathlib.Path(name).read_text().splitlines()
        write_trial("program", "hot", offset, line=next(
            number for number, each in enumerate(text, 1) if "hot(" in each))
        support.uopscope("lint", "--expect-layout", "trial.json", "program",
                         status=int(address_of("program", "hot") % 64 != offset))
        apply_fix("--trial", "trial.json", tool=tool)
        support.tool(compiler, "-O2", "-g", "-Werror", "-o", "program", name)
        assert address_of("program", "hot") % 64 == offset
        support.uopscope("lint", "--expect-layout", "trial.json", "program")
    text = pathlib.Path(name).read_text()
    assert text.count("patchable_function_entry") == 1
    assert re.findall(r"Starting at (\d+)", text) == ["16"]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("name, standard, count",
                         [("styles.c", "c99", 31), ("styles.cc", "c++20", 44)])
def test_every_style_is_placed_twice_or_declined(compiler, name, standard, count):
    shutil.copy(support.WORKLOADS / "styles" / name, ".")
    build = (compiler, "-g", f"-std={standard}", "-Werror=attributes", "-fPIC", "-shared", "-o",
             "styles.so", name)
    support.tool(*build)
    for offset in (48, 16):
        placing.write_trials(placing.one_for_each_line(placing.winners("styles.so", offset)))
        changes = support.result("fix", "--trial", "trial.json")["changes"]
        apply_fix("--trial", "trial.json")
        support.tool(*build, *placing.script_flags())
        entries = placing.entries("styles.so")
        assert len(changes) >= count
        for change in changes:
            if change["symbol"].startswith("unsure"):
                assert f"patchable_function_entry({offset}, {offset})" in change["advice"]
            elif change["symbol"] == "own_entry":
                assert not change["patched"]
            else:
                assert change["patched"], change["advice"]
                assert not change["advice"] or re.search(BY_SCRIPT, change["symbol"]), change
                assert entries[change["linkage_name"]] % 64 == offset, change["symbol"]
    assert "Starting at 48" not in pathlib.Path(name).read_text()


def build_hot(compiler, *flags):
    support.tool(compiler, "-O2", "-g", "-Wall", "-Werror", *flags, "-o", "program", "a.c")


def try_hot(compiler, header, head, *flags):
    """What fix makes of a function that won at 16."""
    pathlib.Path("a.h").write_text(f"#define ALIGN(n) __attribute__((aligned(n)))\n{header}\n")
    pathlib.Path("a.c").write_text(f'#include "a.h"\n{head} hot(unsigned n)\n{BODY}{MAIN}')
    build_hot(compiler, *flags)
    placing.write_trials(each for each in placing.winners("program", 16) if "hot" in each["symbol"])
    return support.result("fix", "--trial", "trial.json")


@pytest.mark.parametrize("compiler, header, head", [
    ("gcc", "unsigned hot(unsigned) __attribute__((aligned(128)));", "unsigned"),
    ("g++", "unsigned hot(unsigned) ALIGN(256);", "unsigned"),
    ("gcc", "unsigned hot(unsigned) ALIGN(32);", "unsigned"),
    ("gcc", "", "ALIGN(128) unsigned"),
    ("gcc", "", "ALIGN(32) unsigned"),
    ("gcc", "", "unsigned __attribute__((aligned(16))) ALIGN(128)"),
])
def test_an_alignment_from_elsewhere_still_builds(compiler, header, head):
    try_hot(compiler, header, head)
    apply_fix("--trial", "trial.json")
    build_hot(compiler)
    assert address_of("program", "hot") % 64 == 16


def test_a_lesser_alignment_in_a_macro_is_declined():
    result = try_hot("gcc", "", "unsigned ALIGN(32)")
    assert not result["patch"] and "alignment of 32" in result["changes"][0]["advice"]
    os.remove("program")
    assert "attributes-unchecked" in support.warning_codes(
        support.result("fix", "--trial", "trial.json"))


@pytest.mark.parametrize("compiler, header, head, flags", [
    ("gcc", "", "__attribute__((patchable_function_entry(5, 2))) unsigned", []),
    ("gcc", "", "__attribute__((patchable_function_entry(8, 8))) unsigned", []),
    ("gcc", "", "__attribute__((aligned(64), patchable_function_entry(5, 0))) unsigned", []),
    ("g++", "unsigned hot(unsigned) __attribute__((patchable_function_entry(5)));", "unsigned", []),
    ("clang", "#define TRACED __attribute__((patchable_function_entry(5, 2)))", "TRACED unsigned",
     ["-fuse-ld=lld"]),
    ("gcc", "", "unsigned", ["-fpatchable-function-entry=5", "-fcf-protection", "-no-pie"]),
    ("gcc", "", "unsigned", ["-fpatchable-function-entry=18,16"]),
])
def test_the_users_patchable_entry_is_kept(compiler, header, head, flags):
    result = try_hot(compiler, header, head, *flags)
    advice = result["changes"][0]["advice"]
    assert not result["patch"] and "live patching" in advice and "by hand" not in advice


def test_a_neighbours_patchable_entry_is_no_obstacle():
    neighbour = "__attribute__((patchable_function_entry(5))) void traced(void) {}"
    assert try_hot("gcc", neighbour, "unsigned")["patch"]


@pytest.mark.parametrize("compiler, linker", [("g++", "bfd"), ("g++", "lld"), ("clang++", "bfd")])
def test_an_inline_function_in_two_files_still_links(compiler, linker):
    pathlib.Path("hot.h").write_text("struct Hot {\n    Hot(int &n) { n++; }\n};\n")
    pathlib.Path("a.cc").write_text('#include "hot.h"\nint main(int n, char **) { Hot h(n); }\n')
    pathlib.Path("b.cc").write_text('#include "hot.h"\nvoid other(int n) { Hot h(n); }\n')
    build = (compiler, "-g", f"-fuse-ld={linker}", "-o", "program", "a.cc", "b.cc")
    support.tool(*build)
    for offset in (32, 48):
        trials = placing.one_for_each_line(placing.winners("program", offset))
        (name,) = (trial["linkage_name"] for trial in trials if "Hot" in trial["symbol"])
        placing.write_trials(trials)
        apply_fix("--trial", "trial.json", tool=("git", "apply"))
        support.tool(*build, *placing.script_flags())
        assert placing.entries("program")[name] % 64 == offset
        support.uopscope("lint", "--expect-layout", "trial.json", "program")


def test_lto_from_another_folder_and_a_path_in_latin_1():
    source = os.fsdecode(b"caf\xe9/\xe9t\xe9.c")
    os.makedirs(f"lib/{os.path.dirname(source)}")
    pathlib.Path("lib", source).write_text("__attribute__((noinline)) int hot(int n)" + BODY + MAIN)

    def build():
        support.tool("gcc", "-O2", "-g", "-flto", "-c", "-o", "../a.o", source, cwd="lib")
        support.tool("gcc", "-O2", "-g", "-flto", "-o", "program", "a.o")

    build()
    placing.write_trials(each for each in placing.winners("program", 40) if "hot" in each["symbol"])
    apply_fix("--trial", "trial.json")
    build()
    assert address_of("program", "hot") % 64 == 40


def test_json_says_when_it_cannot_hold_the_patch():
    pathlib.Path("a.c").write_bytes(b"/* \xe9 */\nint hot(int n)\n" + (BODY + MAIN).encode())
    support.tool("gcc", "-g", "-o", "program", "a.c")
    write_trial("program", "hot", 16, line=2)
    assert "patch-not-utf8" in support.warning_codes(support.result("fix", "--trial", "trial.json"))


def test_rust_is_placed_by_a_linker_script():
    shutil.copy(support.WORKLOADS / "styles/folded.rs", ".")
    support.tool("rustc", "-O", "folded.rs")
    for offset in (9, 40):
        (trial,) = (each for each in placing.winners("folded", offset)
                    if each["symbol"].startswith("folded::fold"))
        assert trial["reproducible"]
        placing.write_trials([trial])
        support.uopscope("lint", "--expect-layout", "trial.json", "folded", status=1)
        flag = re.search(r"-C (link-arg=\S+)", apply_fix("--trial", "trial.json"))[1]
        support.tool("rustc", "-O", "folded.rs", "-C", flag.replace("$PWD", os.getcwd()))
        assert address_of("folded", "6folded4fold") % 64 == offset
        support.uopscope("lint", "--expect-layout", "trial.json", "folded")


def test_the_users_line_is_named_and_not_the_standard_librarys(build):
    binary = build("styles/folded.rs", "-O", compiler="rustc")
    name = next(name for name in oracles.symbols(binary) if "6folded4fold" in name)
    address = next(each.address for each in oracles.function(binary, name)
                   if each.mnemonic.startswith("j"))
    frames = oracles.positions(binary, hex(address))
    assert "/library/" in frames[0][1]
    made_up = perfdata.Recording(binary)
    made_up.sample(made_up.cycles(), address, count=100)
    text = support.uopscope("report", "-i", made_up.write()).stdout
    assert f"folded.rs:{frames[-1][2]}" in text and os.path.basename(frames[0][1]) not in text
    windows = support.result("report", "-i", "made-up.data")["windows"]
    assert windows[0]["own_position"]["file"].endswith("folded.rs")


@pytest.mark.parametrize("offset", [0, 16])
def test_flags_for_code_without_source_give_its_offset(offset):
    pathlib.Path("a.c").write_text("int before(void) { return 1; }\nint hot(int n)\n" + BODY + MAIN)
    support.tool("gcc", "-O2", "-o", "program", "a.c")
    write_trial("program", "hot", offset, producer=None)
    (change,) = support.result("fix", "--trial", "trial.json")["changes"]
    support.tool("gcc", "-O2", "-o", "program", "a.c", *re.findall(r" (-f\S+)", change["advice"]))
    assert "-falign" in change["advice"] and address_of("program", "hot") % 64 == offset


@pytest.mark.parametrize("producer", [None, "Go cmd/compile go1.22"])
def test_no_flag_is_named_for_an_offset_that_none_gives(build, producer):
    write_trial(build("hot.c", "-O2"), "main", 8, reproducible=False, producer=producer)
    (change,) = support.result("fix", "--trial", "trial.json")["changes"]
    assert "at 8 modulo 64" in change["advice"] and "align" not in change["advice"]


def test_every_cure_of_a_report_is_there_and_names_the_code_to_change():
    recording.need_recording()
    pathlib.Path("count.c").write_text("__thread long count; void bump(void) { count++; }")
    pathlib.Path("main.c").write_text(
        "void bump(void); int main(void) { for (int i = 0; i < 100000000; i++) bump(); }")
    support.tool("gcc", "-O2", "-g", "-fPIC", "-shared", "-o", "libcount.so", "count.c")
    support.tool("gcc", "-O2", "-g", "-o", "program", "main.c", "./libcount.so")
    support.uopscope("record", "./program")
    cures = support.result("report", "--all")["cures"]
    changes = support.result("fix", "--all")["changes"]
    assert {cure["id"] for cure in cures} <= {
        id_ for change in changes for id_ in (change["cure"], change["alternative_to"])}
    assert [os.path.basename(change["module"]) for change in changes
            if "-ftls-model=initial-exec" in (change["advice"] or "")] == ["libcount.so"]
    pathlib.Path("trial.json").write_text(json.dumps({"trials": [], "cures": cures}))
    notes = support.uopscope("fix", "--trial", "trial.json").stdout
    assert re.search("libcount.so: .*-ftls-model", notes)


def test_from_try_to_a_check_that_notices_a_stale_pad():
    shutil.copy(support.WORKLOADS / "moving/aligned.c", ".")
    support.tool("gcc", "-O2", "-g", "-o", "aligned", "aligned.c")
    # Its figure has no noise, so the search runs out of layouts long before this budget.
    done = support.uopscope("try", "--budget", 3000, "--metric", r"([\d,.]+) ns", "./aligned",
                            "cost")
    assert "uopscope fix --trial uopscope.trial" in done.stdout
    before = pathlib.Path("aligned.c").read_text()
    assert "lint --expect-layout uopscope.trial" in support.uopscope(
        "fix", "--trial", "uopscope.trial").stdout
    assert pathlib.Path("aligned.c").read_text() == before
    stale = support.result("lint", "--expect-layout", "uopscope.trial", "aligned", status=1)
    assert stale["findings"][0]["rule"] == "stale-layout"
    apply_fix("--trial", "uopscope.trial")
    support.tool("gcc", "-O2", "-g", "-o", "aligned", "aligned.c")
    assert support.run("./aligned", "cost").stdout == "cost: 1,000.0 ns\n"
    support.uopscope("lint", "--expect-layout", "uopscope.trial", "aligned")


ASSEMBLY = """\t.text
\t.p2align 6
\t.globl main
\t.type main, @function
main:
\tadd $1, %rax; .fill 12, 4, 0x01c08348
\tjmp 2f
1:
\tadd $1, %eax
\txor %eax, %edx
\tadd %edx, %ecx
2:\tsub $1, %edi
\tjne 1b
\tjmp 3f
\t.fill 9, 4, 0x01c08348
\tud2
# The second loop.
3:
\tadd $1, %rax; .fill 6, 4, 0x01c08348
\tsub $1, %esi
\tjne 3b
\tret
\t.size main, .-main
\t.section .note.GNU-stack, "", @progbits
"""


def test_a_recordings_plan_goes_into_assembly():
    pathlib.Path("loops.s").write_text(ASSEMBLY)
    support.tool("gcc", "-g", "-o", "program", "loops.s")
    made_up = perfdata.Recording(pathlib.Path("program").resolve(), cpu=perfdata.ZEN4)
    cycles = made_up.cycles()
    for start, _ in oracles.backward_branches(oracles.function("program", "main")):
        made_up.sample(cycles, start, count=100)
    report = support.result("report", "-i", made_up.write())
    assert [finding["rule"] for finding in report["findings"]] == ["loop-straddle"] * 2
    assert ".p2align 6" in apply_fix("-i", "made-up.data")
    support.tool("gcc", "-g", "-o", "program", "loops.s")
    loops = oracles.backward_branches(oracles.function("program", "main"))
    assert [start // 64 == (end - 1) // 64 for start, end in loops] == [True, True]


def test_pads_go_before_labels_in_assembly():
    pathlib.Path("loops.s").write_text(ASSEMBLY)
    support.tool("gcc", "-g", "-o", "program", "loops.s")
    first = oracles.backward_branches(oracles.function("program", "main"))[0][0]
    pad = {"address": hex(first), "bytes": 13, "file": os.path.abspath("loops.s"), "line": 9,
           "starts_line": True}
    write_trial("program", "main", 5, [pad], line=6)
    apply_fix("--trial", "trial.json")
    support.tool("gcc", "-g", "-o", "program", "loops.s")
    moved = oracles.backward_branches(oracles.function("program", "main"))[0][0]
    assert moved % 64 == (first + 5 + 13) % 64


def test_a_second_fix_of_assembly_replaces_the_first():
    pathlib.Path("loops.s").write_text("/*\nmain: a comment\n*/\n" + ASSEMBLY)
    for offset in (0, 5, 24, 0):
        support.tool("gcc", "-g", "-o", "program", "loops.s")
        line = oracles.positions("program", hex(oracles.symbols("program")["main"][0]))[0][2]
        write_trial("program", "main", offset, line=line)
        apply_fix("--trial", "trial.json")
        support.tool("gcc", "-g", "-o", "program", "loops.s")
        assert oracles.symbols("program")["main"][0] % 64 == offset
        text = pathlib.Path("loops.s").read_text()
        assert re.findall(r"Starting at (\d+)", text) == [str(offset)]


@pytest.mark.parametrize("changes, words", [
    ({"producer": "Go cmd/compile go1.22"}, "Go has no way"),
    ({"file": None}, "uopscope apply"),
    ({"file": "/absent/b.c"}, "--source-dir"),
    ({"reproducible": False}, "cannot reproduce"),
    ({"line": 3}, "has changed"),
])
def test_what_cannot_be_patched_gets_advice(changes, words):
    pathlib.Path("a.c").write_text("unsigned hot(unsigned n)\n" + BODY + MAIN)
    support.tool("gcc", "-g", "-o", "program", "a.c")
    write_trial("program", "hot", 16, **{"line": 1, **changes})
    result = support.result("fix", "--trial", "trial.json")
    assert words in result["changes"][0]["advice"] and not result["patch"]


def test_moved_and_newer_source_is_found_and_flagged():
    os.mkdir("src")
    pathlib.Path("a.c").write_text("unsigned hot(unsigned n)\n" + BODY + MAIN)
    support.tool("gcc", "-g", "-o", "program", "a.c")
    write_trial("program", "hot", 16, line=1, built=1)
    os.rename("a.c", "src/a.c")
    result = support.result("fix", "--trial", "trial.json", "--source-dir", "src")
    assert "+++ b/src/a.c" in result["patch"] and "source-changed" in support.warning_codes(result)


@pytest.mark.parametrize("text, message", [
    ("", "not JSON"), ("{}", "no list of trials"), ('{"trial_format": 99, "trials": []}', "newer"),
    ('{"trials": [{"verdict": "faster"}]}', "no valid plan"),
])
def test_bad_trial_files(text, message):
    pathlib.Path("trial.json").write_text(text)
    assert message in support.uopscope("fix", "--trial", "trial.json", status=2).stderr


def test_a_trial_file_of_format_1_still_opens():
    """Never regenerate this file: it stands for those that users have committed."""
    path = support.ROOT / "tests/fixtures/format-1.trial"
    (change,) = support.result("fix", "--trial", path)["changes"]
    assert (change["symbol"], change["plan"]["offset"], change["source"]["line"]) == (
        "checksum", 0, 8)
    assert [(loop["index"], loop["offset"], loop["bytes"]) for loop in change["loops"]] == [
        (0, 16, 23)]
