"""Takes shapes.m through the steps that uopscope advises, and prints each step's time.

Needs gobjc, and the privilege for --calls. $UOPSCOPE names the binary.
"""
import json
import os
import pathlib
import re
import statistics
import subprocess
import sys
import tempfile

HERE = pathlib.Path(__file__).resolve().parent
UOPSCOPE = os.path.abspath(os.environ.get("UOPSCOPE", HERE.parents[1] / "build" / "uopscope"))
ROUNDS, SECONDS = 15, 0.03
HIT_PERCENTS, ORDERS = (0, 10, 25, 50, 75, 90, 95), ("cycling", "random")


def output(*words):
    return subprocess.check_output([str(word) for word in words], text=True)


def build(name, *flags):
    output("gcc", "-std=gnu11", "-O2", "-g", *flags, "-o", name, HERE / "shapes.m", "-lobjc")
    return f"./{name}"


def advised_cache(binary):
    """The compiler flags for the cache that uopscope advises, and its replayed hit rates."""
    output(UOPSCOPE, "run", "--calls", "--format", "json", "--report", "result.json", "--",
           binary, 1, "mixed")
    site = json.loads(pathlib.Path("result.json").read_text())["dispatch"][0]
    index = re.search(r"\(class >> (\d+)\) % (\d+)", site["advice"])
    if not index:
        sys.exit(f"no cache was advised: {site['advice']}")
    rates = {cache["entries"]: cache["hit_rate"] for cache in site["cache"]}
    return int(index[2]), int(index[1]), rates


def medians(commands):
    """Interleaved, so that a noisy spell touches all alike."""
    times = {command: [] for command in commands}
    for _ in range(ROUNDS):
        for command in times:
            times[command].append(float(output(command[0], SECONDS, *command[1:])))
    return {command: statistics.median(each) for command, each in times.items()}


def main():
    plain = build("plain")
    entries, shift, rates = advised_cache(plain)
    index = (f"-DENTRIES={entries}", f"-DSHIFT={shift}")
    direct = build("direct", "-fno-plt", *index)
    uncached = build("uncached", "-fno-plt", "-DLOOK_UP_FIRST", *index)
    hoisted = build("hoisted", "-fno-plt", "-DCACHED")
    cached = build("cached", "-fno-plt", "-DCACHED", *index)
    steps = [("As written", plain, "mixed"), ("`-fno-plt`", direct, "mixed"),
             ("and both look-ups before both calls", uncached, "mixed"),
             (f"and the pointers hoisted (hits {rates[1]:.0%})", hoisted, "mixed"),
             (f"and a cache of {entries} (hits {rates[entries]:.0%})", cached, "mixed"),
             ("The same, always missing", cached, "random", 0),
             ("As written, objects grouped by class", plain, "sorted"),
             ("`-fno-plt`, hoisted and grouped", hoisted, "sorted")]
    times = medians([step[1:] for step in steps] + [
        (binary, order, hits) for hits in HIT_PERCENTS for order in ORDERS
        for binary in (uncached, cached)])

    print("| Step | ns per object | Speed-up |\n|---|---|---|")
    for title, *command in steps:
        time = times[tuple(command)]
        print(f"| {title} | {time:.2f} | {times[plain, 'mixed'] / time:.2f}x |")
    print("\n| Hit rate | Regular order: no cache | cache | Speed-up "
          "| Random order: no cache | cache | Speed-up |\n" + "|---" * 7 + "|")
    for hits in HIT_PERCENTS:
        pairs = [(times[uncached, order, hits], times[cached, order, hits]) for order in ORDERS]
        cells = "".join(f" {old:.2f} | {new:.2f} | {old / new:.2f}x |" for old, new in pairs)
        print(f"| {hits}% |{cells}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        main()
