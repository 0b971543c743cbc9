"""`run` and `report` on real programs, against binutils and perf."""
import collections
import os
import pathlib
import pty
import re
import shutil
import subprocess

import pytest

import oracles
import perfdata
import recording
import support

FAST = ("-F", "4000", "--branches", "off")


@pytest.fixture(autouse=True)
def can_record():
    recording.need_recording()


def profile(*command):
    return support.result("run", "--all", *FAST, "--", *command)


def own(rows, binary):
    return [row for row in rows if row["module"] == str(binary) and row["address"]]


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", ()), ("gcc", ("-no-pie",)), ("gcc", ("-gdwarf-4", "-static")), ("clang", ()),
    ("clang", ("-fuse-ld=lld",)),
    ("gcc", ("-fuse-ld=lld", "-no-pie", "-Wl,--image-base=0x7000000")),
])
def test_places_agree_with_binutils(build, compiler, flags):
    binary = build("hot.c", "-O2", *flags, compiler=compiler)
    report = profile(binary)
    first, second = report["functions"][:2]
    assert (first["symbol"], second["symbol"]) == ("inlining", "plain")
    assert first["share"] == pytest.approx(0.75, abs=0.1)
    start, size = oracles.symbols(binary)["inlining"]
    assert (int(first["address"], 16), int(first["end"], 16)) == (start, start + size)

    loop = report["loops"][0]
    extent = (int(loop["address"], 16), int(loop["end"], 16))
    assert extent in oracles.backward_branches(oracles.function(binary, "inlining"))
    for row in (first, second, loop):
        assert (row["file"], row["line"]) == oracles.positions(binary, row["address"])[0][1:]
    assert all(int(window["address"], 16) % 32 == 0 for window in report["windows"])
    assert sum(row["samples"] for row in report["functions"]) == report["recording"]["time_samples"]


@pytest.mark.parametrize("compiler, flags", [("gcc", ()), ("clang", ()),
                                             ("gcc", ("-gsplit-dwarf",))])
def test_inlined_frames_agree_with_addr2line(build, compiler, flags):
    # addr2line reads neither split DWARF nor clang's version 5, but the code is the same.
    binary, plain = (build("hot.c", "-O2", *each, compiler=compiler)
                     for each in (flags, ["-gdwarf-4"]))
    multiply = [each for each in oracles.function(binary, "inlining") if "imul" in each.mnemonic][0]
    made_up = perfdata.Recording(binary)
    made_up.sample(made_up.cycles(), multiply.address)
    (window,) = support.result("report", "-i", made_up.write())["windows"]
    inner, middle, outer = oracles.positions(plain, hex(multiply.address))
    assert (window["symbol"], window["line"]) == ("inlining", inner[2])
    assert window["inlined"] == [{"symbol": "scramble", "file": middle[1], "line": middle[2]},
                                 {"symbol": "twice", "file": outer[1], "line": outer[2]}]


def test_perf_counts_the_same_samples_in_each_function(build):
    binary = build("hot.c", "-O2")
    report = support.result("run", "--all", "--", binary)
    samples = oracles.perf_samples("uopscope.data")
    assert report["recording"]["samples"] == len(samples)
    by_perf = collections.Counter(symbol for event, symbol, _ in samples
                                  if any(name in event for name in recording.TIME_EVENTS))
    assert [row["samples"] for row in report["functions"][:2]] == [by_perf["inlining"],
                                                                   by_perf["plain"]]


def test_a_stripped_binary_gets_its_functions_from_the_unwind_tables(build):
    binary = build("hot.c", "-O2")
    support.tool("strip", "-o", "stripped", binary)
    report = profile("./stripped")
    hottest = report["functions"][0]
    start, size = oracles.symbols(binary)["inlining"]
    assert (hottest["symbol"], hottest["line"]) == (None, None)
    assert (hottest["address"], hottest["end"]) == (hex(start), hex(start + size))
    assert report["loops"][0]["function"] == hex(start)
    assert "no-debug-info" in support.warning_codes(report)


def test_a_separate_debug_file_gives_names_and_lines(build):
    binary = build("hot.c", "-O2")
    support.tool("objcopy", "--only-keep-debug", binary, "hot.debug")
    support.tool("objcopy", "--strip-all", "--add-gnu-debuglink=hot.debug", binary, "stripped")
    hottest = profile("./stripped")["functions"][0]
    assert (hottest["symbol"], hottest["line"]) == (
        "inlining", oracles.positions(binary, hottest["address"])[0][2])


