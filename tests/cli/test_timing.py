"""Commands that are awkward to time, servers and rebuilds. No test here rests on a speed."""
import json
import os
import pathlib
import re
import shutil
import signal
import subprocess

import pytest

import perfdata
import recording
import standin
import support

COST = ("--metric", r"cost (\d+)")


@pytest.fixture
def habits(build):
    return build("timing/habits.c", "-O2")


@pytest.fixture
def server(build):
    return build("timing/server.c", "-O2")


def result(command, *words, budget=0.1, **options):
    return support.result(command, "--budget", budget, *words, stdin=subprocess.DEVNULL, **options)


def need_namespaces():
    if support.run("unshare", "-rm", "true", status=None).returncode:
        pytest.skip("mount namespaces are refused here")


def need_watching(habits):
    reason = result("compare", f"{habits} x", f"{habits} x")["timing"]["pairing_reason"]
    if "does not let uopscope see" in reason:
        pytest.skip(reason)


def test_a_command_that_runs_for_a_fixed_time_gets_no_verdict(habits):
    recording.need_recording()
    need_watching(habits)
    sides = (f"{habits} fixed",) * 2
    found = result("compare", *sides)
    assert (found["verdict"], found["speedup"]) == ("inconclusive", None)
    assert "fixed-duration" in support.warning_codes(found)
    assert "cannot judge" in support.uopscope("compare", "--check", *sides, status=2).stderr
    tried = result("try", "--", habits, "fixed")
    assert not tried["trials"] and "fixed time" in tried["summary"]


def test_each_pair_of_compare_has_fresh_files(habits):
    need_namespaces()
    found = result("compare", f"{habits} identity", f"{habits} identity")
    files = pathlib.Path("files").read_text().split()[-2 * found["pairs"]:]
    assert len(set(files)) == len(files) >= 6 and "same-files" not in support.warning_codes(found)


def test_files_that_a_hook_may_change_are_not_copied(habits):
    found = result("compare", "--prepare", "true", f"{habits} identity", f"{habits} identity")
    assert len(set(pathlib.Path("files").read_text().split())) == 1
    assert "same-files" in support.warning_codes(found)


def test_compare_says_when_it_could_not_write_its_copies(habits):
    need_namespaces()
    done = support.run("prlimit", "--fsize=4096", support.UOPSCOPE, "compare", "--budget", "0.1",
                       "--format", "json", *[f"{habits} work 1"] * 2, stdin=subprocess.DEVNULL)
    messages = [each["message"] for each in json.loads(done.stdout)["warnings"]
                if each["code"] == "same-files"]
    assert messages and all("File too large" in each for each in messages)


def test_a_program_keeps_the_name_of_the_link_that_ran_it(build):
    recording.need_recording()
    need_namespaces()
    shutil.copy(build("moving/aligned.c", "-O2"), "real-file")
    os.symlink("real-file", "typed")
    support.uopscope("record", "--count", "-F", "10000", "-o", "train.data", "--", "./typed")
    cost = ("--budget", "3", "--metric", r"([\d,.]+) ns")
    tried = support.uopscope("try", "-i", "train.data", *cost, "--", "./typed", "layout").stdout
    assert re.search(r"^typed, [\d.]+% of", tried, re.M) and "real-file" not in tried
    compared = support.uopscope("compare", "--layouts", *cost, "./typed cost", "./typed cost")
    if "do not fit the budget" in " ".join(compared.stdout.split()):
        pytest.skip("the machine is too busy")
    assert "function of typed" in compared.stdout and "real-file" not in compared.stdout


def test_a_flaky_command_is_not_blamed_on_the_copy(habits):
    recording.need_recording()
    found = result("try", *COST, "--", habits, "flaky", budget=3000)
    assert "command-flaky" in support.warning_codes(found)
    assert {row["verdict"] for row in found["trials"]} == {"no-difference"}


def test_a_command_that_takes_a_lock_runs_in_turns(habits):
    need_watching(habits)
    found = result("compare", f"{habits} lock", f"{habits} lock")
    assert found["timing"]["pairing_reason"] == "the command takes a lock"


def test_a_timed_wait_on_a_futex_is_seen(habits):
    need_watching(habits)
    waking = f"{habits} futex wake"
    assert result("compare", waking, waking)["timing"]["pairing"] == "concurrent"
    found = result("compare", waking, f"{habits} futex")
    assert found["timing"]["pairing_reason"] == "the command sleeps or waits"


def test_precision_runs_until_the_interval_is_that_narrow(habits):
    sides = (f"{habits} noisy",) * 2
    found = result("compare", "--precision", 0.5, *COST, *sides, budget=3000)
    assert found["high"] / found["speedup"] <= 1.005 and 10 <= found["pairs"] < 200
    found = result("compare", "--precision", 0.01, *COST, *sides)
    assert "precision-not-reached" in support.warning_codes(found)


