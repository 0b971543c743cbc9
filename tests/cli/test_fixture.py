"""A recording in format 1, which every later version must open. Never make it again."""
import collections

import oracles
import recording
import support

FIXTURES = support.ROOT / "tests" / "fixtures"
RECORDING = FIXTURES / "format-1.data"
SAMPLES = {"heavy": 92, "light": 12, "_start": 9}


def report():
    return support.result("report", "--all", "-i", RECORDING, "--binary-dir", FIXTURES)


def test_it_gives_the_same_figures_as_ever():
    found = report()
    totals = found["recording"]
    assert (totals["samples"], totals["time_samples"], totals["lost"]) == (750, 113, 0)
    assert (totals["cpus"], totals["target"]["exit_status"]) == (["zen4"], 7)
    assert not totals["cut_short"] and "no-pmu" in support.warning_codes(found)
    assert {row["symbol"]: row["samples"] for row in found["functions"]} == SAMPLES
    assert {row["address"]: (row["taken"], row["not_taken"], row["bursts"])
            for row in found["branches"]} == {
        "0x4000fb": (490, 0, 5), "0x4000ee": (84, 0, 3), "0x4000f3": (46, 17, 3)}
    site, = found["dispatch"]
    assert {target["symbol"]: round(target["call_fraction"] * site["observations"])
            for target in site["targets"]} == {"light": 43, "heavy": 41}


def test_perf_reads_the_same_from_it():
    assert len(oracles.perf_samples(RECORDING)) == 750
    hits = collections.Counter(sample.address for sample in recording.samples(RECORDING)
                               if "breakpoint" in sample.event)
    assert hits == {int(row["address"], 16): row["taken"] + row["not_taken"]
                    for row in report()["branches"]}
