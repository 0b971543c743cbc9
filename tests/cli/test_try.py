"""`try`, on a workload whose reported cost follows from its address, so nothing here is timed."""
import json
import os
import pathlib
import shutil
import signal
import subprocess

import pytest

import oracles
import perfdata
import recording
import support

METRIC = ("--metric", r"cost: ([\d,.]+)")


@pytest.fixture
def aligned(build):
    recording.need_recording()
    shutil.copy(build("moving/aligned.c", "-O2"), "aligned")
    return "./aligned"


def need_namespaces():
    if support.run("unshare", "-rm", "true", status=None).returncode:
        pytest.skip("mount namespaces are refused here")


def first_look(*words, **options):
    """The result with next to no time for more than a first run of each function's copy."""
    return support.result("try", "--budget", "0.1", *words, **options)


def whole_search(*words):
    """Where the figures have no noise, the search runs out of layouts long before this budget."""
    return support.result("try", "--budget", "3000", *words, stdin=subprocess.DEVNULL)


def by_offset(result):
    return {row["plan"]["offset"]: row for row in result["trials"]}


def layout_of(result, module):
    """The loader or libc gets a row too, when a few samples happen to land there."""
    (layout,) = [row for row in result["trials"]
                 if row["kind"] == "layout" and os.path.basename(row["module"]) == module]
    return layout


def test_the_known_winner_is_found_confirmed_and_saved(aligned):
    original = pathlib.Path(aligned).read_bytes()
    os.chmod(aligned, 0o750)
    result = whole_search(*METRIC, "--save", "best", "--", aligned, "cost")
    assert os.stat("best").st_mode & 0o777 == 0o750
    winner = result["trials"][0]
    assert (winner["symbol"], winner["verdict"], winner["plan"]["offset"]) == ("hot", "faster", 32)
    assert winner["speedup"] == winner["low"] == 2
    assert winner["confirmed"] and winner["reproducible"]
    (cure,) = [cure for cure in result["cures"] if cure["id"] == winner["cure"]]
    assert cure["gain"] == {"low": 2, "high": 2, "basis": "timed"}
    assert winner["moved_share"] >= 0.9 and result["timing"]["pairing"] == "alternate"
    assert by_offset(result)[16]["verdict"] == "no-difference"
    assert support.run("./best", "cost").stdout == "cost: 1,000.0 ns\n"
    assert pathlib.Path(aligned).read_bytes() == original


def lay_out(*options):
    """The cost is a third in any copy, and half of that with the entry at 32."""
    support.uopscope("record", "--count", "-o", "train.data", "--", "./aligned")
    return whole_search("-i", "train.data", *METRIC, *options, "--", "./aligned", "layout")


def without_provenance(copy):
    support.tool("objcopy", "--remove-section", ".comment.uopscope", copy, "plain")
    return pathlib.Path("plain").read_bytes()


def test_a_layout_and_an_offset_are_kept_together_and_applied_again(aligned):
    result = lay_out("--save-dir", "out", "--trial", "kept.trial")
    kept = {row["kind"]: row for row in result["trials"] if row["kept"]}
    assert (kept["layout"]["speedup"], kept["offset"]["speedup"]) == pytest.approx((3, 6))
    assert result["kept"]["low"] == pytest.approx(6) and result["trial_format"] == 2
    assert support.run("out/aligned", "layout").stdout == "cost: 500 ns\n"
    support.uopscope("apply", "--trial", "kept.trial", "-o", "again", aligned)
    assert without_provenance("again") == without_provenance("out/aligned")
    (change,) = [row for row in support.result("fix", "--trial", "kept.trial")["changes"]
                 if row["commands"]]
    for way in ("uopscope apply", "--to order", "--to bolt", "-fprofile-use"):
        assert way in "\n".join(change["commands"])


def test_a_layout_that_is_slower_is_not_saved(aligned):
    result = lay_out("--higher-is-better", "--save", "best")
    layout = layout_of(result, "aligned")
    assert (layout["verdict"], layout["kept"], result["kept"]) == ("slower", False, None)
    assert not os.path.exists("best")


def test_a_recording_of_another_program_wins_nothing(aligned):
    shutil.copy(aligned, "other")
    support.uopscope("record", "--count", "-o", "train.data", "--", "./other")
    result = support.result("try", "--budget", 1, "-i", "train.data", "--", "sh", "-c",
                            "i=0; while [ $i -lt 60000 ]; do i=$((i + 1)); done")
    layout = layout_of(result, "other")
    assert layout["verdict"] == "not-tried" and "never ran it" in layout["reason"]