def test_cpp_names_are_demangled(build):
    hottest = profile(build("names.cc", "-O2", compiler="g++"))["functions"][0]
    assert hottest["symbol"] == "codec::Mixer<unsigned int>::mix(unsigned int, int)"
    assert hottest["linkage_name"] == "_ZN5codec5MixerIjE3mixEji"
    assert len(support.result("report", "--symbol", "mix")["functions"]) == 1


@pytest.mark.parametrize("flags", [(), ("-Csymbol-mangling-version=v0",)])
def test_rust_names_are_demangled(build, flags):
    hottest = profile(build("names.rs", "-O", *flags, compiler="rustc"))["functions"][0]
    assert hottest["symbol"] == "names::codec::mix"


def test_a_rebuilt_binary_is_never_decoded(build):
    shutil.copy(build("hot.c", "-O2"), "program")
    profile("./program")
    os.remove("program")
    shutil.copy(build("hot.c", "-O1"), "program")
    shutil.rmtree(".cache", ignore_errors=True)
    report = support.result("report", "--all")
    assert "missing-binary" in support.warning_codes(report)
    assert report["functions"][0]["symbol"] is None
    assert not own(report["loops"] + report["findings"], pathlib.Path("program").resolve())

    os.mkdir("saved")
    shutil.copy(build("hot.c", "-O2"), "saved/program")
    assert support.result("report", "--binary-dir", "saved")["functions"][0]["symbol"] == "inlining"


def test_a_binary_without_a_build_id_is_used_only_while_unchanged(build):
    shutil.copy(build("hot.c", "-O2", "-Wl,--build-id=none"), "program")
    assert profile("./program")["functions"][0]["symbol"] == "inlining"
    shutil.copy(build("hot.c", "-O1", "-Wl,--build-id=none"), "program")
    assert support.result("report")["functions"][0]["symbol"] is None


STOCK = {
    "python3": ["/usr/bin/python3", "-c", "sum(i * i for i in range(3000000))"],
    "perl": ["perl", "-e", "$s += $_ * $_ for 1..4000000"],
    "gzip": ["gzip", "-t", "big.gz"],
    "sqlite3": ["sqlite3", ":memory:", "with recursive c(x) as (select 1 union all select x + 1 "
                "from c where x < 600000) select sum(x) from c"],
}


@pytest.mark.parametrize("name", STOCK)
def test_stock_programs(name):
    support.need(STOCK[name][0])
    if name == "gzip":
        support.run("sh", "-c", "gzip -1 < /usr/bin/python3 > a.gz; cat a.gz a.gz a.gz > big.gz")
    report = support.result("run", "--cpu", "skylake", "-F", "4000", "--", *STOCK[name])
    assert report["recording"]["samples"] == len(oracles.perf_samples("uopscope.data"))
    assert name in report["modules"][0]["path"]
    module = report["loops"][0]["module"]
    for row in own(report["loops"] + report["findings"] + report["branches"], module)[:12]:
        listed = oracles.disassemble(module, f"--start-address={row['function']}",
                                     f"--stop-address={int(row['address'], 16) + 15}")
        assert int(row["address"], 16) in {each.address for each in listed}


def test_attaching_reports_on_standard_output(build):
    with recording.started(build("hot.c", "-O2"), "100") as target:
        done = support.uopscope("run", "-p", target.pid, "--duration", "0.4", *FAST)
        assert target.poll() is None
    assert re.search(r"^Functions.*\n.*\n.* inlining", done.stdout, re.MULTILINE)


def test_the_command_owns_standard_output_and_the_status(build):
    done = support.uopscope("run", "--", "sh", "-c", f"{build('hot.c', '-O2')}; exit 7", status=7)
    assert done.stdout == "done\n"
    assert "exit status 7" in done.stderr and "inlining" in done.stderr


def straddling_recording(build, label="straddling_top"):
    binary = build("shapes.s")
    made_up = perfdata.Recording(binary)
    timer = made_up.event(0, perfdata.SOFTWARE)
    made_up.sample(timer, oracles.symbols(binary)[label][0], count=200)
    return made_up.write()


def test_the_first_screen_answers_what_where_how_and_how_surely(build):
    text = support.uopscope("report", "-i", straddling_recording(build)).stdout
    top = oracles.symbols(build("shapes.s"))["straddling_top"][0]
    screen = "\n".join(text.splitlines()[:32])
    for words in ("100.0% of the time", "loop-straddle", "Move the entry of straddling to",
                  "1.00x to 2.50x for the whole command",
                  "Modelled, with high confidence", f"{hex(top + 8)}: 64-byte line",
                  f"jne {hex(top)}", "no hardware counters"):
        assert words in screen
    assert max(map(len, text.splitlines())) <= 100


