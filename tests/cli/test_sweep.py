"""`--sweep`. Only `rigged` has a known gain, since its work and not its speed follows its place."""
import pathlib
import shutil

import pytest

import oracles
import perfdata
import recording
import support


@pytest.fixture
def shapes(build):
    recording.need_recording()
    return lambda *flags: build("sweep/shapes.c", "-O2", "-pthread", *flags)


def swept(*words, **options):
    return support.result("run", "--sweep", *words, **options)


def sweep_of(result, name):
    (row,) = [row for row in result["sweeps"] if row["symbol"].split(".")[0] == name]
    return row


def assert_is_swept(row):
    assert row["reason"] is None and row["slices"] > 250
    assert [each["offset"] for each in row["offsets"]] == list(range(64))
    assert all(each["command"]["low"] <= each["command"]["speedup"] for each in row["offsets"])
    assert row["offsets"][row["present_offset"]]["speedup"] == 1


@pytest.mark.parametrize("shape, function, flags", [
    ("lone", "lone", ()), ("nested", "nested", ()), ("leaf", "leaf", ()),
    ("recursive", "recursive", ()), ("interpreter", "interpreter", ()),
    ("interpreter", "interpreter", ("-fno-pie", "-no-pie")), ("threads", "nested", ()),
    ("threads", "nested", ("-static",)), ("children", "nested", ()),
    ("lone", "lone", ("-static", "-fcf-protection")), ("entered", "entered", ()),
    ("returning", "returning", ()),
])
def test_every_shape_is_swept_and_behaves(shapes, shape, function, flags):
    binary = shapes(*flags)
    said = support.uopscope("record", "--sweep", "--", binary, shape)
    assert said.stdout == support.run(binary, shape).stdout
    result = support.result("report")
    assert_is_swept(sweep_of(result, function))
    assert "output-varies" not in support.warning_codes(result)


def test_exceptions_pass_through_every_placement(build):
    recording.need_recording()
    pathlib.Path("throws.cc").write_text("""
        #include <cstdio>
        struct Guard { long &count; ~Guard() { count++; } };
        __attribute__((noinline)) void check(long i) { if (i % 64 == 0) throw i; }
        __attribute__((noinline)) long catcher(long i, long &count) {
            long sum = 0;
            try {
                Guard guard{count};
                for (volatile int k = 0; k < 2000; k++) sum += k;
                check(i);
            } catch (long thrown) { return thrown; }
            return sum;
        }
        int main() {
            long sum = 0, count = 0;
            for (long i = 0; i < 300000; i++) sum += catcher(i, count);
            printf("%ld %ld\\n", sum, count);
        }""")
    support.tool("g++", "-O2", "-o", "throws", "throws.cc")
    (row,) = [row for row in swept("--", "./throws")["sweeps"] if "catcher" in row["symbol"]][:1]
    assert_is_swept(row)


def test_a_gain_that_no_rule_foresaw_is_advised_stored_patched_and_applied(shapes):
    shutil.copy(shapes(), "shapes")
    result = swept("--", "./shapes", "rigged")
    row = sweep_of(result, "rigged")
    (cure,) = [cure for cure in result["cures"] if cure["id"] == row["cure"]]
    assert result["assessment"]["verdict"] == "cures" and cure["worth_trying"]
    assert (cure["offset"], cure["gain"]["basis"]) == (32, "timed") and cure["gain"]["low"] > 1.3
    assert support.result("report")["sweeps"] == result["sweeps"]
    assert cure["id"] in [change["cure"] for change in support.result("fix")["changes"]]
    said = support.uopscope("apply", "-i", "uopscope.data", "-o", "copy", "shapes").stderr
    assert "realigned" in said and "reordered" not in said
    assert oracles.symbols("copy")["rigged"][0] % 64 == 32
    text = support.uopscope("report").stdout
    assert "timed by a sweep" in text and "the current offset, 0." in text
    other = support.result("report", "--cpu", "skylake,zen4")
    assert "swept-on-other-cpu" in support.warning_codes(other)
    assert not any(cure["gain"]["basis"] == "timed" for cure in other["cures"])


def test_try_confirms_what_the_sweep_found_and_nothing_else(shapes):
    result = support.result("try", "--budget", "100", "--symbol", "rigged", "--", shapes(),
                            "rigged")
    (trial,) = result["trials"]
    assert (trial["plan"]["offset"], trial["verdict"]) == (32, "faster")
    assert sweep_of(result, "rigged")["cure"] == trial["cure"]


def test_a_loop_that_a_probe_would_change_is_named_and_not_swept(shapes):
    row = sweep_of(swept("--", shapes(), "uncounted"), "uncounted")
    assert "no counter" in row["reason"] and row["offsets"] == [] and row["share"] > 0.8


def test_the_command_runs_three_times_between_its_hooks(shapes):
    result = swept("--prepare", "sh -c 'rm -f done; echo p >> log'", "--cleanup",
                   "sh -c 'echo c >> log'", "--", shapes(), "once")
    assert pathlib.Path("log").read_text() == "p\nc\n" * 3
    assert_is_swept(sweep_of(result, "nested"))


def test_a_second_run_that_does_other_work_is_noticed(shapes):
    assert "other work" in sweep_of(swept("--", shapes(), "once"), "nested")["reason"]
    pathlib.Path("done").unlink()
    counted = support.result("run", "--count", "--", shapes(), "once")
    assert "counted-run-differs" in support.warning_codes(counted)
    assert not counted["counting"]["exact"]


