"""Benchmark harnesses and --metric with several matches. Each figure that is checked is given."""
import json
import os
import pathlib
import shutil
import subprocess

import pytest

import recording
import support


@pytest.fixture
def suite(build):
    if not os.path.exists("/usr/include/benchmark/benchmark.h"):
        pytest.skip("Google Benchmark is not installed")
    return build("timing/suite.cc", "-O2", "-lbenchmark", compiler="g++")


def compare(*words):
    return support.result("compare", "--budget", 0.1, *words, stdin=subprocess.DEVNULL)


def rows(result):
    return {row["name"]: row for row in result["benchmarks"]}


def printing(text):
    path = pathlib.Path(f"output{len(os.listdir())}")
    path.write_text(text)
    return f"cat {path}"


@pytest.mark.parametrize("options", ["", "--benchmark_out=own.json", "--benchmark_repetitions=2"])
def test_google_benchmark_is_read_with_no_flags(suite, options):
    result = compare("--benchmark", "told", f"{suite} {options}",
                     f"env WORK=4000 {suite} {options}")
    assert [(row["verdict"], row["speedup"], row["medians"]) for row in result["benchmarks"]] == [
        ("no-difference", 1, pytest.approx([100, 100])),
        ("slower", pytest.approx(0.25), pytest.approx([1000, 4000]))]
    assert result["speedup"] == pytest.approx(0.5) and result["regression"]
    assert (result["timing"]["harness"], result["timing"]["unit"]) == ("Google Benchmark", "ns")
    assert result["timing"]["pairing"] == "alternate"


def test_figures_of_cpu_time_are_paired_concurrently(suite):
    command = f"{suite} --benchmark_min_time=0.005"
    timing = compare("--benchmark", "^same", command, command)["timing"]
    if "does not let uopscope see" in timing["pairing_reason"]:
        pytest.skip(timing["pairing_reason"])
    assert timing["pairing"] == "concurrent"


def test_a_benchmark_that_was_optimised_away_is_named(suite):
    result = compare("--benchmark", "forgotten|told", suite, suite)
    (warning,) = [row for row in result["warnings"] if row["code"] == "empty-benchmark"]
    assert warning["message"].startswith("forgotten")


def warnings(result, code):
    return [row["message"].split()[0] for row in result["warnings"] if row["code"] == code]


def test_an_error_on_one_side_is_a_failed_run(suite):
    options, broken = ("--benchmark", "checked|told/0"), f"env WORK=0 {suite}"
    done = support.uopscope("compare", "--budget", 0.1, *options, suite, broken, status=2)
    assert "checked/0" in done.stderr and "error in B and not in A" in done.stderr
    (name,) = warnings(compare(*options, broken, broken), "benchmark-failed")
    assert name.startswith("checked/0")


def test_try_refuses_a_copy_in_which_a_benchmark_fails(build, suite):
    recording.need_recording()
    if support.run("unshare", "-rm", "true", status=None).returncode:
        pytest.skip("mount namespaces are refused here")
    program = build("timing/habits.c", "-O2")
    shutil.copy(program, "original")
    script = f"{program} work 40000000; cmp -s {program} original || export WORK=0; {suite} >log"
    result = support.result("try", "--budget", 1, "--benchmark", "checked|told/0", "--symbol",
                            "hot", "--", "sh", "-c", script + " 2>&1")
    assert "reported an error in the copy" in result["trials"][0]["reason"]


@pytest.mark.parametrize("options", ["", "--benchmark_out=own.json"])
def test_every_program_of_a_script_is_read(suite, options):
    run = f"{suite} {options} --benchmark_filter"
    script = f"{run}=told/0; WORK=$0 {run}=told/1; {run}=told/1"
    result = compare(f"sh -c '{script}' 1000", f"sh -c '{script}' 8000")
    assert [row["speedup"] for row in result["benchmarks"]] == pytest.approx([1, 1 / 8, 1])


def test_a_choice_with_nothing_to_choose_from_is_an_error():
    done = support.uopscope("compare", "--budget", 0.1, "--benchmark", "a", "true", "true",
                            status=2)
    assert "give --metric too" in done.stderr


def test_a_choice_that_matches_nothing_is_an_error():
    command = printing("BenchmarkA-2 \t 10\t 5 ns/op\n")
    done = support.uopscope("compare", "--benchmark", "absent", command, command, status=2)
    assert "none that --benchmark matches" in done.stderr


