"""How close breakpoints come to callgrind's exact taken rates, and what they cost the target.

Usage: python3 tests/bench/branch_accuracy.py [RUNS]
"""
import os
import pathlib
import random
import shutil
import statistics
import sys
import tempfile

sys.dont_write_bytecode = True
sys.path.insert(0, str(pathlib.Path(__file__).resolve().parents[1] / "cli"))

import recording  # noqa: E402
import support  # noqa: E402

HOT = 0.01  # of all executions of the binary's conditional branches


def seconds_recorded(*command):
    return float(support.uopscope("record", *command).stderr.split()[-2])


def accuracy(title, binary, exact_arguments, arguments, runs):
    exact = recording.exact_outcomes(binary, *exact_arguments)
    errors, covered, seconds = [], [], []
    conditional = conditional_branches(binary)
    total = sum(exact[address][1] for address in conditional & exact.keys())
    for _ in range(runs):
        seconds.append(seconds_recorded("--branches", "breakpoint", binary, *arguments))
        rated = {int(row["address"], 16): row["taken_rate"]
                 for row in support.result("report", "--all")["branches"]
                 if row["taken_rate"] is not None and os.path.basename(binary) in row["module"]}
        known = rated.keys() & conditional & exact.keys()
        covered.append(sum(exact[address][1] for address in known) / total)
        errors += [100 * abs(rated[address] - exact[address][0] / exact[address][1])
                   for address in known if exact[address][1] >= HOT * total]
    print(f"{title}: {statistics.median(seconds):.1f} s a run; rates for "
          f"{statistics.median(covered):.0%} of executed branches; {len(errors)} rates of hot "
          f"branches, off by {statistics.median(errors):.1f} points at the median and "
          f"{max(errors):.1f} at worst; {sum(error <= 5 for error in errors)} within 5")


def conditional_branches(binary):
    rows = (line.split() for line in
            support.tool("objdump", "-d", "--no-show-raw-insn", binary).splitlines())
    return {int(row[0][:-1], 16) for row in rows
            if len(row) > 1 and row[1].startswith("j") and row[1] != "jmp"}


def slowdown(title, command, pairs):
    ratios = [seconds_recorded("--branches", "breakpoint", *command)
              / seconds_recorded("--branches", "off", *command) for _ in range(pairs)]
    low, middle, high = (100 * (ratio - 1) for ratio in statistics.quantiles(ratios))
    print(f"{title}: {middle:.1f}% slower than with --branches off "
          f"(quartiles {low:.1f} to {high:.1f}, {pairs} pairs)")


def interruptions(runs):
    """Steadier than a ratio of run times, but blind to what a hit does to the caches."""
    support.tool("gcc", "-O1", "-o", "gaps", support.WORKLOADS / "gaps.c")
    lost = {mode: statistics.median(
        float(support.uopscope("record", "--branches", mode, "./gaps").stdout) for _ in range(runs))
        for mode in ("off", "breakpoint")}
    print(f"a spinning loop loses {lost['breakpoint']:.1f}% of its time to interruptions, and "
          f"{lost['off']:.1f}% with --branches off")


def hits_by_budget():
    """A recorder that keeps up turns a larger budget into more hits."""
    for percent in (0.5, 4, 20):
        support.uopscope("record", "--branches", "breakpoint", "--branch-budget", percent,
                         "./outcomes", "steady", 500)
        hits = sum(sample.event.startswith("breakpoint") for sample in recording.samples())
        print(f"a budget of {percent}% buys {hits / len(recording.time_samples()):.1f} hits for "
              "each time sample")


def write_text(path, words):
    """Words of a made-up language, whose frequencies follow Zipf's law as real ones do."""
    chance = random.Random(1)
    letters = "etaoinshrdlcumwfgypbvk"
    vocabulary = ["".join(chance.choices(letters, range(len(letters), 0, -1), k=2 + rank % 9))
                  for rank in range(20000)]
    weights = [1 / rank for rank in range(1, len(vocabulary) + 1)]
    pathlib.Path(path).write_text(" ".join(chance.choices(vocabulary, weights, k=words)))


def main(runs):
    support.tool("gcc", "-O1", "-pthread", "-no-pie", "-o", "outcomes",
                 support.WORKLOADS / "outcomes.c")
    write_text("long", 6000000)
    write_text("short", 500000)
    gzip = shutil.which("gzip")
    for mode in ("steady", "random"):
        rounds = round(2 * 300 / seconds_recorded("./outcomes", mode, 300))  # for two seconds
        accuracy(f"outcomes {mode}", "./outcomes", [mode, 2], [mode, rounds], runs)
    accuracy("gzip", gzip, ["-kf", "short"], ["-kf", "long"], runs)
    slowdown("gzip", [gzip, "-kf", "short", "short", "short"], 8 * runs)
    support.tool("gcc", "-O2", "-pthread", "-o", "shapes", support.WORKLOADS / "sweep/shapes.c")
    slowdown("a long loop in one line with the branch after it", ["./shapes", "twice"], 2 * runs)
    interruptions(runs)
    hits_by_budget()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main(int(sys.argv[1]) if len(sys.argv) > 1 else 5)
