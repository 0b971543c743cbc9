"""Finding binaries, their debug information and source, and the names of generated code."""
import os
import pathlib
import re
import resource
import shutil

import pytest

import oracles
import perfdata
import recording
import support
from support import result, tool, uopscope, warning_codes

FAST = ("-F", "4000", "--branches", "off")
SPLIT = ("objcopy --only-keep-debug program program.debug; strip program; {}; "
         "objcopy --add-gnu-debuglink=program.debug program")
ZSTD = "objcopy --compress-debug-sections=zstd"


def message(report, code):
    return next(warning["message"] for warning in report["warnings"] if warning["code"] == code)


def lint(binary="program"):
    return result("lint", "--cpu", "skylake", "--all", "--symbol", "inlining", binary)


def positions(report):
    return [(row["address"], row["file"], row["line"], row["inlined"]) for row in report["windows"]]


def prepare(build, script):
    for name in ("program", "sibling"):
        shutil.copy(build("hot.c", "-O2"), name)
    if "dwz" in script:
        support.need("dwz")
    tool("sh", "-ec", script)


@pytest.mark.parametrize("script", [
    *(f"objcopy --compress-debug-sections={kind} program" for kind in ("zlib", "zlib-gnu", "zstd")),
    SPLIT.format("true"),
    SPLIT.format(f"{ZSTD} program.debug"),
    "dwz program",
    f"dwz -m common program sibling; {ZSTD} common; {ZSTD} program",
    "mkdir shared; dwz -r -m shared/common program sibling",
    "dwz --dwarf-5 -m common program sibling",
    f"dwz --dwarf-5 -m $PWD/common program sibling; {ZSTD} common",
    "dwz --dwarf-5 -m common program sibling; " + SPLIT.format(f"{ZSTD} program.debug"),
])
def test_each_form_of_debug_information_gives_the_same(build, script):
    prepare(build, script)
    expected, report = positions(lint(build("hot.c", "-O2"))), lint()
    assert any(frame["symbol"] == "scramble" for *_, frames in expected for frame in frames)
    assert positions(report) == expected and "no-debug-info" not in warning_codes(report)


def test_an_installed_debug_file_gives_addr2lines_lines():
    libc = re.search(r"/\S+/libc\.so\S*", pathlib.Path("/proc/self/maps").read_text()).group()
    identity = re.search(r"Build ID: (\w+)", tool("readelf", "-n", libc)).group(1)
    debug_file = f"/usr/lib/debug/.build-id/{identity[:2]}/{identity[2:]}.debug"
    if not os.path.exists(debug_file):
        pytest.skip("libc's debug package is not installed")
    windows = result("lint", "--cpu", "skylake", "--all", "--symbol", "malloc", libc)["windows"]
    entry = min(int(row["address"], 16) for row in windows)
    inner = [row for row in windows if int(row["address"], 16) > entry]
    expected = tool("addr2line", "-e", debug_file, *(row["address"] for row in inner))
    assert len(inner) > 5 and any(row["inlined"] for row in inner)
    assert [row["line"] for row in inner] == [*map(int, re.findall(r":(\d+)", expected))]


@pytest.mark.parametrize("script, cause", [
    (SPLIT.format("true") + "; rm program.debug", "moved to program.debug"),
    ("strip program", "it is stripped"),
    ("strip -g program", "or its debug information was stripped"),
    ("objcopy --update-section .debug_abbrev=/dev/null program", "damaged"),
])
def test_missing_lines_have_their_true_cause(build, script, cause):
    prepare(build, script)
    assert cause in message(result("lint", "--cpu", "skylake", "program"), "no-debug-info")