@pytest.mark.parametrize("options", [[], ["-test.count", "2"], ["-test.v"], ["json"]])
def test_every_go_benchmark_gets_a_row_of_its_own(options):
    support.need("go")
    shutil.copytree(support.WORKLOADS / "timing" / "go", ".", dirs_exist_ok=True)
    support.tool("go", "test", "-vet=off", "-c", "-o", "suite")
    start = ["go tool test2json ./suite -test.v"] if options == ["json"] else ["./suite", *options]
    command = " ".join(start) + " -test.bench . -test.benchtime 5x -test.cpu 1"
    result = compare(command, f"env SLOW=70 {command}")
    timed = {row["name"].removeprefix("Benchmark"): row["medians"]
             for row in result["benchmarks"] if row["pairs"]}
    assert timed == {"Loud": [10, 10], "Dots": [20, 20], "Logs": [30, 30], "Sizes/n=1": [40, 40],
                     "Sizes/n=1#01": [50, 50], "Parse": [60, 60], "Parse #2": [70, 280]}
    assert result["regression"]
    assert warnings(result, "benchmark-not-read") == (
        ["BenchmarkSkips"] * ("-test.v" in command) + ["BenchmarkUntimed"])


def test_a_go_benchmark_is_named_by_its_package_only_where_two_have_it():
    command = printing("pkg: x/a\nBenchmarkP \t 1\t 5 ns/op\nBenchmarkQ \t 1\t 6 ns/op\n"
                       "pkg: x/b\nBenchmarkP \t 1\t 7 ns/op\n")
    assert list(rows(compare(command, command))) == [
        "x/a.BenchmarkP", "BenchmarkQ", "x/b.BenchmarkP"]


def test_no_benchmark_is_lost_behind_much_output():
    command = printing("BenchmarkP \t 1\t 5 ns/op\nBenchmarkQ \t" + "noise\n" * 200000
                       + " 1\t 6 ns/op\n")
    assert list(rows(compare(command, command))) == ["BenchmarkP", "BenchmarkQ"]


def recorded(name):
    return f"cat {support.ROOT}/tests/fixtures/harnesses/{name}"


def test_criterions_text_is_read_with_a_baseline_and_colours():
    result = compare(recorded("criterion.txt"), recorded("criterion-baseline.txt"))
    assert {name: row["medians"] for name, row in rows(result).items()} == {
        "short": pytest.approx([1094.1, 2159.2]), "sized/4000": pytest.approx([4146.6, 8674]),
        "a name that is too long for one line": pytest.approx([50.488, 104.1])}


@pytest.mark.parametrize("flag, is_private", [
    ("-b", False), ("-nb", False), ("--baseline-lenient", False), ("--bench", True), ("-s", True)])
def test_criterion_keeps_its_home_only_if_it_needs_a_baseline(flag, is_private):
    command = f"sh -c 'echo $CRITERION_HOME >home' {flag} old"
    compare(command, command)
    assert bool(pathlib.Path("home").read_text().strip()) == is_private


def test_a_loaded_baseline_is_no_measurement():
    command = f"sh -c '{recorded('criterion.txt')}' --load-baseline old"
    assert "measures nothing" in support.uopscope("compare", command, command, status=2).stderr


def test_zstd_has_rows_for_each_file():
    result = compare(*(recorded("zstd-two-files.txt"),) * 2)
    assert {name: row["medians"][0] for name, row in rows(result).items()} == {
        "compress/1/-name-for-numbers": 119.6, "decompress/1/-name-for-numbers": 856.2,
        "compress/1/short": 82.7, "decompress/1/short": 304.6}


def test_two_google_benchmarks_of_one_name_are_not_repetitions(suite):
    command = (f"{suite} --benchmark_repetitions=3 --benchmark_enable_random_interleaving "
               "--benchmark_filter=twice")
    result = compare(command, f"env WORK=4000 {command}")
    assert [row["speedup"] for row in result["benchmarks"]] == pytest.approx([1, 0.25])


def test_old_results_that_are_only_printed_are_no_benchmark():
    command = printing("BenchmarkA-2 \t1000000000\t 50 ns/op\n")
    assert compare(command, command)["timing"]["harness"] is None


