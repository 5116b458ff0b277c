"""A run that is handed to a job, whose key may record that run and nothing else."""

import shutil

import pytest

from ledger.disk.folder import LedgerFolder
from ledger.disk.home import Home
from ledger.events.bodies.runs import FactsObserved, RunFinished, RunStarted
from ledger.events.bodies.trust import Job as Listed
from ledger.events.bodies.trust import JobsSubmitted, LogsSeen
from ledger.tlog.note import VerifierKey
from ledger.write.creation import NewLog
from tests.support.team import Job, answers, delegate, join, key_elsewhere, merge, submit, unscrupulous
from tests.support.workspace import CANDIDATE, good_log

TWO = f'{CANDIDATE}[candidates.b]\n{CANDIDATE}env = {{ X = "2" }}\n'


@pytest.fixture
def owner(workspace):
    workspace.plan(candidate=TWO)
    for at, name in enumerate("ab"):
        workspace.collect(candidate=name, log=good_log(at), score={"value": 12 + at})
    return workspace


def finish(job, run, status="completed", name="a"):
    candidate = job.candidate(name)["id"]
    with job.writer().commit() as commit:
        return commit.add(RunFinished(candidate=candidate, run=run, status=status))


def doubts(workspace, name="a"):
    return " ".join(each["reason"] for each in workspace.candidate(name)["doubts"])


@pytest.mark.parametrize("status", [None, "interrupted", "completed"])
def test_only_a_job_that_completes_its_run_stops_holding_its_candidate_back(owner, status):
    [(run, secret)] = submit(owner, "a")
    if status:
        finish(job := Job(owner, "job", secret), run, status)
        merge(owner, job)
    assert ("has not brought it to an end" in doubts(owner)) == (status != "completed")
    assert owner.verdict("b") == "qualified"
    assert status == "completed" or owner.verdict() == "incomplete"
    owner.run("verify", "--deep")
    owner.retract(run)
    assert owner.verdict() == "qualified"


def test_taking_a_jobs_log_out_does_not_drop_its_run(owner):
    [(run, secret)] = submit(owner, "a")
    finish(job := Job(owner, "job", secret), run)
    before = {*owner.ledger.glob("logs/*")}
    owner.run("pull", job.ledger)
    [log] = {*owner.ledger.glob("logs/*")} - before
    shutil.rmtree(log)
    assert "has not brought it to an end" in doubts(owner)


def test_nobody_else_finishes_a_jobs_run(owner):
    [(run, _), (_, sibling)] = submit(owner, "a", "a")
    finish(other := Job(owner, "sibling", sibling), run)
    finish(owner, run)
    merge(owner, other)
    assert doubts(owner).count("only the run's own writer") == 2
    assert doubts(owner).count("has not brought it to an end") == 2


def test_a_job_adds_nothing_to_another_run_of_its_candidate(owner):
    [(_, secret)] = submit(owner, "a")
    bare = owner.collect(log=good_log(5))
    score = next(e["body"] for e in owner.events("facts.observed") if e["body"]["role"] == "score")
    job = Job(owner, "job", secret)
    with job.writer().commit() as commit:
        commit.add(FactsObserved.model_validate(score | {"run": bare}))
    assert "only the run's own writer" in doubts(job)


def test_a_jobs_key_signs_nothing_but_its_run(owner):
    [(run, secret)] = submit(owner, "a")
    job = Job(owner, "job", secret)
    for command in (
        ("collect", "a", f"log={job.write(good_log(7))}"),
        ("bundle", "a", "--out", "a.zip"),
        ("attest", "b"),
    ):
        assert "may record only its own run" in job.run(*command, code=2).err
    friend, _ = key_elsewhere(job, "friend")
    [plan], a, b = owner.events("plan.frozen"), owner.candidate()["id"], owner.candidate("b")["id"]
    with unscrupulous(), job.writer().commit() as commit:
        commit.add(RunStarted(candidate=a, plan=plan["id"], mode="asserted"))
        commit.add(RunFinished(candidate=b, run=run, status="completed"))
        commit.add(JobsSubmitted(jobs=[Listed(key=friend, candidate=b)]))
        commit.add(LogsSeen(logs={}))
    merge(owner, job)
    assert (owner.verdict("b"), len(owner.candidate()["runs"])) == ("qualified", 2)
    assert owner.run("writer", "list", "--json").json["unlisted"] == [friend.partition("+")[0]]
    assert len(owner.run("verify", "--json", code=1).json["authentic"]["details"]) == 4


def test_another_writer_cannot_take_a_jobs_place_by_listing_its_name(owner):
    operator = join(owner, "bench")
    submit(owner, "a")
    merge(operator, owner)
    [key] = [each["key"] for each in owner.run("writer", "list", "--json").json["writers"] if each["under"]]
    home = Home(operator.home)
    usurper = VerifierKey.of(key.partition("+")[0], home.keys()[0])
    with operator.writer().commit() as commit:
        commit.add(JobsSubmitted(jobs=[Listed(key=str(usurper), candidate=owner.candidate()["id"])]))
    assert "has not brought it to an end" in doubts(operator)
    folder = LedgerFolder(operator.ledger)
    NewLog.opening(folder, usurper.name, home.keys()[0]).install(folder, home)
    assert answers(operator.run("verify", "--json", code=1))["authentic"] == "no"


def test_revoking_a_delegating_key_closes_the_jobs_that_its_jobs_submitted(owner):
    runner = Job(owner, "runner", delegate(owner))
    [(run, secret)] = submit(runner, "a")
    merge(owner, runner)
    job = Job(runner, "job", secret)
    ended = finish(job, run)
    job.run("proof", ended, "--out", "proof")
    assert "a job of a job of ci" in job.run("verify", "proof", "--trust", owner.owner).out
    assert owner.run("writer", "revoke", "ci", "--reason", "leaked", "--json").json["jobs"] == 2
    merge(owner, job)
    assert "has not brought it to an end" in doubts(owner)
    owner.run("verify")


def test_a_job_outlasts_a_rotation_of_the_key_that_submitted_it(owner):
    [(run, secret)] = submit(owner, "a")
    job = Job(owner, "job", secret)
    owner.run("owner", "rotate")
    finish(job, run)
    merge(owner, job)
    assert doubts(owner) == ""
