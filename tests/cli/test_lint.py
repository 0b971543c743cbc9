"""lint as a project's CI would use it, and annotate."""
import json
import pathlib
import re

import pytest

import assembly
import generated
import perfdata
import support
from assembly import function
from test_schema import checked

LOOP = "1: add %rsi,%rax; dec %ecx; jne 1b; ret"
CLEAN, ON_BOUNDARY = function(LOOP), function(LOOP, 26)
DOUBTFUL = function("1: je 2f; js 2f; dec %ecx; jne 1b; 2: ret")


def check(binary, *words, status):
    return support.result("lint", "--check", "--cpu", "skylake", *words, binary, status=status)


def refusal(*words):
    done = support.uopscope(*words, status=2)
    assert not done.stdout
    return done.stderr


def test_check_fails_on_confident_findings_only():
    report = check(assembly.build({"f": CLEAN, "g": DOUBTFUL}), status=0)
    assert [each["confidence"] for each in report["findings"]] == ["low"]
    binary = assembly.build({"f": ON_BOUNDARY, "g": DOUBTFUL})
    assert check(binary, status=1)["check"] == {"passed": False, "failures": 1, "stale_layouts": 0,
                                                "judged": None}
    support.uopscope("lint", "--cpu", "skylake", binary)
    support.uopscope("lint", "--check", "--cpu", "zen3", binary)
    assert "--check needs --cpu" in refusal("lint", "--check", binary)


def test_baseline_survives_rebuilds_and_shifts():
    check(assembly.build({"f": ON_BOUNDARY}), status=1)
    pathlib.Path("result.json").rename("known.json")
    moved = {"first": function("cwtl;" * 200 + "ret"),
             "f": function("mov %edi,%ecx;" + LOOP, 25)}
    [finding] = check(assembly.build(moved), "--baseline", "known.json", status=0)["findings"]
    assert finding["new"] is False

    report = check(assembly.build({**moved, "g": ON_BOUNDARY}), "--baseline", "known.json",
                   "--top", 1, status=1)
    assert [(each["symbol"], each["new"]) for each in report["findings"]] == [("g", True)]


def test_a_baseline_is_updated_in_place_but_only_by_json():
    check(assembly.build({"f": ON_BOUNDARY}), status=1)
    grown = assembly.build({"f": ON_BOUNDARY, "g": ON_BOUNDARY})
    assert check(grown, "--baseline", "result.json", status=1)["check"]["failures"] == 1
    assert "would overwrite" in refusal("lint", "--baseline", "result.json", "--report",
                                        "result.json", grown)
    assert len(check(grown, "--baseline", "result.json", status=0)["findings"]) == 2


def test_baseline_covers_the_findings_beyond_the_row_limit():
    functions = generated.functions(6, 40, most_loops=3)
    report = check(assembly.build(functions), "--top", 1, status=1)
    assert len(set(report["finding_ids"])) == report["omitted"]["findings"] + 1 > 20
    pathlib.Path("result.json").rename("known.json")
    check(assembly.build(dict(reversed(functions.items()))), "--baseline", "known.json", status=0)


def test_ids_need_no_symbols():
    def stripped(functions):
        binary = assembly.build(functions)
        source = binary.with_suffix(".s")
        source.write_text(re.sub(r"(?m)^\.globl.*|^(\w\w+:)$|^(\.size.*)",
                                 lambda m: m[1] + " .cfi_startproc" if m[1]
                                 else ".cfi_endproc" if m[2] else "", source.read_text()))
        support.tool("gcc", "-shared", "-nostdlib", "-s", "-o", binary, source)
        [finding] = check(binary, status=1)["findings"]
        assert finding["linkage_name"] is None
        return finding["id"], finding["address"]

    one, other = stripped({"hot": ON_BOUNDARY}), stripped({"new": CLEAN, "hot": ON_BOUNDARY})
    assert one[0] == other[0] and one[1] != other[1]


@pytest.mark.parametrize("text, complaint", [
    (None, "No such file"), ("", "not JSON"), ("1. jcc-erratum", "not JSON"),
    ("[]", "no list of findings"), ('{"findings": [{"rule": "jcc-erratum"}]}', "without an id")])
