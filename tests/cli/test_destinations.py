"""No output costs the user a file."""
import json
import os
import pathlib
import re
import resource
import shlex
import shutil
import signal
import stat
import subprocess

import pytest

import perfdata
import placing
import recording
import support
from support import uopscope

FIXTURES = support.ROOT / "tests" / "fixtures"
LINT = ("lint", "--cpu", "skylake", "--format", "json", "program")
APPLY = ("apply", "-i", "counted.data", "--cpu", "zen3", "program", "-o")


@pytest.fixture(autouse=True)
def files():
    shutil.copy(FIXTURES / "counted-1", "program")
    shutil.copy(FIXTURES / "counted-1.data", "counted.data")
    shutil.copy(FIXTURES / "format-1.trial", "old.trial")
    pathlib.Path("script").write_text("#!/bin/sh\ntouch ran\n")
    os.chmod("script", 0o755)
    os.symlink("script", "soft")
    os.link("script", "hard")


def contents():
    return {path: path.read_bytes() for path in pathlib.Path().iterdir() if path.is_file()}


@pytest.mark.parametrize("line", [
    "try --trial program -- ./program",
    "try --save ./program -- ./program",
    "try -i counted.data --trial counted.data -- ./script",
    "try --save counted.data -- ./script",
    "try --trial soft -- ./script",
    "try --report hard -- sh script",
    "try --trial old.trial --check-file old.trial -- ./script",
    "try --save same --trial ./same -- ./script",
    "try --prepare ./script --report script -- true",
    "record -o program -- ./program",
    "record -o program -- ./script",
    "record -o soft -- ./script",
    "run --report old.trial -- ./script --input=old.trial",
    "run -o same --report ./same -- ./script",
    "compare --report script ./script true",
    "scale --sizes 1,2 --report hard -- ./script {n}",
    "fix --trial old.trial --report old.trial",
    "lint --expect-layout old.trial --report old.trial program",
    "diff --report counted.data counted.data counted.data",
    "export --to pprof -i counted.data -o program",
    "apply -i counted.data -o counted.data program",
    "apply --trial old.trial -o old.trial program",
])
def test_inputs_are_refused_before_any_work(line):
    before = contents()
    done = uopscope(*line.split(), status=125 if line.startswith(("record", "run")) else 2)
    assert any(f"would {verb}" in done.stderr for verb in ("overwrite", "replace", "both write"))
    assert contents() == before


@pytest.mark.parametrize("line", [
    "fix --trial trial.json --report a.c",
    "fix --trial trial.json --source-dir moved --report moved/a.c",
    "annotate --binary a.so --cpu skylake hot --report a.c",
    "annotate --binary a.so --cpu skylake hot --report alias",
    "report -i made-up.data --format html --report a.c",
    "report -i made-up.data --report a.c",
    "export --to pprof -i made-up.data -o a.c",
])
def test_source_is_an_input(line):
    text = "int hot(int n) { return 3 * n; }\n"
    os.mkdir("moved")
    sources = [pathlib.Path("a.c"), pathlib.Path("moved/a.c")]
    for source in sources:
        source.write_text(text)
    os.symlink("a.c", "alias")
    support.tool("gcc", "-g", "-shared", "-o", "a.so", "a.c")
    placing.write_trials(placing.one_for_each_line(placing.winners("a.so", 16)))
    made_up = perfdata.Recording(pathlib.Path("a.so").resolve())
    made_up.sample(made_up.cycles(), placing.entries("a.so")["hot"], count=100)
    made_up.write()
    assert "would overwrite" in uopscope(*line.split(), status=2).stderr
    assert [source.read_text() for source in sources] == [text, text]


def test_the_file_on_standard_input_is_an_input():
    with open("old.trial") as file:
        done = uopscope("compare", "--report", "old.trial", "cat", "cat", stdin=file, status=2)
    assert "would overwrite" in done.stderr


def test_a_library_that_only_was_mapped_is_spared(build):
    recording.need_recording()
    shutil.copy(build("inputs/spin.c", "-O1", "-shared", "-fPIC", "-DSPIN=first"), "libidle.so")
    before = contents()[pathlib.Path("libidle.so")]
    done = uopscope("try", "--budget", 1, "--save", "libidle.so", "--", "env",
                    "LD_PRELOAD=libidle.so ", "LD_LIBRARY_PATH=.", "true", status=2)
    assert "would overwrite" in done.stderr and contents()[pathlib.Path("libidle.so")] == before


@pytest.mark.parametrize("words", [APPLY, ("try", "--save"), ("record", "-o")])
def test_only_regular_files_are_replaced(words):
    os.mkfifo("pipe")
    command = () if words is APPLY else ("--", "./script")
    done = uopscope(*words, "pipe", *command, status=None)
    assert done.returncode and "not a regular file" in done.stderr
    assert stat.S_ISFIFO(os.lstat("pipe").st_mode) and not os.path.exists("ran")


def test_an_earlier_recording_is_not_kept_at_the_cost_of_another_file():
    shutil.copy("program", "counted.data.old")
    before = contents()
    assert "earlier" in uopscope("record", "-o", "counted.data", "./script", status=125).stderr
    assert contents() == before


