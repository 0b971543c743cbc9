"""Running uopscope, and the tools that its answers are checked against."""
import json
import os
import pathlib
import shutil
import subprocess

import pytest

ROOT = pathlib.Path(__file__).resolve().parents[2]
WORKLOADS = ROOT / "tests" / "workloads"
UOPSCOPE = os.environ.get("UOPSCOPE", str(ROOT / "build" / "uopscope"))


def run(*words, status=0, **options):
    """Runs a command and checks its exit status, unless that is given as None."""
    options = {"capture_output": True, "text": True, "errors": "replace", "timeout": 120, **options}
    done = subprocess.run([w if isinstance(w, bytes) else str(w) for w in words], **options)
    assert status is None or done.returncode == status, (done.returncode, done.stderr)
    return done


def uopscope(*words, **options):
    return run(UOPSCOPE, *words, **options)


def result(command, *words, **options):
    """The JSON result of a subcommand."""
    uopscope(command, "--format", "json", "--report", "result.json", *words, **options)
    return json.loads(pathlib.Path("result.json").read_text())


def need(program):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")


def tool(program, *words, **options):
    """The output of another program. The test skips if it is missing."""
    need(program)
    return run(program, *words, **options).stdout


def warning_codes(document):
    return {warning["code"] for warning in document["warnings"]}


def outside_directory(variable):
    """A folder of data that is not part of the project, named by `make test VARIABLE=DIR`."""
    if not os.environ.get(variable):
        pytest.skip(f"needs data from outside the project: make test {variable}=DIR")
    return pathlib.Path(os.environ[variable])
