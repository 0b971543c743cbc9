"""try on stock programs: whether the copy runs and gives the same output, and what it gains."""
import json
import os
import pathlib
import shutil
import subprocess
import sys
import tempfile

HERE = pathlib.Path(__file__).resolve().parent
UOPSCOPE = os.environ.get("UOPSCOPE", str(HERE.parents[1] / "build" / "uopscope"))


def describe(name, command):
    done = subprocess.run([UOPSCOPE, "try", "--format", "json", "--budget",
                           os.environ.get("BUDGET", "10"), "--", *command],
                          capture_output=True, text=True, stdin=subprocess.DEVNULL, check=True)
    result = json.loads(done.stdout)
    controls = [row for row in result["trials"] if row["kind"] == "control"]
    timed = [row for row in result["trials"] if row["kind"] != "control" and row["pairs"]]
    if not controls:
        return f"| {name} | nothing hot | | | | | |"
    hottest = max(controls, key=lambda row: row["share"])
    function = hottest["symbol"] or f"{os.path.basename(hottest['module'])}+{hottest['address']}"
    differs = any("differs" in (row["reason"] or "") for row in result["trials"])
    varies = any(warning["code"] == "output-varies" for warning in result["warnings"])
    judged = [row for row in timed if row["confirmed"]] or timed
    best = max(judged, key=lambda row: (row["verdict"] == "faster", row["speedup"]), default=None)
    outcome = hottest["reason"] if not best else "{verdict}, {speedup:.3f}x".format(**best)
    if best and best["low"]:
        outcome += f" ({best['low']:.3f} to {best['high']:.3f})"
    moved = "-" if hottest["moved_share"] is None else f"{hottest['moved_share']:.0%}"
    return (f"| {name} | `{function[:40]}` | {hottest['share']:.0%} | {moved} "
            f"| {'differs' if differs else 'varies' if varies else 'same'} | {len(timed)} "
            f"| {outcome} |")


def main():
    sys.path.insert(0, str(HERE.parent / "cli"))
    import stock
    print("| Program | Hottest function | Its share | In the copy | Output | Layouts timed "
          "| Best layout |\n|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        stock.write_inputs()
        for name in sys.argv[1:] or stock.PROGRAMS:
            command = stock.PROGRAMS[name]
            found = shutil.which(command[0])
            print(describe(name, command) if found else f"| {name} | not installed | | | | | |",
                  flush=True)


if __name__ == "__main__":
    main()
