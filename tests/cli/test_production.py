"""Counting copies that run alone, counts of earlier builds, and what a copy says of itself."""
import gzip
import hashlib
import os
import pathlib
import re
import resource
import shutil
import subprocess

import pytest

import copies
import oracles
import support

SOURCE = "moving/service.c"
FIXTURES = support.ROOT / "tests" / "fixtures"


@pytest.fixture
def service(build, tmp_path):
    """Makes ./service, and ./counting, which keeps its counts in ./counts."""
    shutil.copy(build(SOURCE, "-O2", "-rdynamic"), "service")
    os.mkdir("counts")
    support.uopscope("apply", "--counting", "--counts-dir", tmp_path / "counts", "-o", "counting",
                     "service")


def serve(*words, **options):
    said = support.run(*words, stdin=subprocess.DEVNULL, **options).stdout
    assert said.endswith("ready\n")
    return said


def files():
    return sorted(pathlib.Path("counts").iterdir())


def inputs(*paths):
    return [word for path in paths for word in ("-i", path)]


def calls(*paths):
    report = support.result("report", "--all", *inputs(*paths))
    return next(row["calls"] for row in report["functions"] if row["name"] == "handle")


def test_counts_can_be_read_while_it_runs_and_survive_sigkill(service):
    with subprocess.Popen("./counting", stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"ready\n"
        assert calls(*files()) == 2000
        process.kill()
    assert calls(*files()) == 2000
    assert files()[0].stat().st_mode & 0o777 == 0o600


def test_a_report_of_counts_lists_the_busiest_function_first(service):
    serve("./counting")
    rows = support.result("report", "--all", *inputs(*files()))["functions"]
    work = [row["instructions"] for row in rows]
    assert len(set(work)) > 2 and work == sorted(work, reverse=True)
    text = support.uopscope("report", *inputs(*files())).stdout
    first = text.split("\nFunctions")[1].splitlines()[2].split()
    assert first[0] == str(work[0]) and rows[0]["name"] in first


def test_runs_and_hosts_add_up_and_lay_out_the_program(service):
    support.tool("strip", "counting")
    serve("./counting")
    shutil.copy(*files(), "other-host.counts")
    serve("./counting")
    assert calls(*files(), "other-host.counts") == 6000
    applied = support.result("apply", *inputs(*files(), "other-host.counts"), "-o", "copy",
                             "service")
    assert applied["matched_share"] == 1 and applied["moved_functions"] >= 2
    serve("./copy")


@pytest.mark.parametrize("squat", ["symlink", "hardlink", "fifo", "writable", "other content"])
def test_a_taken_name_is_left_alone(service, squat):
    serve("./counting")
    name, = files()
    victim = pathlib.Path("victim")
    name.rename(victim)
    if squat == "other content":
        victim.write_bytes(b"x" * victim.stat().st_size)
    before = victim.read_bytes()
    if squat == "symlink":
        name.symlink_to(victim.resolve())
    elif squat == "hardlink":
        os.link(victim, name)
    elif squat == "fifo":
        os.mkfifo(name)
    else:
        victim = victim.rename(name)
        name.chmod(0o666 if squat == "writable" else 0o600)
    serve("./counting")
    serve("./counting")
    assert victim.read_bytes() == before
    other, = set(files()) - {name}
    assert calls(other) == 4000


def test_it_runs_where_it_cannot_keep_counts(service):
    serve("./counting", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)))
    os.rmdir("counts")
    serve("./counting")


def test_a_cut_file_of_counts_is_refused(service):
    serve("./counting")
    for size in 10, 100, 5000, files()[0].stat().st_size // 2:
        pathlib.Path("cut").write_bytes(files()[0].read_bytes()[:size])
        assert "cut short" in support.uopscope("report", "-i", "cut", status=2).stderr


def test_format_1_of_a_file_of_counts_opens():
    packed = (FIXTURES / "service-1.counts.gz").read_bytes()
    pathlib.Path("old.counts").write_bytes(gzip.decompress(packed))
    report = support.result("report", "--all", "--binary-dir", FIXTURES, "-i", "old.counts")
    assert [row["calls"] for row in report["functions"] if row["name"] == "handle"] == [2000]


@pytest.mark.parametrize("is_stripped", [False, True])
def test_old_counts_lay_out_a_later_release(build, is_stripped):
    shutil.copy(build(SOURCE, "-O2"), "service")
    later = build(SOURCE, "-O2", "-DRELEASE")
    if is_stripped:
        support.tool("strip", "service")
    support.uopscope("apply", "--counting", "--counts-dir", os.getcwd(), "-o", "counting",
                     "service")
    serve("./counting")
    support.tool("strip" if is_stripped else "objcopy", later, *["-o"] * is_stripped, "service")
    applied = support.result("apply", *inputs(*pathlib.Path().glob("*.counts")), "-o", "copy",
                             "service")
    assert 0.5 < applied["matched_share"] <= 1
    listing = support.tool("objdump", "-d", "-j", ".text.uopscope", "copy")
    assert "$0x4e20" in listing  # the hot loop's bound
    serve("./copy")


