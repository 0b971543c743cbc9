"""Each rule on a function made for it: where it fires, on which CPUs, and what clears it."""
import itertools

import pytest

import assembly
import support
from assembly import function

EARLY = {"sandybridge", "haswell", "broadwell"}
SKYLAKE = {"skylake", "cascadelake"}
LATE = {"icelake", "alderlake-p", "graniterapids", "lunarlake-p"}
ZEN = {"zen1", "zen3", "zen4"}
CPUS = EARLY | SKYLAKE | LATE | ZEN | {"zen5", "tremont", "gracemont", "skymont", "unknown"}

# Two branches to one target at 0x20 and 0x2b, the second fused, after a ret that ends at 0x1d.
REFERENCE = function("test %rdi,%rdi; jne 1f; movabs $0x100000000,%rax; movabs $0x100000000,%rdx;"
                     "add %rdx,%rax; ret; 1: cmp %rsi,%rdi; je 2f; mov $1,%eax; mov %edi,%edx;"
                     "cmp %esi,%edx; jb 2f; mov $2,%eax; 2: ret")

# The rule, a function that breaks it, the CPUs that care, and the pad as (line, bytes).
CASES = {
    "overflow-32": ("dsb-overflow", function("1: " + "cwtl;" * 19 + "dec %ecx; jne 1b; ret"),
                    EARLY | SKYLAKE, (0, 14)),
    "overflow-64": ("dsb-overflow", function("1: " + "cwtl;" * 36 + "dec %ecx; jne 1b; ret"),
                    EARLY | SKYLAKE | LATE, None),
    "same-target": ("same-target-branches", REFERENCE, EARLY | SKYLAKE, (6, 4)),
    "jcc-crosses": ("jcc-erratum", function("1: add %rsi,%rax; dec %ecx; jne 1b; ret", 26),
                    SKYLAKE, (0, 3)),
    "jcc-call-ends": ("jcc-erratum", function("1: call *%rbx; dec %ebp; jne 1b; ret", 30),
                      SKYLAKE, (0, 2)),
    "straddle": ("loop-straddle", function("1: add %rsi,%rax; dec %ecx; jne 1b; ret", 62),
                 CPUS, (0, 2)),
    "split-by-line": ("split-fusion", function("cmp %esi,%edi; je 1f; cwtl; 1: ret", 62),
                      EARLY | SKYLAKE | LATE, (0, 1)),
    "split-by-nop": ("split-fusion", function("1: dec %ecx; nop; jne 1b; ret"),
                     EARLY | SKYLAKE | LATE, None),
    "lcp": ("lcp-stall", function("add $1000,%cx; ret"), EARLY | SKYLAKE | LATE, None),
    "four-jumps": ("branch-density", function("je 1f; js 2f; jp 3f; jo 4f; movabs $-1,%rax;"
                                              "1: cwtl; 2: cwtl; 3: cwtl; 4: ret"),
                   {"tremont"}, (0, 9)),
    "three-in-a-line": ("branch-density", function("1: je 2f; js 3f; jp 1b; 2: cwtl; 3: ret"),
                        ZEN, None),
}


def findings(binary, cpus, rule):
    return [each for each in assembly.lint(binary, cpus)["findings"] if each["rule"] == rule]


@pytest.mark.parametrize("case", CASES)
def test_rule_fires_on_the_right_cpus_only(case):
    rule, code, cpus, _ = CASES[case]
    found = findings(assembly.build({"f": code}), ",".join(sorted(CPUS)), rule)
    assert {cpu for finding in found for cpu in finding["cpus"]} == cpus
    assert all(each["basis"] == "modelled" and each["share"] is None for each in found)
    assert all(each["pad"] or each["remedy"] for each in found)


@pytest.mark.parametrize("case", [name for name in CASES if CASES[name][3]])
def test_pad_clears_the_finding_and_no_smaller_one_does(case):
    rule, code, cpus, (line, size) = CASES[case]
    binary = assembly.build({"f": code})
    built = assembly.read(binary)["f"]
    [finding] = findings(binary, max(cpus), rule)
    pad = finding["pad"]
    assert (pad["address"], pad["bytes"]) == (hex(built[line].address), size)
    assert not pad["executed"]

    tries = {f"by{n}": code.padded(built, [{**pad, "bytes": n}]) for n in range(1, size + 1)}
    failing = {each["symbol"] for each in findings(assembly.build(tries), max(cpus), rule)}
    assert tries.keys() - failing == {f"by{size}"}


def test_reference_case_is_mended_for_free():
    binary = assembly.build({"f": REFERENCE})
    built = assembly.read(binary)["f"]
    at = {insn.address - built[0].address: insn.mnemonic for insn in built}
    assert [at[0x1c], at[0x20], at[0x29], at[0x2b]] == ["ret", "je", "cmp", "jb"]
    report = support.result("lint", "--cpu", "haswell", "--symbol", "f", binary)
    [finding] = report["findings"]
    assert finding["confidence"] == "low" and "published" in finding["note"]
    assert int(finding["pad"]["address"], 16) - built[0].address == 0x1d
    [plan] = report["padding"]
    assert not any(pad["executed"] for pad in plan["pads"]) and not plan["leaves"]


