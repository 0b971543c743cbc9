"""How often untimed advice is right (docs/results.md). The hot functions of real programs and of
kernels are swept. Those that we link are also linked at four places, and the advice from plain
samples of each link is set against the sweeps.

Arguments choose the parts to print: learning, judging, or both. What was timed and recorded is kept
under KEEP=DIR, so that a change to the model is judged again in a minute. VERBOSE=1 lists errors.
"""
import hashlib
import json
import math
import os
import pathlib
import random
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile

HERE = pathlib.Path(__file__).resolve().parent
sys.path[:0] = [str(HERE / "loops"), str(HERE.parent / "cli")]
import jobs  # noqa: E402
import stock  # noqa: E402

UOPSCOPE = os.environ.get("UOPSCOPE", str(HERE.parents[1] / "build" / "uopscope"))
LINKS = (0, 16, 32, 48)
PASSES = 2  # minutes apart, since what a place costs follows the load on the core's other thread
SWEPT_SECONDS, SAMPLED_SECONDS = 0.5, 0.1
LEAST_SHARE = 0.05
WIDEST = 0.05  # a function's interval; sweeps that are noisier judge nothing


def output(*words, **options):
    return subprocess.run([str(word) for word in words], check=True, capture_output=True,
                          text=True, errors="replace",
                          stdin=None if options else subprocess.DEVNULL, **options).stdout


def kept(name, make):
    path = pathlib.Path("kept", name + ".json")
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(make()))
    return json.loads(path.read_text())


def write_input():
    """Words whose frequencies follow Zipf's law, and then random bytes."""
    chance = random.Random(1)
    words = ["".join(chance.choices("etaoinshrdlucmfwyp", range(18, 0, -1), k=chance.randint(2, 9)))
             for _ in range(3000)]
    text = " ".join(chance.choices(words, [1 / rank for rank in range(1, 3001)], k=150000))
    pathlib.Path("input").write_bytes(text.encode()[:1 << 19] + chance.randbytes(1 << 19))


def programs():
    """Each one's name, compiler, flags, declarations, jobs and any source of its own."""
    for name, (flags, headers, declarations, work) in jobs.LIBRARIES.items():
        includes = "".join(f"#include <{header}>\n" for header in headers.split())
        yield name, "gcc", flags.split(), includes + declarations, work, ""
    heads = {name: jobs.KERNEL_HEAD.format("k_" + name) for name in jobs.KERNELS}
    for compiler in ("gcc", "clang"):
        yield (compiler, compiler, ["-fno-math-errno"], "".join(f"{h};" for h in heads.values()),
               {name: jobs.KERNEL_CALL.format("k_" + name) for name in jobs.KERNELS},
               "".join(f"{heads[name]} {{ {body} }}\n" for name, body in jobs.KERNELS.items()))


def build(name, compiler, flags, declarations, work, own):
    parts = [text.rpartition("|||") for text in work.values()]
    pathlib.Path("jobs.c").write_text(
        "#define _GNU_SOURCE\n#include <stdint.h>\n" + declarations + jobs.PRELUDE +
        "".join(f"static void job{i}(void) {{ {part[2]}; }}\n" for i, part in enumerate(parts)) +
        "void (*prepare(int job))(void) {" +
        "".join(f"if (job == {i}) {{ {part[0]}; return job{i}; }}\n"
                for i, part in enumerate(parts)) + "abort(); }\n")
    pathlib.Path("own.c").write_text("#include <stdint.h>\n" + own)
    try:
        output(compiler, "-O2", "-w", "-c", HERE / "loops" / "driver.c", "jobs.c", "own.c", *flags)
        for link in LINKS:
            pathlib.Path("pad.s").write_text(f".text\n.balign 64\n.skip {64 + link}, 0xcc\n")
            output(compiler, "-o", f"{name}.{link}", "driver.o", "jobs.o", "pad.s", "own.o",
                   "-Wl,-z,noexecstack,-Bstatic", *flags,
                   *([] if "-static" in flags else ["-Wl,-Bdynamic"]), "-lm")
    except subprocess.CalledProcessError as error:
        print(f"{name}: skipped, since it does not build: {error.stderr[:300]}", file=sys.stderr)
        return False
    return True