def busy_recording():
    """Samples all over the C library, and in its PLT."""
    libc = os.path.realpath(support.tool("gcc", "-print-file-name=libc.so.6").strip())
    made = perfdata.Recording(pathlib.Path(libc))
    timer = made.event(0, perfdata.SOFTWARE)
    findings = support.result("lint", "--cpu", "skylake", "--top", 30, libc)["findings"]
    for rank, finding in enumerate(findings):
        made.sample(timer, int(finding["address"], 16), count=3000 // (rank + 3))
    stubs = re.findall(r"^(\w+) <.*@plt>:", support.tool("objdump", "-d", "-j", ".plt", "-j",
                                                         ".plt.sec", libc), re.M)
    for stub in stubs[-4:]:
        made.sample(timer, int(stub, 16), count=100)
    return made.write()


def test_the_default_report_fits_two_screens_and_top_gives_the_rest():
    words = ("report", "--cpu", "skylake", "-i", busy_recording())
    brief, full = (support.uopscope(*words, *more).stdout for more in ((), ("--top", "10")))
    assert len(brief.splitlines()) <= 60 < len(full.splitlines())
    assert max(map(len, brief.splitlines())) <= 100
    for part in ("Verdict ", "Next ", "   Change ", "Functions", "Stubs"):
        assert f"\n{part}" in f"\n{brief}"
    assert re.search(r"^32-byte windows.*\n.*MITE modelled.*\n +[\d.]+% +0x", brief, re.M)
    assert "\nLoops" in full and "\nLoops" not in brief
    assert not re.search(r"\b(cures?|hazards?|plans?|pads?|placements?|afresh)\b", full)


@pytest.mark.parametrize("no_colour", ["", "1"])
def test_colour_needs_a_terminal_and_no_objection(build, no_colour):
    command = [support.UOPSCOPE, "report", "--top", "1", "-i", straddling_recording(build)]
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": no_colour}
    assert "\033" not in support.run(*command, env=environment).stdout
    reader, terminal = pty.openpty()
    subprocess.run(command, stdout=terminal, env=environment, check=True, timeout=60)
    shown = os.read(reader, 65536)
    os.close(reader)
    os.close(terminal)
    assert (b"\033[" in shown) == (not no_colour)


@pytest.mark.parametrize("words, status, message", [
    (["frobnicate"], 2, "unknown command"),
    (["report"], 2, "uopscope record"),
    (["report", "-i", "absent"], 2, "No such file"),
    (["report", "-i", "/etc/passwd"], 2, "not a perf.data recording"),
    (["report", "-i", "."], 2, "a directory"),
    (["report", "--bogus"], 2, "--help"),
    (["report", "--cpu", "pentium"], 2, "skylake"),
    (["report", "--top", "many"], 2, "--top needs a number"),
    (["report", "--format", "yaml"], 2, "choose from text, json"),
    (["run", "--cpu", "pentium", "--", "touch", "ran"], 125, "unknown CPU"),
    (["run", "--bogus", "--", "touch", "ran"], 125, "--help"),
    (["run", "--format", "json", "--", "touch", "ran"], 125, "needs --report"),
    (["run", "--report", "absent/x", "--", "touch", "ran"], 125, "cannot write absent/x"),
    (["run", "--report", "uopscope.data", "--", "touch", "ran"], 125, "would both write"),
    (["run", "--", "./absent"], 127, "absent"),
    (["run", "-p", "4194303"], 2, "4194303"),
])
def test_bad_input_gets_one_message_and_starts_nothing(words, status, message):
    done = support.uopscope(*words, status=status)
    assert message in done.stderr and done.stderr.count("\n") == 1 and not done.stdout
    assert not os.listdir()


def test_the_newer_recording_is_read_and_named(build):
    straddling_recording(build).rename("perf.data")
    straddling_recording(build, "rotated_top").rename("uopscope.data")
    os.utime("uopscope.data", (1, 1))
    done = support.uopscope("report")
    assert "reading perf.data" in done.stderr and "loop-straddle" in done.stdout


def test_filters_and_row_limits(build):
    profile(build("hot.c", "-O2"))
    limited = support.result("report", "--top", "1")
    assert len(limited["functions"]) == 1 and limited["omitted"]["functions"] >= 1
    chosen = support.result("report", "--symbol", "plain", "--module", "hot")
    assert {row["symbol"] for row in chosen["functions"] + chosen["windows"]} == {"plain"}
    assert "no sampled function" in support.uopscope("report", "--symbol", "x", status=2).stderr
    assert "no module" in support.uopscope("report", "--module", "x", status=2).stderr
