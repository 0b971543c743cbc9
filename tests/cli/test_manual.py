"""The README, docs and man pages against each other, the help and the source."""
import re

import pytest

import support

PAGES = [support.ROOT / "README.md", *sorted((support.ROOT / "docs").glob("*.md"))]
COMMANDS = sorted(page.stem.split("-")[1] for page in (support.ROOT / "man").glob("uopscope-*.1"))
# The pages that a command's own page sends the reader to, for options that they share.
SHARES = {"run": ["record", "report"], "annotate": ["report"], "lint": ["report"],
          "try": ["report"], "fix": ["report"], "diff": ["report"], "compare": ["try"],
          "scale": ["try"]}
# The files whose table of names gives a command's verdicts.
VERDICTS = {"report": ["core/study/verdict/assessment.h"], "try": ["core/stats/interval.c"],
            "compare": ["core/stats/interval.c", "core/jobs/compare/evidence.c"],
            "diff": ["core/jobs/diff/changes.c"], "scale": ["core/stats/growth.c"],
            "doctor": ["core/jobs/doctor/self_test.c"]}


def man_page(command=None):
    name = f"uopscope-{command}.1" if command else "uopscope.1"
    return (support.ROOT / "man" / name).read_text()


def described_options(command=None):
    items = re.findall(r"^\.It Fl (.*)", man_page(command), re.M)
    return {f"-{word}" for item in items for word in item.split() if re.match(r"-\w", word)}


def accepted_options(command):
    text = support.uopscope(command, "--help").stdout
    return set(re.findall(r"^  (?:-\w, )?(--[a-z-]+)", text, re.M)) - {"--help"}


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    links = [(page, *link) for page in PAGES
             for link in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", page.read_text())]
    assert links
    for page, path, anchor in links:
        target = page.parent / path if path else page
        assert target.is_file(), f"{page.name}: {path}"
        assert not anchor or anchor in anchors(target), f"{page.name}: {path}#{anchor}"


def test_no_placeholder_is_left():
    assert not [(page.name, found) for page in PAGES
                for found in re.findall(r"@[A-Z_]+@", page.read_text())]


def test_every_command_has_a_page_that_the_first_lists():
    listed = support.uopscope("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    assert sorted(re.findall(r"^  (\w+)", listed, re.M)) == COMMANDS
    assert sorted(re.findall(r"^\.It Xr uopscope-(\w+) 1", man_page(), re.M)) == COMMANDS


@pytest.mark.parametrize("command", COMMANDS)
def test_the_options_are_those_of_the_help(command):
    shared = SHARES.get(command, [])
    assert all(f".Xr uopscope-{other} 1" in man_page(command) for other in shared)
    own, accepted = described_options(command), accepted_options(command)
    assert own <= accepted <= own.union(described_options(), *map(described_options, shared))


@pytest.mark.parametrize("command", VERDICTS)
def test_the_verdicts_are_those_that_are_printed(command):
    printed = set()
    for path in VERDICTS[command]:
        (table,) = re.findall(r"return \(const char \*\[\]\)\{(.*?)\}",
                              (support.ROOT / path).read_text(), re.S)
        printed.update(re.findall(r'"(.*?)"', table))
    section = man_page(command).split(".Sh VERDICTS\n")[1].split("\n.Sh ")[0]
    items = re.findall(r"^\.It Sy (.*)", section, re.M)
    assert {word for item in items for word in item.split(" , ")} == printed