@pytest.mark.parametrize("options, mode, warns", [((), "file", True), ((), "cost", False),
                                                  (("--check-file", "out.txt"), "file", False)])
def test_try_says_when_it_had_no_output_to_check(aligned, options, mode, warns):
    result = first_look(*METRIC * (mode == "cost"), *options, "--", aligned, mode)
    assert ("output-unchecked" in support.warning_codes(result)) == warns


def test_a_trial_file_of_format_2_still_opens():
    """Never regenerate this file: it stands for those that users have committed."""
    fixtures = support.ROOT / "tests/fixtures"
    said = support.uopscope("apply", "--trial", fixtures / "format-2.trial", "-o", "copy",
                            fixtures / "format-2").stderr
    assert oracles.symbols("copy")["run"] != oracles.symbols(fixtures / "format-2")["run"]
    # This program subtracts the address of `hot` from a return address in it.
    assert "with 10 functions reordered" in said and "hot: the instruction at 0x124c" in said
    assert support.run("./copy", "print").stdout == "0\n"
    changes = support.result("fix", "--trial", fixtures / "format-2.trial")["changes"]
    assert any(change["commands"] for change in changes)


def test_nothing_is_saved_when_nothing_is_faster(aligned):
    result = first_look(*METRIC, "--higher-is-better", "--save", "best", "--", aligned, "cost")
    assert not os.path.exists("best") and result["saved"] is None


def test_the_plan_is_the_same_cure_in_report_fix_and_try(build):
    recording.need_recording()
    binary = build("shapes.s")
    made = perfdata.Recording(binary)
    made.sample(made.cycles(), oracles.symbols(binary)["straddling"][0] + 56, count=200)
    inputs = ("-i", made.write(), "--cpu", "zen4")
    (plan,) = [row["cure"] for row in support.result("report", *inputs)["padding"]]
    assert [change["cure"] for change in support.result("fix", *inputs)["changes"]] == [plan]
    result = first_look(*inputs, "--", binary)
    named = {row["kind"]: (row["cure"], row["alternative_to"]) for row in result["trials"]}
    assert named["plan"] == (plan, None)
    assert plan in [cure["id"] for cure in result["cures"]]


@pytest.mark.parametrize("mode, options, words", [
    ("print", (), "standard output differs"),
    ("status", (), "exited with status 1"),
    ("file", ("--check-file", "out.txt"), "--check-file content differs"),
    ("hang", ("--timeout", "1"), "timeout"),
])
def test_a_copy_that_behaves_differently_is_not_tried(aligned, mode, options, words):
    row = first_look(*options, "--", aligned, mode)["trials"][0]
    assert (row["verdict"], row["speedup"]) == ("not-tried", None) and words in row["reason"]


def test_output_that_varies_is_said_and_not_compared(aligned):
    result = first_look("--", aligned, "pid")
    assert "output-varies" in support.warning_codes(result)
    assert result["trials"][0]["moved_share"] >= 0.9


@pytest.mark.parametrize("words, reason", [
    (["file"], "writes files"), (["socket"], "opens a socket"),
])
def test_runs_with_effects_are_never_concurrent(aligned, words, reason):
    timing = first_look("--", aligned, *words)["timing"]
    if "does not let uopscope see" in timing["pairing_reason"]:
        pytest.skip(timing["pairing_reason"])
    assert timing["pairing"] == "alternate" and reason in timing["pairing_reason"]


def test_concurrent_pairs_compare_cpu_time(aligned):
    result = first_look("--pairing", "concurrent", "--", aligned)
    assert result["timing"]["figure"] == "cpu-time"


def test_standard_input_is_replayed_and_hooks_surround_each_run(aligned):
    pathlib.Path("input").write_text("x")
    with open("input") as source:
        result = first_look("--prepare", "sh -c 'echo p >> log'", "--cleanup",
                            "sh -c 'echo c >> log'", "--", aligned, "input", stdin=source)
    assert "command-failed" not in support.warning_codes(result)
    assert pathlib.Path("log").read_text() == "p\nc\n" * result["timing"]["runs"]


