"""Compares a copy's DWARF with its original's, as binutils and LLVM read them."""
import bisect
import pathlib
import re
import struct
import subprocess
import tempfile


def output(*words, **options):
    return subprocess.run(list(map(str, words)), capture_output=True, text=True, errors="replace",
                          check=False, timeout=100, **options)


def twins(original, copy):
    """The new and the old address of each moved instruction, but for nops and jumps."""
    with tempfile.TemporaryDirectory() as folder:
        output("objcopy", "--dump-section", f".uopscope.origins={folder}/origins", copy,
               f"{folder}/copy")
        section = pathlib.Path(folder, "origins").read_bytes()
    start, _, lowest = struct.unpack_from("<3Q", section)
    runs = list(struct.iter_unpack("<2I", section[48:]))
    listing = output("objdump", "-d", "--no-show-raw-insn", "-j", ".text.uopscope", copy).stdout
    for address, text in re.findall(r"^ +(\w+):\t(.*)", listing, re.M):
        if not re.search(r"nop|jmp|int3|xchg +%ax", text):
            new = int(address, 16)
            offset, old_offset = runs[bisect.bisect(runs, (new - start, 1 << 32)) - 1]
            yield new, lowest + old_offset + new - start - offset


def frames(binary, addresses, program):
    said = output(program, "-a", "-f", "-i", "-e", binary,
                  input="".join(f"{address:#x}\n" for address in addresses)).stdout
    if program == "addr2line":  # binutils 2.40 misnames the first file of a DWARF 5 sequence
        said = re.sub(r"^/.*:", ":", said, flags=re.M)
    return [re.sub(r" \(discriminator \d+\)|(?:\.cold)+$", "", each, flags=re.M)
            for each in re.split(r"^0x\w+\n", said, flags=re.M)[1:]]


def locations(binary):
    """The ranges and expressions of each DIE's list of locations, by its offset."""
    found = {}
    said = output("llvm-dwarfdump", "--debug-info", binary).stdout
    for offset, text in re.findall(r"^(0x\w+): +DW_TAG(.*(?:\n .*)*)", said, re.M):
        entries = re.findall(r"\[(0x\w+), (0x\w+)\): (.*)", text)
        if entries:
            found[offset] = [(int(start, 16), int(end, 16), place.rstrip(")"))
                             for start, end, place in entries]
    return found


def held(lists, addresses):
    """For each address, the variables that have a location there, and what that is."""
    ordered = sorted(set(addresses))
    found = {address: set() for address in ordered}
    for offset, entries in lists:
        for start, end, place in entries:
            for address in ordered[bisect.bisect_left(ordered, start):
                                   bisect.bisect_left(ordered, end)] if start > 1 else ():
                found[address].add((offset, place))
    return [found[address] for address in addresses]


def differences(original, copy, debug_files=None, step=1):
    """The moved instructions whose frames, lines or variables are not those of their origins."""
    pairs = list(twins(original, copy))[::step]
    assert pairs
    new, old = zip(*pairs)
    before, after = debug_files or (original, copy)
    views = [(frames(before, old, "llvm-addr2line"), frames(after, new, "llvm-addr2line")),
             (frames(before, old, "addr2line"), frames(after, new, "addr2line"))]
    lists = locations(before), locations(after)
    if lists[0].keys() >= lists[1].keys():  # unless dwz has since moved the DIEs
        views.append((held(lists[0].items(), old), held(lists[1].items(), new)))
    assert all(len(was) == len(now) == len(pairs) for was, now in views)
    return [(hex(address), was, now) for view in views
            for address, was, now in zip(new, *view)
            if was != now and not re.search(r":[0?]\n$", str(was))]


def complaints(binary, is_from_clang):
    """The kinds of error that readers find. LLVM 14's verifier never ends on GCC's DWARF."""
    said = output("readelf", "--debug-dump", binary).stderr
    if is_from_clang:
        said += output("llvm-dwarfdump", "--verify", binary).stdout
    return {re.sub(r"0x\w+|\d+", "N", line) for line in said.splitlines()
            if re.search(r"^error|Warning|Error:", line)}
