"""Whether compare blames the right thing, and how wide its interval is beside hyperfine's.

Arguments are passed on to compare.
"""
import json
import math
import os
import pathlib
import shutil
import statistics
import subprocess
import sys
import tempfile
import time

HERE = pathlib.Path(__file__).resolve().parent
UOPSCOPE = os.path.abspath(os.environ.get("UOPSCOPE", HERE.parents[1] / "build" / "uopscope"))
RUN_SECONDS = 0.04
LAYOUT_BUDGET, LAYOUT_REPEATS, SELF_BUDGET, SELF_REPEATS = 8, 2, 2, 20


def quietly(*words):
    return subprocess.check_output(list(map(str, words)), stdin=subprocess.DEVNULL,
                                   stderr=subprocess.DEVNULL)


def compare(first, second, budget, *options):
    return json.loads(quietly(UOPSCOPE, "compare", "--format", "json", "--budget", budget,
                              *sys.argv[1:], *options, first, second))


def hyperfine(first, second, seconds):
    """The 95% interval of its ratio of means. The ± that it prints is a standard deviation."""
    run_seconds = statistics.mean(wall_time(command) for command in (first, second) * 2)
    runs = max(3, round(seconds / 2 / run_seconds) - 1)
    quietly("hyperfine", "-N", "--warmup", 1, "--runs", runs, "--export-json", "times.json",
            first, second)
    a, b = json.loads(pathlib.Path("times.json").read_text())["results"]
    reach = 2 * math.hypot(a["stddev"] / a["mean"], b["stddev"] / b["mean"]) / math.sqrt(runs)
    ratio = a["mean"] / b["mean"]
    return {"low": ratio / math.exp(reach), "speedup": ratio, "high": ratio * math.exp(reach)}


def wall_time(command):
    started = time.perf_counter()
    quietly(*command.split())
    return time.perf_counter() - started


def link_all():
    """One object file, linked after 0, 16, 32 and 48 bytes of other code."""
    quietly("gcc", "-O2", "-g", "-fno-tree-vectorize", "-DKERNEL=1", "-c", HERE / "kernels.c")
    for shift in range(0, 64, 16):
        pathlib.Path("before.s").write_text(f".text\n.p2align 6\n.fill {64 + shift}, 1, 0xcc\n")
        quietly("gcc", "-Wl,-z,noexecstack", "-o", f"link{shift}", "before.s", "kernels.o")
        yield f"./link{shift}"


def width(results):
    return f"{statistics.median(each['high'] / each['low'] - 1 for each in results):.1%}"


def print_row(title, first, second, budget, repeats, is_right, goal, *options):
    ours, theirs = [], []
    for _ in range(repeats):
        ours.append(compare(first, second, budget, *options))
        if shutil.which("hyperfine"):
            theirs.append(hyperfine(first, second, ours[-1]["timing"]["seconds"]))
    speedup = statistics.median(each["speedup"] for each in ours)
    concurrent = sum(each["timing"]["pairing"] == "concurrent" for each in ours)
    different = sum(not each["low"] <= 1 <= each["high"] for each in theirs)
    print(f"| {title} | {budget} s | {speedup:.3f}x | {goal} in {sum(map(is_right, ours))} of "
          f"{repeats} | {concurrent} | {width(ours)} | "
          + (f"{width(theirs)} | {different} of {repeats} |" if theirs else "not installed | - |"),
          flush=True)


def main():
    links = list(link_all())
    quickest = min(wall_time(f"{link} 20000") for link in links * 3)
    rounds = round(20000 * RUN_SECONDS / quickest)
    speed = {link: compare(f"{links[0]} {rounds}", f"{link} {rounds}", 1)["speedup"]
             for link in links}
    fast, slow = max(speed, key=speed.get), min(speed, key=speed.get)
    print("| A against B | Time for each tool | B's speed | uopscope says | Ran concurrently "
          "| Its interval's width | hyperfine's | hyperfine's excludes 1 |\n" + "|---" * 8 + "|")
    plain = f"{fast} {rounds}"
    print_row("Two links of the same object", plain, f"{slow} {rounds}", LAYOUT_BUDGET,
              LAYOUT_REPEATS, lambda result: result["cause"] == "layout", "`layout`", "--layouts")
    print_row("30% more work", plain, f"{fast} {round(1.3 * rounds)}", LAYOUT_BUDGET,
              LAYOUT_REPEATS, lambda result: result["cause"] == "code", "`code`", "--layouts")
    print_row("A program against itself", plain, plain, SELF_BUDGET, SELF_REPEATS,
              lambda result: result["verdict"] in ("faster", "slower"), "`faster` or `slower`")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        main()