@pytest.mark.parametrize("script, cause", [
    (f"{ZSTD} hot.dwo", "zstd"),
    ("llvm-dwp -o program.dwp hot.dwo; rm hot.dwo", "program.dwp"),
])
def test_split_dwarf_that_cannot_be_read_is_named(script, cause):
    recording.need_recording()
    support.need(script.split()[0])
    tool("gcc", "-O2", "-g", "-gdwarf-4", "-gsplit-dwarf", "-c", support.WORKLOADS / "hot.c")
    tool("sh", "-ec", f"gcc -o program hot.o; {script}")
    report = result("run", *FAST, "--", "./program", 0.05)
    assert report["loops"][0]["line"]
    assert report["loops"][0]["inlined"] or cause in message(report, "partial-debug-info")


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_changed_source_is_not_passed_off(compiler):
    source = pathlib.Path("sum.c")
    text = b"\xef\xbb\xbfint sum(int a, int b) {\r\n\r    return a + b;\r\n}\r\n"
    source.write_bytes(text)
    tool(compiler, "-g", "-shared", "-o", "sum.so", source)

    def listing():
        return " ".join(uopscope("annotate", "--binary", "sum.so", "sum").stdout.split())

    assert "sum.c:3 return a + b;" in listing() and "since" not in listing()
    assert "xef" not in listing()
    source.write_bytes(text.replace(b"+", b"-"))
    os.utime(source, (os.stat("sum.so").st_mtime + 1,) * 2)
    assert "since sum.so was built" in listing()
    if compiler == "clang":  # which notes a checksum
        assert "a - b" not in listing()
        source.write_bytes(text)
        assert "since" not in listing()


def test_more_binaries_than_descriptors(build):
    recording.need_recording()
    original = build("hot.c", "-O2", "-Wl,--build-id=0x" + "5a" * 20).read_bytes()
    for number in range(40):
        path = pathlib.Path(f"copy{number}")
        path.write_bytes(original.replace(b"\x5a" * 20, bytes([number + 1] * 20)))
        path.chmod(0o755)
    uopscope("record", *FAST, "--", "sh", "-c", "for each in copy*; do ./$each 0.008; done")
    report = result("report", "--all",
                    preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (20, 20)))
    assert sum(row["symbol"] == "inlining" and row["line"] is not None
               for row in report["functions"]) == 40


def test_a_binary_is_found_by_build_id_under_any_name(build, monkeypatch):
    recording.need_recording()
    monkeypatch.setenv("UOPSCOPE_CACHE_MB", "0")
    shutil.copy(build("hot.c", "-O2"), "program")
    uopscope("record", *FAST, "--", "./program", 0.05)
    os.makedirs("builds/1.2/bin")
    tool("strip", "-o", "builds/small", "program")
    os.rename("program", "builds/1.2/bin/renamed")
    report = result("report", "--binary-dir", "builds", "--module", "renamed")
    assert report["functions"][0]["symbol"] == "inlining"
    shutil.rmtree("builds/1.2")
    os.remove("builds/small")
    assert "no file under" in message(result("report", "--binary-dir", "builds"), "missing-binary")


def test_a_module_answers_to_any_of_its_names(build, monkeypatch):
    recording.need_recording()
    os.makedirs("opt/bin")
    shutil.copy(build("hot.c", "-O2", "-Wl,-soname,libwarm.so.1"), "opt/engine")
    shutil.copy("opt/engine", "copy")
    os.symlink("engine", "opt/beside")
    os.symlink("../engine", "opt/bin/command")
    monkeypatch.setenv("PATH", f"{os.path.abspath('opt/bin')}:{os.environ['PATH']}")
    build_id = result("run", *FAST, "--", "command", 0.05)["modules"][0]["build_id"]
    for name in ("engine", "opt/engine", "copy", "./copy", "beside", "command", "libwarm.so.1",
                 "libwarm", build_id[:8], f"{pathlib.Path.cwd().name}/opt/engine"):
        assert result("report", "--module", name)["functions"][0]["symbol"] == "inlining", name
    for name in ("engi", "gine", "sh"):
        assert "no module matches" in uopscope("report", "--module", name, status=2).stderr


def test_perf_maps_as_runtimes_and_editors_write_them(build):
    recording.need_recording()
    done = uopscope("record", *FAST, "--", build("inputs/manners.c", "-O1"), "jit")
    path = pathlib.Path(done.stdout.strip())
    try:
        for text in (b"10000100 5 a loop", b"\xef\xbb\xbf10000100 5 a loop\r\n",
                     b"# made by hand\r\r  0x0000000010000100\t0x5\ta loop \r1 1 other\r",
                     b"10000100 1 old\n10000102 1 older\n10000000 1000 a loop\n",
                     b"10000000 1000 a loop\n10000010 10 newer\n10000100 5\n\0\0\0"):
            path.write_bytes(text)
            assert result("report")["functions"][0]["symbol"] == "a loop", text
        path.write_bytes(b"START,SIZE,NAME\n")
        assert "no names" in message(result("report"), "anonymous-code")
    finally:
        path.unlink()