def test_another_program_is_refused(service, build):
    serve("./counting")
    shutil.copy(build("moving/debugged.cc", "-O2", "-std=c++17", compiler="g++"), "service")
    said = support.uopscope("apply", *inputs(*files()), "-o", "copy", "service", status=2).stderr
    assert "was found here" in said and not os.path.exists("copy")


def test_the_earlier_build_is_asked_for_if_it_is_gone(service, build):
    serve("./counting")
    shutil.rmtree(".cache")
    os.renames("service", "earlier/any-name")
    shutil.copy(build(SOURCE, "-O2", "-DRELEASE"), "service")
    words = "apply", *inputs(*files()), "-o", "copy", "service"
    assert "--binary-dir" in support.uopscope(*words, status=2).stderr
    support.uopscope(*words, "--binary-dir", "earlier")


def test_verify_says_what_a_copy_was_made_from(service, build):
    serve("./counting")
    support.uopscope("apply", *inputs(*files()), "--cpu", "skylake", "-o", "copy", "service")
    build_id = re.search(r"Build ID: (\w+)", support.tool("readelf", "-n", "service")).group(1)
    said = support.uopscope("verify", "service", "copy").stdout
    for fact in build_id, hashlib.sha256(files()[0].read_bytes()).hexdigest(), "cpu: skylake":
        assert fact in said
    updated = support.uopscope("verify", build(SOURCE, "-O2", "-DRELEASE"), "copy", status=1)
    assert "now another build" in updated.stderr and build_id in updated.stdout
    support.tool("objcopy", "-R", ".comment.uopscope", "counting", "unsigned")
    for copy in "counting", "unsigned":
        assert "counting copy" in support.uopscope("verify", "service", copy, status=1).stderr


def test_a_copy_of_a_system_file_is_said_to_miss_updates():
    support.need("gzip")
    applied = support.result("apply", "--counting", "-o", "copy", shutil.which("gzip"))
    assert "system-file" in support.warning_codes(applied)


def test_extended_attributes_are_kept(service):
    serve("./counting")
    try:
        os.setxattr("service", "user.label", b"kept")
    except OSError:
        pytest.skip("this file system has no extended attributes")
    support.uopscope("apply", *inputs(*files()), "-o", "copy", "service")
    assert os.getxattr("copy", "user.label") == b"kept"


@pytest.mark.parametrize("flags", ["-pie", "-no-pie -Wl,--hash-style=sysv", "-no-pie -fuse-ld=lld"])
def test_backtrace_symbols_names_hot_and_cold_parts(build, flags):
    binary = build(SOURCE, "-O2", "-rdynamic", *flags.split())
    for seed in 1, 2, 3:
        support.tool("strip", copies.at_random(binary, "layout", seed))
        said = serve("./copy", "trace")
        assert re.findall(r"\((\w*)\+", said) == ["trace", "handle", "main"]


def test_unwind_tables_are_not_executable(build):
    copy = copies.at_random(build(SOURCE, "-O2"), "layout")
    text = support.tool("readelf", "-lW", copy)
    rights = re.findall(r"^  [A-Z_]+ +0x.* ([R ][W ][E ]) 0x", text, re.M)
    held = re.findall(r"^   \d\d +(.*)", text, re.M)
    assert {mode for mode, names in zip(rights, held) if ".eh_frame" in names.split()} == {"R  "}
    assert "old.handle" in oracles.symbols(copy)


def test_a_library_exports_each_name_once(build):
    library = build(SOURCE, "-O2", "-shared", "-fPIC")
    copy = copies.at_random(library, "layout")
    assert ".dynsym.uopscope" in support.tool("readelf", "-SW", copy)
    assert len({support.tool("nm", "-Dj", each) for each in (library, copy)}) == 1


def test_counts_of_two_builds_are_added(service, build, tmp_path):
    serve("./counting")
    shutil.copy(build(SOURCE, "-O2", "-rdynamic", "-DRELEASE"), "service")
    before = set(files())
    support.uopscope("apply", "--counting", "--counts-dir", tmp_path / "counts", "-o", "counting",
                     "service")
    serve("./counting", "trace")
    for chosen, name in (set(files()) - before, "own"), (files(), "both"):
        support.uopscope("apply", *inputs(*chosen), "-o", name, "service")
    assert oracles.symbols("both")["main"][1] > oracles.symbols("own")["main"][1]


def test_a_copy_from_the_first_release_is_still_read():
    """It kept the original's line tables, so a breakpoint by line could spoil one of its jumps."""
    done = support.uopscope("verify", FIXTURES / "moved-1-original", FIXTURES / "moved-1", status=1)
    assert "a line's breakpoint" in done.stderr
    loop = support.result("lint", "--all", FIXTURES / "moved-1")["loops"]
    assert any(row["name"] == "handle" and row["file"].endswith("service.c") for row in loop)
