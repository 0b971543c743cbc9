"""How much of a bad placement try and fix win back, and whether try claims anything of a good one.

The truth comes from real links at all 64 offsets, timed here and not by uopscope.
"""
import json
import os
import pathlib
import random
import shutil
import statistics
import subprocess
import tempfile

HERE = pathlib.Path(__file__).resolve().parent
UOPSCOPE = os.environ.get("UOPSCOPE", str(HERE.parents[1] / "build" / "uopscope"))
KERNELS = ["sum", "checksum", "count", "translate", "scale", "prefix", "scan", "look-up"]
FLAGS = ["-O2", "-g", "-fno-tree-vectorize", "-fno-unroll-loops"]
BUDGET = os.environ.get("BUDGET", "4")


def run(*words, **options):
    return subprocess.run([str(word) for word in words], check=True, capture_output=True,
                          stdin=None if "input" in options else subprocess.DEVNULL,
                          **options).stdout


def cpu_times(binaries, rounds):
    """All at once on one CPU, so that they meet the same noise."""
    cpu = random.choice(sorted(os.sched_getaffinity(0)))
    order = random.sample(list(binaries), len(binaries))
    started = {binary: subprocess.Popen([f"./{binary}", str(rounds)], stdout=subprocess.DEVNULL,
                                        preexec_fn=lambda: os.sched_setaffinity(0, {cpu}))
               for binary in order}
    return {binary: sum(os.wait4(process.pid, 0)[2][:2]) for binary, process in started.items()}


def costs(binaries, rounds, repeats):
    runs = [cpu_times(binaries, rounds) for _ in range(repeats)]
    return {binary: statistics.median(each[binary] / statistics.mean(each.values())
                                      for each in runs) for binary in binaries}


def link_at_all_offsets(compiler, number):
    """The same instructions each time: inner alignment is frozen, and only the entry moves."""
    run(compiler, *FLAGS, f"-DKERNEL={number}", "-ffunction-sections", "-c", "kernels.c")
    run("objcopy", "--set-section-alignment", ".text.kernel=1", "kernels.o")
    for offset in range(64):
        pathlib.Path("pad.s").write_text(
            f'.section .text.kernel,"ax"\n.p2align 6\n.skip {offset + 64}\n'
            '.section .note.GNU-stack,"",@progbits\n')
        run("as", "-o", "pad.o", "pad.s")
        link = "link.ld"
        pathlib.Path(link).write_text(
            "SECTIONS { .kernel : { pad.o(.text.kernel) kernels.o(.text.kernel) } } "
            "INSERT AFTER .text;")
        run("gcc", "-o", f"at{offset}", "pad.o", "kernels.o", f"-Wl,-T,{link}")
    return [f"at{offset}" for offset in range(64)]


def trial(binary, *options):
    run(UOPSCOPE, "try", "--budget", BUDGET, "--pairing", "concurrent", "--trial", "trial.json",
        *options, "--", f"./{binary}", 15000)
    rows = json.loads(pathlib.Path("trial.json").read_text())["trials"]
    return [row for row in rows if row["verdict"] == "faster"]


def won_back(cost, worst, best, ours):
    gap = cost[worst] - cost[best]
    if gap < 0.05 * cost[best]:
        return "no gap"
    return f"{(cost[worst] - cost[ours]) / gap:.0%}" if ours in cost else "0%"


def patched_rebuild(compiler, number):
    run("patch", "-p1", input=run(UOPSCOPE, "fix", "--trial", "trial.json"))
    run(compiler, *FLAGS, f"-DKERNEL={number}", "-o", "fixed", "kernels.c")
    shutil.copy(HERE / "kernels.c", ".")


def measure(compiler, number):
    shutil.copy(HERE / "kernels.c", ".")
    cost = costs(link_at_all_offsets(compiler, number), 5000, 3)
    worst, best = max(cost, key=cost.get), min(cost, key=cost.get)
    # Inner alignment makes many values of ENTRY give the same loop; these reach every place.
    reachable = [f"source{entry}" for entry in range(0, 64, 4)]
    for name in reachable:
        run(compiler, *FLAGS, f"-DKERNEL={number}", f"-DENTRY={name[6:]}", "-o", name, "kernels.c")
    cost = costs(reachable, 5000, 3)
    worst_source, best_source = max(cost, key=cost.get), min(cost, key=cost.get)

    false_claims = [f"{row['speedup']:.2f}x" for row in trial(best)]
    saved = ["saved"] if trial(worst, "--save", "saved") else []
    fixed = ["fixed"] if any(row["reproducible"] for row in trial(worst_source)) else []
    if fixed:
        patched_rebuild(compiler, number)
    # Fresh runs, since the extremes of a sweep are partly luck.
    cost = costs([worst, best, worst_source, best_source, *saved, *fixed], 15000, 9)
    print(f"| {KERNELS[number]} | {compiler} | {cost[worst] / cost[best]:.2f}x "
          f"| {won_back(cost, worst, best, 'saved')} "
          f"| {cost[worst_source] / cost[best_source]:.2f}x "
          f"| {won_back(cost, worst_source, best_source, 'fixed')} "
          f"| {', '.join(false_claims) or 'nothing'} |", flush=True)


def main():
    print("| Kernel | Compiler | Worst of 64 offsets | `try` wins back | Worst from source "
          "| `fix` wins back | Claimed of the best |\n|---|---|---|---|---|---|---|")
    for compiler in os.environ.get("COMPILERS", "gcc clang").split():
        for number in map(int, os.environ.get("KERNELS", "0 1 2 3 4 5 6 7").split()):
            with tempfile.TemporaryDirectory() as directory:
                os.chdir(directory)
                measure(compiler, number)


if __name__ == "__main__":
    main()
