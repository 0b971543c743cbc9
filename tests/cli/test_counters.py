"""Recording with hardware counters, against a stand-in for the kernels that have them."""
import collections
import json
import os

import pytest

import recording
import standin
import support


@pytest.fixture
def counted(build):
    return build("counted.c", "-O1", "-no-pie")


@pytest.fixture
def machine(standin_library, counted):
    loop = {name: address for name, address in recording.labels(counted).items()
            if name.startswith(("inner_", "outer_"))}
    return lambda name, **traits: standin.Machine(standin_library, name, **loop, **traits)


def report():
    return support.result("report", "--all")


def nested(document):
    return next(row for row in document["functions"] if row["symbol"] == "nested")


def branch(document, counted, label):
    address = hex(recording.labels(counted)[label])
    return next(row for row in document["branches"] if row["address"] == address)


def warning(document, code):
    return next(each["message"] for each in document["warnings"] if each["code"] == code)


def on_cpu(cpu):
    if not {0, 1} <= os.sched_getaffinity(0):
        pytest.skip("needs CPUs 0 and 1")
    return {"preexec_fn": lambda: os.sched_setaffinity(0, {cpu})}


def used(diagnosis):
    return {event["role"]: event for event in diagnosis["events"] if event["used"]}


def in_nested():
    """Samples per event. perf names them after the labels inside the function."""
    return collections.Counter(sample.event for sample in recording.samples()
                               if sample.symbol.startswith(("nested", "inner_", "outer_")))


def test_skylake_is_asked_for_the_documented_events(machine):
    skylake = machine("skylake")
    assert "unavailable" not in skylake.uopscope("record", "true").stderr
    assert not [request for request in skylake.requests() if request["errno"]]
    assert {(r["config"], r["precise"], r["stack"], r["leader"]) for r in skylake.opened()} == {
        (0x3c, 0, 0, -1), (0x879, 0, 0, -1), (0x479, 0, 0, 0x879), (0x1a8, 0, 0, 0x879),
        (0x3079, 0, 0, 0x879), (0x1c6, 2, 0, -1), (0x4c4, 2, 0, -1), (0x4c5, 2, 0, -1),
        (0x20c4, 2, 1, -1)}
    assert {r["config"] for r in skylake.opened() if r["exclusive"]} == {0x1c6}


@pytest.mark.parametrize("watchdog, turns", [(0, 5), (1, 6)])
def test_uops_are_period_sums_corrected_for_multiplexing(machine, counted, watchdog, turns):
    machine("skylake", watchdog=watchdog).uopscope("record", counted, 0.4)
    function, seen = nested(report()), in_nested()
    assert function["basis"] == "measured"
    assert function["dsb_uops"] == pytest.approx(seen["IDQ.DSB_UOPS"] * 4000037 * turns, rel=0.02)
    assert function["mite_uops"] == pytest.approx(seen["IDQ.MITE_UOPS"] * 4000037 * turns, rel=0.02)
    assert function["mite_share"] == pytest.approx(0.22, abs=0.08)
    assert "--branches off" in warning(report(), "multiplexed")


def test_precise_misses_land_in_their_window(machine, counted):
    machine("skylake").uopscope("record", counted, 0.2)
    window = report()["windows"][0]
    assert window["address"] == hex(recording.labels(counted)["nested"])
    misses = in_nested()["FRONTEND_RETIRED.ANY_DSB_MISS"] * 200003 * 5  # it has one turn in five
    assert misses and window["dsb_misses"] == pytest.approx(misses, rel=0.02)


@pytest.mark.parametrize("name", ["skylake", "zen3", "zen4", "future"])
def test_branch_stacks_give_taken_rates_by_count(machine, counted, name):
    machine(name).uopscope("record", counted, 0.2)
    inner = branch(report(), counted, "inner_branch")
    assert (inner["basis"], inner["weighting"]) == ("measured", "count")
    assert inner["taken_rate"] == pytest.approx(0.75, abs=0.02)
    assert not any(sample.event.startswith("breakpoint") for sample in recording.samples())


