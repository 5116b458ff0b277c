"""Whatever is done to plans and logs, a failure leaves a mark in the outputs, and an honest ledger still verifies."""

import shutil
from base64 import b64decode

import pytest

from tests.support.reviews import BLOCKER, review
from tests.support.team import join, merge, projected
from tests.support.traces import check_traces
from tests.support.workspace import CANDIDATE, GOOD_SCORE, STARTED, failed_log, good_log

CHANGED = CANDIDATE + 'env = { X = "2" }\n'


def floor(least):
    return STARTED + GOOD_SCORE.replace("10", str(least))


def shown_everywhere(workspace, text, *candidates):
    workspace.run("report", "--out", "report.html")
    outputs = {
        "table": workspace.run("gates", *candidates, code=None).raw,
        "markdown": workspace.run("gates", *candidates, "--format", "markdown", code=None).raw,
        "gates.json": projected(workspace)["trial/gates.json"],
        "report": (workspace.folder / "report.html").read_bytes(),
    }
    assert [name for name, output in outputs.items() if text.encode() not in output] == []


@pytest.mark.parametrize("attempt", range(6))  # ids are random, and must not decide
def test_a_recipe_that_one_rival_amendment_brings_in_cannot_qualify(workspace, attempt):
    workspace.plan()
    other = join(workspace, "other", "approver")
    workspace.plan(floor(50))
    other.plan(candidate=CHANGED)
    other.collect(log=good_log(), score={"value": 12})
    merge(workspace, other)
    assert workspace.verdict() == "incomplete"
    assert "conflicting revisions" in workspace.candidate()["doubts"][0]["reason"]
    workspace.plan(floor(11), candidate=CHANGED)
    assert workspace.verdict() == "qualified"


def test_a_log_that_was_closed_unseen_is_shown(workspace):
    workspace.plan()
    other = join(workspace, "other")
    workspace.collect(log=good_log(), score={"value": 12})
    shutil.rmtree(workspace.ledger / "logs" / other.origin)
    workspace.run("writer", "revoke", "other", "--reason", "its disk died")
    shown_everywhere(workspace, "closed with no copy at hand, so a failure in it would not show: its disk died")
    assert "its disk died" in workspace.run("verify", "--json").out


def test_redacting_a_plan_does_not_make_the_ledger_pass(workspace):
    workspace.plan(name="other", candidate=CHANGED)
    workspace.collect(log=good_log(), score={"value": 12})
    workspace.plan()
    workspace.collect(candidate="trial/a", log=failed_log())
    workspace.run("redact", workspace.events("plan.frozen")[-1]["id"], "--reason", "it held a secret", "--yes")
    assert "1 candidate that can no longer be judged" in workspace.run("gates", code=3).err
    workspace.run("gates", "other/a")
    workspace.plan(candidate=CANDIDATE + 'env = { X = "3" }')
    workspace.collect(candidate="trial/a", log=good_log(2), score={"value": 13})
    shown_everywhere(workspace, "it held a secret", "trial/a")
    workspace.run("bundle", "trial/a", "--out", "a.zip")
    assert "it held a secret" in workspace.run("gates", "--ledger", "a.zip").out


def test_a_failure_under_an_amendment_that_does_not_count_is_listed(workspace):
    workspace.plan()
    other = join(workspace, "other")
    other.plan(candidate=CHANGED)
    run = other.collect(log=failed_log())
    workspace.collect(log=good_log(1), score={"value": 12})
    merge(workspace, other)
    [earlier] = workspace.candidate()["earlier_recipes"]
    assert (earlier["verdict"], earlier["runs"]) == ("rejected", [run])
    shown_everywhere(workspace, "rejected")


def test_a_bundle_has_the_failure_of_a_candidate_that_was_taken_out(workspace):
    workspace.plan(candidate=f"{CANDIDATE}[candidates.b]\n{CHANGED}")
    workspace.collect(candidate="b", log=failed_log())
    workspace.plan()
    workspace.collect(log=good_log(1), score={"value": 12})
    workspace.run("bundle", "a", "--out", "a.zip")
    workspace.run("verify", "a.zip", "--deep")
    documents = projected(workspace, "--ledger", "a.zip")
    assert b'"rejected"' in documents["trial/gates.json"]
    assert documents == projected(workspace)


def test_a_start_in_a_run_past_a_closing_was_not_left_out(workspace):
    workspace.plan()
    other = join(workspace, "other")
    other.collect(log=good_log())
    merge(workspace, other)
    workspace.collect(log=good_log() + good_log(1), score={"value": 12})
    workspace.run("writer", "revoke", "other", "--at", 1, "--reason", "stolen")
    workspace.run("verify", "--deep")


