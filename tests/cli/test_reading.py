"""Recordings that uopscope did not write: perf's, and made-up ones with known contents."""
import collections
import csv
import pathlib
import re
import shutil
import warnings

import pytest

import oracles
import perfdata
import recording
import support


@pytest.fixture
def shapes(build):
    """A made-up recording of shapes.s, and the addresses of its labels."""
    binary = build("shapes.s")
    labels = {name: address for name, (address, _) in oracles.symbols(binary).items()}
    return perfdata.Recording(binary), labels


def report_on(made_up, *options):
    return support.result("report", "--all", "-i", made_up.write(), *options)


def named(rows, symbol):
    return next(row for row in rows if row["symbol"] == symbol)


@pytest.mark.parametrize("options, piped", [
    ([], False), ([], True), (["-z"], False), (["-z"], True), (["-g"], False),
    (["--call-graph", "dwarf,512"], False), (["--buildid-mmap"], False),
    (["-e", "{cpu-clock,page-faults}"], False), (["-e", "{cpu-clock,task-clock}:S"], False),
])
def test_what_perf_record_writes(build, options, piped):
    recording.need_recording()
    support.need("perf")
    events = [] if "-e" in options else ["-e", "cpu-clock"]
    command = ["perf", "record", "--no-bpf-event", "--all-user", *events, *options,
               "-o", "-" if piped else "perf.data", build("hot.c", "-O2"), "0.1"]
    with open("perf.data" if piped else "output", "wb") as output:
        support.run(*command, capture_output=False, stdout=output)
    with open("perf.data", "rb") as data:
        report = support.result("report", "-i", "-" if piped else "perf.data", stdin=data)
    samples = oracles.perf_samples("perf.data")
    by_perf = collections.Counter(symbol for event, symbol, _ in samples if "cpu-clock" in event)
    assert named(report["functions"], "inlining")["samples"] == by_perf["inlining"] > 0
    assert report["recording"]["time_samples"] == sum(by_perf.values())


def test_perfs_build_id_cache_supplies_a_deleted_binary(build):
    recording.need_recording()
    shutil.copy(build("hot.c", "-O2"), "program")
    support.tool("perf", "--buildid-dir", pathlib.Path(".debug").resolve(), "record",
                 "--no-bpf-event", "-e", "cpu-clock:u", "-o", "perf.data", "./program", "0.1")
    pathlib.Path("program").unlink()
    assert support.result("report")["functions"][0]["symbol"] == "inlining"


def test_the_corpus_gives_the_counts_in_its_manifest():
    corpus = support.outside_directory("CORPUS")
    rows = list(csv.DictReader((corpus / "MANIFEST.tsv").read_text().splitlines(), delimiter="\t"))
    assert rows
    for row in rows:
        found = support.result("report", "-i", corpus / row["file"])["recording"]
        for key in ("samples", "branch_entries", "mispredicted_entries"):
            assert found[key] == int(row[key]), (row["file"], key)
        assert support.uopscope("report", "-i", corpus / row["file"]).stdout


def test_the_corpus_gives_the_shares_that_perf_gives():
    support.need("perf")
    compared = []
    for path in sorted(support.outside_directory("CORPUS").glob("*.data")):
        done = support.run("perf", "script", "--force", "-i", perfdata.for_older_perf(path), "-G",
                           "-F", "event,period,ip,dso", status=None)
        by_event = collections.defaultdict(collections.Counter)
        for period, event, address, module in re.findall(r"(\d+) +(\S.*): +(\w+) \((.*)\)",
                                                         done.stdout):
            by_event[event]["[kernel]" if int(address, 16) >> 63 else module] += int(period)
        if not by_event:
            warnings.warn(f"this perf cannot read {path.name}")
            continue
        periods = by_event[min(by_event, key=lambda event: "cycles" not in event)]
        shares = collections.Counter()
        for module in support.result("report", "--all", "-i", path)["modules"]:
            shares[module["path"]] += module["share"]
        total = sum(periods.values())
        # perf gives up on a precise sample of user code whose interrupt came in the kernel.
        slack = periods["[unknown]"] / total + 1e-6
        for module, period in periods.items():
            if module.startswith(("/", "[kernel]")) and not module.startswith(("/tmp/perf-", "//")):
                assert -1e-6 <= shares[module] - period / total <= slack, (path.name, module)
                compared.append(path)
    assert compared