@pytest.mark.parametrize("traits", [{"paranoid": 1}, {"ibs_filter": 1}])
def test_zen4_samples_fetches_of_user_space_only(machine, counted, traits):
    machine("zen4", **traits).uopscope("record", counted, 0.2)
    assert in_nested()["ibs_fetch"]
    assert all(sample.address < 1 << 63 for sample in recording.samples())
    document = report()
    assert document["windows"][0]["dsb_misses"] > 0
    assert nested(document)["dsb_uops"] > nested(document)["mite_uops"] > 0


def test_ibs_without_privilege_is_explained(machine):
    diagnosis = machine("zen4").doctor()
    assert "ibs_fetch" not in used(diagnosis) and "uops_dsb" in used(diagnosis)
    assert "not allowed" in diagnosis["warnings"][0]["message"]
    assert any("perf_event_paranoid to 1" in step for step in diagnosis["next_steps"])


def test_zen3_is_not_asked_for_ibs(machine):
    zen3 = machine("zen3", paranoid=1)
    zen3.uopscope("record", "true")
    assert {request["type"] for request in zen3.requests()} == {4}


@pytest.mark.parametrize("cpu, pmu", [(0, "cpu_core"), (1, "cpu_atom")])
def test_hybrid_events_go_to_their_own_cores(machine, counted, cpu, pmu):
    hybrid = machine("alderlake")
    hybrid.uopscope("record", counted, 0.2, **on_cpu(cpu))
    assert not [request for request in hybrid.requests() if request["errno"]]
    assert {r["config"] for r in hybrid.opened() if r["type"] == 10} == {0x3c, 0xc4, 0xc5, 0xc0c4}
    assert {event.split("/")[0] for event in in_nested()} == {pmu}
    assert (nested(report())["basis"] == "measured") == (pmu == "cpu_core")


@pytest.mark.parametrize("event, cpu, kind, config", [
    ("adl_grt::BACLEARS:ALL", 1, 10, 0x1e6), ("cpu_atom/r1e6/", 1, 10, 0x1e6),
    ("cpu_atom/branch-misses/", 1, 0, 10 << 32 | 5), ("branch-misses", 0, 0, 4 << 32 | 5),
    ("adl_glc::BACLEARS:ANY", 0, 4, 0x1e6), ("cpu_core/r1e6/", 0, 4, 0x1e6), ("r1e6", 0, 4, 0x1e6)])
def test_an_added_event_opens_on_its_own_kind_of_core(machine, counted, event, cpu, kind, config):
    hybrid = machine("alderlake")
    hybrid.uopscope("record", "-e", event, counted, 0.05, **on_cpu(cpu))
    assert not [request for request in hybrid.requests() if request["errno"]]
    opened = {r["cpu"] for r in hybrid.opened() if (r["type"], r["config"]) == (kind, config)}
    assert opened == (set(range(1, os.cpu_count())) if cpu else {0})
    name = event if "/" in event else f"{'cpu_atom' if cpu else 'cpu_core'}/{event}/"
    assert name in [each["name"] for each in report()["recording"]["events"]]


@pytest.mark.parametrize("name, event, message", [
    ("skylake", "adl_grt::BACLEARS:ALL", "no cpu_atom cores"),
    ("alderlake-i3", "adl_grt::BACLEARS:ALL", "no cpu_atom cores"),
    ("alderlake", "cpu_lowpower/r1e6/", "no cpu_lowpower cores"),
    ("alderlake", "cpu_atom/adl_glc::BACLEARS:ANY/", "takes a raw code"),
    ("alderlake", "cpu_atom/page-faults/", "takes a raw code")])
def test_an_event_is_never_opened_on_another_kind_of_core(machine, name, event, message):
    assert message in machine(name).uopscope("record", "-e", event, "true", status=125).stderr


def test_a_cloud_guest_steps_down_and_says_what_it_lost(machine, counted):
    recording.need_breakpoints()
    recording.record_enough("--branch-budget", 20, counted, recording.ENDLESS, bursts=30,
                            env=machine("guest").environment)
    document = report()
    assert {"no-precision", "no-branch-stack", "no-event"} <= support.warning_codes(document)
    assert nested(document)["dsb_uops"] is None
    assert branch(document, counted, "inner_branch")["basis"] == "traced"


