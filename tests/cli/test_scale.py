"""`scale`, on made-up figures. tests/unit/test_jobs.c has the verdicts that rest on a clock."""
import functools
import pathlib
import subprocess

import pytest

import perfdata
import recording
import standin
import support

COMPILERS = ["gcc", "clang", "rustc"]
METRIC = ("--metric", r"time: ([\d.]+)")


@pytest.fixture
def sums(build):
    def build_sums(work, compiler="gcc", level="-O2"):
        if compiler == "rustc":
            return build("scale/sums.rs", "-O", "--cfg", f'work="{work}"', compiler=compiler)
        return build("scale/sums.c", level, f"-DWORK={work}", compiler=compiler)

    return build_sums


@pytest.fixture
def harness(build):
    return build("scale/harness.c", "-lm")


def scale(sizes, *words, budget=0.1, **options):
    return support.result("scale", "--budget", budget, "--sizes", sizes, *words,
                          stdin=subprocess.DEVNULL, **options)


@functools.lru_cache(maxsize=None)
def line_of(mark, compiler):
    source = support.WORKLOADS / "scale" / ("sums.rs" if compiler == "rustc" else "sums.c")
    lines = source.read_text().splitlines()
    return 1 + next(i for i, line in enumerate(lines) if f"/* {mark} */" in line)


@pytest.mark.parametrize("compiler, work, kind", [
    *[(compiler, "formula", "closed-form") for compiler in COMPILERS],
    ("gcc", "constant", "constant"), ("clang", "constant", "constant"),
])
def test_a_folded_sum_is_flat_and_explained(sums, compiler, work, kind):
    result = scale("1e3,1e6,1e12", *METRIC, "--", sums(work, compiler), "{n}")
    folded = result["folded"][0]
    assert (result["verdict"], folded["kind"]) == ("flat", kind)
    assert work in folded["symbol"] and folded["line"] == line_of(work, compiler)
    assert "no loop is left" in result["explanation"] and "depend on data" in result["advice"]
    assert folded["code"][-1].endswith("ret")


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_deleted_loop_is_told_apart(sums, compiler):
    folded = scale("1e3,1e12", *METRIC, "--", sums("unused", compiler), "{n}")["folded"][0]
    assert (folded["symbol"], folded["kind"]) == ("discard", "deleted-loop")


def test_symbol_gives_a_time_for_each_size(sums):
    recording.need_recording()
    result = scale("1e3,1e7", "--symbol", "set_up", "--", sums("array"), "{n}")
    assert result["symbol"] == "set_up" and [row["n"] for row in result["points"]] == [1e3, 1e7]


@pytest.mark.parametrize("compiler, level", [("gcc", "-O2"), ("clang", "-O2"), ("gcc", "-O0")])
def test_a_loop_with_an_empty_body_is_noticed(sums, compiler, level):
    recording.need_recording()
    result = scale("1e3,5e7", "--", sums("empty", compiler, level), "{n}")
    assert result["folded"][0]["kind"] == "empty-loop"
    assert "empty-loop" in support.warning_codes(result)


@pytest.mark.parametrize("model, verdict, exponent", [
    ("constant", "flat", 0), ("root", "sublinear", 0.5), ("line", "linear", 1),
    ("square", "superlinear", 2),
])
def test_a_harness_gives_the_time(harness, model, verdict, exponent):
    result = scale("1k,10k,100k,1M", *METRIC, "--", harness, model, "{n}")
    assert (result["verdict"], result["unit"]) == (verdict, None)
    assert result["exponent"] == pytest.approx(exponent, abs=1e-3)
    assert verdict == "flat" or result["start_up"] == pytest.approx(500, abs=0.1)


@pytest.mark.parametrize("sizes, start_up, fitted, words", [
    ("10,100,1000,10000", 0, [10, 100, 1000, 10000], "over 4 sizes, n = 10 to 10000"),
    ("1,2,1000,10000", 1000, [1000, 10000], "from n = 1000 and 10000 alone"),
    ("1,2,3,1000", 1000, [3, 1000], "or more from n = 3 and 1000 alone")])
def test_an_exponent_names_the_sizes_that_it_rests_on(sizes, start_up, fitted, words):
    script = f"echo $(({{n}} * {{n}} + {start_up})) ns"
    command = ("--metric", r"(\d+) ns", "--", "sh", "-c", script)
    assert [row["n"] for row in scale(sizes, *command)["points"] if row["fitted"]] == fitted
    text = " ".join(
        support.uopscope("scale", "--budget", "1", "--sizes", sizes, *command).stdout.split())
    assert words in text and ("Two sizes cannot" in text) == (len(fitted) == 2)
    assert "Time by size, in ns" in text


def test_two_sizes_give_a_function_no_exponent(sums):
    recording.need_recording()
    functions = scale("2e7,1e8", "--", sums("empty", "gcc", "-O0"), "{n}")["functions"]
    assert functions and {row["exponent"] for row in functions} == {None}


@pytest.mark.parametrize("options, unit", [
    ([r"(\d+) ns/op"], "ns/op"), ([r"(\d+)\s*ns"], "ns"), ([r"\d+"], None), ([r"(\d+)\s"], None),
    ([r"(\d+) ns/op$", "--higher-is-better"], "n / (ns/op)")])
def test_a_metrics_unit_comes_from_its_pattern(options, unit):
    assert scale("1,10", "--metric", *options, "--", "echo", "{n} ns/op")["metric_unit"] == unit