def test_an_overrun_is_announced():
    said = support.uopscope("compare", "--budget", 0.1, "sleep 0.05", "sleep 0.05").stderr
    assert "will hardly decide" in said and "longer than the budget" in said


def test_a_stale_trial_file_is_set_aside(habits):
    recording.need_recording()
    shutil.copy(support.ROOT / "tests/fixtures/format-1.trial", "uopscope.trial")
    old = pathlib.Path("uopscope.trial").read_text()
    result("try", "--", habits, "x")
    assert not json.loads(pathlib.Path("uopscope.trial").read_text())["kept"]
    assert pathlib.Path("uopscope.trial.old").read_text() == old
    support.uopscope("try", "--", "./absent", status=2)
    assert not os.path.exists("uopscope.trial")


@pytest.mark.parametrize("has_check", [True, False])
def test_a_servers_cpu_time_is_that_under_load_alone(server, has_check):
    found = result("compare", "--server", f"{server} serve 10 {40 * has_check}",
                   "--server", f"{server} serve 30", *("--ready", f"{server} ping") * has_check,
                   f"{server} ask")
    assert found["timing"]["figure"] == "server-cpu-time"
    assert [side["median"] for side in found["sides"]] == pytest.approx([0.01, 0.03], abs=0.005)
    assert support.run(server, "ping", status=None).returncode, "a server was left running"


def compare_forking(server, how, load, **options):
    return result("compare", *("--server", f"{server} {how}") * 2, "--ready",
                  f"{server} ping", load, **options)


def test_workers_that_nobody_waits_for_are_counted(server):
    recording.need_recording()
    found = compare_forking(server, "fork 3", f"sh -c '{server} ask; {server} ask; {server} ask'")
    assert all(side["median"] >= 0.008 for side in found["sides"])
    assert "workers-not-counted" not in support.warning_codes(found)


def test_without_perf_events_such_workers_are_warned_of(server, standin_library):
    found = compare_forking(server, "fork 1", f"{server} ask",
                            env=standin.Machine(standin_library, "bare", paranoid=3).environment)
    assert "workers-not-counted" in support.warning_codes(found)


def test_a_server_that_is_driven_for_a_fixed_time_gets_no_verdict(server):
    recording.need_recording()
    found = compare_forking(server, "timed 100", f"sh -c '{server} ask; echo $$'")
    assert found["speedup"] is None and "fixed-duration" in support.warning_codes(found)


def test_ctrl_c_lets_the_server_clean_up():
    server = "sh -c 'trap \"rm up; exit\" TERM; touch up; while :; do sleep 0.05; done'"
    process = subprocess.Popen([support.UOPSCOPE, "compare", "--server", server, "--ready",
                                "test -e up", *["sh -c 'touch driven; sleep 60'"] * 2])
    recording.wait_until(lambda: os.path.exists("driven"))
    process.send_signal(signal.SIGINT)
    assert process.wait(30) == 2 and not os.path.exists("up")


def test_try_moves_the_servers_code_and_takes_the_loads_metric(server):
    recording.need_recording()
    found = result("try", *COST, "--save", "best", "--server", f"{server} serve 16", "--ready",
                   f"{server} ping", "--", server, "ask", budget=3000)
    winner = found["trials"][0]
    assert (winner["symbol"], winner["plan"]["offset"], winner["speedup"]) == ("hot", 32, 2)
    assert found["saved"] == "best"


@pytest.mark.parametrize("words, message", [
    (["--server", "true", "--ready", "false"], "must stay in the foreground"),
    (["--server", "sh -c 'echo no port; exit 4'"], "status 4 too soon: no port"),
    (["--server", "sleep 9", "--ready", "true"], "succeeds before the server is started"),
    (["--server", "sleep 9", "--ready", "./absent"], "absent"),
    (["--ready", "true"], "needs --server"),
    (["--server", "sleep 9", "--pairing", "concurrent"], "cannot be used"),
])
def test_a_server_that_cannot_be_driven_gets_a_message(words, message):
    done = support.uopscope("compare", *words, "sleep 1", "sleep 1", status=2)
    assert message in done.stderr and not done.stdout


def write_project():
    """The cost that it prints is halved once the library's own call skips the PLT."""
    pathlib.Path("own.c").write_text("""#include <stdio.h>
const unsigned char *seen;
int step(int n) { seen = __builtin_return_address(0); return n + 1; }
void run(void) { int n = 0; while (n < 40000000) n = step(n);
    const unsigned char *target = seen + *(const int *)(seen - 4);
    printf("cost %d\\n", *target == 0xff || *target == 0xf3 && target[5] == 0xff ? 2 : 1); }
""")
    pathlib.Path("main.c").write_text("void run(void); int main(void) { run(); }")
    pathlib.Path("Makefile").write_text(
        f"all:\n\tgcc -O2 -fPIC -shared -fcf-protection=none $(LDFLAGS) -o {os.getcwd()}/libown.so "
        "own.c\n\tgcc -o main main.c -L. -lown '-Wl,-rpath,$$ORIGIN'\n")
    support.tool("make")


