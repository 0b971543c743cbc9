"""Debuggers see a copy's moved code as they saw the original's."""
import os
import pathlib
import re
import shutil

import pytest

import copies
import debugged
import oracles
import recording
import support

SOURCE = "moving/debugged.cc"
BUILDS = ["g++ -gdwarf-5", "g++ -gdwarf-4 -no-pie", "g++ -gdwarf-3 -O1",
          "g++ -g3 -gdwarf-4 -fdebug-types-section -gz",
          "g++ -ffunction-sections -Wl,--gc-sections -flto", "clang++ -gdwarf-5",
          "clang++ -gdwarf-4 -fuse-ld=lld -ffunction-sections -Wl,--gc-sections,--gdb-index"]


def built(build, how):
    compiler, *flags = how.split()
    return shutil.copy(build(SOURCE, "-O2", "-std=c++17", *flags, compiler=compiler), "original")


def gdb(binary, *commands):
    """What it prints, without addresses."""
    said = support.tool("gdb", "-nx", "-batch", *(f"-ex={each}" for each in commands), binary,
                        env={**os.environ, "DEBUGINFOD_URLS": ""})
    return [re.sub(r"0x[0-9a-f]+( in )?|(?<=^Breakpoint \d)\.\d", "", line)
            for line in said.splitlines()
            if re.match(r"#|\w+ = |Breakpoint [\d.]+,|\s+breakpoint already", line)]


def session(binary):
    return gdb(binary, f"break debugged.cc:{oracles.line_of(SOURCE, 'seen = depth')}",
               f"break debugged.cc:{oracles.line_of(SOURCE, '// rare')}",
               "run look", "bt", "up", "info locals", "up", "info locals", "continue", "bt",
               "info locals", "disable 1", "ignore 2 9", "continue", "info breakpoints")


def check_like_original(copy, debug_files=None):
    expected = session("./original")
    assert any(re.match(r"#1 +mix \(.*round=700", line) for line in expected)
    assert "\tbreakpoint already hit 3 times" in expected
    assert session(copy) == expected
    assert debugged.differences("original", copy, debug_files) == []


@pytest.mark.parametrize("how", BUILDS)
def test_frames_lines_and_variables_follow_the_code(build, how):
    original = built(build, how)
    copy = copies.at_random(original, "layout")
    check_like_original(copy)
    is_from_clang = how.startswith("clang")
    assert debugged.complaints(copy, is_from_clang) <= debugged.complaints(original, is_from_clang)


def test_they_follow_padded_code(build):
    check_like_original(copies.at_random(built(build, BUILDS[0]), "pads"))


@pytest.mark.parametrize("how", BUILDS[:2])
def test_dwz_can_come_before_and_after(build, how):
    original = built(build, how)
    support.tool("dwz", copies.at_random(original, "layout", copy="before"))
    check_like_original("./before")
    support.tool("dwz", "-m", "common", "-M", "common", original, shutil.copy(original, "twin"))
    os.mkdir("elsewhere")
    assert session(copies.at_random(original, "layout", copy="elsewhere/copy")) == session(original)
    check_like_original(copies.at_random(original, "layout").name)


def test_the_comparison_notices_the_old_tables(build):
    original = built(build, BUILDS[0])
    copy = copies.at_random(original, "layout")
    other = copies.at_random(original, "layout", seed=2, copy="other")
    support.tool("objcopy", "--dump-section", ".debug_loclists=lists", "--dump-section",
                 ".debug_info=info", other)
    support.tool("objcopy", "--update-section", ".debug_loclists=lists", "--update-section",
                 ".debug_info=info", copy)
    assert debugged.differences(original, copy)


@pytest.fixture
def stripped(build):
    recording.need_recording()
    original = built(build, BUILDS[0])
    support.tool("objcopy", "--only-keep-debug", "--compress-debug-sections", original,
                 "kept.debug")
    support.tool("objcopy", "--strip-all", "--add-gnu-debuglink=kept.debug", original)
    copies.count("./original")
    return original


def test_a_stripped_original_gives_a_debug_file(stripped):
    applied = support.result("apply", "-i", "counted.data", "-o", "copy", stripped)
    assert applied["debug_file"] == "copy.debug" and "debug-file" in support.warning_codes(applied)
    assert ".debug_info" not in support.tool("readelf", "-SW", "copy")
    assert "debug file: kept.debug" in support.uopscope("verify", stripped, "copy").stdout
    check_like_original("./copy", ("kept.debug", "copy.debug"))


def test_without_the_debug_file_the_copy_does_not_ask_for_it(stripped):
    os.rename("kept.debug", "hidden")
    copies.from_counts(stripped)
    assert ".gnu_debuglink" not in support.tool("readelf", "-SW", "copy")
    assert not os.path.exists("copy.debug")


def test_the_originals_debug_file_is_never_overwritten(stripped):
    before = pathlib.Path("kept.debug").read_bytes()
    said = support.uopscope("apply", "-i", "counted.data", "-o", "kept", stripped, status=2).stderr
    assert "kept.debug, which is an input" in said
    assert pathlib.Path("kept.debug").read_bytes() == before and not os.path.exists("kept")
    shutil.copy("kept.debug", "other.debug")
    said = support.uopscope("apply", "-i", "counted.data", "-o", "other", stripped, status=2).stderr
    assert "did not make" in said and pathlib.Path("other.debug").read_bytes() == before
    assert copies.from_counts(stripped) == copies.from_counts(stripped)


@pytest.mark.parametrize("flags", [("-i", "counted.data"), ("--counting", "--counts-dir", "/none")])
def test_a_core_file_shows_the_same_frames(stripped, flags):
    support.uopscope("apply", *flags, "-o", "copy", stripped)
    frames = []
    for binary in "./original", "./copy":
        gdb(binary, "run crash", "generate-core-file core")
        frames.append(gdb(binary, "core-file core", "bt"))
    assert frames[0] == frames[1] and "why=" in frames[0][0] and len(frames[0]) >= 4


@pytest.mark.parametrize("version", ["4", "5"])
def test_split_dwarf_keeps_its_lines_and_says_what_it_lacks(version):
    recording.need_recording()
    support.tool("g++", "-O2", "-std=c++17", f"-gdwarf-{version}", "-gsplit-dwarf", "-o",
                 "original", support.WORKLOADS / SOURCE)
    copies.count("./original")
    applied = support.result("apply", "-i", "counted.data", "-o", "copy", "original")
    assert "partial-debug-info" in support.warning_codes(applied)
    assert any("debugged.cc:" in line for line in gdb("./copy", "run crash", "bt"))


def test_dwarf_that_cannot_be_rewritten_is_left_out_and_named(build):
    recording.need_recording()
    original = built(build, "g++ -gdwarf64")
    copies.count("./original")
    applied = support.result("apply", "-i", "counted.data", "-o", "copy", original)
    assert "no-debug-info" in support.warning_codes(applied)
    assert ".debug_" not in support.tool("readelf", "-SW", "copy")
