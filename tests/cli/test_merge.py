"""Reports over several recordings."""
import collections
import shutil

import pytest

import perfdata
import recording
from support import result, uopscope, warning_codes

DSB_UOPS = 0x0879


def samples_by_function(*inputs):
    report = result("report", "--all", *(word for name in inputs for word in ("-i", name)))
    return collections.Counter({(row["module"], row["symbol"]): row["samples"]
                                for row in report["functions"] if row["symbol"]}), report


def test_one_build_is_merged_wherever_it_ran_and_another_is_not(build, tmp_path):
    recording.need_recording()
    for name, flag in {"here": "-O2", "there": "-O2", "rebuilt": "-O1"}.items():
        shutil.copy(build("hot.c", flag), name)
        uopscope("record", "-o", f"{name}.data", f"./{name}", 0.1)
    alone = {name: samples_by_function(f"{name}.data")[0][str(tmp_path / name), "inlining"]
             for name in ("here", "there", "rebuilt")}
    merged, report = samples_by_function("here.data", "there.data", "rebuilt.data")
    assert merged[str(tmp_path / "here"), "inlining"] == alone["here"] + alone["there"] > 0
    assert merged[str(tmp_path / "rebuilt"), "inlining"] == alone["rebuilt"] > 0
    assert not {"mixed-cpus", "mixed-rates"} & warning_codes(report)


@pytest.mark.parametrize("second_kind, share, warned", [
    (perfdata.SOFTWARE, 0.5, False), (perfdata.HARDWARE, 0.2, True)])
def test_periods_make_up_for_rates_but_not_for_units(build, second_kind, share, warned):
    binary = build("hot.c", "-O2")
    for name, kind, period, count in (("plain", perfdata.SOFTWARE, 4000, 10),
                                      ("inlining", second_kind, 1000, 40)):
        made = perfdata.Recording(binary)
        made.sample(made.event(0, kind), recording.labels(binary)[name], period, count)
        made.write(f"{name}.data")
    report = samples_by_function("plain.data", "inlining.data")[1]
    assert {row["symbol"]: row["share"] for row in report["functions"]}["plain"] == share
    assert ("mixed-rates" in warning_codes(report)) == warned


@pytest.fixture
def made_up(build):
    binary = build("hot.c", "-O2")

    def write(path, cpu, counters):
        made = perfdata.Recording(binary, cpu)
        address = recording.labels(binary)["plain"]
        made.sample(made.cycles() if counters else made.event(0, perfdata.SOFTWARE), address,
                    count=10)
        if counters:
            made.sample(made.event(DSB_UOPS), address, period=500, count=4)
        return made.write(path)

    return write


def test_counters_of_one_model_are_added(made_up):
    inputs = [made_up(name, perfdata.SKYLAKE, True) for name in "ab"]
    row = samples_by_function(*inputs)[1]["functions"][0]
    assert (row["samples"], row["dsb_uops"]) == (20, 4000)


@pytest.mark.parametrize("counters", [(True, True), (True, False), (False, True)])
def test_counters_of_different_models_are_refused(made_up, counters):
    done = uopscope("report", "-i", made_up("a", perfdata.SKYLAKE, counters[0]),
                    "-i", made_up("b", perfdata.ZEN4, counters[1]), status=2)
    assert "skylake and zen4" in done.stderr and not done.stdout


def test_timers_of_different_models_are_added_with_a_warning(made_up):
    report = samples_by_function(made_up("a", perfdata.SKYLAKE, False),
                                 made_up("b", perfdata.ZEN4, False))[1]
    assert report["functions"][0]["samples"] == 20 and "mixed-cpus" in warning_codes(report)


@pytest.mark.parametrize("counters", [(True, False), (False, True)])
def test_timer_samples_never_pass_for_a_counters(made_up, counters):
    text = uopscope("report", "-i", made_up("a", perfdata.SKYLAKE, counters[0]),
                    "-i", made_up("b", perfdata.SKYLAKE, counters[1])).stdout
    assert "Samples   20 cpu-clock;" in text
