"""`run --sweep` on Debian's programs, with jobs of about a second, and on kernels. Arguments choose
among stock, busy, relinked and try, and PROGRAMS among the stock programs."""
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
sys.path.insert(0, str(HERE.parent / "cli"))
import large  # noqa: E402
import pairs  # noqa: E402
import stock  # noqa: E402

UOPSCOPE = os.environ.get("UOPSCOPE", str(HERE.parents[1] / "build" / "uopscope"))
JOBS = {
    "gzip": ["gzip", "-dc", *["words.gz"] * 80],
    "xz": ["xz", "-T1", "-dc", *["words.xz"] * 36],
    "bzip2": ["bzip2", "-c", *["words"] * 6],
    "zstd": ["zstd", "--single-thread", "-7", "-c", *["words"] * 24],
    "wc": ["wc", "-w", *["words"] * 80],
    "sha256sum": ["sha256sum", *["words"] * 180],
    "expand": ["expand", *["words"] * 110],
    "sed": ["sed", "-n", "y/abc/xyz/;$p", *["words"] * 12],
    "lua": ["lua5.4", "-e", stock.LUA.replace("3e6", "6e7")],
    "jq": ["jq", "-nf", "test.jq"],
}

# Loops whose speed is known to follow their place on some CPUs.
KERNELS = """
#include <stdlib.h>
#define KERNEL __attribute__((noinline))
static unsigned char bytes[4096];
KERNEL unsigned sum(unsigned n) {
    unsigned s = 0;
    for (unsigned i = 0; i < n; i++) s += bytes[i];
    return s;
}
KERNEL unsigned count(unsigned n) {
    unsigned s = 0;
    for (unsigned i = 0; i < n; i++) if (bytes[i] == 10) { s++; bytes[4095] = s; }
    return s;
}
KERNEL unsigned lone(unsigned n) {
    unsigned s = 0;
    for (unsigned i = 0; i < n; i++) s ^= bytes[i & 4095];
    return s;
}
volatile unsigned sink, size = 4000;
int main(int argc, char **argv) {
    if (*argv[1] == 'l') sink = lone(size * 700000);
    else for (int i = 0; i < 700000; i++) sink = *argv[1] == 's' ? sum(size) : count(size);
}
"""


def result_of(*words):
    subprocess.run([UOPSCOPE, words[0], "--format", "json", "--report", "result.json", *words[1:]],
                   stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
                   check=True)
    return json.loads(pathlib.Path("result.json").read_text())


def chosen_jobs():
    names = os.environ.get("PROGRAMS", " ".join(JOBS)).split()
    return {name: JOBS[name] for name in names if shutil.which(JOBS[name][0])}


def reach_of(sweep):
    return statistics.median(row["command"]["high"] / row["command"]["speedup"] - 1
                             for row in sweep["offsets"])


def sweep_stock():
    print("| Program | Seconds | Swept | Interval, hottest function | Verdict | Gain, or bound |")
    print("|---" * 6 + "|")
    checks = []
    for name, words in chosen_jobs().items():
        result = result_of("run", "--sweep", "--", *words)
        swept = [row for row in result["sweeps"] if not row["reason"]]
        checks += [row["self_check"] for row in swept]
        timed = [cure["gain"] for cure in result["cures"]
                 if cure["worth_trying"] and cure["gain"]["basis"] == "timed"]
        outcome = (f"{timed[0]['low']:.3f} to {timed[0]['high']:.3f}" if timed else
                   f"under {max((row['bound'] for row in swept), default=math.nan):.3f}")
        print(f"| {name} | {result['recording']['seconds']:.1f} "
              f"| {len(swept)} of {len(result['sweeps'])}, "
              f"{sum(row['share'] for row in swept):.0%} "
              f"| {reach_of(swept[0]) if swept else math.nan:.1%} "
              f"| {result['assessment']['verdict']} | {outcome} |", flush=True)
    differing = sum(not check["low"] <= 1 <= check["high"] for check in checks)
    print(f"\nThe present place differed from itself in {differing} of {len(checks)} sweeps.")


def sweep_busy():
    loads = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in range(os.cpu_count())]
    try:
        sweep_stock()
    finally:
        for load in loads:
            load.kill()


def link(name, offset):
    """With no alignment inside, so that the loop moves with the entry."""
    text = large.output("gcc", "-O1", "-S", "-o", "-", "kernels.c")
    pathlib.Path("kernels.s").write_text(
        text.replace(f"\n{name}:", f"\n.p2align 6\n.skip {offset + 64}\n{name}:"))
    large.output("gcc", "-o", f"{name}{offset}", "kernels.s")
    return f"./{name}{offset}"


def sweep_relinked():
    print("| Kernel | Offsets | Swept | Relinked, in whole runs |\n|---|---|---|---|")
    pathlib.Path("kernels.c").write_text(KERNELS)
    for name in "sum", "count", "lone":
        def offsets_at(offset):
            result = result_of("run", "--sweep", "--", link(name, offset), name)
            return next(row["offsets"] for row in result["sweeps"] if row["symbol"] == name)
        first = offsets_at(0)
        worst = min(first, key=lambda row: row["speedup"])["offset"]
        best = max(first, key=lambda row: row["speedup"])["offset"]
        sides = [{"program": link(name, offset)} for offset in (worst, best)]
        swept, whole = [], []
        # In turns, since what a place costs changes with the load on the core's other thread.
        for turn in range(pairs.PAIRS):
            swept.append(math.log(offsets_at(worst)[best]["command"]["speedup"]))
            step = 1 if turn % 2 else -1
            before, after = pairs.cpu_seconds(sides[::step], [name, name], os.devnull, None)[::step]
            whole.append(math.log(before / after))
        print(f"| {name} | {worst} to {best} | {pairs.phrase(swept)} | {pairs.phrase(whole)} |",
              flush=True)


def sweep_try():
    print("| Program | Seconds | Runs | Result |\n|---|---|---|---|")
    times = []
    for name, words in chosen_jobs().items():
        started = time.monotonic()
        result = result_of("try", "--", *words)
        times.append(time.monotonic() - started)
        print(f"| {name} | {times[-1]:.0f} | {result['timing']['runs']} "
              f"| {result['summary'][:110]} |", flush=True)
    print(f"\nThe median is {statistics.median(times):.0f} s.")


def main():
    parts = {"stock": sweep_stock, "busy": sweep_busy, "relinked": sweep_relinked, "try": sweep_try}
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        stock.write_inputs()
        large.write_inputs()
        for program in "gzip", "xz":
            if shutil.which(program):
                large.output(program, "-k", "words")
        for name in sys.argv[1:] or parts:
            print(f"\n{name}\n")
            parts[name]()


if __name__ == "__main__":
    main()
