"""doctor, and the event codes behind its plans."""
import csv
import functools
import json

import pytest

import recording
import support


def models():
    message = support.uopscope("doctor", "--cpu", "z80", status=2).stderr
    return message.split("choose from ")[1].strip().split(", ")


@functools.lru_cache(maxsize=None)
def plan(model):
    return json.loads(support.uopscope("doctor", "--cpu", model, "--format", "json").stdout)


def test_every_plan_matches_the_vendors_tables():
    with open(support.outside_directory("HARDWARE") / "events.tsv") as table:
        rows = {(row["uarch"], row["role"]): row for row in csv.DictReader(table, delimiter="\t")}
    tabled = {model for model, _ in rows}
    assert tabled <= set(models())
    wanted = {"cycles", "uops_dsb", "uops_mite", "uops_lsd", "uops_ms", "dsb_miss_any", "branches",
              "mispredicts", "branches_pebs", "mispredicts_pebs"}
    for model in tabled:
        events = [e for e in plan(model)["events"] if e["role"] not in ("timer", "ibs_fetch")]
        listed = {role for name, role in rows if name == model}
        if model == "zen3":  # the table marks its event 0xAA as missing from Linux's list
            listed -= {"uops_dsb", "uops_mite"}
        assert {event["role"] for event in events} >= wanted & listed, model
        for event in events:
            row = rows[model, event["role"]]
            assert int(event["config"], 16) == int(row["perf_config"], 16), row
            assert int(event["config1"], 16) == int(row["config1"], 16), row
            if event["step"] == 0:
                assert event["precise"] == (row["precise"] == "yes"), row


def test_another_cpus_plan_claims_nothing_about_this_machine():
    diagnosis = plan("skylake")
    assert diagnosis["host"] is None
    assert {event["available"] for event in diagnosis["events"]} == {None}
    assert {event["encoder"] for event in diagnosis["events"]} == {"libpfm4", "table", "kernel"}


def test_efficiency_cores_have_no_uop_events():
    assert not [event for event in plan("gracemont")["events"] if "uops" in event["role"]]


def test_what_doctor_promises_is_what_record_opens():
    recording.need_recording()
    support.uopscope("record", "true")
    listed = support.tool("perf", "evlist", "-i", "uopscope.data")
    for event in recording.this_machine()["events"]:
        assert not event["used"] or event["name"] in listed


def test_the_text_fits_and_admits_what_is_untested():
    for words in ([], ["--cpu", "skylake"]):
        text = support.uopscope("doctor", *words, status=None).stdout
        assert "has yet run on real counters" in " ".join(text.split())
        assert max(len(line) for line in text.splitlines()) <= 100


@pytest.mark.parametrize("words, message", [
    (["--self-test", "--cpu", "zen4"], "cannot go with"),
    (["skylake"], "--cpu"), (["--cpu", "z80"], "unknown CPU"), (["--format", "csv"], "json")])
def test_bad_input(words, message):
    assert message in support.uopscope("doctor", *words, status=2).stderr


def test_refused_namespaces_are_named_with_their_cost():
    """The limit is set in a user namespace of the test's own, and holds only there."""
    support.need("unshare")
    if support.run("unshare", "-rm", "true", status=None).returncode:
        pytest.skip("namespaces are refused here")
    assert "no-namespaces" not in support.warning_codes(recording.this_machine())
    done = support.run("unshare", "-r", "sh", "-c",
                       'echo 0 > /proc/sys/user/max_mnt_namespaces && exec "$0" "$@"',
                       support.UOPSCOPE, "doctor", "--format", "json", status=None)
    found = json.loads(done.stdout)
    (warning,) = [each for each in found["warnings"] if each["code"] == "no-namespaces"]
    assert "only the command's own executable" in warning["message"]
    assert "No space" not in warning["message"] and "user.max_" in warning["message"]
    assert any("user.max_user_namespaces" in step for step in found["next_steps"])
    assert not any(each["available"] for each in found["capabilities"]
                   if each["name"] == "library_copies")