def find_jobs():
    """Each has the words that run it, by link, for a given time; and a program to be split by."""
    found = []
    for name, *how, work, own in programs():
        if not build(name, *how, work, own):
            continue
        for number, title in enumerate(work):
            seconds = min(map(int, output(f"./{name}.0", number, input="123").split())) / 1e9
            # Both compilers' builds of a kernel go to the same part.
            found.append({"name": f"{name}-{title}", "program": title if own else name,
                          "seconds": seconds,
                          "links": {str(link): f"./{name}.{link} {number} TIMES"
                                    for link in LINKS}})
    for name, words in stock.PROGRAMS.items():
        if shutil.which(words[0]):
            found.append({"name": name, "program": name, "seconds": 0.1, "links": {
                "stock": f"for i in $(seq TIMES); do {shlex.join(words)} > out; done"}})
    return found


def report(job, link, name, options, seconds):
    data = f"kept/{job['name']}.{link}.{name}.data"
    command = job["links"][link].replace("TIMES", str(math.ceil(seconds / job["seconds"])))
    if not os.path.exists(data):
        output(UOPSCOPE, "record", *options, "-o", data, "--",
               *(["sh", "-c", command] if link == "stock" else command.split()))
    return json.loads(output(UOPSCOPE, "report", "-i", data, "--top", 30, "--format", "json"))


def key_of(row):
    return row["symbol"] or f"{os.path.basename(row['module'])}+{row['function']}"


def sweep(job, link, turn):
    """By function: its share of the time, and its time at each offset and under its plan."""
    def make():
        result = report(job, link, f"swept{turn}", ["--sweep"], SWEPT_SECONDS)
        plans = {key_of(cure): cure["gain"] for cure in result["cures"]
                 if cure["kind"] == "pads" and cure["gain"]["basis"] == "timed"}
        return {key_of(row): {
            "share": row["share"], "plan": plans.get(key_of(row)),
            "times": [1 / each["speedup"] for each in row["offsets"]]}
            for row in result["sweeps"]
            if not row["reason"] and row["share"] >= LEAST_SHARE and row["timed_part"] == 1
            and all(each["high"] for each in row["offsets"])
            and statistics.median(each["high"] / each["speedup"] for each in row["offsets"])
            <= 1 + WIDEST}
    return kept(f"{job['name']}.{link}.{turn}", make)


def truth_of(job):
    """By function: its time at each offset, as the mean of the passes that timed it well."""
    link = next(iter(job["links"]))
    passes = [sweep(job, link, turn) for turn in range(PASSES)]
    truth = {}
    for key in {key for each in passes for key in each}:
        timed = [each[key] for each in passes if key in each]
        usual = [statistics.mean(each["times"]) for each in timed]
        truth[key] = {"share": timed[0]["share"], "times": [
            statistics.mean(each["times"][offset] / mean for each, mean in zip(timed, usual))
            for offset in range(64)]}
    return truth


def on_offer(times, own):
    """The best of 64 always looks good, so the best is that of five offsets in a row."""
    best = min(statistics.median(times[(offset + step) % 64] for step in range(5))
               for offset in range(64))
    return 1 - best / times[own]


def saving_of(job, link, cure, times, own, share):
    """The part of the function's time that the cure saves; None if it was not timed."""
    if not cure["pads"]:
        return 1 - times[cure["offset"]] / times[own]
    plans = [sweep(job, link, turn).get(key_of(cure), {}).get("plan") for turn in range(PASSES)]
    middles = [math.sqrt(plan["low"] * plan["high"]) for plan in plans if plan]
    return (1 - 1 / statistics.mean(middles)) / share if middles else None