def test_a_result_goes_through_pipes_links_and_descriptors():
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        uopscope(*LINT, "--report", "pipe")
        expected = json.load(pipe)
    os.symlink("target", "link")
    uopscope(*LINT, "--report", "link")
    assert os.path.islink("link") and json.loads(pathlib.Path("target").read_text()) == expected
    with open("log", "w") as log:
        print("earlier", file=log, flush=True)
        uopscope(*LINT, "--report", f"/proc/self/fd/{log.fileno()}", pass_fds=[log.fileno()])
    first, rest = pathlib.Path("log").read_text().split("\n", 1)
    assert first == "earlier" and json.loads(rest) == expected


def test_a_full_device_is_an_error_and_stays_a_device():
    try:
        os.mknod("full", stat.S_IFCHR | 0o600, os.makedev(1, 7))
        open("full").close()
    except PermissionError:
        pytest.skip("device nodes cannot be made here")
    assert "No space" in uopscope(*LINT, "--report", "full", status=2).stderr
    assert "not a regular file" in uopscope(*APPLY, "full", status=2).stderr
    assert stat.S_ISCHR(os.lstat("full").st_mode)


def limit_files(size=20):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


ECHO = "--budget 1 --metric [0-9]+"
WRITERS = [
    "record -o old.data true",
    "run -o old.data --report old.txt true",
    "report -i counted.data --binary-dir . --report old.txt",
    "annotate -i counted.data --binary-dir . --report old.txt heavy",
    "lint --report old.txt program",
    "try -i counted.data --binary-dir . --trial old.trial --save old.bin -- ./program",
    "apply -i counted.data --cpu zen3 -o old.bin program",
    "apply --counting -o old.bin program",
    "fix --trial old.trial --report old.txt",
    f"compare {ECHO} --report old.txt 'echo 1' 'echo 2'",
    "diff --binary-dir . --report old.txt counted.data counted.data",
    f"scale {ECHO} --sizes 1,10 --report old.txt -- echo {{n}}",
    "export -i counted.data --binary-dir . --to pprof -o old.txt",
    "calibrate --budget 0.01 --report old.txt",
    "doctor --report old.txt",
]


def test_every_command_that_writes_is_tried_at_the_limit():
    commands = re.findall(r"^  (\w+)  +[A-Z]", uopscope("--help").stdout, re.M)
    assert set(commands) - {line.split()[0] for line in WRITERS} == {"verify"}


@pytest.mark.parametrize("line", WRITERS)
def test_a_limit_on_file_size_is_an_error_and_leaves_the_earlier_file(line):
    records = line.startswith(("record", "run"))
    if records:
        recording.need_recording()
    shutil.copy("counted.data", "old.data")
    shutil.copy("program", "old.bin")
    pathlib.Path("old.txt").write_text("earlier")
    before = contents()
    done = uopscope(*shlex.split(line), preexec_fn=limit_files(),
                    status=125 if records else 2)
    if "the earlier trial is now old.trial.old" in done.stderr:
        os.rename("old.trial.old", "old.trial")
    assert "File too large" in done.stderr and contents() == before


def test_a_limit_on_file_size_spares_a_file_that_can_only_be_refilled():
    support.need("unshare")
    if support.run("unshare", "-rm", "true", status=None).returncode:
        pytest.skip("mount namespaces are refused here")
    before = contents()
    done = support.run("unshare", "-rm", "sh", "-c",
                       'mount --bind old.trial old.trial && ulimit -f 1 && exec "$0" "$@"',
                       support.UOPSCOPE, *LINT, "--report", "old.trial", status=2)
    assert "File too large" in done.stderr and contents() == before


def test_a_limit_on_file_size_is_an_error_for_standard_output():
    with open("out", "w") as out:
        done = subprocess.run([support.UOPSCOPE, *LINT], stdout=out, stderr=subprocess.PIPE,
                              text=True, preexec_fn=limit_files())
    assert done.returncode == 2 and "cannot write to standard output" in done.stderr


@pytest.mark.parametrize("disposition", [signal.SIG_DFL, signal.SIG_IGN])
@pytest.mark.parametrize("line", ["record", "record --count", "scale --budget 0.1 --sizes 1,10"])
def test_the_command_inherits_the_users_disposition_of_sigxfsz(line, disposition):
    recording.need_recording()
    uopscope(*line.split(), "--", "sh", "-c", "grep SigIgn /proc/$$/status >> masks # {n}",
             preexec_fn=lambda: signal.signal(signal.SIGXFSZ, disposition), status=None)
    masks = pathlib.Path("masks").read_text().split()[1::2]
    assert {int(mask, 16) >> (signal.SIGXFSZ - 1) & 1 for mask in masks} == {
        disposition == signal.SIG_IGN}


def test_permissions_are_those_of_the_original():
    os.chmod("program", 0o770)
    os.chmod("old.trial", 0o600)
    uopscope(*APPLY, "copy")
    uopscope(*LINT, "--report", "old.trial")
    assert [stat.S_IMODE(os.stat(name).st_mode) for name in ("copy", "old.trial")] == [0o770, 0o600]
