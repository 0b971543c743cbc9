"""The planner against GNU as's -mbranches-within-32B-boundaries, for Skylake's JCC erratum.

Both are applied by the assembler and judged from objdump's listing, not by uopscope's model.
"""
import collections
import os
import pathlib
import re
import shutil
import sys
import tempfile

sys.dont_write_bytecode = True
sys.path.insert(0, str(pathlib.Path(__file__).resolve().parents[1] / "cli"))

import assembly  # noqa: E402
import generated  # noqa: E402
import oracles  # noqa: E402
import support  # noqa: E402
from branch_accuracy import write_text  # noqa: E402

HOT = 0.01  # a function's share of the time, and a jump's executions against the busiest one's
WORD_COUNT = """import sys
counts = {}
for word in open(sys.argv[1]).read().split():
    counts[word] = counts.get(word, 0) + sum(letter in "aeiou" for letter in word)
"""


def in_loops(insns):
    """Instructions that a loop holds, and those of them that padding would be inside it before."""
    spans = assembly.loops(insns)
    return ({index for first, last in spans for index in range(first, last + 1)},
            {index for first, last in spans for index in range(first + 1, last + 1)})


def figures(before, after, counts):
    total = collections.Counter()
    hot = HOT * max(max(each) for each in counts.values())
    for name, count in counts.items():
        old, new = assembly.work(before[name]), assembly.work(after[name])
        assert len(old) == len(new)
        for key, insns in (("before", before[name]), ("after", after[name])):
            jumps = assembly.boundary_jumps(insns)
            total[key] += sum(count[index] >= hot for index in jumps)
            total[key, "runs"] += sum(count[index] for index in jumps)
        for index in in_loops(before[name])[1]:
            gap = (new[index].address - new[index - 1].end) - (old[index].address
                                                               - old[index - 1].end)
            growth = (new[index].end - new[index].address) - (old[index].end - old[index].address)
            dead = old[index - 1].mnemonic in ("jmp", "ret")
            total["bytes"] += growth + (0 if dead else gap)
            total["dead"] += gap if dead else 0
    return total


def compare(title, functions, before, planned, counts):
    flagged = assembly.build(functions, "flagged.so", ["-mbranches-within-32B-boundaries"])
    theirs = figures(before, assembly.read(flagged), counts)
    ours = figures(before, assembly.read(assembly.build(planned, "planned.so")), counts)
    for who, total in (("GNU as", theirs), ("uopscope", ours)):
        print(f"| {title} | {who} | {total['before']} | {total['after']} "
              f"| {1 - total['after'] / total['before']:.1%} "
              f"| {1 - total['after', 'runs'] / total['before', 'runs']:.1%} | {total['bytes']} "
              f"| {total['bytes'] / theirs['bytes']:.1%} | {total['dead']} |", flush=True)
    return ours, theirs


def small_loops(title, functions):
    binary = assembly.build(functions)
    before = assembly.read(binary)
    planned = assembly.apply_plans(functions, before, assembly.lint(binary, "skylake"))
    held = {name: in_loops(insns)[0] for name, insns in before.items()}
    counts = {name: [index in held[name] for index in range(len(assembly.work(insns)))]
              for name, insns in before.items()}
    ours, theirs = compare(title, functions, before, planned, counts)
    return ours["after"] <= 0.05 * ours["before"] and ours["bytes"] <= theirs["bytes"] / 4


def executions(module, command):
    """By address, from callgrind."""
    support.tool("valgrind", "--tool=callgrind", "--dump-instr=yes", "--dump-line=no",
                 "--compress-pos=no", "--compress-strings=no", "--callgrind-out-file=counts",
                 *command)
    counts, inside, previous = collections.Counter(), False, ""
    for line in pathlib.Path("counts").read_text().splitlines():
        if line.startswith("ob="):
            inside = line[3:] == module
        elif inside and line.startswith("0x") and not previous.startswith("calls="):
            address, count = line.split()
            counts[int(address, 16)] += int(count)
        previous = line
    return counts


def source_of(module, start, end):
    """A function's instructions, and assembly for them that is meant to be measured and not run."""
    rows = oracles.disassemble(module, f"--start-address={start}", f"--stop-address={end}")
    insns, lines = [assembly.insn_from(row) for row in rows], []
    for row, insn in zip(rows, insns):
        if insn.mnemonic == "nop":
            text = f".nops {row.length}"
        elif insn.target and start <= insn.target < end and insn.mnemonic != "call":
            text = f"{insn.mnemonic} .L{insn.target:x}"
        elif insn.target:
            text = f"{{disp32}} {insn.mnemonic} .L{start:x}"
        else:
            text = re.sub(r"#.*", "", f"{row.mnemonic} {row.operands}")
        lines.append(f".L{insn.address:x}: {text}")
    return insns, assembly.Function(lines, start % 64)


def real_program(program, arguments, counted_arguments):
    module = os.path.realpath(shutil.which(program))
    support.uopscope("record", "--", module, *arguments)
    report = assembly.lint(module, "skylake", "-i", "uopscope.data")
    counted = executions(module, [module, *counted_arguments])
    plans = {plan["address"]: plan for plan in report["padding"]}
    functions, planned, before, counts = {}, {}, {}, {}
    for row in report["functions"]:
        if row["share"] < HOT or not row["end"]:
            continue
        name, plan = f"f{row['address']}", plans.get(row["address"])
        before[name], functions[name] = source_of(module, int(row["address"], 16),
                                                  int(row["end"], 16))
        planned[name] = (functions[name].padded(before[name], plan["pads"], plan["offset"])
                         if plan else functions[name])
        counts[name] = [counted[insn.address] for insn in assembly.work(before[name])]
    for name, insns in assembly.read(assembly.build(functions)).items():
        assert ([insn.end % 64 for insn in assembly.work(insns)]
                == [insn.end % 64 for insn in assembly.work(before[name])]), name
    title = f"{os.path.basename(module)}, {len(functions)} hot functions"
    compare(title, functions, before, planned, counts)


def main():
    print("| Code | Padded by | Hot JCC hazards | Left or new | Cleared | By executions "
          "| In-loop bytes | Against GNU as | Dead bytes in loops |")
    print("|---|---|--:|--:|--:|--:|--:|--:|--:|")
    met = small_loops("1000 generated functions of one loop", generated.functions(1, 1000))
    met &= small_loops("500 of up to five loops", generated.functions(2, 500, most_loops=5))
    write_text("long", 4000000)
    write_text("short", 100000)
    real_program("gzip", ["-kf", "long"], ["-kf", "short"])
    real_program(sys.executable, ["-c", WORD_COUNT, "long"], ["-c", WORD_COUNT, "short"])
    return 0 if met else "The generated loops miss the aim: 95% cleared for a quarter of the bytes."


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        sys.exit(main())