def test_without_pebs_the_architectural_codes_are_used(machine):
    events = used(machine("skylake", pebs=0).doctor())
    assert (events["branches"]["config"], events["mispredicts"]["config"]) == ("0xc4", "0xc5")
    assert events["branches_taken"]["branch_stack"]
    assert not any(event["precise"] for event in events.values())


@pytest.mark.parametrize("name, traits", [
    *((name, {}) for name in ("sandybridge", "skylake", "icelake", "goldmont", "zen2", "zen3")),
    ("zen4", {"ibs_filter": 1}), ("skylake", {"counters": 2})])
def test_every_event_gets_a_turn_beside_the_watchdog(machine, counted, name, traits):
    done = machine(name, watchdog=1, **traits).uopscope("record", counted, 0.02)
    assert "unavailable" not in done.stderr
    running = {event["role"]: event["running"] for event in report()["recording"]["events"]
               if event["role"] not in ("tracking", "breakpoint")}
    assert running["cycles"] > 0.9 and min(running.values()) > 0.1


@pytest.mark.parametrize("name, watchdog, hints", [
    ("skylake", 1, 2), ("skylake", 0, 1), ("icelake", 1, 0)])
def test_doctor_says_when_counters_are_short(machine, name, watchdog, hints):
    steps = machine(name, watchdog=watchdog).doctor()["next_steps"]
    assert sum("take turns" in step or "nmi_watchdog=0" in step for step in steps) == hints


def test_a_pinned_event_that_loses_its_counter_is_reported(machine):
    assert "took the counter" in machine("skylake", evicted=1).uopscope("record", "true").stderr


def test_doctor_promises_no_event_that_a_hypervisor_filters(machine):
    diagnosis = machine("guest").doctor()
    bases = {each["name"]: each["basis"] for each in diagnosis["capabilities"]}
    assert (bases["uop_sources"], bases["mispredicts"]) == ("modelled", "measured")
    assert "IDQ.DSB_UOPS is unavailable (it opens but does not count)" in json.dumps(diagnosis)


def test_stacks_on_an_event_that_never_counts_give_way_to_breakpoints(machine):
    recording.need_breakpoints()
    assert "from breakpoints" in warning(machine("skylake", filtered=0x20c4).doctor(),
                                         "no-branch-stack")


def test_record_names_an_event_that_stayed_at_zero(machine, counted):
    done = machine("skylake", filtered=0x479).uopscope("record", counted, 0.05)
    assert "IDQ.MITE_UOPS was not counted" in done.stderr and "LSD" not in done.stderr
    assert nested(report())["mite_share"] is None


def test_a_hybrid_model_without_efficiency_cores_keeps_its_cycles(machine):
    diagnosis = machine("alderlake-i3").doctor()
    assert "cycles" in used(diagnosis) and not diagnosis["warnings"]
    assert diagnosis["efficiency_cpu"] is None


@pytest.mark.parametrize("name, model", [
    ("arrowlake-h", "crestmont"), ("novalake", "arcticwolf"), ("future-hybrid", "unknown")])
def test_each_pmu_of_a_hybrid_keeps_its_samples(machine, counted, name, model):
    support.need("taskset")
    hybrid, cpus = machine(name), on_cpu(0)
    hybrid.uopscope("record", "sh", "-c", f"{counted} 0.05; taskset -c 1 {counted} 0.05", **cpus)
    by_perf = {event: count for event, count in in_nested().items()
               if any(name in event for name in recording.TIME_EVENTS)}
    assert len(by_perf) == 2 and nested(report())["samples"] == sum(by_perf.values())
    assert hybrid.doctor()["events"][-1]["cpu"] == model


def test_zen3_gives_op_cache_misses_and_no_uops(machine, counted):
    machine("zen3").uopscope("record", counted, 0.3)
    function = nested(report())
    assert function["op_cache_miss_share"] == pytest.approx(0.25, abs=0.05)
    assert function["dsb_uops"] is None and function["basis"] != "measured"
    assert "op cache misses" in support.uopscope("report").stdout
    assert report()["assessment"]["verdict"] != "clear"