def test_a_steady_rate_is_linear(harness):
    result = scale("1k,10k,100k", *METRIC, "--higher-is-better", "--", harness, "constant", "{n}")
    assert result["verdict"] == "linear"


def test_a_cache_step_is_pointed_out_and_still_linear(harness):
    result = scale("1k,10k,100k,1M,10M", *METRIC, "--", harness, "cache", "{n}")
    assert result["verdict"] == "linear" and "6.0x from 100000 to 1000000" in result["explanation"]
    assert [point["per_element"] for point in result["points"]] == pytest.approx([1, 1, 1, 6, 6])
    assert [point["n"] for point in result["points"] if point["jump"]] == [1000000]


@pytest.mark.parametrize("model, status", [("line", 0), ("square", 1)])
def test_expect_sets_the_exit_status(harness, model, status):
    text = support.uopscope("scale", "--budget", 0.1, "--sizes", "1k,10k,100k", *METRIC,
                            "--expect", "linear", "--", harness, model, "{n}", status=status).stdout
    assert ("linear was expected" in text) == bool(status) and "per element" in text


def test_sizes_as_people_type_them_reach_the_command_without_a_shell(harness):
    result = scale("1e6, 1_000_000,10k, 1.5K,", "2Ki,", "3", *METRIC, "--",
                   harness, "line", "$(touch x);n={n}")
    sizes = [3, 1500, 2048, 10000, 1000000]
    assert [point["n"] for point in result["points"]] == sizes and not pathlib.Path("x").exists()
    assert [point["time"] for point in result["points"]] == pytest.approx(
        [500 + 2 * n for n in sizes])


@pytest.mark.parametrize("words, message", [
    ("--sizes 1,2 -- HARNESS line 5", "no {n}"),
    ("--sizes 1k,1000 -- HARNESS line {n}", "different sizes"),
    ("--sizes 1,000,000 -- HARNESS line {n}", "'000' is not a whole number"),
    ("--sizes 1.5,9 -- HARNESS line {n}", "'1.5' is not a whole number"),
    ("--sizes 1,1e30 -- HARNESS line {n}", "'1e30' is not a whole number"),
    ("-- HARNESS line {n}", "--sizes"),
    ("--sizes 1,2", "name a command"),
    ("--sizes 1,2 --expect fast -- HARNESS line {n}", "--expect is"),
    ("--sizes 1,2 --pairing concurrent -- HARNESS line {n}", "cannot share a CPU"),
    ("--sizes 1,2 --symbol main --metric 1 -- HARNESS line {n}", "only one"),
    ("--sizes 1,2 --metric absent -- HARNESS line {n}", "--metric finds no"),
    ("--sizes 1k,1M -- HARNESS fragile {n}", "1000000 exited with status 3: out of memory"),
])
def test_bad_input_gets_a_message_and_no_verdict(harness, words, message):
    words = [harness if word == "HARNESS" else word for word in words.split()]
    done = support.uopscope("scale", *words, status=2)
    assert message in done.stderr and not done.stdout


def test_a_symbol_that_does_not_exist_is_refused(harness):
    recording.need_recording()
    done = support.uopscope("scale", "--budget", 0.1, "--sizes", "1,1e12", "--symbol", "absent",
                            "--", harness, "line", "{n}", status=2)
    assert "no function matches 'absent'" in done.stderr


def warnings_for(binary, address):
    made = perfdata.Recording(binary)
    made.sample(made.cycles(), address, count=200)
    return support.warning_codes(support.result("report", "-i", made.write()))


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("function", ["empty", "array"])
def test_report_warns_of_an_empty_hot_loop_only(sums, function, level):
    binary = sums("empty", level=level)
    loop = support.result("lint", "--symbol", function, binary)["loops"][0]
    assert ("empty-loop" in warnings_for(binary, int(loop["address"], 16))) == (function == "empty")


def test_report_warns_when_the_time_is_in_the_loader(sums):
    binary = sums("array")
    main = int(support.result("lint", "--symbol", "main", binary)["functions"][0]["address"], 16)
    assert "mostly-start-up" not in warnings_for(binary, main)
    loader = pathlib.Path("ld-linux-x86-64.so.2").resolve()
    loader.write_bytes(binary.read_bytes())
    assert "mostly-start-up" in warnings_for(loader, main)


def test_seconds_come_from_the_timer_even_where_cycles_are_counted(standin_library, sums):
    machine = standin.Machine(standin_library, "skylake")
    machine.write("requests", "")
    result = scale("1e3,1e7", "--symbol", "set_up", "--", sums("array"), "{n}",
                   env=machine.environment)
    assert result["symbol"] == "set_up" and not (machine.root / "requests").read_text().strip()


@pytest.mark.parametrize("pattern, words", [
    (r"size (\d+)", "in proportion"), (r"fixed (\d+)", "does not grow")])
def test_with_a_metric_no_option_is_suggested_that_would_be_refused(pattern, words):
    """The loop in sh grows with the size, whichever number is judged."""
    script = "i=0; while [ $i -lt {n} ]; do i=$((i + 1)); done; echo size {n} fixed 7"
    text = " ".join(support.uopscope("scale", "--budget", "1", "--sizes", "100,3k,100k", "--metric",
                                     pattern, "--", "sh", "-c", script).stdout.split())
    assert words in text and "--pairing" not in text and "--symbol" not in text
