"""`compare`, on a workload whose reported cost follows from its address, so nothing is timed."""
import subprocess

import pytest

import recording
import support

METRIC = ("--metric", r"cost: (\d+)")


@pytest.fixture
def shifted(build):
    return lambda offset, cost: build("scale/shifted.c", "-O2", f"-DOFFSET={offset}",
                                      f"-DCOST={cost}")


def compare(*words, budget=0.1):
    return support.result("compare", "--budget", budget, *words, stdin=subprocess.DEVNULL)


def over_layouts(*words):
    recording.need_recording()
    for budget in (1, 4, 16, 64):
        result = compare("--layouts", *METRIC, *words, budget=budget)
        if "do not fit the budget" not in result["reason"]:
            break
    return result


@pytest.mark.parametrize("cost, options, speedup, verdict", [
    (1000, (), 1, "no-difference"), (1300, (), 1 / 1.3, "slower"),
    (1300, ("--higher-is-better",), 1.3, "faster"),
    (1300, ("--threshold", 50), 1 / 1.3, "no-difference"),
])
def test_the_ratio_is_of_b_over_a(shifted, cost, options, speedup, verdict):
    result = compare(*METRIC, *options, f"{shifted(0, 1000)} 'no work'", f"{shifted(0, cost)} x")
    assert (result["verdict"], result["cause"]) == (verdict, None)
    assert [result[key] for key in ("low", "speedup", "high")] == pytest.approx([speedup] * 3)
    assert [side["median"] for side in result["sides"]] == [1000, cost]


def test_the_same_code_linked_elsewhere_is_blamed_on_layout(shifted):
    result = over_layouts(shifted(0, 1000), shifted(32, 1000))
    assert (result["verdict"], result["speedup"], result["cause"]) == ("slower", 0.5, "layout")
    assert result["over_placements"]["speedup"] == 1
    for side in result["sides"]:
        times = {row["offset"]: row["relative_time"] for row in side["placements"]}
        assert [times[offset] for offset in (0, 16, 32, 48)] == pytest.approx([1, 1, 2, 1])
        assert side["spread"] == pytest.approx(1) and side["moved"]["symbol"] == "hot"
        assert all(row["moved_share"] >= 0.9 for row in side["placements"])


def test_more_work_is_blamed_on_code_even_where_luck_hides_it(shifted):
    result = over_layouts(shifted(0, 1000), shifted(0, 1300))
    assert (result["verdict"], result["cause"]) == ("slower", "code")
    assert result["over_placements"]["speedup"] == pytest.approx(1 / 1.3)
    result = over_layouts(shifted(32, 1000), shifted(0, 2000))
    assert (result["verdict"], result["cause"]) == ("no-difference", "code")


def test_a_program_against_itself_has_no_cause(shifted):
    assert over_layouts(shifted(0, 1000), shifted(0, 1000))["cause"] == "none"


def test_code_that_cannot_be_moved_leaves_the_cause_unknown(shifted):
    support.tool("objcopy", "--rename-section", ".comment=.gopclntab", shifted(0, 1300), "like-go")
    result = over_layouts(shifted(0, 1000), "./like-go")
    assert (result["verdict"], result["cause"]) == ("slower", "unknown")
    assert "code of B cannot be moved: Go's runtime" in result["reason"]
    assert result["sides"][0]["placements"] == [] and result["sides"][0]["spread"] is None


def test_text_gives_the_reason_for_an_unknown_cause(shifted):
    recording.need_recording()
    brief = f"{shifted(0, 1000)} brief"
    text = support.uopscope("compare", "--layouts", "--budget", 0.1, *METRIC, brief, brief).stdout
    assert "No difference" in text and "Cause     unknown" in text and "too briefly" in text


def test_alternating_pairs_count_time_spent_waiting():
    result = compare("--pairing", "alternate", "sleep 0.15", "true")
    assert result["sides"][0]["median"] >= 0.15 and result["timing"]["figure"] == "wall-time"
    assert "small-budget" in support.warning_codes(result)


@pytest.mark.parametrize("words, message", [
    (["true"], "two commands"), (["true", "true", "true"], "two commands"),
    (["true", "false"], "false exited with status 1"), (["true", "./absent"], "absent"),
    (["true", "'open"], "B is not a command"), (["true | true", "true"], "no shell"),
])
def test_bad_input_gets_a_message_and_no_verdict(words, message):
    done = support.uopscope("compare", *words, status=2)
    assert message in done.stderr and not done.stdout