def test_bad_baseline_is_refused(text, complaint):
    if text is not None:
        pathlib.Path("known.json").write_text(text)
    assert complaint in refusal("lint", "--baseline", "known.json", assembly.build({"f": CLEAN}))


def test_baseline_may_be_edited_by_hand():
    binary = assembly.build({"f": ON_BOUNDARY})
    [finding] = check(binary, status=1)["findings"]
    text = json.dumps({"findings": [{"id": finding["id"], "why": "cold"}]}, indent=1)
    pathlib.Path("known.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    check(binary, "--baseline", "known.json", status=0)


def test_symbol_makes_code_outside_loops_hot():
    binary = assembly.build({"f": function("call *%rbx; ret", 30), "g": ON_BOUNDARY})
    assert [each["symbol"] for each in check(binary, status=1)["findings"]] == ["g"]
    [finding] = check(binary, "--symbol", "f", status=1)["findings"]
    assert finding["symbol"] == "f"
    assert check(binary, "--symbol", finding["address"], status=1)["findings"] == [finding]
    assert "matches 'h'" in refusal("lint", "--symbol", "h", binary)


def test_recording_decides_what_is_hot():
    binary = assembly.build({"cold": ON_BOUNDARY, "hot": ON_BOUNDARY})
    recording = perfdata.Recording(binary)
    recording.sample(recording.cycles(), assembly.read(binary)["hot"][1].address, count=200)
    report = check(binary, "-i", recording.write(), status=1)
    assert [(each["symbol"], each["share"]) for each in report["findings"]] == [("hot", 1)]
    assert [plan["symbol"] for plan in report["padding"]] == ["hot"]
    rebuilt = assembly.build({"hot": CLEAN})
    assert "no samples in this build" in refusal("lint", "-i", "made-up.data", rebuilt)


def test_other_files_are_refused():
    elf = assembly.build({"f": CLEAN}).read_bytes()
    files = {"script": b"#!/bin/sh\n", "empty": b"", "cut": elf[:40],
             "arm": elf[:18] + (183).to_bytes(2, "little") + elf[20:]}
    for name, content in files.items():
        pathlib.Path(name).write_bytes(content)
    for name in [*files, "absent", "."]:
        assert name in refusal("lint", name)
    assert "x86-64" in refusal("lint", "arm")
    assert "unknown CPU" in refusal("lint", "--cpu", "pentium", "code.so")
    assert "name one" in refusal("lint")


def test_undecodable_bytes_end_one_function_only():
    binary = assembly.build({"bad": function(".byte 6; ret"), "good": ON_BOUNDARY,
                             "half": function(LOOP + "; .byte 6;" + LOOP, 26)})
    report = check(binary, status=1)
    assert sorted(each["symbol"] for each in report["findings"]) == ["good", "half"]
    assert "undecodable" in support.warning_codes(report)
    assert "undecodable" in support.warning_codes(check(binary, "--symbol", "half", status=1))


def test_annotate_shows_boundaries_ways_findings_and_pads():
    loop = "1:" + "mov $1,%eax;" * 11 + "dec %ecx; jne 1b;"
    binary = assembly.build({"f": function(loop + "ret;" + loop + "ret", 6)}, flags=["-g"])
    text = support.uopscope("annotate", "--binary", binary, "--cpu", "skylake", "f").stdout
    [plan] = assembly.lint(binary, "skylake")["padding"]
    [pad] = plan["pads"]
    assert re.search(r"code\.s:\d+ +dec %ecx\n", text)
    assert re.search(r"0x\w+20: 32-byte window", text) and re.search(r"0x\w+40: 64-byte line", text)
    assert re.search(r"> +\w+ +2 +1 +\d! +dec %ecx\n +\^ jcc-erratum", text)
    assert re.search(r" \+ jne", text)
    assert re.search(rf"\.nops {pad['bytes']}, 10 .*\n.* {pad['address'][2:]} ", text)


def test_annotate_shows_samples_and_branch_rates():
    binary = assembly.build({"f": CLEAN})
    head, _, jump, ret = (insn.address for insn in assembly.read(binary)["f"])
    recording = perfdata.Recording(binary)
    cycles = recording.cycles(branch_type=perfdata.BRANCH_USER_ANY)
    stack = [(ret, head, False, 1)] + [(jump, head, False, 1)] * 3 + [(ret, head, False, 1)]
    recording.sample(cycles, head, count=150, branches=stack)
    recording.sample(cycles, jump, count=50, branches=stack)
    text = support.uopscope("annotate", "-i", recording.write(), hex(jump)).stdout
    assert re.search(r"75\.0% .* add ", text) and re.search(r"25\.0% .* jne .* 75% taken", text)
    assert "No rule finds a problem" in text
    assert "matches 'g'" in refusal("annotate", "-i", "made-up.data", "g")


def gate(binary, *words, status):
    return checked("lint", "--gate", "--cpu", "skylake", *words, binary, status=status)


def sampled(binary, **counts):
    recording = perfdata.Recording(binary)
    event = recording.cycles()
    for name, count in counts.items():
        recording.sample(event, assembly.read(binary)[name][1].address, count=count)
    return recording.write()


def test_the_gate_judges_only_hot_or_pinned_code():
    binary = assembly.build({"clean": CLEAN, "bad": ON_BOUNDARY})
    idle = gate(binary, status=0)
    assert idle["check"]["judged"] == 0 and "nothing to judge" in idle["summary"]
    cold = gate(binary, "-i", sampled(binary, clean=2000, bad=12), status=0)
    assert cold["check"]["judged"] == 1
    assert "nothing to judge" in gate(binary, "-i", sampled(binary, bad=5), status=0)["summary"]
    hot = gate(binary, "-i", sampled(binary, clean=200, bad=200), status=1)
    assert [each["symbol"] for each in hot["findings"] if each["fails"]] == ["bad"]
    assert gate(binary, "--symbol", "bad", status=1)["check"]["failures"] == 1
    assert gate(binary, "--symbol", "clean", status=0)["check"]["judged"] == 1


def test_the_gate_has_a_threshold_and_a_baseline():
    binary = assembly.build({"clean": CLEAN, "bad": ON_BOUNDARY})
    data = sampled(binary, clean=200, bad=200)
    (finding,) = gate(binary, "-i", data, status=1)["findings"]
    pathlib.Path("result.json").rename("known.json")
    percent = 100 * finding["expected_loss"]
    assert 2 < percent < 50
    gate(binary, "-i", data, "--threshold", percent - 0.1, status=1)
    gate(binary, "-i", data, "--threshold", percent + 0.1, status=0)
    gate(binary, "-i", data, "--baseline", "known.json", status=0)
    assert "needs --cpu" in refusal("lint", "--gate", "--symbol", "bad", binary)
    assert "needs --gate" in refusal("lint", "--threshold", "1", binary)


@pytest.mark.parametrize("pinned", [False, True])
def test_the_gate_judges_each_cpu_apart(pinned):
    binary = assembly.build({"f": function("1: add %rsi,%rax; add %rsi,%rdx; add %rsi,%r8;"
                                           "add %rsi,%r9; dec %ecx; jne 1b; ret", 50)})
    chosen = ("--symbol", "f") if pinned else ("-i", sampled(binary, f=200))

    def judged(cpus, percent):
        return checked("lint", "--gate", "--cpu", cpus, "--threshold", percent, *chosen, binary,
                       status=None)

    def loss(cpus):
        return 100 * sum(each["expected_loss"] for each in judged(cpus, 0)["findings"]
                         if each["fails"])

    worst = max(loss("skylake"), loss("zen4"))
    for cpus in ("skylake,zen4", "zen4,skylake"):
        assert loss(cpus) > worst + 0.2
        assert judged(cpus, worst + 0.1)["check"]["passed"]
        assert not judged(cpus, worst - 0.1)["check"]["passed"]


def rules_by_symbol(report):
    return sorted((each["symbol"], each["rule"], each["id"], each["line"])
                  for each in report["findings"] if each["symbol"])


@pytest.mark.parametrize("flags", [
    [], ["-ffunction-sections", "-gz"], ["-gz=zlib-gnu"], ["-Wa,--compress-debug-sections=zstd"]])
def test_aligned_objects_and_archives_are_judged_as_the_linked_file_is(flags):
    sources = [support.WORKLOADS / "scale/sums.c", support.WORKLOADS / "stubs/interpreter.c"]
    if "zstd" in "".join(flags) and "zstd" not in support.tool("as", "--help"):
        pytest.skip("this assembler cannot compress with zstd")
    support.tool("gcc", "-O2", "-g", "-fPIC", "-falign-functions=64", "-fno-reorder-functions",
                 "-Dmain=__attribute__((weak)) main", "-c", *flags, *sources)
    support.tool("ar", "rcs", "both.a", "sums.o", "interpreter.o")
    support.tool("gcc", "-shared", "-nostdlib", "-o", "both.so", "sums.o", "interpreter.o")
    one, archive, linked = (checked("lint", "--all", "--cpu", "skylake,zen4", name)
                            for name in ("sums.o", "both.a", "both.so"))
    named = rules_by_symbol(linked)
    assert rules_by_symbol(archive) == named and set(rules_by_symbol(one)) <= set(named)
    assert one["findings"] and all(each["line"] for each in archive["findings"])
    assert "depends-on-link" not in support.warning_codes(archive)


def test_an_object_is_judged_only_by_what_its_alignment_fixes():
    def rules(alignment):
        source = ON_BOUNDARY.source("f").replace(".p2align 6", f".p2align {alignment}")
        support.tool("as", "-o", "f.o", input=source)
        report = support.result("lint", "--cpu", "skylake", "f.o")
        assert report["assessment"]["verdict"] != "clear"
        return [each["rule"] for each in report["findings"]]
    assert rules(6) == rules(5) == ["jcc-erratum"] and rules(4) == []


def test_an_object_without_code_says_why():
    support.tool("gcc", "-O2", "-flto", "-c", "-o", "slim.o", support.WORKLOADS / "hot.c")
    assert "-flto" in refusal("lint", "slim.o")
    support.tool("ar", "rcT", "thin.a", "slim.o")
    assert "thin archive" in refusal("lint", "thin.a")


def archive_with(*others):
    support.tool("as", "-o", "clean.o", input=CLEAN.source("clean"))
    support.tool("ar", "rcs", "lib.a", "clean.o", *others)
    return pathlib.Path("lib.a")


def test_an_archive_that_is_cut_short_or_damaged_is_refused():
    support.tool("as", "-o", "a_name_too_long_for_a_header.o", input=ON_BOUNDARY.source("bad"))
    archive = archive_with("a_name_too_long_for_a_header.o")
    assert "unread-members" not in support.warning_codes(check(archive, status=1))
    whole = archive.read_bytes()
    last = whole.rindex(b"\x7fELF") - 60
    for size in (last, last + 30, last + 60, last + 200, len(whole) - 8):
        archive.write_bytes(whole[:size])
        assert "cut short" in refusal("lint", archive), size
    archive.write_bytes(whole[:last + 58] + b"??" + whole[last + 60:])
    assert f"damaged at offset {last}" in refusal("lint", archive)

    pathlib.Path("cut.o").write_bytes(whole[last + 60:-100])
    assert "cut short" in refusal("lint", "cut.o")
    archive.unlink()
    assert "cut.o: it is cut short" in refusal("lint", archive_with("cut.o"))


@pytest.mark.parametrize("command, why", [
    ("gcc -flto -c", "-flto"), ("clang -flto -c", "-flto"), ("gcc -m32 -c", "not an x86-64 object"),
    ("gcc -S", "not an x86-64 object")])
def test_members_that_cannot_be_read_withhold_the_all_clear(command, why):
    assert check(archive_with(), status=0)["assessment"]["verdict"] == "clear"
    support.tool(*command.split(), "-o", "other.o", "-xc", "-", input="int f(void) { return 1; }")
    report = check(archive_with("other.o"), status=0)
    [text] = [each["message"] for each in report["warnings"] if each["code"] == "unread-members"]
    assert "other.o" in text and why in text
    assert report["assessment"]["verdict"] == "unknown"
    assert "1 member of the archive could not be analysed" in report["summary"]