def test_the_perf_map_of_a_container_outlives_it(build):
    recording.need_recording()
    support.need("unshare")
    if support.run("unshare", "-rpmf", "true", status=None).returncode:
        pytest.skip("namespaces are refused here")
    uopscope("record", "--", "unshare", "-rpmf", build("inputs/manners.c", "-O1"), "jit", "private")
    assert result("report")["functions"][0]["symbol"] == "countdown"
    assert list(recording.notes()["jit_maps"].values()) == ["10000100 5 countdown\n"]


@pytest.mark.parametrize("how", ["launch", "attach", "perf", "library"])
def test_text_on_anonymous_huge_pages_keeps_its_file(build, how):
    recording.need_recording()
    flags = ("-shared", "-fPIC") if how == "library" else ("-no-pie",) if how == "perf" else ()
    binary = program = build("inputs/remapped.c", "-O1", "-Wl,-z,max-page-size=0x200000", *flags)
    if how == "library":
        tool("gcc", "-o", program := "./program", binary)
    if how == "attach":
        with recording.started(program, recording.ENDLESS) as target:
            assert target.stdout.readline() == "ready\n"
            recording.record_enough(*FAST, "-p", target.pid)
    elif how == "perf":
        tool("perf", "record", "-qNB", "--no-bpf-event", "-e", "cpu-clock:u", "-o", "perf.data",
             program, 0.05)
    else:
        recording.record_enough(*FAST, "--", program, recording.ENDLESS)
    loop = result("report")["loops"][0]
    assert (loop["symbol"], loop["module"]) == ("moved", str(binary))
    assert int(loop["address"], 16) == oracles.symbols(binary)["moved"][0]


def test_a_jump_table_ends_with_the_range_of_its_index():
    tool("gcc", "-nostdlib", "-static", "-o", "program",
         support.WORKLOADS / "inputs" / "neighbours.s")
    report = result("lint", "--cpu", "skylake", "--all", "--symbol", "_start", "program")
    assert report["functions"] and not report["loops"]


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_different_functions_never_share_a_short_name(build, compiler):
    support.need(compiler)
    binary = build("namesakes.cc", "-O0", compiler=compiler)
    rows = support.result("lint", "--all", binary)["functions"]
    names = {row["name"]: row["address"] for row in rows}
    assert len(names) == len(rows) > 200
    assert {"twice(int)", "twice(long)", "Both::draw"} <= set(names)
    assert "non-virtual thunk to Both::draw" in names
    chosen = [name for name in names if re.search(r"^twice|~Left|_M_invoke|::lower_bound", name)]
    assert len(chosen) == 10
    for name in chosen:
        found = support.result("lint", "--all", "--symbol", name, binary)["functions"]
        assert [row["address"] for row in found] == [names[name]], name


def test_overloads_in_the_plt_are_told_apart(build):
    binary = build("namesakes.cc", "-O0", compiler="g++")
    entries = re.findall(r"^(\w+) <_ZNSolsE[il]@plt>:", support.tool("objdump", "-d", binary), re.M)
    made_up = perfdata.Recording(binary)
    cycles = made_up.cycles()
    for entry in entries:
        made_up.sample(cycles, int(entry, 16), count=100)
    rows = support.result("report", "-i", made_up.write())["functions"]
    assert {row["name"].split("::")[-1] for row in rows} == {"operator<<(int)@plt",
                                                             "operator<<(long)@plt"}


def test_a_narrow_column_cuts_different_names_differently():
    source = "a_source_file_whose_name_takes_up_the_room_" * 2 + ".cc"
    pathlib.Path(source).write_text("".join(
        f"namespace a_long_outer_scope::Pass{word} {{ void run_on_each_machine_function() {{}} }}\n"
        for word in ("One", "Two")))
    tool("g++", "-g", "-shared", "-o", "wide.so", source)
    made_up = perfdata.Recording(pathlib.Path("wide.so").resolve())
    cycles = made_up.cycles()
    for name, address in recording.labels("wide.so").items():
        if "run_on_each" in name:
            made_up.sample(cycles, address, count=100)
    text = uopscope("report", "--all", "-i", made_up.write()).stdout
    table = text.split("\nFunctions")[1].split("\n\n")[0]
    assert "..PassOne::" in table and "..PassTwo::" in table
