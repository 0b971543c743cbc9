"""calibrate, and what reports do with its result. No test here rests on what it measures."""
import json
import os
import pathlib

import pytest

import assembly
import recording
import standin
import support
from assembly import function
from test_schema import checked

RULES = ("dsb-overflow same-target-branches jcc-erratum loop-straddle split-fusion lcp-stall "
         "branch-density").split()
STRADDLING = function("1: add $1000,%rax; add $1000,%rdx; add $1000,%rsi; dec %ecx; jne 1b; ret",
                      56)


def stored_files():
    return list(pathlib.Path(os.environ["XDG_CACHE_HOME"]).glob("uopscope/calibration-*"))


def store(cycles=1.0, **changes):
    """As if calibrate had found this of the host."""
    cpu_id = support.result("doctor", status=None)["host"]["cpu_id"]
    path = pathlib.Path(os.environ["XDG_CACHE_HOME"], "uopscope",
                        f"calibration-{cpu_id.replace(',', '-')}.json")
    path.parent.mkdir(parents=True, exist_ok=True)
    calibration = {"cpu_id": cpu_id, "l1i_lines": 512, "uop_cache_ops": 4096, "mite_slowdown": 2.0,
                   "btb_entries": [1024, 8192], "itlb_pages": [64],
                   "penalties": dict.fromkeys(RULES, cycles),
                   "shared_penalties": dict.fromkeys(RULES, cycles), **changes}
    path.write_text(json.dumps(calibration))
    return calibration


def rules_raised(*words):
    report = checked("lint", *words, assembly.build({"f": STRADDLING}))
    return {finding["rule"] for finding in report["findings"]}


def test_a_result_is_stored_unless_nothing_was_measured():
    done = support.uopscope("calibrate", "--budget", "1", status=None)
    assert (done.returncode, len(stored_files())) in ((0, 1), (1, 0))
    assert ("share this core" in done.stdout) == (done.returncode == 1)
    for path in stored_files():
        path.unlink()
    result = checked("calibrate", "--budget", "1", status=None)
    if not result["calibration"]:
        pytest.skip("another thread shares this core")
    assert set(result["calibration"]["penalties"]) == set(RULES)
    assert all(len(curve) > 20 or "try again" in result["summary"]
               for curve in result["curves"].values())
    used = support.result("lint", assembly.build({"f": STRADDLING}))["calibration"]
    assert used["penalties"] == result["calibration"]["penalties"]


def test_too_few_readings_store_nothing():
    result = checked("calibrate", "--budget", "0.01", status=1)
    assert (result["calibration"], result["stored"], stored_files()) == (None, None, [])


def test_an_efficiency_core_is_not_measured_in_place_of_a_performance_core(standin_library):
    if not {0, 1} <= os.sched_getaffinity(0):
        pytest.skip("needs CPUs 0 and 1")
    machine = standin.Machine(standin_library, "alderlake")
    words = ("calibrate", "--budget", "0.01")
    done = machine.uopscope(*words, preexec_fn=lambda: os.sched_setaffinity(0, {1}), status=2)
    assert "performance core (CPUs 0)" in done.stderr
    assert "share this core" in machine.uopscope(*words, status=1).stdout


def test_a_rule_that_costs_nothing_here_is_not_raised():
    store(1)
    assert "loop-straddle" in rules_raised()
    assert "as calibrated" in " ".join(support.uopscope("lint", "code.so").stdout.split())
    store(0)
    assert not rules_raised()
    assert "loop-straddle" in rules_raised("--cpu", "zen4")


def test_a_recording_carries_it():
    recording.need_recording()
    calibration = store(0.5)
    support.uopscope("record", "-o", "x.data", "--", "true")
    store(2)
    assert checked("report", "-i", "x.data")["calibration"] == calibration


@pytest.mark.parametrize("damage", [{"cpu_id": "AuthenticAMD,1,1,1"}, {"penalties": {}},
                                    {"itlb_pages": [-4]}, {"btb_entries": [64] * 9},
                                    {"uop_cache_ops": 1e30}])
def test_a_damaged_one_is_not_used(damage):
    store(0, **damage)
    assert support.result("lint", assembly.build({"f": STRADDLING}))["calibration"] is None
