"""uopscope's speed beside its peers', as the table in docs/results.md.

Usage: python3 tests/bench/speed.py [ROW...]

The rows are overhead-off, overhead, startup, report-large, report-lines, report-dense,
report-python, lint-llvm, lint-libc and threads. With no names, all are measured.
"""
import collections
import functools
import glob
import os
import pathlib
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time

sys.dont_write_bytecode = True
sys.path.insert(0, str(pathlib.Path(__file__).resolve().parents[1] / "cli"))

import recording  # noqa: E402
import support  # noqa: E402

UOPSCOPE = os.path.abspath(support.UOPSCOPE)
PERF_RECORD = ["perf", "record", "--quiet", "--all-user", "-o", "perf.data"]
LIBC = re.search(r"/\S+/libc\.so\S*", pathlib.Path("/proc/self/maps").read_text()).group()
SCRIPT = """import json, re
for i in range(150000):
    text = json.dumps({"a": [str(x) for x in range(30)], "b": i})
    json.loads(text), re.findall("[0-9]+", text)"""
REPORT = [UOPSCOPE, "report", "--cpu", "skylake", "-i"]
PERF_REPORT = ["perf", "report", "--stdio", "-i"]
SRCLINE_PATIENCE = 60  # perf is stopped after this many times our report's time

Cost = collections.namedtuple("Cost", "seconds cpu megabytes finished")