def test_facts_read_under_a_redacted_amendment_are_unsettled_and_not_wrong(workspace):
    workspace.plan()
    run = workspace.collect(log=good_log())
    workspace.plan(floor(9))
    workspace.collect("--run", run, score={"value": 12})
    workspace.run("redact", workspace.events("plan.frozen")[-1]["id"], "--reason", "a secret", "--yes")
    assert "under which it was read was redacted" in workspace.run("verify", "--deep", "--json").out
    assert workspace.verdict() == "incomplete"


@pytest.mark.parametrize(("built_upon", "verdict"), [(True, "qualified"), (False, "rejected")])
def test_an_amendment_past_a_closing_counts_only_where_an_approver_built_on_it(workspace, built_upon, verdict):
    workspace.plan()
    workspace.collect(log=good_log(), score={"value": 9})
    thief = join(workspace, "thief", "approver")
    thief.plan(floor(9))
    merge(workspace, thief)
    if built_upon:
        workspace.plan(floor(8))
    workspace.run("writer", "revoke", "thief", "--at", 1, "--reason", "stolen")
    assert workspace.verdict() == verdict


def test_closing_an_amenders_log_hides_no_one_elses_failure(workspace):
    workspace.plan()
    other = join(workspace, "other", "approver")
    other.plan(candidate=CHANGED)
    merge(workspace, other)
    run = workspace.collect(log=failed_log())
    workspace.run("writer", "revoke", "other", "--at", 1, "--reason", "stolen")
    [earlier] = workspace.candidate()["earlier_recipes"]
    assert (earlier["verdict"], earlier["runs"]) == ("rejected", [run])
    shown_everywhere(workspace, "rejected")


def test_a_bundle_verifies_when_a_candidate_has_moved_to_another_plan(workspace):
    workspace.plan(candidate=f"{CANDIDATE}[candidates.b]\n{CHANGED}")
    workspace.plan()
    workspace.collect(log=good_log(), score={"value": 12})
    elsewhere = CANDIDATE + 'env = { X = "3" }\n'
    workspace.plan(name="two", candidate=elsewhere)
    workspace.plan(name="two", candidate=f"{elsewhere}[candidates.b]\n{CHANGED}")
    workspace.run("bundle", "trial/a", "--out", "a.zip")
    workspace.run("verify", "a.zip", "--deep")


def cited_file(workspace):
    finding = BLOCKER | {"references": [f"{workspace.write('a note', 'note.txt')}:1"]}
    return review(workspace, finding)["references"][0]["object"]


def stored_file(workspace):
    workspace.run("put", workspace.write("a note"))
    return workspace.events("object.stored")[0]["body"]["file"]["object"]["blake3"]


def users_event(workspace):
    workspace.run("append", stdin='{"kind": "x.note", "body": {}}\n')
    return workspace.events("x.*")[0]["id"]


@pytest.mark.parametrize("erased", [cited_file, stored_file, users_event])
def test_a_redaction_that_is_no_candidates_is_in_every_output(workspace, erased):
    workspace.plan()
    workspace.collect(log=good_log(), score={"value": 12})
    workspace.run("redact", erased(workspace), "--reason", "it held a secret", "--yes")
    shown_everywhere(workspace, "it held a secret")
    assert "it held a secret" in workspace.run("gates", "--format", "junit").out
    assert b"it held a secret" in b64decode(workspace.run("attest", "a").json["payload"])
    workspace.run("bundle", "a", "--out", "a.zip")
    for options in ([], ["--strict"], ["--ledger", "a.zip"]):
        assert projected(workspace, *options)["trial/packet.json"].count(b"it held a secret") == 1
    if erased is not cited_file:  # its finding cites bytes that are gone
        workspace.run("project", "--out", "traced")
        check_traces(workspace, workspace.folder / "traced")
    assert workspace.verdict() == "qualified"


def test_redactions_outlast_the_only_plan(workspace):
    workspace.plan()
    workspace.collect(log=good_log())
    log = workspace.candidate()["runs"][0]["sources"]["log"]["object"]
    workspace.run("redact", log, "--reason", "first leak", "--yes")
    workspace.run("redact", workspace.events("plan.frozen")[0]["id"], "--reason", "second leak", "--yes")
    workspace.run("report", "--out", "report.html")
    results = [workspace.run("gates", "--format", each, code=3) for each in ("table", "json", "markdown", "junit")]
    outputs = [each.out + each.err for each in (*results, workspace.run("project", "--out", "out"))]
    for output in (*outputs, (workspace.folder / "report.html").read_text()):
        assert ("first leak" in output, "second leak" in output, "no plan yet" in output) == (True, True, False)
    assert "no plan that can be read" in workspace.refused("gates", "a")
    workspace.plan(candidate=CHANGED)
    shown_everywhere(workspace, "first leak")
