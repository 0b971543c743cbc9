"""Functions written in assembly: building them, padding them, and reading them back by objdump."""
import collections
import dataclasses
import pathlib
import re

import oracles
import support

PREFIXES = re.compile(r"^((cs|ds|es|ss|data16) )+")
Insn = collections.namedtuple("Insn", "address end mnemonic operands target")


@dataclasses.dataclass
class Function:
    """One instruction to a line, after its label if it has one."""
    lines: list
    offset: int = 0  # of the entry, modulo 64

    def source(self, name):
        return "\n".join([".p2align 6, 0xcc", f".fill {self.offset}, 1, 0xcc", f".globl {name}",
                          f".type {name}, @function", f"{name}:", *self.lines,
                          f".size {name}, . - {name}", ""])

    def padded(self, built, pads, offset=None):
        """With the pads of a report, for which `built` gives the addresses of the lines."""
        sizes = {int(pad["address"], 16): pad["bytes"] for pad in pads}
        assert len(built) == len(self.lines) and sizes.keys() <= {each.address for each in built}
        offset = (self.offset if offset is None else offset) + sizes.pop(built[0].address, 0)
        lines = [f".nops {sizes[insn.address]}, 10; {line}" if insn.address in sizes else line
                 for insn, line in zip(built, self.lines)]
        return Function(lines, offset % 64)


def function(text, offset=0):
    return Function([line.strip() for line in text.split(";")], offset)


def build(functions, path="code.so", flags=()):
    """A shared library of the functions in a dictionary, by name."""
    source = pathlib.Path(path).with_suffix(".s")
    source.write_text("".join(each.source(name) for name, each in functions.items()))
    support.tool("as", *flags, "-o", "code.o", source)
    support.tool("ld", "-shared", "--build-id", "-z", "noexecstack", "-o", path, "code.o")
    return pathlib.Path(path).resolve()


def insn_from(row):
    text = PREFIXES.sub("", f"{row.mnemonic} {row.operands}").split("#")[0].strip()
    mnemonic, _, operands = text.partition(" ")
    if mnemonic.startswith("nop") or (mnemonic, operands.strip()) == ("xchg", "%ax,%ax"):
        mnemonic = "nop"
    target = re.match(r" *([0-9a-f]+) <", operands)
    return Insn(row.address, row.address + row.length, mnemonic, operands.strip(),
                int(target.group(1), 16) if target else None)


def read(binary):
    """The instructions of each function, by name."""
    insns = [insn_from(row) for row in oracles.disassemble(binary)]
    starts = {insn.address: index for index, insn in enumerate(insns)}
    return {name: insns[starts[address]:starts.get(address + size)]
            for name, (address, size) in oracles.symbols(binary).items() if size}


def work(insns):
    """Without nops, so that an index names the same instruction before and after padding."""
    return [insn for insn in insns if insn.mnemonic != "nop"]


def index_at(insns, address):
    return next(index for index, insn in enumerate(work(insns)) if insn.address >= address)


def is_conditional(insn):
    return insn.mnemonic.startswith("j") and insn.mnemonic != "jmp"


def is_jump(insn):
    return insn.mnemonic.startswith(("j", "call", "ret")) or insn.operands == "ret"


def can_fuse(first, branch):
    """On Intel's large cores."""
    name = re.fullmatch(r"(test|and|cmp|add|sub|inc|dec)[bwlq]?", first.mnemonic)
    if not name or not is_conditional(branch) or "%rip" in first.operands:
        return False
    name, in_memory = name.group(1), "(" in first.operands or ":" in first.operands
    if in_memory and ("$" in first.operands
                      or (name not in ("test", "cmp") and first.operands.endswith(")"))):
        return False
    if branch.mnemonic in ("js", "jns", "jp", "jnp", "jo", "jno"):
        return name in ("test", "and")
    return name not in ("inc", "dec") or branch.mnemonic not in ("jb", "jae", "jbe", "ja")


def pairs(insns):
    """The index of each branch that directly follows what it can fuse with."""
    real = work(insns)
    return {index for index, (first, branch) in enumerate(zip(real, real[1:]), 1)
            if can_fuse(first, branch) and first.end == branch.address}


def boundary_jumps(insns):
    """The index of each jump that meets the condition of the JCC erratum."""
    real, paired = work(insns), pairs(insns)
    return {index for index, insn in enumerate(real) if is_jump(insn) and insn.end // 32
            != (real[index - 1] if index in paired and insn.address % 64 else insn).address // 32}


def loops(insns):
    """(first, last) for each backward jump."""
    return [(index_at(insns, insn.target), index) for index, insn in enumerate(work(insns))
            if insn.mnemonic.startswith("j") and insn.target
            and insns[0].address <= insn.target <= insn.address]


def lint(binary, cpus, *words):
    return support.result("lint", "--cpu", cpus, "--all", *words, binary)


def annotate(binary, cpus, name):
    return support.result("annotate", "--cpu", cpus, "--binary", binary, name)


def apply_plans(functions, built, report):
    planned = dict(functions)
    for plan in report["padding"]:
        assert plan["align"] == 64
        name = plan["symbol"]
        planned[name] = functions[name].padded(built[name], plan["pads"], plan["offset"])
    return planned
