"""Names, paths and source lines come from the target, and stay text in every output."""
import json
import os
import pathlib
import re
import unicodedata

import pytest

import recording
import support
from support import uopscope

NASTY = b"\x1b]0;title\x07\x1b[2J\r\xff\xc2\x9b\xe2\x80\xae<script>%s%n"
DIRECTORY = b"a b\nc" + NASTY
PROGRAM = DIRECTORY + b"/program" + NASTY
SOURCE = b"""
static volatile unsigned turns;
static inline __attribute__((always_inline)) void step(void) { turns++; /* NASTY */ }
__attribute__((noinline)) void spin(void)
{
    for (int turn = 0; turn < 200000000; turn++) /* NASTY */
        step();
}
int main(void) { spin(); return 0; }
""".replace(b"NASTY", NASTY.replace(b"\r", b""))


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    recording.need_recording()
    home = tmp_path_factory.mktemp("hostile")
    here = {"cwd": home, "env": {**os.environ, "UOPSCOPE_CACHE_MB": "0"}}
    (home / os.fsdecode(DIRECTORY)).mkdir()
    source = DIRECTORY + b"/source" + NASTY + b".c"
    (home / os.fsdecode(source)).write_bytes(SOURCE)
    support.tool("gcc", "-O1", "-g", "-o", PROGRAM, source, **here)
    support.tool("objcopy", "--redefine-sym", b"spin=spin" + NASTY, PROGRAM, **here)
    notes = uopscope("record", "-o", NASTY, "--", PROGRAM, NASTY, text=False, errors=None, **here)
    return home, notes.stderr


def assert_text(output):
    text = output.decode()
    assert re.search(r"(?i)\\(x|u00)1b", text)
    assert not [c for c in text if unicodedata.category(c) in ("Cc", "Cf") and c != "\n"]
    return text


def strings_in(value):
    if isinstance(value, (dict, list)):
        for each in value.values() if isinstance(value, dict) else value:
            yield from strings_in(each)
    elif isinstance(value, str):
        yield value


def output_of(*words, **options):
    done = uopscope(*words, text=False, errors=None, **options)
    return done.stdout + done.stderr


def formats_of(command):
    offer = uopscope(command, "--format", "none", "program", status=2).stderr
    return [name for name in ("text", "json", "csv", "html") if re.search(rf"\b{name}\b", offer)]


def test_the_recorder(recorded):
    assert_text(recorded[1])


@pytest.mark.parametrize("command", ["report", "lint", "annotate"])
def test_every_format(recorded, command):
    home = recorded[0]
    address = result_of(home)["functions"][0]["address"]
    words = {"report": ["--all", "-i", NASTY], "lint": ["--symbol", address, PROGRAM],
             "annotate": ["-i", NASTY, address]}[command]
    formats = formats_of("lint" if command == "report" else command)
    assert "text" in formats
    for name in formats:
        output = output_of(command, "--cpu", "skylake", "--format", name, *words, cwd=home)
        if name == "json":
            assert not re.search(rb"[\x00-\x09\x0b-\x1f]|\xc2\x9b|\xe2\x80\xae", output)
            assert any("spin" in text and "<script>" in text
                       for text in strings_in(json.loads(output.decode())))
        else:
            text = assert_text(output.replace(b"\r\n", b"\n") if name == "csv" else output)
            assert name != "html" or "<script>%s" not in text


def result_of(home):
    return json.loads(uopscope("report", "--format", "json", "-i", NASTY, cwd=home).stdout)


def test_such_paths_are_still_found(recorded):
    report = result_of(recorded[0])
    assert report["modules"][0]["found"] and report["loops"][0]["line"] in (3, 6, 7)


def test_an_attach_reads_such_paths_from_proc(build):
    recording.need_recording()
    path = pathlib.Path(os.fsdecode(b"./a b\nc\xff\x1b[2J"))
    path.write_bytes(build("inputs/spin.c", "-O1").read_bytes())
    path.chmod(0o700)
    with recording.started(path.resolve(), 100) as target:
        target.stdout.readline()
        output = output_of("run", "-p", target.pid, "--duration", 0.2,
                           env={**os.environ, "UOPSCOPE_CACHE_MB": "0"})
    assert "spin.c" in assert_text(output)


@pytest.mark.parametrize("words", [
    ["report", "-i", NASTY], ["lint", NASTY], ["record", "--", NASTY], [NASTY],
    ["lint", "--cpu", NASTY, "/bin/sh"], ["lint", "--symbol", NASTY, "/bin/sh"],
    ["try", "--", NASTY], ["fix", "--trial", NASTY]], ids=range(8))
def test_errors(words):
    assert_text(output_of(*words, status=None))
