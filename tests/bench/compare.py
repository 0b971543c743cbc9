"""How well compare sizes code beside layout, and how wide its interval is beside hyperfine's.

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
SELF_BUDGET, SELF_REPEATS, SIZE_BUDGET, GATE_BUDGET, MORE_WORK = 2, 20, 30, 3, 1.08
SIZE_REPEATS, GATE_REPEATS = int(os.environ.get("SIZES", 2)), int(os.environ.get("GATES", 100))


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


def print_sizes(fast, slow, rounds):
    for title, first, second in ("adds to it", fast, slow), ("hides it", slow, fast):
        for _ in range(SIZE_REPEATS):
            result = compare(f"{first} {rounds}", f"{second} {round(MORE_WORK * rounds)}",
                             SIZE_BUDGET, "--layouts")
            code = result["code"]
            print(f"8% more work, and a layout of {result['layout']['speedup']:.2f}x {title}: code "
                  f"{code['speedup']:.3f} ({code['low']:.3f} to {code['high']:.3f}); the goal is "
                  f"within 0.02 of {1 / MORE_WORK:.3f}", flush=True)
    results = [compare(f"{fast} {rounds // 2}", f"{slow} {rounds // 2}", GATE_BUDGET, "--layouts")
               for _ in range(GATE_REPEATS)]
    sizes = [each["code"] for each in results if each["code"]]
    print(f"Two links of one object: {sum(each['regression'] for each in results)} of "
          f"{len(sizes)} fail the gate (goal: 1 in 100), and "
          f"{sum(not size['low'] <= 1 <= size['high'] for size in sizes)} intervals of code miss 1",
          flush=True)


def main():
    links = list(link_all())
    quickest = min(wall_time(f"{link} 20000") for link in links * 3)
    rounds = round(20000 * RUN_SECONDS / quickest)
    speed = {link: compare(f"{links[0]} {rounds}", f"{link} {rounds}", 1)["speedup"]
             for link in links}
    fast, slow = max(speed, key=speed.get), min(speed, key=speed.get)
    print_sizes(fast, slow, rounds)
    print("| A against B | Time for each tool | B's speed | uopscope says | Ran concurrently "
          "| Its interval's width | hyperfine's | hyperfine's excludes 1 |\n" + "|---" * 8 + "|")
    plain = f"{fast} {rounds}"
    print_row("A program against itself", plain, plain, SELF_BUDGET, SELF_REPEATS,
              lambda result: result["verdict"] in ("faster", "slower"), "`faster` or `slower`")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        main()