def test_an_uncertain_fact_is_named_and_ranks_lower():
    binary = assembly.build({"f": function("1: " + "nop;" * 37 + "dec %ecx; jne 1b; ret")})
    [measured], [assumed] = (findings(binary, cpu, "dsb-overflow")
                             for cpu in ("sapphirerapids", "graniterapids"))
    assert (measured["confidence"], measured["note"]) == ("high", None)
    assert assumed["confidence"] == "low" and "assumed" in assumed["note"]
    assert assumed["cost"] < measured["cost"]


def test_prefix_stall_needs_the_legacy_decoders():
    loop = "1: add $1000,%cx; dec %edx; jne 1b; ret"
    binary = assembly.build({"cached": function(loop), "uncached": function(loop, 24),
                             "imm8": function(loop.replace("1000", "1"), 25)})
    assert [(each["symbol"], each["confidence"])
            for each in findings(binary, "skylake", "lcp-stall")] == [("uncached", "high")]


def test_findings_rank_by_cost_and_not_by_count():
    binary = assembly.build({
        "many": function("call *%rbx;" + "mov $1,%eax;" * 6 + "call *%rbx; ret", 30),
        "inner": function("2: mov %esi,%ecx; 1: dec %ecx; jne 1b; dec %edx; jne 2b; ret", 27),
        "outer": function("1: dec %ecx; jne 1b; ret", 29)})
    ranked = [each["symbol"] for each in findings(binary, "skylake", "jcc-erratum")]
    assert ranked == ["inner", "outer", "many", "many"]


def test_fusion_agrees_with_gnu_as():
    """The assembler pads a branch just past a boundary only if it fuses with what precedes it."""
    firsts = [f"{name} %esi,%edi" for name in "test and cmp add sub or xor adc sbb".split()] + [
        "inc %edi", "dec %edi", "neg %edi", "shl $2,%edi", "cmp $1,%edi", "cmp (%rsi),%edi",
        "cmp %edi,(%rsi)", "add (%rsi),%edi", "cmpl $1,(%rsi)", "testb $1,(%rsi)", "decl (%rsi)",
        "cmp 0(%rip),%edi"]
    jumps = "jo jno jb jae je jne jbe ja js jns jp jnp jl jge jle jg".split()
    pairs = list(itertools.product(firsts, jumps))
    code = {"f": assembly.Function([f".p2align 6; .nops 30; cwtl; {first}; {jump} 1f; 1: ret"
                                    for first, jump in pairs])}
    flagged = assembly.build(code, "flagged.so",
                             ["-malign-branch-boundary=32", "-malign-branch=jcc+fused",
                              "-malign-branch-prefix-size=0"])
    padded = assembly.work(assembly.read(flagged)["f"])
    theirs = [insn.address % 64 != 31 for insn in padded[1::4]]
    [listing] = assembly.annotate(assembly.build(code), "skylake", "f")["listings"]
    ours = [line["fused"] for line in listing["instructions"] if line["target"]]
    assert dict(zip(pairs, ours, strict=True)) == dict(zip(pairs, theirs, strict=True))
    assert 0 < sum(ours) < len(ours)


def confidence_of(rule, cpu, body, offset):
    binary = assembly.build({"f": function(f"1: {body}; dec %ecx; jne 1b; ret", offset)})
    [finding] = findings(binary, cpu, rule)
    return finding["confidence"], finding["note"]


@pytest.mark.parametrize("body, is_hidden", [
    ("imul %esi,%eax", True), ("imul $3,%esi,%eax", False), ("mov (%rax),%rax", True),
    ("mov (%rsi),%rax", False), ("addsd %xmm1,%xmm0", True), ("sqrtsd %xmm1,%xmm0", True),
    ("xor %eax,%eax; imul %esi,%eax", False), ("orb %al,8(%rsp)", True)])
def test_a_chain_of_dependencies_hides_a_straddle(body, is_hidden):
    confidence, note = confidence_of("loop-straddle", "zen4", body, 62)
    assert confidence == ("low" if is_hidden else "high")
    assert ("waits for its own results" in str(note)) == is_hidden


def test_a_jump_on_a_boundary_is_judged_by_its_loop():
    assert confidence_of("jcc-erratum", "skylake", "add %rsi,%rax", 25)[0] == "high"
    assert "between the pair" in confidence_of("jcc-erratum", "skylake", "add %rsi,%rax", 27)[1]
    assert "own results" in confidence_of("jcc-erratum", "skylake", "imul %esi,%eax;" * 2 +
                                          "imul %esi,%eax", 19)[1]
    assert "this long" in confidence_of("jcc-erratum", "skylake", "lea 1(%rsi),%rax;" * 127 +
                                        "lea 1(%rsi),%rax", 24)[1]
