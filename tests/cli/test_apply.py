"""`apply`, from a counted recording."""
import os
import pathlib
import re
import shutil

import pytest

import copies
import perfdata
import recording
import support


@pytest.fixture
def program(build, counts):
    shutil.copy(counts, ".")
    shutil.copy(build("moving/shipped.cc", "-O2", compiler="g++"), "program")
    return "./program"


@pytest.fixture(scope="module")
def counts(build, tmp_path_factory):
    recording.need_recording()
    folder = tmp_path_factory.mktemp("counts")
    copies.count(build("moving/shipped.cc", "-O2", compiler="g++"), cwd=folder,
                 env={**os.environ, "XDG_CACHE_HOME": str(folder)})
    return folder / "counted.data"


def refusal(*words):
    before = {path: path.read_bytes() for path in pathlib.Path().iterdir() if path.is_file()}
    done = support.uopscope("apply", *words, status=None)
    assert done.returncode > 0
    assert before == {path: path.read_bytes() for path in pathlib.Path().iterdir()
                      if path.is_file()}
    return done.stderr


def test_the_bytes_depend_on_neither_the_place_nor_the_number_of_cpus(program):
    first = copies.from_counts(program)
    os.mkdir("elsewhere")
    support.run("taskset", "-c", min(os.sched_getaffinity(0)), support.UOPSCOPE, "apply", "-i",
                "counted.data", "-o", "second", shutil.copy(program, "elsewhere/renamed"))
    assert first.read_bytes() == pathlib.Path("second").read_bytes()
    assert support.run(first, "untrained").stdout == "caught 7\n"


def test_the_copy_has_the_permissions_of_the_original(program):
    os.chmod(program, 0o750)
    assert copies.from_counts(program).stat().st_mode & 0o7777 == 0o750


def test_the_copy_is_of_the_named_file_and_not_of_the_recorded_one(program):
    support.tool("strip", program)
    copy = copies.from_counts(program)
    sections = support.tool("readelf", "-SW", copy)
    assert ".text.uopscope" in sections and ".debug_info" not in sections
    assert support.run(copy, "untrained").stdout == "caught 7\n"


def test_samples_alone_are_refused(program):
    support.uopscope("record", "--branches", "off", "-o", "sampled.data", "--", program)
    assert "only samples" in refusal("-i", "sampled.data", "-o", "copy", program)


def test_no_input_is_overwritten(program):
    os.symlink(program, "symbolic")
    os.link(program, "hard")
    for output in ("program", "symbolic", "hard", "counted.data"):
        assert "-o" in refusal("-i", "counted.data", "-o", output, program)


def test_only_bound_calls_go_past_a_preloaded_library(build):
    recording.need_recording()
    shutil.copy(build("moving/interposed.c", "-O2", "-shared", "-fPIC", "-DLIBRARY"), "library.so")
    support.tool("gcc", "-o", "program", support.WORKLOADS / "moving/interposed.c", "./library.so")
    preload = build("moving/interposed.c", "-shared", "-fPIC", "-DPRELOAD")
    copies.count("./program")
    copies.from_counts("library.so", copy="free")
    copies.from_counts("library.so", "--bind-own-calls", copy="bound")
    for copy, expected in ("free", "2 2\n"), ("bound", "2 1\n"):
        os.replace(copy, "library.so")
        assert support.run("./program").stdout == "1 1\n"
        assert support.run("./program", env={"LD_PRELOAD": preload}).stdout == expected


def test_without_a_build_id_only_the_recorded_file_is_taken(build):
    recording.need_recording()
    os.mkdir("other")
    for path, level in ("program", "-O2"), ("other/program", "-O1"):
        shutil.copy(build("moving/shipped.cc", level, "-Wl,--build-id=none", compiler="g++"), path)
    copies.count("./program")
    copies.from_counts("./program").unlink()
    os.replace("other/program", "program")
    for path in "program", shutil.copy("program", "other"):
        assert "another build" in refusal("-i", "counted.data", "-o", "copy", path)


def test_a_recording_whose_copy_ended_differently_is_refused(build):
    recording.need_recording()
    binary = build("counting/unsteady.c", "-O2")
    copies.count(binary, "once")
    assert "unlike the first" in refusal("-i", "counted.data", "-o", "copy", binary)


def test_an_indirect_jump_is_taken_in_any_layout(build):
    recording.need_recording()
    binary = build("moving/one_case.c", "-O2")
    copies.count(binary)
    said = support.uopscope("apply", "-i", "counted.data", "-o", "copy", binary).stderr
    assert "wrote" in said and not re.search(r"saves [1-9]", said)


def test_a_function_that_has_to_stay_is_not_said_to_be_laid_out(build):
    """Counts hold no such function, so it is made one afterwards."""
    recording.need_recording()
    binary = build("moving/by_address.c")
    copies.count(binary)
    support.tool("objcopy", "--redefine-sym", "work=Builtins_Add", binary, "renamed")
    said = [support.uopscope("apply", "-i", "counted.data", "-o", "copy", each).stderr
            for each in (binary, "renamed")]
    before, after = (int(re.search(r"with (\d+) function", each)[1]) for each in said)
    assert after == before - 1


@pytest.mark.parametrize("build_id, message", [("sha1", "the recording has no time in it"),
                                               ("none", "the recording has no time in this build")])
def test_an_executable_without_samples_is_not_called_another_build(build, build_id, message):
    binary = build("hot.c", "-O2", f"-Wl,--build-id={build_id}")
    made_up = perfdata.Recording(binary if build_id == "sha1" else shutil.which("gzip"))
    made_up.sample(made_up.cycles(), 0x7000000, count=100)
    if build_id == "none":
        made_up.map_unnamed(binary, 0x1000000, 0x4000, binary.stat().st_ino)
    assert message in refusal("-i", made_up.write(), "-o", "copy", binary)
