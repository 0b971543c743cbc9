"""Rewritten copies of binaries, made at random or from counts."""
import pathlib
import re

import support

MOVE = pathlib.Path(support.UOPSCOPE).parent / "tests" / "tools" / "move"


def at_random(binary, how, seed=1, copy="copy", least_moved=0.9):
    """`how` is pads, layout or mixed, as tests/tools/move.c has them."""
    before = pathlib.Path(binary).read_bytes()
    for old in copy, f"{copy}.debug":
        pathlib.Path(old).unlink(missing_ok=True)
    said = support.run(MOVE, binary, copy, seed, how).stdout
    if how == "pads":
        moved, total = map(int, re.search(r"moved (\d+) of (\d+)", said).groups())
        assert total - moved <= max(2, (1 - least_moved) * total)
    assert pathlib.Path(binary).read_bytes() == before
    support.uopscope("verify", binary, copy)
    return pathlib.Path(copy).resolve()


def counting(binary, copy="copy"):
    """With a counter in every function that can have one."""
    pathlib.Path(copy).unlink(missing_ok=True)
    path = pathlib.Path(copy).resolve()
    support.run(MOVE.with_name("instrument"), binary, path, f"{path}.counts")
    return path


def count(*command, **options):
    support.uopscope("record", "--count", "-o", "counted.data", "--", *command, **options)


def from_counts(binary, *flags, copy="copy"):
    support.uopscope("apply", "-i", "counted.data", "-o", copy, *flags, binary)
    return pathlib.Path(copy).resolve()