def test_shares_weigh_samples_by_their_periods(shapes):
    made_up, at = shapes
    cycles = made_up.cycles()
    made_up.sample(cycles, at["rotated_top"], 10, count=30)
    made_up.sample(cycles, at["branchy_top"], 900, count=3)
    report = report_on(made_up)
    assert [(row["symbol"], row["share"], row["samples"]) for row in report["functions"]] == [
        ("branchy", 0.9, 3), ("rotated", 0.1, 30)]
    assert report["loops"][0]["share"] == report["windows"][0]["share"] == 0.9


@pytest.mark.parametrize("options, warned", [([], True), (["--cpu", "zen4"], False)])
def test_advice_for_a_recording_of_no_cpu_says_whose_it_is(shapes, options, warned):
    made_up, at = shapes
    made_up.cpu = None
    made_up.sample(made_up.cycles(), at["rotated_top"])
    assert ("no-cpu-id" in support.warning_codes(report_on(made_up, *options))) == warned


@pytest.mark.parametrize("cpu, model, has_geometry", [
    ("GenuineIntel,6,215,0", "alderlake-p", True), ("GenuineIntel,6,122,1", "goldmont", True),
    ("GenuineIntel,6,221,0", "darkmont", False), ("GenuineIntel,18,3,0", "novalake-p", False),
    ("GenuineIntel,19,1,0", "diamondrapids", False), ("GenuineIntel,6,102,3", "cannonlake", False),
    ("AuthenticAMD,26,80,0", "zen6", False), ("AuthenticAMD,26,239,0", "zen6", False),
    ("AuthenticAMD,26,215,0", "zen5", True), ("HygonGenuine,24,1,1", "hygon", False)])
def test_a_cpu_of_unpublished_geometry_is_named_and_not_guessed(shapes, cpu, model, has_geometry):
    made_up, at = shapes
    made_up.cpu = cpu
    made_up.sample(made_up.cycles(), at["rotated_top"])
    report = report_on(made_up)
    assert report["advice_cpus"] == [model]
    assert ("unknown-geometry" not in support.warning_codes(report)) == has_geometry


def test_skylake_uops_come_back_exactly_whatever_the_events_are_called(shapes):
    made_up, at = shapes
    cycles = made_up.event(0x3C)
    dsb, mite, lsd, microcode = (made_up.event(code, name="misleading")
                                 for code in (0x879, 0x530479, 0x1A8, 0x3079))
    misses = made_up.event(0x1C6, config1=0x1)
    other_misses = made_up.event(0x1C6, config1=0x12, name="FRONTEND_RETIRED.DSB_MISS")
    made_up.sample(cycles, at["rotated_top"], count=30)
    made_up.sample(cycles, at["branchy_top"], count=10)
    made_up.sample(dsb, at["rotated_top"], 1001, count=30)
    made_up.sample(dsb, at["rotated_end"], 7)
    made_up.sample(mite, at["rotated_latch"], 9000)
    made_up.sample(lsd, at["rotated_top"], 900)
    made_up.sample(microcode, at["rotated_top"], 63)
    made_up.sample(mite, at["branchy_top"], 500, count=2)
    made_up.sample(misses, at["branchy_join"], 11, count=3)
    made_up.sample(other_misses, at["branchy_join"], 999)
    report = report_on(made_up)

    def figures(row):
        return [row[key] for key in ("share", "dsb_uops", "mite_uops", "lsd_uops", "ms_uops")]
    rotated = named(report["functions"], "rotated")
    assert figures(rotated) == [0.75, 30037, 9000, 900, 63]
    assert (rotated["mite_share"], rotated["basis"]) == (0.225, "measured")
    assert figures(named(report["loops"], "rotated")) == [0.75, 30030, 9000, 900, 63]
    assert figures(named(report["functions"], "branchy")) == [0.25, 0, 1000, 0, 0]
    assert named(report["windows"], "branchy")["dsb_misses"] == 33
    assert "skid" in support.warning_codes(report)
    assert report["advice_cpus"] == ["skylake"]


