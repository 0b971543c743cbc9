"""`verify` must catch copies that were damaged after they were made. objdump and readelf say where
things lie."""
import os
import pathlib
import random
import re
import struct

import pytest

import copies
import oracles
import support

LINKS = [("-fpie", "-pie"), ("-fno-pie", "-no-pie")]


class Specimen:
    def __init__(self, original):
        self.original = original
        self.bytes = copies.at_random(original, "layout").read_bytes()
        self.sections = {name: (int(address, 16), int(offset, 16), int(size, 16))
                         for name, address, offset, size in re.findall(
                             r"\] (\S+) +\S+ +(\w{16}) (\w+) (\w+)",
                             support.tool("readelf", "-SW", "copy"))}
        self.code = oracles.disassemble("copy", "-j", ".text.uopscope")
        self.random = random.Random(1)

    def offset_of(self, address):
        return next(offset + address - start for start, offset, size in self.sections.values()
                    if start and 0 <= address - start < size)

    def read(self, address, size):
        return self.bytes[self.offset_of(address):][:size]

    def verdict(self, *changes):
        """Each change is an address and its new bytes. Gives the address that is named, or None."""
        damaged = bytearray(self.bytes)
        for address, new in changes:
            damaged[self.offset_of(address):self.offset_of(address) + len(new)] = new
        pathlib.Path("damaged").write_bytes(damaged)
        done = support.uopscope("verify", self.original, "damaged", status=None)
        assert done.returncode in (0, 1), done.stderr
        return int(re.search(r": at (0x\w+), ", done.stderr)[1], 16) if done.returncode else None

    def flip(self, address):
        bit = 1 << self.random.randrange(8)
        return self.verdict((address, bytes([self.read(address, 1)[0] ^ bit])))

    def anywhere_in(self, name, count):
        start, _, size = self.sections[name]
        return [start + self.random.randrange(size) for _ in range(count)]

    def jumps(self, pattern):
        """Those with a 32-bit offset, and their targets."""
        return [(each, int(each.operands.split()[0], 16)) for each in self.code
                if re.fullmatch(pattern, each.mnemonic) and each.length >= 5
                and "*" not in each.operands]


@pytest.fixture(params=LINKS, ids=" ".join)
def specimen(build, request):
    return Specimen(build("moving/awkward.cc", "-O2", *request.param, compiler="g++"))


def test_a_right_copy_passes_and_says_what_made_it(specimen):
    said = support.uopscope("verify", specimen.original, "copy").stdout
    assert re.search(r"faithful copy of .*, made by uopscope [\d.]+: reordered code", said)
    working = [each for each in specimen.code
               if not re.search(r"nop|int3|xchg +%ax|jmp +[^* ]|jmp +\*.*rip|endbr",
                                f"{each.mnemonic} {each.operands}")]
    assert int(re.search(r"moved instructions +(\d+)", said)[1]) == pytest.approx(
        len(working), rel=0.03)
    support.tool("strip", "-o", "stripped", "copy")
    support.uopscope("verify", specimen.original, "stripped")


def test_a_flipped_bit_in_a_moved_instruction_is_named(specimen):
    working = [each for each in specimen.code
               if not re.match(r"j|call|nop|int3|cs|xchg|data16", each.mnemonic)]
    for each in specimen.random.sample(working, 60):
        named = specimen.flip(each.address + specimen.random.randrange(each.length))
        assert named is not None, each


def test_the_address_of_a_wrong_instruction_is_the_one_named(specimen):
    push = next(each for each in specimen.code
                if (each.mnemonic, each.operands) == ("push", "%rbx"))
    assert specimen.verdict((push.address, b"\x51")) == push.address


def test_an_inverted_condition_is_caught(specimen):
    for jump, _ in specimen.jumps("j[^m].*")[:15] or pytest.fail("no long conditional jumps"):
        opcode = specimen.read(jump.address + 1, 1)[0]
        assert specimen.verdict((jump.address + 1, bytes([opcode ^ 1]))) == jump.address


