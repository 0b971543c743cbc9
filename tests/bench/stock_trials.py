"""try on stock programs: what it keeps, and what that gains."""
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
                           os.environ.get("BUDGET", "8"), "--", *command],
                          capture_output=True, text=True, stdin=subprocess.DEVNULL, check=True)
    result = json.loads(done.stdout)
    timed = [row for row in result["trials"] if row["pairs"]]
    kept = result["kept"]
    if not kept:
        return f"| {name} | {len(timed)} | nothing | |"
    kinds = ", ".join(sorted({row["kind"] for row in result["trials"] if row["kept"]}))
    return (f"| {name} | {len(timed)} | {kinds} "
            f"| {kept['speedup']:.3f} ({kept['low']:.3f} to {kept['high']:.3f}) |")


def main():
    sys.path.insert(0, str(HERE.parent / "cli"))
    import stock
    print("| Program | Trials | Kept | Against the original |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        stock.write_inputs()
        for name in sys.argv[1:] or stock.PROGRAMS:
            command = stock.PROGRAMS[name]
            found = shutil.which(command[0])
            print(describe(name, command) if found else f"| {name} | not installed | | |",
                  flush=True)


if __name__ == "__main__":
    main()
