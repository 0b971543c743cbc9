"""What binutils and perf say, to check uopscope's answers against."""
import collections
import re

import support

Instruction = collections.namedtuple("Instruction", "address length mnemonic operands")


def symbols(binary):
    """Name to (address, size)."""
    found = {}
    for line in support.tool("nm", "-S", "--defined-only", binary).splitlines():
        fields = line.split()
        found[fields[-1]] = (int(fields[0], 16), int(fields[1], 16) if len(fields) == 4 else 0)
    return found


def disassemble(binary, *options):
    listing = support.tool("objdump", "-d", "-w", "--insn-width=15", *options, binary)
    rows = re.findall(r"^ *(\w+):\t([0-9a-f ]+)\t(?:notrack |bnd )?(\S+) *(.*)$", listing, re.M)
    return [Instruction(int(address, 16), len(code.split()), mnemonic, operands)
            for address, code, mnemonic, operands in rows]


def function(binary, name):
    return disassemble(binary, f"--disassemble={name}")


def backward_branches(instructions):
    """(target, end) of each."""
    targets = [(re.match(r"([0-9a-f]+) <", each.operands), each) for each in instructions
               if each.mnemonic.startswith("j")]
    return [(int(target.group(1), 16), each.address + each.length) for target, each in targets
            if target and instructions[0].address <= int(target.group(1), 16) <= each.address]


def positions(binary, address):
    """(function, file, line) at an address, from the innermost inlined frame outwards."""
    lines = support.tool("addr2line", "-f", "-i", "-C", "-e", binary, address).splitlines()
    places = [line.split(" (discriminator")[0].rsplit(":", 1) for line in lines[1::2]]
    return [(name, file, int(line) if line.isdigit() and line != "0" else None)
            for name, (file, line) in zip(lines[0::2], places)]


def line_of(source, marker):
    lines = (support.WORKLOADS / source).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if marker in line)


def perf_samples(recording):
    """(event, symbol, module) for each sample."""
    text = support.tool("perf", "script", "-f", "-G", "-i", recording, "-F", "event,ip,sym,dso")
    return re.findall(r"^ *(\S+): +[0-9a-f]+ (.*) \((.*)\)$", text, re.M)
