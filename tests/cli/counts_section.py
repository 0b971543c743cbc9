"""The counts section of a recording. As a script: `counts_section.py RECORDING COPY` writes a copy
whose counts are neither packed nor checksummed, so that a fuzzer's changes reach their reader.
With --numbers first, it writes only what the section unpacks to, with a short path."""
import pathlib
import re
import struct
import subprocess
import sys

FEATURE = 254


def table_entry(data):
    """Where the section's offset and size lie."""
    start, size = struct.unpack_from("<QQ", data, 40)
    earlier = int.from_bytes(data[72:104], "little") % (1 << FEATURE)
    return start + size + 16 * bin(earlier).count("1")


def read(data):
    offset, size = struct.unpack_from("<QQ", data, table_entry(data))
    return data[offset:offset + size]


def replaced(data, section):
    changed = bytearray(data + section)
    struct.pack_into("<QQ", changed, table_entry(data), len(data), len(section))
    return bytes(changed)


def unpack(section):
    return subprocess.check_output(["zstd", "-dc"], input=section[4:])


def stored(numbers):
    """A section of version 1 whose zstd frame has one raw block."""
    return (struct.pack("<IIBI", 1, 0xfd2fb528, 0xa0, len(numbers))
            + (len(numbers) << 3 | 1).to_bytes(3, "little") + numbers)


def split(numbers):
    """Each number ends with a byte below 0x80."""
    return re.findall(rb"[\x80-\xff]*[\x00-\x7f]", numbers)


def step_count(numbers):
    return sum((byte & 0x7f) << 7 * place for place, byte in enumerate(split(numbers)[2]))


def shortened(numbers, steps=127):
    """With only the first steps of the path, which comes last."""
    exact, modules, _, *rest = split(numbers)
    dropped = step_count(numbers) - steps
    return b"".join([exact, modules, bytes([steps]), *rest[:-dropped]]) if dropped > 0 else numbers


if __name__ == "__main__":
    whole = pathlib.Path(sys.argv[-2]).read_bytes()
    plain = unpack(read(whole))
    pathlib.Path(sys.argv[-1]).write_bytes(
        shortened(plain) if sys.argv[1] == "--numbers" else replaced(whole, stored(plain)))