def samples_in_stub(*callees):
    """On some CPUs hardly a real sample lands in a stub."""
    made = perfdata.Recording(pathlib.Path("libown.so").resolve())
    cycles, listing = made.cycles(), support.tool("objdump", "-d", "libown.so")
    for callee in ("step", *callees):
        made.sample(cycles, int(re.search(rf"(\w+) <{callee}@plt>:", listing)[1], 16), count=200)
    return made.write()


def snapshot():
    return {path: (path.stat().st_mtime_ns, path.read_bytes())
            for path in pathlib.Path().iterdir() if path.is_file() and path.name != "result.json"}


@pytest.mark.parametrize("command", ["make", "make LDFLAGS={flags}"])
def test_build_times_advised_flags_and_leaves_the_tree(command):
    recording.need_recording()
    need_namespaces()
    write_project()
    samples = samples_in_stub()
    before = snapshot()
    found = result("try", *COST, "-i", samples, "--build", command, "--", "./main", budget=4)
    (row,) = [row for row in found["trials"] if row["flags"] == "-Wl,-Bsymbolic-functions"]
    assert (row["kind"], row["speedup"], row["kept"]) == ("build", 2, False)
    assert snapshot() == before
    found["trials"] = [{**row, "verdict": "faster"}]
    pathlib.Path("trial").write_text(json.dumps(found))
    assert "-Bsymbolic-functions" in support.uopscope("fix", "--trial", "trial").stdout


def test_build_times_the_flags_that_won_together():
    """The cost that it prints falls by 2 for each flag."""
    recording.need_recording()
    need_namespaces()
    pathlib.Path("own.c").write_text("""#include <stdio.h>
int step(int n) { return n - 2 * FLAGS; }
void run(void) { printf("cost %d\\n", step(6)); }
""")
    pathlib.Path("main.c").write_text("void run(void); int main(void) { run(); }")
    pathlib.Path("Makefile").write_text(
        "all:\n\tgcc -O2 -U_FORTIFY_SOURCE -fPIC -shared -DFLAGS=$(words $(F)) -o libown.so own.c\n"
        "\tgcc -o main main.c -L. -lown '-Wl,-rpath,$$ORIGIN'\n")
    support.tool("make")
    found = result("try", *COST, "-i", samples_in_stub("printf"), "--build", "make F={flags}",
                   "--precision", 50, "--", "./main", budget=100)
    speedups = {row["flags"]: row["speedup"] for row in found["trials"] if row["flags"]}
    assert speedups == pytest.approx({"-Wl,-Bsymbolic-functions": 1.5, "-fno-plt": 1.5,
                                      "-Wl,-Bsymbolic-functions -fno-plt": 3})
    pathlib.Path("trial").write_text(json.dumps(found))
    patch = support.uopscope("fix", "--trial", "trial").stdout
    assert "build with -Wl,-Bsymbolic-functions -fno-plt" in patch


@pytest.mark.parametrize("target", ["../objects", "../objects/absent.o"])
def test_build_refuses_a_link_out_of_the_tree(monkeypatch, target):
    recording.need_recording()
    os.mkdir("objects")
    os.mkdir("tree")
    monkeypatch.chdir("tree")
    write_project()
    os.mkdir("deep")
    for name, harmless in {"inside": "deep", "tool": "/usr/bin", "nothing": "absent"}.items():
        os.symlink(harmless, name)
    os.symlink(f"../{target}", "deep/out")
    done = support.uopscope("try", "--budget", 0.1, "--build", "touch deep/out/new deep/out", "--",
                            "./main", status=2)
    assert "deep/out is a link out" in done.stderr and not os.listdir("../objects")


@pytest.mark.parametrize("flags", [(), ("-DTHREADED", "-fno-crossjumping")])
def test_build_tries_the_flags_for_a_merged_dispatch(build, flags):
    recording.need_recording()
    need_namespaces()
    shutil.copy(build("stubs/interpreter.c", "-O2", *flags), "program")
    found = result("try", "--metric", r"\d+", "--build", "true", "--", "sh", "-c",
                   "./program 0.03; echo 1000")
    tried = [row["flags"] for row in found["trials"]]
    assert ("-fno-gcse -fno-crossjumping" in tried) == (not flags)


def test_a_build_that_ignores_the_flags_or_fails_says_so():
    recording.need_recording()
    need_namespaces()
    write_project()
    samples = samples_in_stub()
    found = result("try", *COST, "-i", samples, "--build", "true", "--", "./main")
    assert {row["reason"][:25] for row in found["trials"] if row["flags"]} == {
        "the flags changed no code"}
    done = support.uopscope("try", "-i", samples, "--build", "make absent", "--", "./main",
                            status=2)
    assert "No rule to make target" in done.stderr
