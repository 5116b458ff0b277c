"""Whatever is done to plans and logs, a failure leaves a mark in the outputs, and an honest ledger still verifies."""

import shutil

import pytest

from tests.support.team import join, merge, projected
from tests.support.workspace import CANDIDATE, GOOD_SCORE, STARTED, failed_log, good_log

CHANGED = CANDIDATE + 'env = { X = "2" }\n'


def floor(least):
    return STARTED + GOOD_SCORE.replace("10", str(least))


def shown_everywhere(desk, text, *candidates):
    desk.run("report", "--out", "report.html")
    outputs = {
        "table": desk.run("gates", *candidates, code=None).raw,
        "markdown": desk.run("gates", *candidates, "--format", "markdown", code=None).raw,
        "gates.json": projected(desk)["trial/gates.json"],
        "report": (desk.folder / "report.html").read_bytes(),
    }
    assert [name for name, output in outputs.items() if text.encode() not in output] == []


@pytest.mark.parametrize("attempt", range(6))  # ids are random, and must not decide
def test_a_recipe_that_one_rival_amendment_brings_in_cannot_qualify(desk, attempt):
    desk.plan()
    other = join(desk, "other", "approver")
    desk.plan(floor(50))
    other.plan(candidate=CHANGED)
    other.collect(log=good_log(), score={"value": 12})
    merge(desk, other)
    assert desk.verdict() == "incomplete"
    assert "rival revisions" in desk.candidate()["doubts"][0]["reason"]
    desk.plan(floor(11), candidate=CHANGED)
    assert desk.verdict() == "qualified"


def test_a_log_that_was_closed_unseen_is_shown(desk):
    desk.plan()
    other = join(desk, "other")
    desk.collect(log=good_log(), score={"value": 12})
    shutil.rmtree(desk.ledger / "logs" / other.origin)
    desk.run("writer", "revoke", "other", "--reason", "its disk died")
    shown_everywhere(desk, "closed unseen, so a failure in it would not show: its disk died")
    assert "its disk died" in desk.run("verify", "--json").out


def test_redacting_a_plan_does_not_make_the_ledger_pass(desk):
    desk.plan(name="other", candidate=CHANGED)
    desk.collect(log=good_log(), score={"value": 12})
    desk.plan()
    desk.collect(candidate="trial/a", log=failed_log())
    desk.run("redact", desk.events("plan.frozen")[-1]["id"], "--reason", "it held a secret", "--yes")
    assert "1 candidate that can no longer be judged" in desk.run("gates", code=3).err
    desk.run("gates", "other/a")
    desk.plan(candidate=CANDIDATE + 'env = { X = "3" }')
    desk.collect(candidate="trial/a", log=good_log(2), score={"value": 13})
    shown_everywhere(desk, "it held a secret", "trial/a")
    desk.run("bundle", "trial/a", "--out", "a.zip")
    assert "it held a secret" in desk.run("gates", "--ledger", "a.zip").out


def test_a_failure_under_an_amendment_that_does_not_count_is_listed(desk):
    desk.plan()
    other = join(desk, "other")
    other.plan(candidate=CHANGED)
    run = other.collect(log=failed_log())
    desk.collect(log=good_log(1), score={"value": 12})
    merge(desk, other)
    [earlier] = desk.candidate()["earlier_recipes"]
    assert (earlier["verdict"], earlier["runs"]) == ("rejected", [run])
    shown_everywhere(desk, "rejected")


def test_a_bundle_has_the_failure_of_a_candidate_that_was_taken_out(desk):
    desk.plan(candidate=f"{CANDIDATE}[candidates.b]\n{CHANGED}")
    desk.collect(candidate="b", log=failed_log())
    desk.plan()
    desk.collect(log=good_log(1), score={"value": 12})
    desk.run("bundle", "a", "--out", "a.zip")
    desk.run("verify", "a.zip", "--deep")
    documents = projected(desk, "--ledger", "a.zip")
    assert b'"rejected"' in documents["trial/gates.json"]
    assert documents == projected(desk)


def test_a_start_in_a_run_past_a_closing_was_not_left_out(desk):
    desk.plan()
    other = join(desk, "other")
    other.collect(log=good_log())
    merge(desk, other)
    desk.collect(log=good_log() + good_log(1), score={"value": 12})
    desk.run("writer", "revoke", "other", "--at", 1, "--reason", "stolen")
    desk.run("verify", "--deep")


def test_facts_read_under_a_redacted_amendment_are_unsettled_and_not_wrong(desk):
    desk.plan()
    run = desk.collect(log=good_log())
    desk.plan(floor(9))
    desk.collect("--run", run, score={"value": 12})
    desk.run("redact", desk.events("plan.frozen")[-1]["id"], "--reason", "a secret", "--yes")
    assert "under which it was read was redacted" in desk.run("verify", "--deep", "--json").out
    assert desk.verdict() == "incomplete"


@pytest.mark.parametrize(("built_upon", "verdict"), [(True, "qualified"), (False, "rejected")])
def test_an_amendment_past_a_closing_counts_only_where_an_approver_built_on_it(desk, built_upon, verdict):
    desk.plan()
    desk.collect(log=good_log(), score={"value": 9})
    thief = join(desk, "thief", "approver")
    thief.plan(floor(9))
    merge(desk, thief)
    if built_upon:
        desk.plan(floor(8))
    desk.run("writer", "revoke", "thief", "--at", 1, "--reason", "stolen")
    assert desk.verdict() == verdict


def test_closing_an_amenders_log_hides_no_one_elses_failure(desk):
    desk.plan()
    other = join(desk, "other", "approver")
    other.plan(candidate=CHANGED)
    merge(desk, other)
    run = desk.collect(log=failed_log())
    desk.run("writer", "revoke", "other", "--at", 1, "--reason", "stolen")
    [earlier] = desk.candidate()["earlier_recipes"]
    assert (earlier["verdict"], earlier["runs"]) == ("rejected", [run])
    shown_everywhere(desk, "rejected")


def test_a_bundle_verifies_when_a_candidate_has_moved_to_another_plan(desk):
    desk.plan(candidate=f"{CANDIDATE}[candidates.b]\n{CHANGED}")
    desk.plan()
    desk.collect(log=good_log(), score={"value": 12})
    elsewhere = CANDIDATE + 'env = { X = "3" }\n'
    desk.plan(name="two", candidate=elsewhere)
    desk.plan(name="two", candidate=f"{elsewhere}[candidates.b]\n{CHANGED}")
    desk.run("bundle", "trial/a", "--out", "a.zip")
    desk.run("verify", "a.zip", "--deep")
