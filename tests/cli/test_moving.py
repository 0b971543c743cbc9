"""Copies in which every function has been moved and padded at random must work as before."""
import pathlib
import re
import shutil

import pytest

import oracles
import stock
import support

MOVE = pathlib.Path(support.UOPSCOPE).parent / "tests" / "tools" / "move"


def move_all(binary, seed=1):
    before = pathlib.Path(binary).read_bytes()
    moved, total = map(int, re.search(r"moved (\d+) of (\d+)",
                                      support.run(MOVE, binary, "copy", seed).stdout).groups())
    assert moved >= 0.9 * total and pathlib.Path(binary).read_bytes() == before
    return pathlib.Path("copy").resolve()


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
@pytest.mark.parametrize("flags", [
    (), ("-no-pie", "-fno-pie"), ("-static",), ("-fuse-ld=lld", "-s"), ("-fuse-ld=mold",),
    ("-fuse-ld=gold", "-fcf-protection"),
], ids=" ".join)
def test_tables_gotos_pointers_exceptions_and_backtraces(build, compiler, flags):
    binary = build("moving/awkward.cc", "-O2", *flags, compiler=compiler)
    assert support.run(move_all(binary)).stdout == support.run(binary).stdout


def without_nops(instructions):
    return [each for each in instructions
            if not re.search("nop|%ax,%ax", each.mnemonic + each.operands)]


def test_objdump_sees_the_same_instructions_with_grown_jumps(build):
    binary = build("moving/awkward.cc", "-O1", compiler="g++")
    end = oracles.symbols(binary)["_end"][0]
    new = without_nops(oracles.disassemble(move_all(binary), f"--start-address={end}"))
    grown = 0
    for function in ("_Z7catcherj", "_Z8switcherj", "_Z8threadedj", "main"):
        old = without_nops(oracles.function(binary, function))
        names = [each.mnemonic for each in old]
        (start,) = [i for i in range(len(new))
                    if [each.mnemonic for each in new[i:i + len(old)]] == names]
        grown += sum(before.length == 2 < after.length for before, after in zip(old, new[start:]))
    assert grown


@pytest.mark.parametrize("name", ["sort", "gzip", "mawk", "lua", "perl", "python3"])
def test_stock_programs(name):
    program, *arguments = stock.PROGRAMS[name]
    support.need(program)
    pathlib.Path("words").write_text("".join(f"{n * n % 9973}\n" for n in range(20000)))
    copy = move_all(pathlib.Path(shutil.which(program)).resolve())
    expected = support.run(program, *arguments).stdout
    assert expected and support.run(program, *arguments, executable=copy).stdout == expected
