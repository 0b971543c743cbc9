"""How long apply takes to rewrite DWARF beside BOLT, and what a counting copy costs.

The arguments are a program with debug information, and its own. Without any, it is uopscope.
"""
import glob
import os
import pathlib
import shutil
import subprocess
import sys
import tempfile
import time

HERE = pathlib.Path(__file__).resolve().parent
UOPSCOPE = os.path.abspath(os.environ.get("UOPSCOPE", HERE.parents[1] / "build" / "uopscope"))


def seconds(*words):
    """The least of three runs."""
    times = []
    for _ in range(3):
        started = time.perf_counter()
        subprocess.run(words, capture_output=True, check=True)
        times.append(time.perf_counter() - started)
    return min(times)


def main(program, *arguments):
    shutil.copy(program, "original")
    seconds(UOPSCOPE, "apply", "--counting", "--counts-dir", os.getcwd(), "-o", "counting",
            "original")
    ratio = seconds("./counting", *arguments) / seconds("./original", *arguments)
    print(f"The counting copy takes {ratio:.2f} times as long (goal: at most 2)")
    counts, = glob.glob("*.counts")
    ours = seconds(UOPSCOPE, "apply", "-i", counts, "-o", "copy", "original")
    bolts = sorted(glob.glob("/usr/lib/llvm-*/bin/llvm-bolt"))
    if not bolts:
        print(f"apply takes {ours:.2f} s; BOLT is not installed")
        return
    seconds(UOPSCOPE, "export", "--to", "bolt", "-i", counts, "-o", "fdata")
    theirs = seconds(bolts[-1], "original", "-data=fdata", "-o", "bolted", "-split-functions",
                     "-reorder-blocks=ext-tsp", "-update-debug-sections")
    print(f"With DWARF, apply takes {ours:.2f} s and BOLT {theirs:.2f} s: {ours / theirs:.2f} "
          "(goal: under 0.5)")


if __name__ == "__main__":
    command = sys.argv[1:] or [UOPSCOPE, "lint", "--all", UOPSCOPE]
    command[0] = os.path.abspath(shutil.which(command[0]))
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        os.environ["XDG_CACHE_HOME"] = directory
        main(*command)
