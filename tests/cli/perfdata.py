"""Builds made-up perf.data files, from perf's format description and not from our writer."""
import json
import pathlib
import re
import struct

import support

SKYLAKE = "GenuineIntel,6,94,3"
ZEN4 = "AuthenticAMD,25,17,1"
BASE = 0x7F0000000000
PID = 4242

HARDWARE, SOFTWARE, RAW = 0, 1, 4
IP, TID, TIME, READ, CALLCHAIN = 1, 2, 4, 16, 32
PERIOD, BRANCH_STACK, STACK_USER, IDENTIFIER = 1 << 8, 1 << 11, 1 << 13, 1 << 16
BRANCH_USER_ANY, BRANCH_USER_CALL_STACK = 1 | 8, 1 | 1 << 11


def string(text):
    data = text.encode() + b"\0"
    data += bytes(-len(data) % 8)
    return struct.pack("<I", len(data)) + data


def record(kind, body, misc=2):
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def build_id(binary):
    found = re.search(r"Build ID: (\w+)", support.tool("readelf", "-n", binary))
    return bytes.fromhex(found.group(1))


class Event:
    def __init__(self, number, name, kind, config, config1, extras, branch_type, precise=0):
        self.id, self.name = 100 + number, name
        self.sample_type = IDENTIFIER | IP | TID | TIME | PERIOD | extras
        read_format = 4 | 8 if extras & READ else 0  # ID and GROUP
        attr = struct.pack("<IIQQQQQIIQQQQI", kind, 112, config, 1000, self.sample_type,
                           read_format, 1 << 18 | precise << 15, 0, 0, config1, 0, branch_type,
                           0, 8)
        self.attr = attr.ljust(112, b"\0")

    def use_monotonic_clock(self):
        attr = bytearray(self.attr)
        attr[43] |= 2  # use_clockid
        attr[92] = 1
        self.attr = bytes(attr)


class Recording:
    """Addresses are ELF addresses in `binary`, which is mapped at BASE."""

    def __init__(self, binary, cpu=SKYLAKE, arch="x86_64"):
        self.binary, self.cpu, self.arch = binary, cpu, arch
        self.events, self.records, self.time = [], [], 1000

    def event(self, config, kind=RAW, config1=0, name="event", extras=0, branch_type=0,
              precise=None):
        """Intel's PEBS events are precise unless told otherwise."""
        precise = 2 * (config in (0x1C6, 0x4C4, 0x4C5)) if precise is None else precise
        extras |= BRANCH_STACK if branch_type else 0
        event = Event(len(self.events), name, kind, config, config1, extras, branch_type, precise)
        self.events.append(event)
        if len(self.events) == 1:
            self.map(self.binary)
        return event

    def cycles(self, **options):
        return self.event(0, HARDWARE, name="cycles", **options)

    def side_record(self, kind, body, misc=2, pid=PID, time=None, event=None):
        self.time += 1
        trailer = struct.pack("<IIQQ", pid, pid, time or self.time, (event or self.events[0]).id)
        self.records.append(record(kind, body + trailer, misc))

    def map(self, binary, pid=PID, time=None):
        identity = build_id(binary)
        name = string(str(binary))[4:]
        for offset, address, size in re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R E",
                                                support.tool("readelf", "-lW", binary)):
            body = struct.pack("<IIQQQB3x20sII", pid, pid, BASE + int(address, 16), int(size, 16),
                               int(offset, 16), len(identity), identity, 5, 2)
            self.side_record(10, body + name, 2 | 1 << 14, pid, time)

    def map_unnamed(self, path, address, size, inode=0, pid=PID, time=None):
        """A mapping without a build-id."""
        body = struct.pack("<IIQQQ8xQ8xII", pid, pid, BASE + address, size, 0, inode, 5, 2)
        self.side_record(10, body + string(str(path))[4:], 2, pid, time)

    def fork(self, pid, time=None):
        self.side_record(7, struct.pack("<IIIIQ", pid, PID, pid, PID, 0), 0, pid, time)

    def exec(self, pid, time=None):
        self.side_record(3, struct.pack("<II8s", pid, pid, b"new"), 1 << 13, pid, time)

    def lost(self, count):
        self.side_record(2, struct.pack("<QQ", self.events[0].id, count))

    def throttle(self, event):
        self.side_record(5, struct.pack("<QQQ", self.time, event.id, event.id), event=event)

    def sample(self, event, address, period=1000, count=1, branches=(), chain=(), stack=0,
               totals=(), pid=PID, time=None):
        """`branches` are (from, to, mispredicted, cycles), newest first."""
        for _ in range(count):
            self.time += 1
            body = struct.pack("<QQIIQQ", event.id, BASE + address, pid, pid, time or self.time,
                               period)
            if event.sample_type & READ:
                body += struct.pack("<Q", len(totals))
                body += b"".join(struct.pack("<QQ", total, member.id) for member, total in totals)
            if event.sample_type & CALLCHAIN:
                frames = [2**64 - 512] + [BASE + frame for frame in (address, *chain)]
                body += struct.pack(f"<{len(frames) + 1}Q", len(frames), *frames)
            if event.sample_type & BRANCH_STACK:
                body += struct.pack("<Q", len(branches))
                for source, target, missed, cycles in branches:
                    flags = (1 if missed else 2) | cycles << 4
                    body += struct.pack("<QQQ", BASE + source, BASE + target, flags)
            if event.sample_type & STACK_USER:
                body += struct.pack("<QQQ", 8, BASE + stack, 8)
            self.records.append(record(9, body))

    def write(self, path="made-up.data", notes=None):
        ids = b"".join(struct.pack("<Q", event.id) for event in self.events)
        attrs = b"".join(event.attr + struct.pack("<QQ", 104 + 8 * i, 8)
                         for i, event in enumerate(self.events))
        data = b"".join(self.records)
        names = struct.pack("<II", len(self.events), 112) + b"".join(
            event.attr + struct.pack("<I", 1) + string(event.name) + struct.pack("<Q", event.id)
            for event in self.events)
        features = {6: string(self.arch), 9: string(self.cpu or ""), 12: names}
        if not self.cpu:
            del features[9]
        if notes:
            features[255] = json.dumps({"format": 1, **notes}).encode()
        start = 104 + len(ids) + len(attrs)
        table, offset = b"", start + len(data) + 16 * len(features)
        for section in features.values():
            table += struct.pack("<QQ", offset, len(section))
            offset += len(section)
        header = struct.pack("<8s8Q32s", b"PERFILE2", 104, 128, 104 + len(ids), len(attrs), start,
                             len(data), 0, 0,
                             sum(1 << bit for bit in features).to_bytes(32, "little"))
        path = pathlib.Path(path)
        path.write_bytes(header + ids + attrs + data + table + b"".join(features.values()))
        return path


def for_older_perf(path):
    """A piped recording with the compressed records of perf 6.16 put in their earlier form."""
    data = path.read_bytes()
    if struct.unpack_from("<Q", data, 8) != (16,):
        return path
    parts, at = [data[:16]], 16
    while at + 8 <= len(data):
        kind, misc, size = struct.unpack_from("<IHH", data, at)
        if size < 8:
            break
        if kind == 83:
            (length,) = struct.unpack_from("<Q", data, at + 8)
            parts.append(record(81, data[at + 16:at + 16 + length], misc))
        else:
            parts.append(data[at:at + size])
        at += size
    pathlib.Path(path.name).write_bytes(b"".join(parts) + data[at:])
    return path.name
