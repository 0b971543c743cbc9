"""Whole-module layouts, trained on one input and timed on another: beside BOLT, and of stock
programs. Arguments choose the rows; WORKLOAD is as for export.py, and its row is called bolt.
BASELINE names another build of uopscope, whose copies are timed in the same runs."""
import json
import os
import pathlib
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time

HERE = pathlib.Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "cli"))
import bolt  # noqa: E402
import large  # noqa: E402
import pairs  # noqa: E402

UOPSCOPE = os.environ.get("UOPSCOPE", str(HERE.parents[1] / "build" / "uopscope"))
VERSIONS = [UOPSCOPE, *map(os.path.abspath, os.environ.get("BASELINE", "").split())]
LEAST_SHARE = 0.02  # as try has it


def count(data, words, source=os.devnull, user=None):
    subprocess.run(["./uopscope", "record", "--count", "-o", data, "--", *words], user=user,
                   env={**os.environ, "HOME": os.path.abspath(f"home-{user}"),
                        "PGDATA": "cluster"},
                   stdin=open(source), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
                   check=True)
    return json.loads(large.output(UOPSCOPE, "report", "-i", data, "--format", "json"))


def name_for(path):
    soname = re.search(r"SONAME +(\S+)", large.output("objdump", "-p", path))
    return soname[1] if soname else "program"


def lay_out(uopscope, data, originals, folder):
    """The copies, as pairs.log_times takes them."""
    shutil.rmtree(folder, ignore_errors=True)
    os.mkdir(folder)
    for name, path in originals.items():
        large.output(uopscope, "apply", "-i", data, "-o", f"{folder}/{name}", path)
    return {name: f"{folder}/{name}" for name in originals}


def growth(originals, copies):
    before, after = (sum(map(os.path.getsize, files.values())) for files in (originals, copies))
    return f"{after / before - 1:+.0%}"


def stock_row(name, all_gains):
    train, test = (large.command(name, job) for job in ("train", "test"))
    if not train:
        return f"| {name} | not installed |"
    is_server = name == "postgres"
    user = large.prepare_postgres(train[0]) if is_server else None
    sources = [f"{job}.sql" if is_server else os.devnull for job in ("train", "test")]
    report = count(f"{name}.data", train, sources[0], user)
    predicted = [cure["gain"] for cure in report["cures"] if cure["kind"] == "layout"]
    low, high = (1 / (1 - sum(1 - 1 / gain[end] for gain in predicted)) for end in ("low", "high"))
    originals = {name_for(row["path"]): row["path"] for row in report["modules"]
                 if row["share"] >= LEAST_SHARE and os.path.isfile(row["path"])
                 and "/ld-linux" not in row["path"]}  # the loader is never rewritten
    laid = [lay_out(uopscope, f"{name}.data", originals, f"laid{i}")
            for i, uopscope in enumerate(VERSIONS)]
    base, *others = pairs.log_times([originals, *laid], test, sources[1], user)
    all_gains.append([pairs.gains(base, other) for other in others])
    cells = [f"{pairs.phrase(gains)} | {growth(originals, copies)}"
             for gains, copies in zip(all_gains[-1], laid)]
    return (f"| {name} | {' | '.join(cells)} "
            f"| {f'{low:.2f} to {high:.2f}' if predicted else 'none'} |")


def stock_table(names):
    print("\n| Program | Speed-up | Size" + " | Baseline | Size" * (len(VERSIONS) - 1)
          + " | Predicted |")
    print("|---" * (2 + 2 * len(VERSIONS)) + "|")
    all_gains = []
    for name in names:
        print(stock_row(name, all_gains), flush=True)
    means = [[statistics.mean(turn) for turn in zip(*version)] for version in zip(*all_gains)]
    print("Geometric mean:", ", baseline ".join(map(pairs.phrase, means)))
    if len(means) > 1:
        print("Over the baseline:", pairs.phrase(pairs.gains(*means)))


def loaded_megabytes(path):
    """Of the file, up to the end of its last segment. That leaves out symbols and relocations."""
    segments = re.findall(r"LOAD +(\w+) \w+ \w+ (\w+)", large.output("readelf", "-lW", path))
    return max(int(offset, 16) + int(size, 16) for offset, size in segments) / 1e6


def resident_megabytes(path, test):
    """The peak of the process's resident memory, and of its code in huge pages."""
    pairs.install(path, "resident")
    process = subprocess.Popen(["./resident", test], stdout=subprocess.DEVNULL)
    resident = huge = 0
    while process.poll() is None:
        maps = pathlib.Path(f"/proc/{process.pid}/smaps").read_text()
        resident = max(resident, sum(map(int, re.findall(r"(?m)^Rss: +(\d+)", maps))))
        huge = max(huge, sum(int(size) for code in re.findall(r"r-xp .*\n((?:[A-Z].*\n)+)", maps)
                             for size in re.findall(r"(?:PmdMapped|HugePages): +(\d+)", code)))
        time.sleep(0.02)
    os.unlink("resident")
    return f"{resident / 1024:.0f} | {huge / 1024:.0f}"


def seconds(work, *arguments):
    started = time.monotonic()
    work(*arguments)
    return f"{time.monotonic() - started:.1f}"


def beside_bolt():
    if not os.environ.get("WORKLOAD") or not shutil.which(bolt.PROGRAM):
        return print("bolt: skipped, since it needs llvm-bolt and a large program: "
                     "make bench WORKLOAD=DIR")
    program, train, test = (pathlib.Path(os.environ["WORKLOAD"], name)
                            for name in ("optimise", "train.bc", "test.bc"))
    large.output("strip", "-o", "stripped", program)
    count("stripped.data", ["./stripped", train])
    bolt.instrument(program, "own.fdata", train)
    made = {"stripped": "",
            "ours": seconds(large.output, UOPSCOPE, "apply", "-i", "stripped.data", "-o", "ours",
                            "stripped"),
            "bolt": seconds(bolt.optimise, program, "own.fdata", "bolt"),
            "bolt-hugify": seconds(bolt.optimise, program, "own.fdata", "bolt-hugify", "-hugify")}
    sides = [{"program": name} for name in made]
    logs = dict(zip(made, pairs.log_times(sides, ["optimise", test])))
    print("| File | Speed-up | Ours against it | Seconds to make | Loaded MB | Resident MB "
          "| Code in huge pages |\n" + "|---" * 7 + "|")
    for name, making in made.items():
        print(f"| {name} | {pairs.phrase(pairs.gains(logs['stripped'], logs[name]))} "
              f"| {pairs.phrase(pairs.gains(logs[name], logs['ours']))} | {making} "
              f"| {loaded_megabytes(name):.1f} | {resident_megabytes(name, test)} |", flush=True)


def main():
    names = sys.argv[1:] or ["bolt", *large.NAMES]
    if os.environ.get("WORKLOAD"):
        os.environ["WORKLOAD"] = os.path.abspath(os.environ["WORKLOAD"])
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        shutil.copy(UOPSCOPE, "uopscope")  # where the server's user can run it
        large.write_inputs()
        if "bolt" in names:
            beside_bolt()
        if set(names) - {"bolt"}:
            stock_table([name for name in names if name != "bolt"])


if __name__ == "__main__":
    main()