def judge(job, truth):
    """One case for each offset that a link gives each function."""
    seen = set()
    for link in job["links"]:
        found = report(job, link, "sampled", ["-F", "5000"],
                       SAMPLED_SECONDS * (1 + 2 * (link == "stock")))
        for row in found["functions"]:
            key = row["address"] and key_of(row)
            if key not in truth or (key, int(row["address"], 16) % 64) in seen:
                continue
            own, times, share = int(row["address"], 16) % 64, truth[key]["times"], row["share"]
            seen.add((key, own))
            cure = next((cure for cure in found["cures"] if cure["kind"] in ("shift", "pads")
                         and cure["worth_trying"] and key_of(cure) == key), None)
            saving = cure and saving_of(job, link, cure, times, own, share)
            if not cure or saving is not None:
                yield {"job": job["name"], "link": link, "key": key, "offset": own, "cure": cure,
                       "saving": saving, "share": share, "on_offer": on_offer(times, own),
                       "is_clear": found["assessment"]["verdict"] == "clear"}


def is_in_range(case):
    """The timings themselves are good to about 1%."""
    gain = case["cure"]["gain"]
    return gain["low"] - 0.01 <= 1 / (1 - case["saving"] * case["share"]) <= gain["high"] + 0.01


def describe(case):
    cure = case["cure"]
    advice = (f"{cure['offset']} and {len(cure['pads'])} pads save {case['saving']:.1%}, for "
              f"{cure['gain']['high']:.2f}x" if cure else "no advice")
    return (f"  {case['job']}.{case['link']} {case['key']} ({case['share']:.0%}) at "
            f"{case['offset']}: {case['on_offer']:.1%} on offer; {advice}")


def score(part, cases):
    advised = [case for case in cases if case["cure"]]
    real = [case for case in cases if case["on_offer"] >= 0.05]
    large = [case for case in cases if case["on_offer"] >= 0.2]
    measures = ((advised, lambda case: case["saving"] >= 0.02), (real, lambda case: case["cure"]),
                (large, lambda case: case["cure"]), (advised, is_in_range),
                (real, lambda case: not case["is_clear"]))
    cells = [f"{sum(bool(holds(case)) for case in among)} of {len(among)}"
             for among, holds in measures]
    print(f"| {part} | {len({(case['job'], case['key']) for case in cases})} | {len(cases)} | "
          + " | ".join(cells) + " |", flush=True)
    for case in cases if os.environ.get("VERBOSE") else ():
        if any(case in among and not holds(case) for among, holds in measures):
            print(describe(case))


def cases_of(all_jobs):
    """A function that several jobs use counts once, in the job where it is hottest."""
    truths = {job["name"]: truth_of(job) for job in all_jobs}
    for job in all_jobs:
        rivals = [truths[other["name"]] for other in all_jobs
                  if other["links"].keys() == job["links"].keys()
                  and other["name"].split("-")[0] == job["name"].split("-")[0]]
        own = {key: row for key, row in truths[job["name"]].items()
               if all(row["share"] >= each.get(key, row)["share"] for each in rivals)}
        yield from judge(job, own) if own else ()


def main():
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(os.environ.get("KEEP", scratch))
        os.environ["XDG_CACHE_HOME"] = os.path.abspath("cache")
        write_input()
        stock.write_inputs()
        all_jobs = kept("jobs", find_jobs)
        for turn in range(PASSES):
            for job in all_jobs:
                sweep(job, next(iter(job["links"])), turn)
        swept = {(job["name"].split("-")[0], key_of(row)) for job in all_jobs
                 for row in report(job, next(iter(job["links"])), "swept0", ["--sweep"],
                                   SWEPT_SECONDS)["sweeps"] if not row["reason"]}
        print(f"{len(swept)} functions were swept.\n")
        judging = sorted({job["program"] for job in all_jobs},
                         key=lambda name: hashlib.sha256(name.encode()).digest())[::3]
        print("| Part | Functions | Cases | Advice that saves 2% | Savings of 5% advised "
              "| Of 20% | In the range | Savings of 5% not called clear |\n" + "|---" * 8 + "|")
        for part in sys.argv[1:] or ("learning", "judging"):
            score(part, list(cases_of([job for job in all_jobs
                                       if (job["program"] in judging) == (part == "judging")])))


if __name__ == "__main__":
    main()
