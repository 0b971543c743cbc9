"""Helpers for the tests of stubs and dispatch sites."""
import os

import pytest

import recording
import support


def objective_c(build, source, *flags):
    if not os.path.isabs(support.tool("gcc", "-print-prog-name=cc1obj")):
        pytest.skip("gobjc is not installed")
    return build(source, "-std=gnu11", "-O2", *flags, "-lobjc")


def capability(doctor):
    return next(each for each in doctor["capabilities"] if each["name"] == "calls")


def need_bpf():
    recording.need_breakpoints()
    calls = capability(recording.this_machine())
    # Only a lack of privilege is an excuse; a program that the kernel rejects must fail the tests.
    kernel = tuple(int(part) for part in os.uname().release.split("-")[0].split(".")[:2])
    if not calls["available"] and (kernel < (5, 15) or "Linux" not in calls["detail"]):
        pytest.skip(f"--calls {calls['detail']}")