@pytest.mark.parametrize("tags", ["--enable-new-dtags", "--disable-new-dtags"])
def test_a_library_found_by_origin_under_a_script(build, tags):
    recording.need_recording()
    need_namespaces()
    os.mkdir("lib")
    library = build("moving/aligned.c", "-O2", "-fPIC", "-shared", "-DLIBRARY")
    shutil.copy(library, "lib/libaligned.so")
    support.tool("gcc", "-o", "program", support.WORKLOADS / "moving/runs_library.c", "-Llib",
                 "-laligned", f"-Wl,-rpath,$ORIGIN/lib,{tags}")
    result = first_look(*METRIC, "--", "sh", "-c", "./program cost; ./program")
    trial = result["trials"][0]
    assert trial["module"].endswith("libaligned.so") and trial["moved_share"] >= 0.9
    assert "output-varies" not in support.warning_codes(result)


@pytest.mark.parametrize("function", ["switcher", "threaded", "by_differences"])
@pytest.mark.parametrize("flags", [(), ("-no-pie", "-fno-pie")], ids=" ".join)
def test_indirect_jumps_stay_in_the_copy(build, function, flags):
    recording.need_recording()
    binary = build("moving/awkward.cc", "-O2", *flags, compiler="g++")
    trial = first_look(*METRIC, "--symbol", function, "--", "sh", "-c", 'echo cost: 1; "$@"', "sh",
                       binary, "20000000")["trials"][0]
    # A sum of a label and an offset is the old label, which leads back to the old code.
    escapes = function == "by_differences"
    assert (trial["moved_share"] < 0.9) == escapes
    assert ("spent in the copy" in (trial["reason"] or "")) == escapes


def test_a_caller_of_the_plt_gets_a_bypass(build):
    recording.need_recording()
    library = build("stubs/library.c", "-O2", "-fPIC", "-shared")
    binary = build("stubs/caller.c", "-O2", library)
    result = first_look(*METRIC, "--symbol", "looping", "--", "sh", "-c", 'echo cost: 1; "$@"',
                        "sh", binary, "looping")
    (bypass,) = [row for row in result["trials"] if row["kind"] == "plt-bypass"]
    assert bypass["plan"]["bypass_plt"] and bypass["cure"] in [c["id"] for c in result["cures"]]


def test_a_binary_that_cannot_be_moved_safely_says_why(aligned):
    os.chmod(aligned, 0o4700)
    (row, *_) = first_look("--", aligned)["trials"]
    assert row["verdict"] == "not-tried" and "set-user-ID" in row["reason"]


def test_a_recording_can_name_the_hot_code(aligned):
    support.uopscope("record", "-F", "4000", "--", aligned)
    row = first_look("-i", "uopscope.data", "--", aligned)["trials"][0]
    assert row["address"] == hex(oracles.symbols(aligned)["hot"][0])


def test_ctrl_c_reports_and_leaves_nothing_behind(aligned):
    os.mkdir("scratch")
    with recording.started(support.UOPSCOPE, "try", "--budget", "600", "--format", "json", "--",
                           "sh", "-c", "./aligned; sleep 0.5",
                           env={**os.environ, "TMPDIR": "scratch"}) as process:
        recording.wait_until(lambda: list(pathlib.Path("scratch").glob("*/*/aligned")))
        process.send_signal(signal.SIGINT)
        output = process.communicate(timeout=60)[0]
    assert "interrupted" in support.warning_codes(json.loads(output))
    assert not os.listdir("scratch")


@pytest.mark.parametrize("words, message", [
    ([], "name a command"),
    (["--", "./absent"], "absent"),
    (["--budget", "soon", "--", "true"], "--budget needs a number"),
    (["--metric", "(", "--", "true"], "--metric"),
    (["--metric", "never", "--", "true"], "finds no positive number"),
    (["--higher-is-better", "--", "true"], "needs --metric"),
    (["--pairing", "concurrent", "--prepare", "true", "--", "true"], "cannot be used"),
    (["--prepare", "false", "--", "true"], "--prepare: false exited with status 1"),
    (["--prepare", "a | b", "--", "true"], "no shell"),
    (["--check-file", "absent", "--", "true"], "--check-file"),
    (["--save", "absent/x", "--", "true"], "--save"),
    (["--save", "aligned", "--", "./aligned"], "would overwrite"),
    (["--timeout", "0.1", "--", "sleep", "10"], "raise --timeout"),
])
def test_bad_input(aligned, words, message):
    assert message in support.uopscope("try", *words, status=2).stderr
