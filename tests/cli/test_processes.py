"""What is left of a command afterwards, and messages that name the true cause."""
import os
import pathlib
import re
import resource
import shlex
import shutil

import pytest

import recording
import support
from support import result, tool, uopscope, warning_codes

BRIEFLY = ("--budget", 0.1)


@pytest.fixture
def manners(build):
    recording.need_recording()
    return build("inputs/manners.c", "-O1")


def daemons():
    path = pathlib.Path("daemons")
    return path.read_text().split() if path.exists() else []


def living():
    return [pid for pid in daemons() if os.path.exists(f"/proc/{pid}")]


def test_daemons_end_with_their_runs(manners):
    report = result("compare", *BRIEFLY, f"{manners} daemon", f"{manners} daemon")
    assert len(daemons()) > 4 and not living() and "daemon-ended" in warning_codes(report)


def test_a_daemon_of_prepare_stays(manners):
    once = f"sh -c 'test -e daemons || {manners} daemon'"
    report = result("compare", *BRIEFLY, "--prepare", once, "true", "true")
    assert living() == daemons() != [] and "daemon-ended" not in warning_codes(report)
    os.kill(int(daemons()[0]), 9)


def test_a_killed_uopscope_leaves_no_process_and_the_next_clears_its_files(manners, monkeypatch):
    os.makedirs("tmp/uopscope-master")
    monkeypatch.setenv("TMPDIR", os.path.abspath("tmp"))
    with recording.started(support.UOPSCOPE, "try", "--", manners, "daemon", "stay"):
        recording.wait_until(daemons)
        uopscope("compare", *BRIEFLY, "true", "true")
        assert len(os.listdir("tmp")) == 2 and living()
    recording.wait_until(lambda: not living())
    uopscope("compare", *BRIEFLY, "true", "true")
    assert os.listdir("tmp") == ["uopscope-master"]


def on_terminal(*words, status):
    support.need("script")
    line = shlex.join(map(str, [support.UOPSCOPE, *words]))
    return support.run("script", "-qec", line, "log", status=status, input="").stdout


def test_the_terminal_stops_no_run(manners):
    command = f"{manners} terminal"
    on_terminal("compare", *BRIEFLY, command, command, status=0)
    assert "wants the terminal" in on_terminal("compare", "--prepare", command, "true", "true",
                                               status=2)


def test_the_debug_registers_are_left_to_a_tracer(manners):
    recording.need_breakpoints()
    if support.run(manners, "traced", status=None).returncode:
        pytest.skip("ptrace is refused here")
    report = result("run", "--branches", "breakpoint", "--", manners, "traced")
    assert "breakpoints-held" in warning_codes(report) and not recording.burst_lengths()


def test_calls_leave_conditional_branches_their_share(build):
    recording.need_breakpoints()
    recording.record_enough("--calls", "--branches", "breakpoint", "--branch-budget", 20, "--",
                            build("stubs/virtual.cc", "-O2", compiler="g++"), "virtual",
                            recording.ENDLESS, bursts=100)
    events = [sample.event for sample in recording.samples() if "breakpoint" in sample.event]
    assert 0.2 < events.count("breakpoint-conditional") / len(events) < 0.8


def test_an_attach_follows_an_exec(build):
    recording.need_recording()
    with recording.started("sh", "-c", 'read line; exec "$0" 0.05', build("hot.c", "-O2")) as shell:
        with recording.started(support.UOPSCOPE, "record", "-p", shell.pid) as recorder:
            recording.wait_for_sampling(recorder)
            shell.communicate("\n")
            assert recorder.wait(60) == 0
    assert recording.notes()["target"] == f"process {shell.pid} (hot, formerly sh)"


@pytest.mark.parametrize("command", [("run", "--"), ("run", "--", "env"), ("try", *BRIEFLY, "--")])
def test_a_privileged_program_is_named_as_the_cause(build, command):
    recording.need_recording()
    shutil.copy(build("hot.c", "-O2"), "special")
    if os.geteuid() == 0:
        if os.statvfs(".").f_flag & os.ST_NOSUID:
            pytest.skip("this file system ignores set-user-ID")
        os.chown("special", 65534, -1)
    os.chmod("special", 0o4755 if os.geteuid() == 0 else 0o111)
    codes = warning_codes(result(*command, "./special", 0.004))
    assert "privileged-program" in codes and not codes & {"no-samples", "mostly-start-up"}


def test_a_lack_of_memory_is_called_that():
    if "libasan" in tool("ldd", support.UOPSCOPE):
        pytest.skip("the sanitizer cannot start under a limit on memory")
    shutil.copy(support.UOPSCOPE, "large")
    failures = set()
    for megabytes in range(8, 80, 4):
        started, done = (
            uopscope(*words, status=None, preexec_fn=lambda: resource.setrlimit(
                resource.RLIMIT_AS, (megabytes << 20,) * 2))
            for words in (["--version"], ["lint", "--cpu", "zen3", "--top", 1, "large"]))
        if done.returncode == 0:
            break
        if started.returncode in (0, 2):  # or else the loader or GLib failed before main
            assert done.returncode == 2 and "ulimit -v" in done.stderr, megabytes
            failures.add(megabytes)
    assert failures


@pytest.mark.parametrize("words", [
    ("try", *BRIEFLY, "--", "true"),
    ("diff", "absent.data", "absent.data"),
    ("report", "-i", support.ROOT / "tests" / "fixtures" / "counted-1.data"),
])
def test_advice_names_only_options_that_the_command_has(words):
    recording.need_recording()
    done = uopscope(*words, status=None)
    advice = re.sub(r"'uopscope[^']*'", "", " ".join((done.stdout + done.stderr).split()))
    usage = uopscope(words[0], "--help").stdout.replace(",", " ").replace("=", " ").split()
    assert advice and set(re.findall(r" (--?[A-Za-z][a-z-]*)", advice)) <= {*usage, "-static"}
