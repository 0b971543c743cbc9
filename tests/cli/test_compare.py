"""`compare`, on a workload whose reported cost follows from its address, so nothing is timed."""
import json
import os
import pathlib
import shutil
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


def placed(*words, status=0):
    recording.need_recording()
    done = support.uopscope("compare", "--layouts", "--check", "--budget", 5, "--format", "json",
                            *METRIC, *words, stdin=subprocess.DEVNULL, status=None)
    result = json.loads(done.stdout)
    if "do not fit the budget" in result["reason"]:
        pytest.skip(result["reason"])
    assert done.returncode == status, done.stderr
    return result


def test_a_build_that_differs_only_in_placement_passes_and_is_told_its_pin(shifted):
    result = placed(shifted(0, 1000), shifted(32, 1000))
    assert (result["speedup"], result["code"]["speedup"], result["layout"]["speedup"]) == (
        0.5, 1, 0.5)
    assert result["cause"] == "layout" and not result["evidence"]["changed_functions"]
    (loop,) = result["evidence"]["moved_loops"]
    assert (loop["offsets"][1] - loop["offsets"][0]) % 64 == 32
    assert (loop["symbol"], loop["better"], loop["pin"]["offset"]) == ("hot", "A", 0)
    for side in result["sides"]:
        assert side["placements"][0]["moved_share"] >= 0.9 and side["moved"]["symbol"] == "hot"


@pytest.mark.parametrize("offsets, layout", [((0, 32), 0.5), ((32, 0), 2)])
def test_a_regression_fails_whether_layout_hides_it_or_adds_to_it(shifted, offsets, layout):
    result = placed(shifted(offsets[0], 1000), shifted(offsets[1], 1080), status=1)
    assert result["code"]["speedup"] == pytest.approx(1 / 1.08, rel=1e-4)
    assert result["layout"]["speedup"] == pytest.approx(layout, rel=1e-4)
    assert result["cause"] == "work" and "main" in result["reason"]


def test_the_function_whose_instructions_changed_is_named(build, shifted):
    changed = build("scale/shifted.c", "-O2", "-DOFFSET=0", "-DCOST=1080", "-DFACTOR=37")
    result = placed(shifted(0, 1000), changed, status=1)
    assert result["cause"] == "code"
    assert [row["symbol"] for row in result["evidence"]["changed_functions"]] == ["hot"]


def test_luck_in_a_library_is_layout(build):
    pathlib.Path("main.c").write_text(
        "int inner(int, char **); volatile unsigned sum;\n"
        "int main(void) { for (int i = 0; i < 60000000; i++) sum = i; return inner(1, 0); }")
    for side, offset in ("a", 0), ("b", 32):
        os.mkdir(side)
        shutil.copy(build("scale/shifted.c", "-O2", "-shared", "-fPIC", "-Dmain=inner",
                          f"-DOFFSET={offset}", "-DCOST=1000"), f"{side}/libinner.so")
        support.tool("gcc", "-O2", "-o", f"{side}/main", "main.c", f"-L{side}", "-linner",
                     f"-Wl,-rpath,{os.path.abspath(side)}")
    result = placed("a/main", "b/main")
    assert (result["cause"], result["code"]["speedup"]) == ("layout", 1)
    assert {os.path.basename(path) for path in result["sides"][1]["moved"]["modules"]} >= {
        "main", "libinner.so"}


@pytest.mark.parametrize("options, status", [(["--check"], 0), (["--rule-out", 50], 1)])
def test_a_benchmark_that_b_lacks_leaves_the_gate_undecided(options, status):
    done = support.uopscope("compare", *options, "--budget", 0.1, "--metric", r"\d+",
                            "echo 'a 1000\nb 2000\nc 3000'", "echo 'a 1000\nc 3000'", status=status)
    assert "a regression of any size in b was not ruled out" in done.stderr


@pytest.mark.parametrize("percent, status", [(1, 1), (3, 0)])
def test_rule_out_judges_the_bound(percent, status):
    support.uopscope("compare", "--threshold", 5, "--rule-out", percent, "--budget", 0.1,
                     "--metric", r"\d+", "echo 1000", "echo 1020", status=status)


def test_text_gives_the_reason_for_an_unknown_cause(shifted):
    recording.need_recording()
    brief = f"{shifted(0, 1000)} brief"
    text = support.uopscope("compare", "--layouts", "--budget", 0.1, *METRIC, brief, brief).stdout
    assert "No difference" in text and "Cause     unknown" in text and "too briefly" in text


def test_time_in_the_kernel_is_not_called_brief():
    recording.need_recording()
    command = "dd if=/dev/urandom of=/dev/null bs=1M count=8 status=none"
    assert "in the kernel" in compare("--layouts", command, command)["reason"]


@pytest.mark.parametrize("texts", [("a 1000", "a 2000"), ("a 1000\nb 2000", "a 2000\nb 1000")])
def test_check_cannot_judge_a_slowdown_of_unknown_cause(texts):
    done = support.uopscope("compare", "--check", "--layouts", "--budget", 0.1, "--metric", r"\d+",
                            *(f"echo '{text}'" for text in texts), status=2)
    assert "cannot judge" in done.stderr and "Cause     unknown" in done.stdout


@pytest.mark.parametrize("figure, threshold, is_coarse", [
    ("0.1", 1, True), ("0.100", 1.5, False), ("1.2e3", 1, True), ("1,200", 1, False),
    ("12", 10, False),
])
def test_a_coarse_figure_cannot_show_no_difference(figure, threshold, is_coarse):
    result = compare("--metric", r"\S+", "--threshold", threshold, *(f"echo {figure}",) * 2)
    assert result["verdict"] == ("inconclusive" if is_coarse else "no-difference")
    assert ("coarse-figure" in support.warning_codes(result)) == is_coarse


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


@pytest.mark.parametrize("body, is_listed", [("add %rdi, %rax; add $8, %rdi", True),
                                             ("xor %rdi, %rax; lea 8(%rdi), %rdi", False)])
def test_only_the_same_loop_of_a_changed_function_is_said_to_have_moved(body, is_listed):
    recording.need_recording()
    for name, before, loop in (("old", "", "add %rdi, %rax; add $8, %rdi"),
                               ("new", "inc %rsi;" * 18, body)):
        pathlib.Path("spin.s").write_text(f"""
            .globl main; .p2align 6; .type main, @function
            main: .cfi_startproc; {before} mov $150000000, %ecx
            1: {loop}; dec %ecx; jnz 1b
            xor %eax, %eax; ret; .cfi_endproc; .size main, . - main
        """)
        support.tool("gcc", "-Wl,-z,noexecstack", "-o", name, "spin.s")
    result = support.result("compare", "--layouts", "--budget", 1, "./old", "./new")
    assert bool(result["evidence"]["moved_loops"]) == is_listed