@pytest.mark.parametrize("cpu, roles", [
    (perfdata.SKYLAKE, ["uops_dsb", "other", "branches"]),
    (perfdata.ZEN4, ["other", "uops_dsb", "branches_taken"]),
    ("GenuineIntel,6,1,1", ["other"] * 3),
])
def test_a_code_means_what_it_means_on_that_cpu(shapes, cpu, roles):
    made_up, at = shapes
    made_up.cpu = cpu
    for code in (0x879, 0x2AA, 0xC4):
        made_up.sample(made_up.event(code), at["main"])
    assert [event["role"] for event in report_on(made_up)["recording"]["events"]] == roles


def test_an_event_without_samples_is_unknown_and_not_zero(shapes):
    made_up, at = shapes
    cycles, dsb, _ = made_up.cycles(), made_up.event(0x879), made_up.event(0x479)
    made_up.sample(cycles, at["rotated_top"])
    made_up.sample(dsb, at["rotated_top"])
    report = report_on(made_up)
    assert [report["functions"][0][key] for key in ("dsb_uops", "mite_uops", "mite_share")] == [
        1000, None, None]
    assert "event-not-counted" in support.warning_codes(report)


def test_a_sample_read_group_gives_each_member_its_increase(shapes):
    made_up, at = shapes
    cycles = made_up.cycles(extras=perfdata.READ)
    dsb, mite = made_up.event(0x879), made_up.event(0x479)
    made_up.sample(cycles, at["rotated_top"], totals=[(cycles, 10), (dsb, 100), (mite, 5)])
    made_up.sample(cycles, at["branchy_top"], totals=[(cycles, 20), (dsb, 130), (mite, 75)])
    report = report_on(made_up)
    assert report["recording"]["samples"] == 2
    branchy = named(report["functions"], "branchy")
    assert (branchy["dsb_uops"], branchy["mite_uops"], branchy["mite_share"]) == (30, 70, 0.7)


@pytest.mark.parametrize("trouble", ["lost", "throttled"])
def test_distorted_ratios_are_withheld(shapes, trouble):
    made_up, at = shapes
    events = made_up.cycles(), made_up.event(0x879), made_up.event(0x479)
    for event in events:
        made_up.sample(event, at["rotated_top"], count=10)
    made_up.lost(7) if trouble == "lost" else made_up.throttle(events[1])
    report = report_on(made_up)
    assert report["recording"]["lost"] == (7 if trouble == "lost" else 0)
    assert report["functions"][0]["mite_share"] is None
    assert "ratios-withheld" in support.warning_codes(report)


def trace_of_branchy(at):
    """Oldest first: calls of eight trips each, in which every other trip skips the add."""
    trace = []
    for trip in range(8):
        if trip % 2:
            trace.append((at["branchy_skip"], at["branchy_join"], trip == 1, 2))
        if trip < 7:
            trace.append((at["branchy_latch"], at["branchy_top"], False, 3 if trip % 2 else 5))
    return trace + [(at["branchy_return"], at["main"], False, 1),
                    (at["main"], at["branchy"], False, 1)]


def test_branch_stacks_give_counts_trips_and_cycles(shapes):
    made_up, at = shapes
    cycles, taken = made_up.cycles(), made_up.event(0x20C4, branch_type=perfdata.BRANCH_USER_ANY)
    made_up.sample(cycles, at["branchy_top"])
    call = trace_of_branchy(at)
    made_up.sample(taken, at["branchy_top"], count=10, branches=(call[-1:] + call * 2)[::-1])
    report = report_on(made_up)
    rows = {int(row["address"], 16): row for row in report["branches"]}
    keys = ("taken", "not_taken", "taken_mispredicted", "basis", "weighting")
    assert [rows[at["branchy_skip"]][key] for key in keys] == [80, 80, 20, "measured", "count"]
    assert [rows[at["branchy_latch"]][key] for key in keys] == [140, 20, 0, "measured", "count"]
    assert (report["loops"][0]["trip_count"], report["loops"][0]["cycles_per_iteration"]) == (8, 5)


