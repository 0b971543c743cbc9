"""A rewritten copy goes through the tools that its original would go through."""
import os
import pathlib
import re
import shutil

import pytest

import copies
import oracles
import recording
import support

SOURCE = "moving/shipped.cc"
HARDENED = ("-fcf-protection", "-Wl,-z,relro,-z,now,-z,shstk,--build-id")
EDITORS = [("strip", "-o", "edited", "copy"), ("strip", "-g", "-o", "edited", "copy"),
           ("objcopy", "copy", "edited"), ("llvm-strip", "-o", "edited", "copy")]


def edit(words):
    support.need(words[0])
    assert support.run(*words).stderr == "", words
    return "./edited"


def protections(binary):
    """The size and rights of each segment that hardens it, and its CET marks."""
    text = support.tool("readelf", "-lnW", binary)
    assert "RWE" not in text
    return (re.findall(r"(GNU_RELRO|GNU_STACK|GNU_PROPERTY)(?: +\S+){4} (\S+ [RWE ]{3})", text),
            re.findall(r"x86 feature: [A-Z, ]+", text))


def build_id(binary):
    return re.search(r"Build ID: (\w+)", support.tool("readelf", "-n", binary)).group(1)


@pytest.mark.parametrize("how, flags", [
    ("pads", ""), ("layout", ""), ("layout", "-no-pie"), ("layout", "-static"),
    ("layout", "-fuse-ld=lld"), ("layout", "-fuse-ld=mold"), ("pads", "-Wl,-z,noseparate-code"),
])
def test_it_catches_and_stays_hardened_after_strip_and_objcopy(build, flags, how):
    binary = build("moving/awkward.cc", "-O2", *HARDENED, *flags.split(), compiler="g++")
    expected = support.run(binary).stdout
    copy = copies.at_random(binary, how)
    assert protections(copy) == protections(binary)
    assert {"GNU_RELRO", "GNU_STACK"} <= dict(protections(binary)[0]).keys()
    assert "SHSTK" in protections(binary)[1][0]
    for words in EDITORS:
        support.need(words[0])
        on_original = [{"copy": binary, "edited": "control"}.get(word, word) for word in words]
        if support.run(*on_original, status=None).returncode:
            assert words[0] == "llvm-strip" and "-static" in flags  # as LLVM 14's does
            continue
        assert support.run(edit(words)).stdout == expected, words
        assert build_id("edited") == build_id(copy) != build_id(binary)
        assert protections("edited") == protections("control"), words


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_a_program_links_against_a_stripped_library(build, linker):
    library = build("moving/modules.cc", "-O2", "-DLIBRARY", "-shared", "-fPIC",
                    f"-fuse-ld={linker}", compiler="g++")
    main = build("moving/modules.cc", "-O2", "-c", compiler="g++")
    support.tool("g++", "-o", "original", main, library)
    copies.at_random(library, "layout")
    for words in EDITORS[0], EDITORS[-1]:
        linked = support.run("g++", f"-fuse-ld={linker}", "-o", "program", main, edit(words))
        assert linked.stderr == ""
        assert support.run("./program").stdout == support.run("./original").stdout


def test_each_copy_has_its_own_build_id(build):
    binary = build(SOURCE, "-O2", compiler="g++")
    ids = [build_id(copies.at_random(binary, "layout", seed)) for seed in (1, 2, 1)]
    assert ids[0] == ids[2] != ids[1]


@pytest.mark.parametrize("words", EDITORS, ids=" ".join)
def test_a_copy_is_not_rewritten_again(build, words):
    copies.at_random(build(SOURCE, "-O2", compiler="g++"), "layout")
    refusal = support.run(copies.MOVE, edit(words), "twice", 1, "layout", status=1).stderr
    assert "rewritten it already" in refusal


def test_every_target_of_a_pointer_keeps_its_endbr64(build):
    binary = build(SOURCE, "-O2", *HARDENED, compiler="g++")
    old = oracles.symbols(binary)
    copy = copies.at_random(binary, "layout")
    listing = support.tool("objdump", "-d", "--no-show-raw-insn", copy)
    for name in ("main", "spin", "leaf"):
        starts = re.findall(rf"^(\w+) <(?:old\.)?{name}>:\n.*\t(\w+)", listing, re.M)
        assert [first for _, first in starts] == ["endbr64"] * 2
        assert int(starts[0][0], 16) == old[name][0]


@pytest.fixture(params=["pads", "counts"])
def shipped(request, build):
    """Makes ./copy. Gives how, and the address above which its new code lies."""
    binary = build(SOURCE, "-O2", compiler="g++")
    if request.param == "pads":
        copies.at_random(binary, "pads")
    else:
        recording.need_recording()
        copies.count(binary)
        copies.from_counts(binary)
    return request.param, oracles.symbols(binary)["_end"][0]


def gdb(*commands):
    return support.tool("gdb", "-nx", "-batch", *(f"-ex={each}" for each in commands), "./copy",
                        env={**os.environ, "DEBUGINFOD_URLS": ""})


def test_gdb_breaks_by_name_and_unwinds_through_hot_and_cold_parts(shipped):
    said = gdb("break leaf", "run rare", "bt", "continue", "bt")
    assert re.findall(r"^#\d+ +(?:\w+ in )?(\S+)", said, re.M) == \
        ["leaf", "spin", "main", "leaf", "spin", "main"]


def test_perf_names_new_code_and_unwinds_from_it(shipped):
    support.need("perf")
    recording.need_recording()
    support.run("perf", "record", "-N", "-e", "cpu-clock:u", "-F", "499", "--call-graph",
                "dwarf,1024", "-o", "perf.data", "./copy")
    stacks = support.tool("perf", "script", "-i", "perf.data", "--no-inline", "-F", "ip,sym")
    found = re.findall(r"(\w+) spin\n\s*\w+ main\n\s*\w+ __libc_start", stacks)
    assert found and all(int(address, 16) > shipped[1] for address in found)


def test_a_profile_of_the_copy_has_the_source_lines_of_the_original(shipped):
    recording.need_recording()
    support.uopscope("record", "-o", "copy.data", "--", "./copy")
    loop = support.result("report", "-i", "copy.data")["loops"][0]
    assert int(loop["address"], 16) > shipped[1] and loop["name"] == "spin"
    assert pathlib.Path(loop["file"]).name == "shipped.cc"
    assert loop["line"] - oracles.line_of(SOURCE, "while (count--)") in (0, 1)


def test_debug_information_can_be_split_off(build):
    copies.at_random(build(SOURCE, "-O2", compiler="g++"), "layout")
    support.tool("objcopy", "--only-keep-debug", "copy", "copy.debug")
    support.tool("objcopy", "--strip-all", "--add-gnu-debuglink=copy.debug", "copy", "edited")
    shutil.move("edited", "copy")
    assert re.search(r"#0 .*leaf.*\n#1 .*spin.*\n#2 .*main", gdb("break leaf", "run", "bt"))


@pytest.mark.parametrize("how, seed", [("pads", 1), *(("layout", seed) for seed in range(1, 7))])
def test_usdt_probes_fire_as_often(build, how, seed):
    """With no debug information, a layout may clone blocks."""
    copies.at_random(build("moving/by_address.c", "-O2", "-DTRACED", "-g0"), how, seed)
    said = gdb("break -probe-stap test:first", "break -probe-stap test:odd", "display/i $pc", "run",
               *["continue"] * 3)
    assert re.findall(r"^Breakpoint (\d),", said, re.M) == ["1", "2", "2"]
    assert len(re.findall(r"^=> .*\tnop$", said, re.M)) == 3 and "exited normally" in said
