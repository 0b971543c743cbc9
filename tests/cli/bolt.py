"""Running BOLT and reading what it says."""
import glob
import os
import re
import subprocess

# Only by its real path does it find its runtime library.
PROGRAM = max(glob.glob("/usr/lib/llvm-*/bin/llvm-bolt"), default="llvm-bolt")
LAYOUT = ["-reorder-blocks=ext-tsp", "-reorder-functions=cdsort", "-split-functions",
          "-split-all-cold", "-split-eh", "-icf=1", "-dyno-stats"]


def optimise(binary, profile, output, *flags):
    """Returns BOLT's log."""
    return subprocess.run([PROGRAM, binary, f"-data={profile}", "-o", output, *LAYOUT, *flags],
                          check=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                          text=True).stdout


def instrument(binary, profile, *arguments):
    """Makes BOLT's own profile of a run."""
    subprocess.run([PROGRAM, binary, "-instrument", "-o", "instrumented",
                    f"-instrumentation-file={os.path.abspath(profile)}"],
                   check=True, capture_output=True)
    subprocess.run(["./instrumented", *arguments], check=True, capture_output=True)


def statistics(log):
    """The -dyno-stats of the program before it was changed."""
    return {name: int(count) for count, name in re.findall(r"(?m)^ +(\d+) : ([\w -]+)$", log)}


def ignored(log):
    """The number of names in the profile that BOLT found no function for."""
    return sum(map(int, re.findall(r"profile for (\d+) objects was ignored", log)))