def cost(*words, patience=120):
    """GNU time gives the peak memory: a child of ours would start from Python's."""
    start = time.perf_counter()
    done = subprocess.run(["time", "-o", "usage", "-f", "%U %S %M", "timeout", "-k1", f"{patience}",
                           *map(str, words)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    seconds = time.perf_counter() - start
    if done.returncode and seconds < patience:
        sys.exit(f"{words} failed: {done.stderr.decode(errors='replace')}")
    user, system, kilobytes = map(float, pathlib.Path("usage").read_text().split()[-3:])
    return Cost(seconds, user + system, kilobytes / 1024, not done.returncode)


def in_turn(rounds, measure, *commands):
    """The results for each command. They take turns, so that drift affects all alike."""
    return list(zip(*([measure(*command) for command in commands] for _ in range(rounds))))


def typical(costs):
    return Cost(*map(statistics.median, zip(*costs)))


def shown(spent):
    return f"{spent.seconds:.3f} s ({spent.cpu:.2f} s CPU), {spent.megabytes:.0f} MB"


def row(work, ours, peer, figure, goal, unit=""):
    """Prints a figure beside its goal, which is an upper bound."""
    print(f"| {work} | {ours} | {peer} | {figure:.3g}{unit} | {goal:g}{unit} | "
          f"{'yes' if figure <= goal else '**no**'} |", flush=True)


def race(work, ours, peer, goal, rounds=15):
    spent, theirs = map(typical, in_turn(rounds, cost, ours, peer))
    row(work, shown(spent), f"`{' '.join(peer[:2])}`: {shown(theirs)}",
        spent.seconds / theirs.seconds, goal)
    return spent, theirs


def slowdowns(*recorders):
    """For each recorder, the median in percent, and half the distance between the quartiles."""
    def useful(*recorder):
        return 1 - float(support.run(*recorder, "./load", "gaps").stdout)

    def slowdown(runs):
        low, middle, high = statistics.quantiles(100 * (a / b - 1) for a, b in zip(alone, runs))
        return middle, (high - low) / 2

    alone, *recorded = in_turn(15, useful, [], *recorders)
    return [slowdown(runs) for runs in recorded]


def percent(slowdown):
    return "%.2f%% ± %.2f" % slowdown


def overhead_off():
    off, perf = slowdowns([UOPSCOPE, "record", "-F", 1000, "--branches", "off", "--"],
                          [*PERF_RECORD, "-NB", "--no-bpf-event", "-F", 1000, "--"])
    row("Slowdown, `--branches off`, 1 kHz, against perf's and the spread", percent(off),
        "`perf record`: " + percent(perf), off[0], round(perf[0] + max(off[1], perf[1]), 2), "%")
    row("The same", percent(off), "", off[0], 1, "%")


def overhead():
    default, light = slowdowns([UOPSCOPE, "record", "--"],
                               [UOPSCOPE, "record", "-F", 499, "--branch-budget", 1, "--"])
    row("Slowdown, default settings", percent(default), "", default[0], 2, "%")
    row("Slowdown, `-F 499 --branch-budget 1`", percent(light), "", light[0], 2, "%")


def startup():
    def seconds(*words):
        start = time.perf_counter()
        subprocess.run(words, check=True, stderr=subprocess.DEVNULL)
        return time.perf_counter() - start

    ours, perf, lean = map(statistics.median, in_turn(
        7, seconds, [UOPSCOPE, "record", "--", "true"], [*PERF_RECORD, "--", "true"],
        [*PERF_RECORD, "-NB", "--no-bpf-event", "--", "true"]))
    row("`record -- true`", f"{1000 * ours:.0f} ms", f"`perf record`: {1000 * perf:.0f} ms "
        f"({1000 * lean:.0f} ms with `-NB --no-bpf-event`)", ours / perf, 0.1)


def samples_in(path):
    return support.result("report", "-i", path)["recording"]["samples"]


@functools.cache
def dense_recording(wanted):
    """Records uopscope as it lints libc in a loop: a real program, with threads and DWARF."""
    path = f"{wanted}.data"
    loop = f"while :; do '{UOPSCOPE}' lint --cpu skylake,zen3 {LIBC} >/dev/null; done"
    most = int(pathlib.Path("/proc/sys/kernel/perf_event_max_sample_rate").read_text())
    with recording.started(UOPSCOPE, "record", "-F", min(most, 25000), "-o", path, "--",
                           "sh", "-c", f"({loop}) & {loop}") as recorder:
        size = wanted * 130  # a sample with its stack bytes, and its share of other records
        while not os.path.exists(path) or os.path.getsize(path) < size:
            assert recorder.poll() is None, recorder.stderr.read()
            time.sleep(0.02)
        recorder.terminate()
        recorder.wait()
    return path, samples_in(path)


def report_large():
    (small_path, few), (path, many) = dense_recording(100000), dense_recording(1000000)
    large, perf = race(f"Full `report`, {many:,} samples", [*REPORT, path], [*PERF_REPORT, path],
                       1, rounds=5)
    row("The same, memory", "", "", large.megabytes / perf.megabytes, 1)
    small = typical(cost(*REPORT, small_path) for _ in range(5))
    row(f"The same, against our own on {few:,} samples", shown(large), shown(small),
        large.seconds / small.seconds, 11)
    row("The same, memory", "", "", large.megabytes / small.megabytes, 2)


def report_lines():
    path, many = dense_recording(1000000)
    ours = typical(cost(*REPORT, path) for _ in range(5))
    perf = cost(*PERF_REPORT, path, "--sort", "sym,srcline",
                patience=SRCLINE_PATIENCE * ours.seconds)
    row(f"Full `report`, {many:,} samples", shown(ours), "`perf report --sort sym,srcline`: "
        f"{'' if perf.finished else 'stopped after '}{perf.seconds:.1f} s",
        ours.seconds / perf.seconds, 0.02)


def report_briefly(work, path, samples):
    race(f"`report` of a few seconds: {work}, {samples:,} samples",
         [UOPSCOPE, "report", "-i", path], [*PERF_REPORT, path], 0.5)


def report_dense():
    report_briefly("25 kHz", *dense_recording(100000))


def report_python():
    support.run(UOPSCOPE, "record", "-o", "script.data", "--", sys.executable, "-c", SCRIPT)
    report_briefly("Python", "script.data", samples_in("script.data"))


def lint_llvm():
    libraries = sorted({*map(os.path.realpath, glob.glob("/usr/lib*/**/libLLVM*.so*"))})
    if not libraries:
        print("| `lint` of libLLVM | not measured: it is not installed | | | | |")
        return
    ours = [UOPSCOPE, "lint", "--cpu", "skylake", libraries[0]]
    before, peer, after = cost(*ours), cost("objdump", "-d", libraries[0]), cost(*ours)
    spent = typical([before, after])
    row(f"`lint` of {os.path.basename(libraries[0])}", shown(spent), "`objdump -d`: " + shown(peer),
        spent.seconds / peer.seconds, 0.33)
    row("The same, memory", "", "", spent.megabytes, 500, " MB")


def lint_libc():
    race("`lint` of libc", [UOPSCOPE, "lint", "--cpu", "skylake", LIBC], ["objdump", "-d", LIBC],
         0.33)


def threads():
    with recording.started("./load", "threads", 64) as load:
        load.stdout.readline()
        with recording.started(*PERF_RECORD, "-NB", "--no-bpf-event", "-F", 997,
                               "-p", load.pid, "--", "sleep", 60) as perf:
            support.run(UOPSCOPE, "record", "-p", load.pid, "--duration", 60)
            perf.wait()
    ours, theirs = (support.result("report", "-i", path)["recording"]
                    for path in ("uopscope.data", "perf.data"))
    losses = "{lost} lost of {time_samples:,}"
    row("64 busy threads for a minute", losses.format(**ours),
        "`perf record`: " + losses.format(**theirs), ours["lost"], 0, " lost")


def main(names):
    parts = {part.__name__.replace("_", "-"): part for part in (
        overhead_off, overhead, startup, report_large, report_lines, report_dense, report_python,
        lint_llvm, lint_libc, threads)}
    missing = [name for name in ("perf", "objdump", "time", "gcc") if not shutil.which(name)]
    if missing or set(names) - set(parts):
        sys.exit(f"install {', '.join(missing)} first" if missing else __doc__)
    support.run("gcc", "-O1", "-pthread", "-o", "load", support.ROOT / "tests/bench/load.c")
    print(f"Load average before: {os.getloadavg()[0]:.2f}, on {os.cpu_count()} CPUs\n")
    print("| Work | uopscope | Peer | Ratio or figure | Goal, at most | Holds |")
    print("|---" * 6 + "|")
    for name in names or parts:
        parts[name]()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ.update(XDG_CACHE_HOME=f"{scratch}/cache", PERF_BUILDID_DIR=f"{scratch}/debug",
                          DEBUGINFOD_URLS="", UOPSCOPE=UOPSCOPE)
        support.UOPSCOPE = UOPSCOPE
        main(sys.argv[1:])