def test_a_call_stack_is_not_a_branch_trace(shapes):
    made_up, at = shapes
    cycles = made_up.cycles(branch_type=perfdata.BRANCH_USER_CALL_STACK)
    made_up.sample(cycles, at["branchy_top"], count=30, branches=trace_of_branchy(at))
    report = report_on(made_up)
    assert not report["branches"] and "call-stack-lbr" in support.warning_codes(report)


def test_a_branch_that_its_counter_never_sampled_has_no_count(shapes):
    made_up, at = shapes
    made_up.sample(made_up.cycles(), at["branchy_top"])
    made_up.sample(made_up.event(0x4C4), at["branchy_top"], 500)
    made_up.sample(made_up.event(0x4C5), at["branchy_skip"], 30, count=2)
    (row,) = [row for row in report_on(made_up)["branches"] if row["mispredicted"]]
    assert row["counted_executions"] is None


def test_branch_counters_alone_give_figures_per_address(shapes):
    made_up, at = shapes
    made_up.sample(made_up.cycles(), at["branchy_top"])
    made_up.sample(made_up.event(0x4C4), at["branchy_skip"], 500, count=4)
    made_up.sample(made_up.event(0x4C5), at["branchy_skip"], 30, count=2)
    (row,) = report_on(made_up)["branches"]
    assert (row["counted_executions"], row["mispredicted"], row["taken"]) == (2000, 60, None)


def test_mispredicts_have_one_unit_and_include_fall_throughs(shapes):
    made_up, at = shapes
    made_up.sample(made_up.cycles(), at["branchy_top"])
    taken = made_up.event(0x20C4, branch_type=perfdata.BRANCH_USER_ANY)
    made_up.sample(taken, at["branchy_top"], count=10, branches=trace_of_branchy(at)[::-1])
    made_up.sample(made_up.event(0x4C5), at["branchy_latch"], 5000, count=2)
    rows = {int(row["address"], 16): (row["mispredicted"], row["taken_mispredicted"])
            for row in report_on(made_up)["branches"]}
    assert (rows[at["branchy_latch"]], rows[at["branchy_skip"]]) == ((10000, 0), (0, 10))


def test_samples_that_skid_blame_no_branch_or_window(shapes):
    made_up, at = shapes
    made_up.sample(made_up.cycles(), at["branchy_top"])
    made_up.sample(made_up.event(0xC5), at["branchy_skip"], 30, count=20)
    made_up.sample(made_up.event(0x1C6, config1=1, precise=0), at["branchy_skip"], count=20)
    report = report_on(made_up)
    assert not report["branches"] and {row["dsb_misses"] for row in report["windows"]} == {None}
    assert not any(finding["basis"] == "measured" for finding in report["findings"])
    assert report["functions"][0]["mispredicts"] == 600


def test_a_rotated_loop_starts_at_its_lowest_address(shapes):
    made_up, at = shapes
    made_up.sample(made_up.cycles(), at["rotated_latch"])
    (loop,) = report_on(made_up)["loops"]
    assert (loop["address"], loop["end"]) == (hex(at["rotated_top"]), hex(at["rotated_end"]))


def test_maps_follow_forks_and_execs_whatever_the_order_in_the_file(shapes, build):
    made_up, at = shapes
    cycles, hot = made_up.cycles(), build("hot.c", "-O2")
    plain = oracles.symbols(hot)["plain"][0]
    made_up.sample(cycles, plain, pid=7, time=5400, count=4)
    made_up.map(hot, pid=7, time=5300)
    made_up.sample(cycles, at["rotated_top"], pid=7, time=5250, count=2)  # nothing is mapped yet
    made_up.sample(cycles, at["rotated_top"], pid=7, time=5100, count=3)
    made_up.exec(7, time=5200)
    made_up.fork(7, time=5000)
    counts = [(row["symbol"], row["samples"]) for row in report_on(made_up)["functions"]]
    assert counts == [("plain", 4), ("rotated", 3), (None, 2)]


def test_another_architecture_is_refused(shapes):
    made_up, _ = shapes
    made_up.arch = "aarch64"
    made_up.cycles()
    assert "aarch64" in support.uopscope("report", "-i", made_up.write(), status=2).stderr