@pytest.mark.parametrize("mode, words", [("print", "standard output differs"),
                                         ("status", "exited with status 1")])
def test_a_swept_run_that_behaves_differently_is_refused(build, mode, words):
    recording.need_recording()
    result = swept("-F", "4000", "--", build("moving/aligned.c", "-O2"), mode)
    assert words in sweep_of(result, "hot")["reason"]
    assert result["assessment"]["verdict"] != "clear"


def test_the_first_run_keeps_all_its_output_and_stops_when_its_reader_does():
    recording.need_recording()
    said = support.uopscope("record", "--sweep", "--", "sh", "-c", "echo a; echo b > /dev/stdout")
    assert said.stdout == "a\nb\n"
    said = support.run("sh", "-c", '"$0" record --sweep -- yes | head -1', support.UOPSCOPE)
    assert said.stdout == "y\n" and "not run again" in said.stderr


def test_a_library_with_an_interrupted_loop_can_be_unloaded(shapes):
    pathlib.Path("host.c").write_text("""
        #include <dlfcn.h>
        int main(int argc, char **argv) {
            void *library = dlopen(argv[1], RTLD_NOW);
            ((unsigned (*)(unsigned))dlsym(library, "lone"))(400000000);
            dlclose(library);
            for (volatile int i = 0; i < 3000000; i++) continue;
        }""")
    support.tool("gcc", "-O2", "-o", "host", "host.c")
    assert_is_swept(sweep_of(swept("--", "./host", shapes("-shared", "-fPIC")), "lone"))


def test_a_second_loop_that_was_not_timed_gets_no_bound(shapes):
    result = swept("--", shapes(), "twice")
    assert 0.5 < sweep_of(result, "twice")["timed_part"] < 0.8
    assert result["assessment"]["verdict"] != "clear"


def test_a_bypass_that_was_timed_is_not_advised_again_as_a_flag(build):
    recording.need_recording()
    library = build("stubs/library.c", "-O2", "-fPIC", "-shared")
    result = swept("--", build("stubs/caller.c", "-O2", library), "looping")
    assert result["stubs"] and not sweep_of(result, "looping")["reason"]
    assert not [cure for cure in result["cures"] if "many callers" in cure["how"]]


def test_a_server_is_swept_under_its_load(shapes):
    pathlib.Path("serve").write_text(f"""rm -f asked; mkfifo asked; touch ready
        while read -r shape < asked; do {shapes()} "$shape" > answer; done""")
    pathlib.Path("drive").write_text("""echo nested > asked
        until [ -s answer ]; do sleep 0.02; done; cat answer; rm answer ready""")
    result = swept("--server", "sh serve", "--ready", "test -e ready", "--", "sh", "drive")
    assert_is_swept(sweep_of(result, "nested"))
    assert result["recording"]["target"]["exit_status"] == 0


def test_the_next_step_keeps_a_servers_load(shapes):
    pathlib.Path("serve").write_text(f"touch up; {shapes()} nested; touch done; sleep 60")
    pathlib.Path("drive").write_text("until [ -e done ]; do sleep 0.02; done")
    support.uopscope("record", "--server", "sh serve", "--ready", "test -e up",
                     "--cleanup", "rm done up", "--", "sh", "drive")
    step = support.result("report", "--symbol", "nested")["assessment"]["next_step"]
    assert "--server 'sh serve' --ready 'test -e up' --cleanup 'rm done up' -- sh drive" in step


def test_a_plain_run_says_that_its_advice_is_not_timed(build):
    binary = build("shapes.s")
    made = perfdata.Recording(binary)
    made.sample(made.cycles(), oracles.symbols(binary)["straddling"][0] + 56, count=200)
    result = support.result("report", "-i", made.write(), "--cpu", "zen4")
    assert "not timed" in result["assessment"]["reason"] and result["sweeps"] == []
    assert "'uopscope run --sweep -- COMMAND'" in result["assessment"]["next_step"]


def test_a_sweep_with_too_few_samples_bounds_only_its_functions(shapes):
    result = swept("-F", "49", "--", shapes(), "nested")
    if result["recording"]["time_samples"] >= 100:
        pytest.skip("the machine was too slow for a short run")
    assert sweep_of(result, "nested")["bound"] >= 1
    assert "too few samples" in result["assessment"]["reason"]
    assert "gains more than" not in result["assessment"]["reason"]


def test_a_stored_sweep_still_opens():
    """Never regenerate these files: they stand for those that users have kept."""
    fixtures = support.ROOT / "tests/fixtures"
    result = support.result("report", "-i", fixtures / "swept-1.data", "--binary-dir", fixtures)
    row = sweep_of(result, "rigged")
    assert_is_swept(row)
    assert [cure["offset"] for cure in result["cures"] if cure["id"] == row["cure"]] == [32]


@pytest.mark.parametrize("words, message", [
    (("--sweep", "-p", "1"), "cannot attach"),
    (("--sweep", "--delay", "1", "--", "true"), "--delay"),
    (("--prepare", "true", "-p", "1"), "not with -p"),
    (("--prepare", "rm -f *.o", "--", "true"), "no shell runs it"),
])
def test_options_that_cannot_work_are_refused(words, message):
    assert message in support.uopscope("record", *words, status=None).stderr