def test_zstd_is_read():
    support.need("zstd")
    pathlib.Path("input").write_bytes(b"some words " * 1000)
    result = compare("zstd -b1 -e2 -i0 input", "zstd -q -b1 -e2 -i0 input")
    assert list(rows(result)) == ["compress/1", "decompress/1", "compress/2", "decompress/2"]
    assert all(row["pairs"] >= 3 for row in result["benchmarks"])


def test_zstds_figures_are_rates_and_the_last_counts():
    line = " |-x : 100 -> 10 (x10.000), {} MB/s, 900.0 MB/s\r"
    result = compare(printing(line.format(1) + line.format(100) + " 3#\n"),
                     printing(line.format(2) + " /-x : 100 -> 10 (x10.000), 200 MB/s \r 3#\n"))
    assert [row["speedup"] for row in result["benchmarks"]] == pytest.approx([2, 1])


def test_criterion_is_read_from_a_folder_of_ours():
    pathlib.Path("bench").write_text('d="$CRITERION_HOME/sum/9/new"; mkdir -p "$d"\n'
                                     """echo '{"full_id": "sum/9"}' > "$d/benchmark.json"\n"""
                                     'cp "$1" "$d/estimates.json"\n')
    pathlib.Path("a").write_text(json.dumps({"slope": None, "mean": {"point_estimate": 30}}))
    pathlib.Path("b").write_text(json.dumps({"slope": {"point_estimate": 10}}))
    assert rows(compare("sh bench a", "sh bench b"))["sum/9"]["speedup"] == pytest.approx(3)


@pytest.mark.parametrize("pattern", [r"(\d+) ms", r"(?<name>\w+): (\d+) ms"])
def test_each_match_of_a_metric_is_a_row_matched_by_name(pattern):
    result = compare("--metric", pattern, printing("parse: 10 ms\nemit: 40 ms\n"),
                     printing("new: 1000 ms\nemit: 10 ms\nparse: 10 ms\n"))
    assert {name: row["speedup"] for name, row in rows(result).items()} == pytest.approx(
        {"parse": 1, "emit": 4, "new": None})
    assert result["speedup"] == pytest.approx(2) and rows(result)["new"]["verdict"] == "not-tried"
    assert warnings(result, "one-sided-benchmark") == ["new"]


def test_figures_are_not_matched_by_place_when_their_counts_differ():
    done = support.uopscope("compare", "--budget", 0.1, "--metric", r"\d+",
                            printing("t 200\nt 800\n"), printing("t 50\nt 200\nt 800\n"), status=2)
    assert "(?<name>...)" in done.stderr


def test_libtests_lines_are_named_and_each_has_its_own_rounding():
    text = "test a::parse  ... bench: 2,000 ns/iter\ntest render ... bench:     8 ns/iter\n"
    result = compare("--metric", r"bench: +([\d,]+) ns", printing(text),
                     printing("test lex ... bench: 500 ns/iter\n" + text))
    assert {name: row["verdict"] for name, row in rows(result).items()} == {
        "a::parse": "no-difference", "render": "inconclusive", "lex": "not-tried"}


def test_check_fails_for_one_slower_benchmark_that_the_mean_hides():
    sides = printing("a 10\nb 20\n"), printing("a 20\nb 10\n")
    options = ("compare", "--budget", 0.1, "--check", "--metric", r"\d+")
    assert "slower in 1 and faster in 1" in " ".join(
        support.uopscope(*options, *sides, status=1).stdout.split())
    support.uopscope(*options, "--benchmark", "b", *sides)


def test_scale_names_a_folded_function_behind_a_pointer():
    recording.need_recording()
    pathlib.Path("table.c").write_text("""#include <stdio.h>
#include <stdlib.h>
static long folded(long n) { long sum = 0;
    for (long i = 0; i < n; i++) sum += i;
    return sum; }
struct { const char *name; long (*run)(long); } table[] = {{"none", 0}, {"sum", folded}};
int main(int count, char **words) { printf("%ld", table[count - 1].run(atol(words[1]))); }
""")
    support.tool("clang", "-O2", "-g", "-o", "table", "table.c")
    result = support.result("scale", "--budget", 0.5, "--sizes", "1e3,1e15", "--", "./table", "{n}")
    assert [row["symbol"] for row in result["folded"]] == ["folded"]
