"""How counters in made-up Skylake recordings confirm, demote and add findings."""
import pytest

import assembly
import perfdata
import support
from assembly import function

DSB, MITE = 0x879, 0x479
LOOP = "1: add %rsi,%rax; dec %ecx; jne 1b; ret"


class Run:
    """A function with 200 time samples on its first instruction."""

    def __init__(self, code):
        binary = assembly.build({"f": code})
        self.addresses = [insn.address for insn in assembly.read(binary)["f"]]
        self.recording = perfdata.Recording(binary)
        self.recording.sample(self.recording.cycles(), self.addresses[0], count=200)

    def count(self, config, samples, line=0, period=1000, config1=0):
        event = self.recording.event(config, config1=config1)
        self.recording.sample(event, self.addresses[line], period, samples)
        return self

    def miss(self, samples, **options):
        return self.count(0x1c6, samples, config1=0x11, **options)

    def findings(self, *words):
        return support.result("report", "-i", self.recording.write(), *words)["findings"]


def verdicts(findings):
    return [(each["rule"], each["confidence"], each["basis"]) for each in findings]


def test_uop_counters_confirm_or_demote():
    code = function(LOOP, 26)
    [modelled] = Run(code).findings()
    [confirmed] = Run(code).count(DSB, 20).count(MITE, 180).findings()
    [demoted] = Run(code).count(DSB, 198).count(MITE, 2).findings()
    assert verdicts([modelled, confirmed, demoted]) == [("jcc-erratum", "high", "modelled"),
                                                        ("jcc-erratum", "high", "measured"),
                                                        ("jcc-erratum", "low", "measured")]
    assert demoted["cost"] < confirmed["cost"] / 2 and "disagree" in demoted["note"]


def test_a_few_readings_decide_nothing():
    found = Run(function(LOOP, 26)).count(DSB, 3).count(MITE, 1).findings()
    assert verdicts(found) == [("jcc-erratum", "high", "modelled")]


def test_counters_say_nothing_of_another_core():
    found = Run(function(LOOP, 26)).count(DSB, 198).count(MITE, 2).findings("--cpu", "cascadelake")
    assert verdicts(found) == [("jcc-erratum", "high", "modelled")]


def test_precise_misses_confirm_and_are_then_explained():
    found = Run(function(LOOP, 26)).miss(50).findings()
    assert verdicts(found) == [("jcc-erratum", "high", "measured")]


def test_misses_elsewhere_demote():
    code = function(LOOP + ";" + "mov $1,%eax;" * 40 + "ret", 26)
    found = verdicts(Run(code).miss(50, line=40).findings())
    assert ("jcc-erratum", "low", "measured") in found


def test_misses_that_no_rule_explains_are_reported():
    [finding] = Run(function(LOOP)).count(DSB, 100).count(MITE, 100).miss(50).findings()
    assert verdicts([finding]) == [("unexplained-dsb-misses", "medium", "measured")]
    assert finding["pad"] is None and finding["remedy"]


def test_a_prefix_stall_does_not_explain_misses():
    found = Run(function("add $1000,%cx; ret")).miss(50).findings()
    assert {each["rule"] for each in found} == {"lcp-stall", "unexplained-dsb-misses"}


def test_rare_misses_are_not_reported_however_often_sampled():
    assert Run(function(LOOP)).count(DSB, 200).count(MITE, 1).miss(50, period=1).findings() == []


@pytest.mark.parametrize("missed, expected", [(False, ("low", "modelled")),
                                              (True, ("medium", "measured"))])
def test_mispredicts_back_same_target_branches(missed, expected):
    run = Run(function("1: je 2f; js 2f; 2: dec %ecx; jne 1b; ret"))
    head, second, join, latch, _ = run.addresses
    stacks = run.recording.event(0xc4, branch_type=perfdata.BRANCH_USER_ANY)
    run.recording.sample(stacks, head, count=50,
                         branches=[(latch, head, False, 1), (second, join, missed, 1)] * 4)
    assert verdicts(run.findings()) == [("same-target-branches", *expected)]
