"""Branch outcomes from bursts of breakpoint hits."""
import collections

import pytest

import recording
import support


@pytest.fixture
def outcomes(build):
    recording.need_breakpoints()
    return build("outcomes.c", "-O1", "-pthread", "-no-pie")


def record_enough(*words, **enough):
    return recording.record_enough("--branches", "breakpoint", *words, recording.ENDLESS, **enough)


def branches(binary):
    rows = {int(row["address"], 16): row for row in support.result("report", "--all")["branches"]
            if binary.name in row["module"]}
    return {name: rows[address] for name, address in recording.labels(binary).items()
            if name.startswith("branch_") and address in rows}


def hits(event="breakpoint-conditional"):
    return [sample for sample in recording.samples() if sample.event == event]


def test_waiting_on_the_branch_after_a_loop_does_not_inflate_the_loop(build):
    """The first loop does two thirds of the work. Slowed by that wait, it took 86% on Zen 3."""
    recording.need_breakpoints()
    support.uopscope("record", "--branches", "breakpoint", "--",
                     build("sweep/shapes.c", "-O2", "-pthread"), "twice")
    assert support.result("report")["loops"][0]["share"] == pytest.approx(2 / 3, abs=0.12)


def test_taken_rates_are_within_five_points_of_callgrind(outcomes):
    exact = recording.exact_outcomes(outcomes, "steady", 1)
    record_enough("--branch-budget", 15, outcomes, "steady", bursts=250)
    seen, labels = branches(outcomes), recording.labels(outcomes)
    for name in ("branch_half", "branch_quarter", "branch_mostly", "branch_never", "branch_loop"):
        taken, executed = exact[labels[name]]
        assert seen[name]["taken_rate"] == pytest.approx(taken / executed, abs=0.05), name
        assert (seen[name]["basis"], seen[name]["weighting"]) == ("traced", "time")


def test_bursts_follow_phases_and_threads(outcomes):
    record_enough("--branch-budget", 20, outcomes, "phases", bursts=200)
    seen = branches(outcomes)
    assert seen["branch_early"]["taken_rate"] == pytest.approx(0.75, abs=0.05)
    assert seen["branch_late"]["taken_rate"] == pytest.approx(0.25, abs=0.05)
    assert 0.1 < seen["branch_shared"]["taken_rate"] < 0.9


def test_hits_stay_out_of_the_time_profile(outcomes):
    record_enough("--branch-budget", 50, outcomes, "steady", bursts=150)
    last_hit, shadowed = {}, 0
    for sample in sorted(recording.samples(), key=lambda sample: sample.time):
        if sample.event.startswith("breakpoint"):
            last_hit[sample.address] = sample.time
        elif any(name in sample.event for name in recording.TIME_EVENTS):
            shadowed += sample.time - last_hit.get(sample.address, 0) < 40e-6
    assert last_hit and shadowed == 0


def test_the_budget_bounds_the_hits(outcomes):
    """No machine handles a hit in under 0.2 us, and a sample stands for a millisecond."""
    record_enough("--branch-budget", 0.5, outcomes, "steady", bursts=10)
    assert 0 < len(hits()) / len(recording.time_samples()) < 5 / 0.2


def test_indirect_calls_are_recorded_with_their_registers(outcomes):
    record_enough("--branch-budget", 20, outcomes, "calls", bursts=40)
    text = support.tool("perf", "script", "-i", "uopscope.data", "-F", "sw:event",
                        "-F", "hw:event", "-F", "raw:event", "-F", "break:event,uregs")
    labels = recording.labels(outcomes)
    targets = collections.Counter(
        name for line in text.splitlines() for name in ("common", "rare")
        if "breakpoint-indirect" in line and f"AX:{labels[name]:#x} " in line)
    assert targets["common"] / sum(targets.values()) == pytest.approx(0.75, abs=0.05)


def test_held_debug_registers_cost_only_the_branches(outcomes):
    assert "holds the debug registers" in record_enough(outcomes, "held")
    assert len(recording.time_samples()) > 60


def test_off_sets_no_breakpoint(outcomes):
    recording.record_enough("--branches", "off", outcomes, "steady", recording.ENDLESS)
    assert recording.time_samples() and not hits()


def test_a_loops_first_trips_do_not_stand_for_all_of_them(build):
    recording.need_breakpoints()
    binary = build("sorted.c", "-O2")
    record_enough("--branch-budget", 15, binary, bursts=100)
    result = support.result("report", "--all")
    (branch,) = [row for row in result["branches"]
                 if int(row["address"], 16) == recording.labels(binary)["watched"]]
    # It is 99.9%. Half of all bursts would begin at the loop's start, and make it about 65%.
    assert branch["taken"] / (branch["taken"] + branch["not_taken"]) > 0.9
