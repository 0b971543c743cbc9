"""The assessment, the footprint and the cures, on recordings whose truth is known."""
import itertools
import pathlib
import random
import re

import pytest

import assembly
import oracles
import perfdata
import recording
import support

STRADDLING = ".fill 14, 4, 0x01c08348\n1: .fill 4, 4, 0x01418d48\ndec %edi\njnz 1b\nret"


def sampled(binary, counts, **options):
    made_up = perfdata.Recording(binary, **options)
    timer = made_up.event(0, perfdata.SOFTWARE)
    for address, count in counts:
        made_up.sample(timer, address, count=count)
    return made_up.write()


def at_label(build, label, count=200):
    binary = build("shapes.s")
    return sampled(binary, [(oracles.symbols(binary)[label][0], count)])


def library(text, name="code.so"):
    with open("code.s", "w") as source:
        source.write(text + "\n")
    support.tool("gcc", "-shared", "-Wa,--noexecstack", "-o", name, "code.s")
    return pathlib.Path(name).resolve()


def functions(bodies):
    return "\n".join(f".p2align 6\n.globl {name}\n.type {name}, @function\n{name}: {body}\n"
                     f".size {name}, .-{name}" for name, body in bodies.items())


def spread_over(lines, samples, extra=""):
    """Straight code in which line n has a share of the time that falls as 1/(n + 50)."""
    binary = library(functions({f"f{i}": ".fill 1599, 4, 0x01c08348\nret"
                                for i in range(lines // 100)}) + extra)
    start = oracles.symbols(binary)["f0"][0]
    weights = [1 / (line + 50) for line in range(lines)]
    sums = list(itertools.accumulate(weights))
    truth = [next(i + 1 for i, total in enumerate(sums) if total >= part * sums[-1])
             for part in (0.5, 0.9)]
    hits = random.Random(1).choices(range(lines), weights, k=samples)
    return sampled(binary, [(start + 64 * line, 1) for line in hits]), truth, len(set(hits))


def test_small_hot_code_with_no_hazard_is_clear(build):
    report = support.result("report", "-i", at_label(build, "rotated_top"))
    assessment = report["assessment"]
    assert assessment["verdict"] == "clear" and assessment["examined_share"] == 1
    assert assessment["kernel_share"] is None and assessment["waiting_share"] is None
    assert report["footprint"]["lines"]["p99"] == 1 and report["footprint"]["fits"]


@pytest.mark.parametrize("rest, verdict", [(0, "unknown"), (20000, "clear")])
def test_a_doubtful_hazard_is_not_clear_where_it_could_matter(rest, verdict):
    calling = STRADDLING.replace("dec %edi", "call 2f\ndec %edi") + "\n2: ret"
    binary = library(functions({"f": calling, "plain": "nop\nret"}))
    at = oracles.symbols(binary)
    path = sampled(binary, [(at["f"][0] + 56, 200), (at["plain"][0], rest)])
    report = support.result("report", "--all", "--cpu", "zen4", "-i", path)
    assert [finding["confidence"] for finding in report["findings"]] == ["low"]
    assert report["assessment"]["verdict"] == verdict
    assert ("most of all in f," in report["assessment"]["reason"]) == (verdict == "unknown")


def test_a_short_inner_loop_does_not_make_a_trip_long():
    """A trip runs 25 uops, of which 12 are distinct."""
    lea = "lea 1(%rcx), %rax\n"
    binary = library(functions({"f": f".fill 40, 1, 0x90\n2: {lea}{lea}jmp 1f\n.byte 0xcc\n"
                                     f"1: {lea * 6}dec %edi\njnz 1b\ndec %esi\njnz 2b\nret"}))
    head = oracles.symbols(binary)["f"][0] + 40
    inner, outer = (head + 37, head + 11, False, 0), (head + 41, head, False, 0)
    trip = [outer, inner, inner, (head + 8, head + 11, False, 0)]
    made_up = perfdata.Recording(binary)
    cycles = made_up.cycles(branch_type=8)  # every kind of branch
    for at, count in ((0, 30), (11, 210), (39, 10)):
        made_up.sample(cycles, head + at, count=count, branches=trip * 8)
    path = made_up.write()
    (finding,) = support.result("report", "--all", "--cpu", "zen4", "-i", path)["findings"]
    assert finding["rule"] == "loop-straddle" and finding["confidence"] != "low"


@pytest.mark.parametrize("takes_short_way", [False, True])
def test_only_a_loop_that_runs_whole_is_said_to_fit_a_line(takes_short_way):
    """The best offset for the short way leaves the rest of the loop wherever it falls."""
    lea = "lea 1(%rcx), %rax\n"
    binary = library(functions({"f": f".fill 56, 1, 0x90\n1: {lea * 3}dec %edi\njnz 1b\n"
                                     f"{lea * 3}dec %esi\njnz 1b\nret"}))
    head = oracles.symbols(binary)["f"][0] + 56
    short, whole = (head + 14, head, False, 0), (head + 30, head, False, 0)
    made_up = perfdata.Recording(binary)
    cycles = made_up.cycles(branch_type=8)
    made_up.sample(cycles, head, count=200,
                   branches=[short] * 31 + [whole] if takes_short_way else [whole] * 32)
    made_up.sample(cycles, head + 16, count=5 if takes_short_way else 200)
    findings = support.result("report", "--all", "--cpu", "zen4", "-i", made_up.write())["findings"]
    assert findings
    assert any("would fit in 1" in each["message"] for each in findings) != takes_short_way


@pytest.mark.parametrize("exit_status", [0, None])
def test_a_target_that_goes_on_running_is_counted_by_a_deployed_copy(exit_status):
    binary = library(functions({"f": ".fill 16000, 4, 0x01c08348\nret"}))
    made_up = perfdata.Recording(binary)
    cycles = made_up.cycles()
    start = oracles.symbols(binary)["f"][0]
    for line in random.Random(1).choices(range(400), k=120):
        made_up.sample(cycles, start + 64 * line)
    path = made_up.write(notes={"finished": True, "exit_status": exit_status})
    step = support.result("report", "-i", path)["assessment"]["next_step"]
    assert "run --count" in step and ("apply --counting" in step) == (exit_status is None)


@pytest.mark.parametrize("target, quoted", [("sh -c 'a; b'", "sh -c 'a; b'"),
                                            ("sh -c 'a\nb'", "COMMAND")])
def test_the_next_step_quotes_only_a_command_that_can_be_pasted(build, target, quoted):
    made_up = perfdata.Recording(build("shapes.s"))
    made_up.sample(made_up.cycles(), oracles.symbols(made_up.binary)["rotated_top"][0], count=200)
    path = made_up.write(notes={"finished": True, "exit_status": 0, "target": target})
    assert f"try -- {quoted}'" in support.result("report", "-i", path)["assessment"]["next_step"]


def test_too_few_samples_are_not_clear(build):
    assessment = support.result("report", "-i", at_label(build, "rotated_top", 20))["assessment"]
    assert assessment["verdict"] == "unknown" and "too few samples" in assessment["reason"]


def test_code_that_cannot_be_read_is_not_clear():
    path, _, _ = spread_over(100, 500)
    pathlib.Path("code.so").unlink()
    assessment = support.result("report", "-i", path)["assessment"]
    assert assessment["verdict"] == "unknown"
    assert (assessment["examined_share"], assessment["unreadable_share"]) == (0, 1)


def test_the_footprint_allows_for_lines_that_no_sample_hit():
    path, (half, most), seen = spread_over(12000, 4000)
    report = support.result("report", "-i", path)
    lines = report["footprint"]["lines"]
    assert seen < most / 2
    assert lines["p50"] == pytest.approx(half, rel=0.25)
    assert lines["p90"] == pytest.approx(most, rel=0.35)
    assert "p99" in lines["lower_bounds"] and report["footprint"]["capacity"]["l1i_lines"] == 512


@pytest.mark.parametrize("wide_period, tight_period", [(1, 10**6), (10**6, 1)])
def test_the_footprint_is_of_time_and_not_of_samples(wide_period, tight_period):
    binary = library(functions({"f": ".fill 16000, 4, 0x01c08348\nret"}))
    start = oracles.symbols(binary)["f"][0]
    made_up = perfdata.Recording(binary)
    cycles = made_up.cycles()
    made_up.sample(cycles, start, period=tight_period, count=6000)
    for line in random.Random(1).choices(range(1, 1000), k=3000):
        made_up.sample(cycles, start + 64 * line, period=wide_period)
    footprint = support.result("report", "-i", made_up.write())["footprint"]
    if wide_period == 1:
        assert footprint["lines"]["p99"] == 1 and footprint["fits"]
    else:
        assert footprint["lines"]["p50"] == pytest.approx(500, rel=0.2) and not footprint["fits"]


def test_code_beyond_the_caches_gets_a_layout_cure_and_no_modelled_mite():
    path, _, _ = spread_over(12000, 4000)
    report = support.result("report", "-i", path)
    assert report["assessment"]["verdict"] == "cures" and report["footprint"]["fits"] is False
    assert report["cures"][0]["kind"] == "layout" and 1.1 < report["cures"][0]["gain"]["high"] < 1.3
    assert {row["modelled_mite_share"] for row in report["functions"]} == {None}
    assert "MITE modelled" not in support.uopscope("report", "-i", path).stdout
    (listing,) = support.result("annotate", "f0", "-i", path)["listings"]
    assert {line["modelled_mite_share"] for line in listing["instructions"]} == {None}


def test_waiting_is_named():
    recording.need_recording()
    assessment = support.result("run", "--", "sleep", "0.3")["assessment"]
    assert assessment["verdict"] == "unknown" and "waiting" in assessment["reason"]


def test_time_in_the_kernel_is_named():
    recording.need_recording()
    command = ["dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=150"]
    assessment = support.result("run", "--", *command)["assessment"]
    # On a busy machine it also waits, for the CPU.
    assert assessment["kernel_share"] > 0.8 * (1 - assessment["waiting_share"])
    assert assessment["verdict"] == "unknown"


def test_one_cure_serves_the_finding_the_plan_and_fix(build):
    path = at_label(build, "straddling_top")
    report = support.result("report", "-i", path)
    (cure,) = [cure for cure in report["cures"] if cure["worth_trying"]]
    (plan,) = report["padding"]
    assert report["findings"][0]["cure"] == plan["cure"] == cure["id"]
    assert (cure["offset"], cure["pads"]) == (plan["offset"], plan["pads"])
    assert support.result("fix", "-i", path)["changes"][0]["cure"] == cure["id"]
    for command in (["report"], ["annotate", "straddling"]):
        assert cure["how"] in " ".join(support.uopscope(*command, "-i", path).stdout.split())


def test_cures_are_ranked_by_their_gain_for_the_whole_command():
    binary = library(functions({"cool": STRADDLING, "hot": STRADDLING, "plain": "nop\nret"}))
    at = {name: address for name, (address, _) in oracles.symbols(binary).items()}
    path = sampled(binary, [(at["cool"] + 56, 100), (at["hot"] + 56, 300), (at["plain"], 600)])
    cures = support.result("report", "--cpu", "zen4", "-i", path)["cures"]
    assert [cure["name"] for cure in cures] == ["hot", "cool"]
    assert 1 == cures[0]["gain"]["low"] < cures[1]["gain"]["high"] < cures[0]["gain"]["high"]
    assert cures[0]["gain"]["high"] <= 1 / (1 - 0.3 / 2)


def test_an_empty_loop_is_the_verdict_and_no_limit():
    binary = library(functions({"spin": "1: dec %edi\njnz 1b\nret"}))
    path = sampled(binary, [(oracles.symbols(binary)["spin"][0], 200)])
    assert "body is empty" in support.result("report", "-i", path)["assessment"]["reason"]
    text = " ".join(support.uopscope("report", "-i", path).stdout.split())
    assert text.count("body is empty") == 1 and text.index("body is empty") < text.index("Next")


def test_columns_follow_the_cpu(build):
    path = at_label(build, "straddling_top")
    assert "ways" in support.uopscope("report", "--cpu", "skylake", "-i", path).stdout
    assert "ways" not in support.uopscope("report", "--cpu", "zen4", "-i", path).stdout


def test_lists_are_whole_or_count_what_they_omit():
    binary = library(functions({f"f{i}": STRADDLING for i in range(8)}))
    whole = assembly.lint(binary, "zen4")
    cut = support.result("lint", "--cpu", "zen4", "--top", "2", binary)
    assert len(whole["padding"]) == 8 == len([row for row in whole["loops"] if row["symbol"]])
    for key in ("padding", "cures", "findings", "loops", "functions"):
        assert whole["omitted"][key] == 0
        assert len(cut[key]) <= 2 and len(cut[key]) + cut["omitted"][key] == len(whole[key])


def test_further_cures_count_what_they_omit():
    binary = library(functions({f"f{i}": STRADDLING for i in range(8)}))
    path = sampled(binary, [(oracles.symbols(binary)[f"f{i}"][0] + 56, 100) for i in range(8)])
    text = support.uopscope("report", "--cpu", "zen4", "--top", "5", "-i", path).stdout
    assert "(3 more;" in text.split("Other changes")[1].split("Other findings")[0]


def test_modules_of_one_name_keep_their_own_cures():
    paths = []
    for folder in ("a", "b"):
        pathlib.Path(folder).mkdir()
        binary = library(functions({folder: STRADDLING}), f"{folder}/code.so")
        path = sampled(binary, [(oracles.symbols(binary)[folder][0] + 56, 200)])
        paths += ["-i", pathlib.Path(path).rename(f"{folder}.data")]
    report = support.result("report", "--cpu", "zen4", *paths)
    names = {cure["id"]: cure["name"] for cure in report["cures"]}
    assert sorted(names[finding["cure"]] for finding in report["findings"]) == ["a", "b"]


def test_a_scope_with_few_samples_is_not_clear():
    binary = library(functions({"hot": "nop\nret", "cold": "nop\nret"}))
    at = oracles.symbols(binary)
    path = sampled(binary, [(at["hot"][0], 1000), (at["cold"][0], 1)])
    for symbol, verdict in (("hot", "clear"), ("cold", "unknown")):
        report = support.result("report", "--symbol", symbol, "-i", path)
        assert report["assessment"]["verdict"] == verdict


def test_a_binary_with_no_functions_is_not_clear():
    with open("bare.s", "w") as source:
        source.write(STRADDLING + "\n")
    support.tool("gcc", "-shared", "-nostdlib", "-s", "-Wa,--noexecstack", "-o", "bare", "bare.s")
    assert support.result("lint", "--cpu", "zen4", "bare")["assessment"]["verdict"] == "cures"
    data = bytearray(open("bare", "rb").read())
    data[0x28:0x30], data[0x3c:0x40] = bytes(8), bytes(4)  # It then has no sections.
    open("bare", "wb").write(data)
    assert support.result("lint", "--cpu", "zen4", "bare")["assessment"]["verdict"] == "unknown"


def test_time_spread_over_many_stubs_gets_one_flag():
    """Each of twenty callers spends 1% of the time in the one stub."""
    binary = library(functions({f"f{i}": "call far@PLT\nret" for i in range(20)}))
    at = oracles.symbols(binary)
    stub = int(re.search(r"(\w+) <far@plt>:", support.tool("objdump", "-d", binary))[1], 16)
    made_up = perfdata.Recording(binary)
    timer = made_up.event(0, perfdata.SOFTWARE, extras=perfdata.STACK_USER)
    for i in range(20):
        entry = at[f"f{i}"][0]
        made_up.sample(timer, stub, count=10, stack=entry + 5)
        made_up.sample(timer, entry + 5, count=40)
    report = support.result("report", "-i", made_up.write())
    (cure,) = [cure for cure in report["cures"] if cure["worth_trying"]]
    assert cure["kind"] == "flag" and "-fno-plt" in cure["how"]
    assert report["assessment"]["verdict"] == "cures"


def test_a_doubt_about_the_run_comes_before_its_cures(build):
    assessment = support.result("report", "-i", at_label(build, "straddling_top", 20))["assessment"]
    assert assessment["verdict"] == "cures"
    assert assessment["reason"].startswith(
        "There are too few samples (20) to tell where the time goes. 1 change is")


def test_printed_names_are_accepted():
    long = "_ZN9container6VectorINS_21AVeryLongElementsNameEE4pushEi"
    binary = library(functions({long: "call far@PLT\nret"}), "libcode.so.1.2")
    at = oracles.symbols(binary)[long][0]
    path = sampled(binary, [(at, 200)])
    short = "container::Vector<..>::push"
    assert short in support.uopscope("report", "-i", path).stdout
    for name in (short, "..Vec..>::push", f"libcode+{at:#x}", f"libcode.so.1.2+{at:#x}"):
        assert len(support.result("annotate", name, "-i", path)["listings"]) == 1
    for name, words in ((f"other+{at:#x}", "no sampled function"), ("far@plt", "call stub")):
        assert words in support.uopscope("annotate", name, "-i", path, status=2).stderr


def test_a_thin_tail_is_not_beyond_the_l1i():
    binary = library(functions({"f": ".fill 4000, 4, 0x01c08348\nret"}))
    start = oracles.symbols(binary)["f"][0]
    path = sampled(binary, [(start + 64 * i, 8 if i < 45 else 1) for i in range(110)])
    footprint = support.result("report", "--cpu", "zen4", "-i", path)["footprint"]
    assert footprint["fits"] is not False
    assert footprint["lines"]["p99"] <= 64 * footprint["pages"]["p99"]


def test_a_verdict_speaks_of_its_scope():
    binary = library(functions({"dense": ".fill 40, 1, 0x50\nret", "wide": "call far@PLT\nret"}))
    at = oracles.symbols(binary)
    stub = int(re.search(r"(\w+) <far@plt>:", support.tool("objdump", "-d", binary))[1], 16)
    path = sampled(binary, [(at["dense"][0], 200), (at["wide"][0], 200), (stub, 100)])
    whole = support.result("report", "-i", path)
    part = support.result("report", "--symbol", "dense", "-i", path)
    assert "only dense, which has 40.0%" in part["assessment"]["reason"]
    assert part["footprint"] == whole["footprint"]
    assert "All stubs" not in support.uopscope("report", "--symbol", "dense", "-i", path).stdout


def test_an_empty_loop_has_no_cure_worth_trying():
    binary = library(functions({"spin": ".fill 62, 1, 0x90\n1: dec %edi\njnz 1b\nret"}))
    path = sampled(binary, [(oracles.symbols(binary)["spin"][0] + 62, 200)])
    report = support.result("report", "--cpu", "zen4", "-i", path)
    assert report["assessment"]["verdict"] == "unknown"
    assert [cure["worth_trying"] for cure in report["cures"]] == [False]


@pytest.mark.parametrize("hot, rest", [(6, 100), (30, 2000)])
def test_a_small_or_thinly_sampled_gain_is_not_worth_trying(hot, rest):
    binary = library(functions({"f": STRADDLING, "plain": "nop\nret"}))
    at = oracles.symbols(binary)
    path = sampled(binary, [(at["f"][0] + 56, hot), (at["plain"][0], rest)])
    cures = support.result("report", "--all", "--cpu", "zen4", "-i", path)["cures"]
    assert cures and not any(cure["worth_trying"] for cure in cures)


def test_a_headline_leads_with_its_hottest_finding():
    binary = library(functions({"f": STRADDLING[:-3] + ".p2align 6\n" + STRADDLING}))
    start = oracles.symbols(binary)["f"][0]
    path = sampled(binary, [(start + 56, 6), (start + 184, 994)])
    text = support.uopscope("report", "--cpu", "zen4", "-i", path).stdout
    assert re.search(r"1\. loop-straddle .* 99.4% of the time \(its function: 100.0%", text)
    assert "Minor findings" not in text


def test_go_is_not_sent_to_try():
    binary = library(functions({"f": STRADDLING}) + '\n.section .gopclntab, "a"\n.byte 0')
    path = sampled(binary, [(oracles.symbols(binary)["f"][0] + 56, 200)])
    report = support.result("report", "--cpu", "zen4", "-i", path)
    assert "uopscope try" not in str(report["assessment"])
    assert report["cures"][0]["reproducible"] is False and "Go" in report["cures"][0]["catch"]


def test_bolt_is_not_advised_twice():
    path, _, _ = spread_over(12000, 4000, "\n.section .note.bolt_info\n.long 0, 0, 0")
    report = support.result("report", "-i", path)
    assert "layout" not in [cure["kind"] for cure in report["cures"]]
    assert "BOLT has reordered it already" in str(report["assessment"])


def test_fix_names_what_it_would_change():
    binary = library(functions({"f": STRADDLING, "g": "call f@PLT\nret"}), "libcode.so.1")
    start = oracles.symbols(binary)["f"][0]
    stub = int(re.search(r"(\w+) <f@plt>:", support.tool("objdump", "-d", binary))[1], 16)
    text = support.uopscope("fix", "-i", sampled(binary, [(stub, 200)])).stdout
    assert "give f hidden visibility" in text and "uopscope try" not in text
    path = sampled(binary, [(start + 56, 200)])
    text = support.uopscope("fix", "--cpu", "zen4", "-i", path).stdout
    assert "uopscope apply" in text and "-falign-functions=64 -fpatchable-function-entry=" in text


def test_the_base_of_the_shares_is_said_when_it_differs():
    recording.need_recording()
    script = "sleep 0.3; i=0; while [ $i -lt 50000 ]; do i=$((i+1)); done"
    done = support.uopscope("run", "--", "sh", "-c", script)
    assert (done.stdout + done.stderr).count("Percentages below are of the samples") == 1