@pytest.mark.parametrize("name, flagged", [("zen3", None), ("zen4", 0)])
def test_amd_mispredicts_are_not_pinned_on_a_branch(machine, counted, name, flagged):
    machine(name).uopscope("record", counted, 0.1)
    document = report()
    inner = branch(document, counted, "inner_branch")
    assert (inner["taken_mispredicted"], inner["mispredicted"]) == (flagged, None)
    assert inner["counted_executions"] is None and nested(document)["mispredicts"] > 0
    assert "imprecise" in support.warning_codes(document)


@pytest.mark.parametrize("paranoid", [1, 2])
def test_root_is_no_cure_for_ibs_before_linux_6_2(machine, paranoid):
    steps = " ".join(machine("zen4", linux=601, paranoid=paranoid).doctor()["next_steps"])
    assert "Linux 6.2" in steps and "perf_event_paranoid" not in steps


@pytest.mark.parametrize("fastest, is_short", [(500, True), (0, False)])
def test_a_rate_that_is_not_reached_is_reported(machine, counted, fastest, is_short):
    done = machine("bare", fastest_timer=fastest).uopscope(
        "record", "-F", 2000, "--branches", "off", counted, 0.3)
    assert ("-F asked for 2000" in done.stderr) == is_short
    assert ("rate-not-reached" in support.warning_codes(report())) == is_short


def test_cycles_that_never_count_give_way_to_the_timer(machine, counted):
    done = machine("guest", dead=1).uopscope("record", "--branches", "off", counted, 0.1)
    assert "opens but does not count" in done.stderr
    assert set(in_nested()) == {"cpu-clock"}


def test_an_unrecognised_cpu_gets_no_raw_code(machine):
    future = machine("future")
    assert "generic events" in future.uopscope("record", "true").stderr
    assert {request["type"] for request in future.requests()} == {0}


def test_no_pmu_is_one_line(machine):
    recording.need_breakpoints()
    assert [warning["code"] for warning in machine("bare").doctor()["warnings"]] == ["no-pmu"]


@pytest.mark.parametrize("mode, stacks, counts", [
    ("hardware", True, True), ("breakpoint", False, True), ("off", False, False)])
def test_branch_modes_choose_the_events(machine, mode, stacks, counts):
    skylake = machine("skylake")
    skylake.uopscope("record", "--branches", mode, "true")
    assert any(request["stack"] for request in skylake.requests()) == stacks
    assert any(request["config"] == 0x4c5 for request in skylake.requests()) == counts


@pytest.mark.parametrize("traits, mode, words", [
    ({"no_breakpoints": 1}, "auto", "breakpoints are unavailable"),
    ({}, "hardware", "no branch stacks")])
def test_recording_goes_on_without_branches(machine, counted, traits, mode, words):
    done = machine("bare", **traits).uopscope("record", "--branches", mode, counted, 0.1)
    assert words in done.stderr
    assert set(in_nested()) == {"cpu-clock"}


@pytest.mark.parametrize("traits, words", [
    ({"paranoid": 3}, "perf_event_paranoid is 3"), ({"seccomp": 1}, "seccomp")])
def test_not_allowed_is_not_mistaken_for_no_pmu(machine, traits, words):
    locked = machine("skylake", **traits)
    assert words in locked.uopscope("record", "--", "touch", "ran", status=125).stderr
    assert sorted(os.listdir()) == ["machine"]
    diagnosis = locked.doctor(status=1)
    assert support.warning_codes(diagnosis) == {"cannot-record"}
    assert not any(event["available"] for event in diagnosis["events"])


def test_build_ids_are_read_from_files_on_an_old_kernel(machine, counted):
    machine("bare", no_build_id=1).uopscope("record", counted, 0.1)
    build_id = support.tool("readelf", "-n", counted).split("Build ID: ")[1].split()[0]
    assert f"{build_id} {counted}" in support.tool("perf", "buildid-list", "-i", "uopscope.data")


def test_rings_shrink_to_the_locked_memory(machine, counted):
    machine("bare", locked_bytes=40000).uopscope("record", counted, 0.4)
    assert in_nested()["cpu-clock"] > 200
    failed = machine("bare", locked_bytes=4096).uopscope("record", "--", "true", status=125)
    assert "ulimit -l" in failed.stderr