@pytest.mark.parametrize("pattern", ["call", "j[^m].*"])
def test_swapped_targets_are_caught(specimen, pattern):
    def aimed(jump, target):
        end = jump.address + jump.length
        return end - 4, struct.pack("<i", target - end)
    named_by_objdump = {jump.operands.split()[1].split("+")[0].split(".")[0]: (jump, target)
                        for jump, target in specimen.jumps(pattern)}
    jumps = list(named_by_objdump.values())
    assert len(jumps) > 3
    for (one, first), (other, second) in zip(jumps, jumps[1:]):
        assert specimen.verdict(aimed(one, second), aimed(other, first)) is not None, (one, other)


def test_swapped_entries_of_a_jump_table_are_caught(specimen):
    start = specimen.sections[".rodata.uopscope"][0]
    used = min(int(address, 16) for each in specimen.code
               for address in re.findall(r"\b(?:0x)?([0-9a-f]{4,})\b", each.operands)
               if 0 <= int(address, 16) - start < specimen.sections[".rodata.uopscope"][2])
    first, second = specimen.read(used, 8), specimen.read(used + 8, 8)
    assert specimen.verdict((used, second + first)) == used


@pytest.mark.parametrize("name", [".rodata", ".data", ".gcc_except_table", ".text", ".plt",
                                  ".dynstr", ".eh_frame_hdr"])
def test_a_flipped_bit_elsewhere_is_caught(specimen, name):
    for address in specimen.anywhere_in(name, 12):
        assert specimen.flip(address) is not None, hex(address)


def test_a_pointer_that_is_left_behind_is_caught(build):
    specimen = Specimen(build("moving/awkward.cc", "-O2", *LINKS[0], compiler="g++"))
    start, offset, size = specimen.sections[".rela.dyn"]
    old = pathlib.Path(specimen.original).read_bytes()
    moved = [at for at in range(16, size, 24)
             if specimen.bytes[offset + at:][:8] != old[offset + at:][:8]]
    assert moved
    for at in moved:
        (value,) = struct.unpack("<Q", specimen.read(start + at, 8))
        assert specimen.verdict((start + at, struct.pack("<Q", value + 16))) is not None
    taken = {int(re.search(r"# (\w+)", each.operands)[1], 16) for each in specimen.code
             if each.mnemonic == "lea" and "#" in each.operands}
    shared = [at for at in moved if struct.unpack("<Q", specimen.read(start + at, 8))[0] in taken]
    assert shared and specimen.verdict((start + shared[0], old[offset + shared[0]:][:8]))


def new_unwind_entries(specimen):
    """The address and length of each, and whether readelf finds a rule in it."""
    listed = support.run("readelf", "-wf", "copy", status=None).stdout
    listed = listed[listed.index("of the .eh_frame section"):]
    return [(specimen.sections[".eh_frame"][0] + int(offset, 16), int(length, 16) + 4, body)
            for offset, length, start, body in re.findall(
                r"(\w{8}) (\w{16}) \w+ FDE \S+ pc=(\w+)\.\.\w+\n((?:.+\n)*)", listed)
            if int(start, 16) >= specimen.sections[".text.uopscope"][0]]


def test_dropped_unwind_rows_and_entries_are_caught(specimen):
    entries = [each for each in new_unwind_entries(specimen)
               if "def_cfa_offset" in each[2] and "Augmentation" not in each[2]]
    assert len(entries) > 2
    for address, length, _ in entries:
        assert specimen.verdict((address + 17, bytes(length - 17))) is not None
        assert specimen.verdict((address + 12, bytes(4))) is not None


def test_a_changed_exception_table_is_caught(specimen):
    start, _, size = specimen.sections[".gcc_except_table.uopscope"]
    expected, caught = support.run(specimen.original).stdout, 0
    for address in range(start, start + min(size, 120)):
        if specimen.flip(address) is not None:
            caught += 1
        else:  # padding, or a call site that only grew over jumps
            os.chmod("damaged", 0o700)
            assert support.run("./damaged").stdout == expected, hex(address)
    assert caught > 60


def test_other_files_are_told_apart(build):
    binary = build("contract/cleanups.c")
    other = copies.at_random(build("contract/cleanups.c", "-O2"), "layout")
    assert "another build-id" in support.uopscope("verify", binary, other, status=1).stderr
    assert "did not make it" in support.uopscope("verify", binary, binary, status=1).stderr
    assert "original first" in support.uopscope("verify", other, binary, status=1).stderr
    assert "missing" in support.uopscope("verify", binary, "missing", status=2).stderr
    assert "name the original" in support.uopscope("verify", binary, status=2).stderr
