"""Timing for the benchmarks that shares no code with uopscope's own."""
import math
import os
import pathlib
import shutil
import statistics
import subprocess

PAIRS = int(os.environ.get("PAIRS", "10"))
STUDENT_95 = [12.71, 4.30, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26, 2.23, 2.20, 2.18]


def install(source, target):
    """In one write, as uopscope and BOLT do, since only then may the file get huge pages."""
    with open(os.open(target, os.O_WRONLY | os.O_CREAT, 0o755), "wb", buffering=0) as file:
        file.write(pathlib.Path(source).read_bytes())


def cpu_seconds(sides, words, source, user):
    """Fresh copies run at once on one CPU, so that they share whatever disturbs it. The word
    "side" stands for a folder of each one's own."""
    cpu = max(os.sched_getaffinity(0))
    folders = [pathlib.Path(f"side{i}").absolute() for i in range(len(sides))]
    for folder, files in zip(folders, sides):
        folder.mkdir()
        for name, path in files.items():
            install(path, folder / name)
    running = [subprocess.Popen(
        [folder if word == "side" else word for word in words],
        executable=folder / "program" if "program" in files else None, user=user,
        env={**os.environ, "LD_LIBRARY_PATH": str(folder), "PGDATA": f"cluster-{folder.name}"},
        stdin=open(source), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
        preexec_fn=lambda: os.sched_setaffinity(0, {cpu})) for folder, files in zip(folders, sides)]
    endings = [os.wait4(process.pid, 0) for process in running]
    for folder in folders:
        shutil.rmtree(folder)
    assert not any(status for _, status, _ in endings), f"{words} failed"
    return [usage.ru_utime + usage.ru_stime for _, _, usage in endings]


def log_times(sides, words, source=os.devnull, user=None):
    """A side maps "program" and the sonames of libraries to files. Gives each side's logarithms of
    its times, one for each round. The sides take turns to start first."""
    logs = [[] for _ in sides]
    for turn in range(PAIRS):
        order = [(i + turn) % len(sides) for i in range(len(sides))]
        for i, seconds in zip(order, cpu_seconds([sides[i] for i in order], words, source, user)):
            logs[i].append(math.log(seconds))
    return logs


def gains(base, other):
    return [before - after for before, after in zip(base, other)]


def speedup(base, other, words, source=os.devnull, user=None):
    return phrase(gains(*log_times([base, other], words, source, user)))


def phrase(logs):
    """The geometric mean, with its 95% interval."""
    mean = statistics.mean(logs)
    margin = STUDENT_95[min(PAIRS - 1, len(STUDENT_95)) - 1] * statistics.stdev(logs) / PAIRS ** 0.5
    return f"{math.exp(mean):.3f} ({math.exp(mean - margin):.3f} to {math.exp(mean + margin):.3f})"
