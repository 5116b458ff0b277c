"""`status --since PIN`."""

import pytest

from tests.support.handover import TWO, copied, holding, listed_secret, qualify
from tests.support.workspace import CANDIDATE, GOOD_SCORE, STARTED, Workspace, failed_log


@pytest.fixture
def audited(workspace):
    workspace.plan(candidate=TWO)
    qualify(workspace)
    workspace.run("verify", "--pin", "seen.pin")
    return workspace


def since(workspace, *arguments):
    found = workspace.run("status", *arguments, "--since", "seen.pin", "--json").json["since"]
    verdicts = {each["name"]: (each["before"], each["after"]) for each in found["verdicts"]}
    return verdicts, [(each["what"], each["writer"]) for each in found["changes"]]


def test_nothing_has_changed_and_the_pin_is_not_written(audited):
    pin = (audited.folder / "seen.pin").read_bytes()
    audited.run("bundle", "a", "--out", "a.zip")
    assert since(audited) == since(audited, "--ledger", "a.zip") == ({}, [])
    assert "No verdict has changed" in audited.run("status", "--since", "seen.pin").out
    assert (audited.folder / "seen.pin").read_bytes() == pin
    assert "since" not in audited.run("status", "--json").json


def test_each_kind_of_change_is_shown_with_its_writer(audited):
    with holding(audited, listed_secret(audited, "ci", "--delegating")):
        failure = audited.collect(log=failed_log(1))
    assert since(audited)[0] == {"a": ("qualified", "rejected")}
    with holding(audited, listed_secret(audited, "lead", "--role", "approver"), "lead"):
        audited.retract(failure, "the disk was full")
        audited.plan(STARTED + GOOD_SCORE.replace("10", "5"), candidate=TWO)
        audited.run("prune", "b", "--reason", "too slow")
        audited.run("promote", "a")
    audited.run("redact", audited.candidate()["runs"][1]["sources"]["log"]["object"], "--reason", "a name", "--yes")
    audited.run("writer", "revoke", "ci", "--reason", "it leaked")
    audited.run("owner", "rotate", "lead")
    verdicts, changes = since(audited)
    assert verdicts == {"b": ("incomplete", "pruned")}
    assert changes == [
        ("writer added", "the owner"),
        ("key may delegate", "the owner"),
        ("new run", "a job of ci"),
        ("writer added", "the owner"),
        *((what, "lead") for what in ("retraction", "amendment", "pruning", "promotion")),
        *((what, "the owner") for what in ("redaction", "writer revoked", "new owner")),
    ]
    shown = audited.run("status", "--since", "seen.pin").out
    for words in (
        "ci, as operator",
        "the disk was full",
        "score.value >= 5",
        "trial/b: ",
        "ci, after 1 event: it leaked",
    ):
        assert words in shown


def test_a_plan_is_shown_alone_with_the_candidates_that_it_lost(audited):
    audited.plan(name="other", candidate=CANDIDATE + "settings.seed = 1")
    audited.collect(candidate="other/a", log=failed_log(1))
    audited.plan(candidate=CANDIDATE + "settings.seed = 2")
    assert since(audited, "trial") == (
        {"a": ("qualified", "incomplete"), "b": ("incomplete", "absent")},
        [("amendment", "the owner")],
    )
    assert since(audited, "other")[0] == {"a": ("absent", "rejected")}


def test_a_verdict_whose_events_were_erased_since_is_unknown(audited):
    audited.run("redact", audited.events("facts.observed")[0]["id"], "--reason", "a name", "--yes")
    assert since(audited)[0] == {"a": ("unknown", "incomplete")}


def test_a_pin_that_is_not_extended_is_said_loudly_and_a_wrong_one_refused(audited, tmp_path):
    old = copied(audited, "old")
    audited.collect(log=failed_log(1))
    audited.run("verify", "--pin", "seen.pin")
    shown = audited.run("status", "--ledger", old, "--since", "seen.pin", home=tmp_path / "auditor")
    assert "DOES NOT EXTEND THE CHECKPOINT FILE" in shown.out and "does not extend seen.pin" in shown.err
    assert "No verdict has changed" not in shown.out

    other = Workspace(tmp_path / "other")
    other.run("init")
    other.run("verify", "--pin", tmp_path / "foreign.pin")
    for pin, cause in {
        "seen.pim": "no checkpoint file",
        tmp_path / "foreign.pin": "another ledger's",
        ".": "no checkpoint file",
    }.items():
        assert cause in audited.refused("status", "--since", pin)


def test_a_candidate_that_has_vanished_since_is_named(workspace):
    workspace.plan()
    workspace.plan(name="other", candidate=f"{CANDIDATE}settings.variant = 3\n")
    workspace.run("verify", "--pin", "seen.pin")
    workspace.plan(candidate=TWO)
    workspace.collect(candidate="b", log=failed_log(1))
    workspace.plan()
    workspace.run("redact", workspace.events("plan.frozen")[1]["id"], "--reason", "private", "--yes")
    changed = workspace.run("status", "--since", "seen.pin", "--json").json["since"]["verdicts"]
    assert [each["remark"] for each in changed] == [
        "it was run, and taken out of its plan as rejected",
        "its plan was redacted",
    ]
