"""Every retraction, pruning, amendment, redaction and promotion names its writer, and the role that it had then."""

import re

import pytest

from ledger.disk.folder import LedgerFolder
from ledger.verify.verification import verified_history
from projections.documents.gate_document import gates_of
from projections.documents.signers import signed_by, signer_in_words
from projections.report import notices
from tests.support.handover import TWO, holding, listed_secret, qualify
from tests.support.shared_data import FIXTURES
from tests.support.workspace import CANDIDATE, GOOD_SCORE, STARTED, Workspace, failed_log

LEAD = "`lead` | <b>"


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    """An approver who signs one of each and then becomes the owner, and a CI job that retracts its own run."""
    workspace = Workspace(tmp_path_factory.mktemp("team"))
    workspace.run("init")
    workspace.plan(candidate=TWO)
    qualify(workspace)
    workspace.run("verify", "--pin", "seen.pin")
    lead = listed_secret(workspace, "lead", "--role", "approver", "--name", LEAD)
    with holding(workspace, listed_secret(workspace, "ci", "--delegating", "--role", "approver")):
        workspace.retract(workspace.collect(log=failed_log(1)), "the disk was full")
    with holding(workspace, lead, "lead"):
        workspace.plan(STARTED + GOOD_SCORE.replace("10", "5"), candidate=TWO)
        workspace.run("prune", "b", "--reason", "too slow")
        log = workspace.candidate()["runs"][1]["sources"]["log"]["object"]
        workspace.run("redact", log, "--reason", "a name", "--yes")
        workspace.run("promote", "a")
    workspace.retract(workspace.candidate("b")["pruned"][0]["event"], "it is not")
    workspace.run("owner", "rotate", LEAD)
    with holding(workspace, lead, "lead"):
        workspace.run("prune", "b", "--reason", "too large")
    return workspace


def signatures(listed):
    return [(each["writer"], each["role"]) for each in listed]


def test_the_gate_document_has_each_writer_and_its_role_at_the_time(team):
    document = team.run("gates", "--json", code=None).json
    a, b = document["candidates"].values()
    assert signatures(a["retracted"]) == [("a job of ci", "approver")]
    assert a["retracted"][0]["log"] == a["runs"][1]["log"]
    for listed in (a["redactions"], a["promotions"], document["plans"]["trial"]["amendments"]):
        assert signatures(listed) == [(LEAD, "approver")]
    assert signatures(b["pruned"]) == [(LEAD, "approver"), (LEAD, "owner")]
    assert signatures([b["pruned"][0]["retraction"]]) == [("the owner", "owner")]
    assert "retraction" not in b["pruned"][1]


@pytest.mark.parametrize("options", [(), ("--format", "markdown"), ("--format", "junit")])
def test_gates_says_who_beside_each_reason(team, options):
    a = team.candidate()
    job, lead, owner = (log[:12] for log in (a["retracted"][0]["log"], a["promotions"][0]["log"], team.owner))
    printed = team.run("gates", *options, code=None).out
    shown = re.sub(r"(?<= )`+ (.*?) `+(?=:|\n)", r"\1", printed).replace("&lt;b&gt;", "<b>")
    approver = f"by {LEAD} (approver, {lead})"
    for words in (
        f"by a job of ci (approver, {job}): ",
        f"{approver}: a name",
        f"{approver}: too slow",
        f"by the owner ({owner}): it is not",
        f"by {LEAD} (owner, {lead}): too large",
    ):
        assert words in shown
    assert shown.count(approver) == (5 if "junit" in options else 4)  # each suite repeats the amendment
    assert "markdown" not in options or f"**redaction** by `` {LEAD} (approver, {lead}) ``: ` a name `" in printed


def test_status_since_has_the_role_of_each_change(team):
    changes = team.run("status", "--since", "seen.pin", "--json").json["since"]["changes"]
    prunings = [each for each in changes if each["what"] == "pruning"]
    assert signatures(prunings) == [(LEAD, "approver"), (LEAD, "owner")]
    shown = team.run("status", "--since", "seen.pin").out
    assert f"{LEAD} (owner, {prunings[0]['log'][:12]})" in shown


def test_a_candidate_that_is_only_mentioned_names_its_writers_too(workspace):
    workspace.plan(candidate=TWO)
    qualify(workspace)
    with holding(workspace, listed_secret(workspace, "lead", "--role", "approver"), "lead"):
        workspace.run("promote", "a")
        workspace.retract(workspace.collect(log=failed_log(1)), "a slip")
        workspace.run("prune", "b", "--reason", "too slow")
    lead = f"by lead (approver, {workspace.candidate()['retracted'][0]['log'][:12]})"
    workspace.plan(candidate=f"{CANDIDATE}env.OTHER = '1'")
    for options in ((), ("--format", "markdown")):
        lines = workspace.run("gates", *options, code=None).out.splitlines()
        [earlier] = [line for line in lines if "earlier recipe" in line]
        assert f"retracted {lead}: a slip" in earlier
        assert earlier.count(lead) == 2
        assert any(f"pruned on 0 runs; pruned {lead}: too slow" in line for line in lines)


def test_a_baseline_in_another_plan_says_who_amended_that(workspace):
    workspace.plan()
    qualify(workspace)
    workspace.plan(STARTED + GOOD_SCORE.replace("10", "5"))
    gate = '[gates.kept]\nrequire = ["score.value >= baseline.score.value"]'
    workspace.plan(gate, candidate=f"{CANDIDATE}env.NEW = '1'\nbaseline = 'trial/a'", name="next")
    assert signatures(workspace.candidate("next/a")["baseline"]["amended_by"]) == [("the owner", "owner")]
    assert f"amended by the owner ({workspace.owner[:12]})" in workspace.run("gates", "next/a", code=None).out


def test_a_released_ledger_names_the_owner_of_the_time():
    history = verified_history(LedgerFolder(FIXTURES / "format-1"))
    document = gates_of(history, history.entries())
    listed = [*notices.of_plan(document, "sample"), *notices.of_ledger(document)]
    listed += [notice for label in document.candidates for notice in notices.of_candidate(document, label)]
    founder = f"the owner ({history.state.trust.owners[0].name[:12]})"
    assert history.state.trust.owner != history.state.trust.owners[0]
    assert {(notice.kind, notice.by) for notice in listed if notice.time} == {
        (kind, founder)
        for kind in ("amendment", "promotion", "pruning", "redaction", "retracted pruning", "retraction")
    }


def test_jobs_and_a_recovery_key_go_by_their_role_at_each_event():
    history = verified_history(LedgerFolder(FIXTURES / "fleet"))
    finished = {signed_by(history, run.events()[-1]).rpartition(",")[0] for run in history.runs.values()}
    assert {"a job of ci (operator", "a job of the owner (operator"} <= finished
    trust = history.state.trust
    recovery = trust.logs[trust.owners[0].name].closed_by
    assert signed_by(history, recovery) == f"the recovery key (owner, {trust.owner.name[:12]})"


def test_no_name_passes_for_a_role():
    log = "log-3f9a12c4" + "0" * 24
    assert signer_in_words("the owner", "operator", log) == "the owner (operator, log-3f9a12c4)"
    assert signer_in_words(log[:12], "approver", log) == "log-3f9a12c4 (approver)"
