"""A run that is handed to a job, whose key may record that run and nothing else."""

import shutil

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from collectors.ingest.observation import observe
from ledger.events.bodies.base import File
from ledger.events.bodies.pins import SourcePinned
from ledger.events.bodies.runs import FactsObserved, RunFinished, RunStarted
from ledger.events.bodies.trust import Job as Listed
from ledger.events.bodies.trust import JobsSubmitted, LogsSeen
from ledger.events.encoding import encode_body
from ledger.plan.sources import Scope
from ledger.tlog.note import VerifierKey
from ledger.verify.full_scan import full_scan
from projections.pins import pins_for
from tests.support.team import Job, delegate, join, key_elsewhere, merge, strip_body, submit, unscrupulous
from tests.support.workspace import CANDIDATE, MODEL, REVISION, failed_log, good_log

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
    assert ("has not completed it" in doubts(owner)) == (status != "completed")
    assert owner.verdict("b") == "qualified"
    assert status == "completed" or owner.verdict() == "incomplete"
    for format in ("table", "markdown") if status != "completed" else ():
        [line] = [each for each in owner.run("gates", "--format", format, code=3).out.splitlines() if run[:8] in each]
        assert f"until it is retracted; the job of run {run[:8]} has not completed it" in line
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
    assert "has not completed it" in doubts(owner)


def test_nobody_else_finishes_a_jobs_run(owner):
    [(run, _), (_, sibling)] = submit(owner, "a", "a")
    finish(other := Job(owner, "sibling", sibling), run)
    finish(owner, run)
    merge(owner, other)
    assert doubts(owner).count("only the run's own writer") == 2
    assert doubts(owner).count("has not completed it") == 2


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


@pytest.mark.parametrize("is_its_key", [True, False])
def test_another_writer_cannot_take_a_jobs_place_by_listing_its_name(owner, is_its_key):
    rival, bench = join(owner, "rival"), join(owner, "bench")
    [(run, secret)] = submit(bench, "a")
    finish(job := Job(bench, "job", secret), run)
    key = job.events("run.started")[-1]["body"]["job"]
    listed = key if is_its_key else str(VerifierKey.of(key.partition("+")[0], Ed25519PrivateKey.generate()))
    candidate = owner.candidate()["id"]
    with rival.writer().commit() as commit:
        commit.add(JobsSubmitted(jobs=[Listed(key=listed, candidate=candidate)]))
    merge(owner, rival, job)
    assert doubts(owner) == ""
    owner.run("verify")


def test_a_closing_between_a_submission_and_its_start_leaves_the_jobs_failure_in_the_way(owner):
    bench = join(owner, "bench")
    [(run, secret)] = submit(bench, "a")
    job = Job(bench, "job", secret)
    writer, log = job.writer(), job.folder / job.write(failed_log())
    with writer.commit() as commit:
        entry, file = full_scan(writer.folder).history.entry("a"), File(name="log", object=commit.store_file(log))
        with commit.open(file.object) as stream:
            [start] = observe(entry, "launched", "log", file, Scope(), stream, file.name)
        commit.add(start.body(run))
    merge(owner, job)
    assert owner.verdict() == "rejected"
    owner.run("writer", "revoke", "bench", "--at", "2", "--reason", "short of the start")
    assert "a failure that was recorded after its writer's log was closed" in doubts(owner)
    with writer.commit() as commit:
        commit.add(start.body(run).changed(facts=[]))
    merge(owner, job)
    assert "a failure that was recorded after its writer's log was closed" in doubts(owner)


@pytest.mark.parametrize("kind", ["source.pinned", "log.opened"])
def test_a_job_holds_no_other_candidate_back(owner, kind):
    [(_, secret)] = submit(owner, "a")
    job, other = Job(owner, "job", secret), owner.candidate("b")
    with job.writer().commit() as commit:
        commit.add_encoded(kind, [], encode_body(kind, 99, {}))
    merge(owner, job)
    assert owner.verdict("b") == "qualified"
    owner.run("writer", "revoke", commit.origin, "--at", "0", "--reason", "stolen")
    with unscrupulous():
        finish(job, other["runs"][0]["id"], name="b")
    merge(owner, job)
    assert owner.verdict("b") == "qualified"


def test_cutting_a_job_shorter_lets_no_more_count_of_the_jobs_under_it(owner):
    runner = Job(owner, "runner", delegate(owner))
    [(run, secret)] = submit(runner, "a")
    runner.run("append", stdin='{"kind": "x.note", "body": {}}')
    merge(owner, runner)
    owner.run("writer", "revoke", "ci", "--reason", "leaked")
    finish(job := Job(runner, "job", secret), run)
    merge(owner, job)
    owner.run("bundle", "a", "--out", "a.zip")
    owner.run("writer", "revoke", runner.origin, "--at", "3", "--reason", "its last event is a thief's")
    assert "has not completed it" in doubts(owner)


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
    assert "has not completed it" in doubts(owner)
    owner.run("verify")


def test_a_job_outlasts_a_rotation_of_the_key_that_submitted_it(owner):
    [(run, secret)] = submit(owner, "a")
    job = Job(owner, "job", secret)
    owner.run("owner", "rotate")
    finish(job, run)
    merge(owner, job)
    assert doubts(owner) == ""


def test_a_jobs_pin_speaks_only_for_its_candidate(owner):
    [(_, secret)] = submit(owner, "a")
    job = Job(owner, "job", secret)
    keys = {"locator": f"https://huggingface.co/{MODEL}/tree/{REVISION}", "retrieved_at": "2026-01-01T00:00:00Z"}
    with job.writer().commit() as commit:
        commit.add(
            SourcePinned(source="hub", name=MODEL, revision=REVISION, mutability="immutable", assertor="x", **keys)
        )
    history = full_scan(job.writer().folder).history
    assert [pins_for(history, history.entry(name)).model is not None for name in "ab"] == [True, False]


def test_a_revoked_job_holds_no_honest_run_back(owner):
    [(run, secret)] = submit(owner, "a")
    job = Job(owner, "job", secret)
    finish(job, owner.candidate()["runs"][0]["id"])
    merge(owner, job)
    owner.retract(run)
    assert owner.verdict() == "incomplete"
    owner.run("writer", "revoke", job.events("run.finished")[-1]["log"], "--at", "0", "--reason", "stolen")
    assert owner.verdict() == "qualified"


def test_a_revoked_job_keeps_nobody_from_publishing_and_leaves_no_word_beside_another_candidate(owner):
    [(run, secret)] = submit(owner, "a")
    job, other = Job(owner, "job", secret), owner.candidate("b")
    with unscrupulous(), job.writer().commit() as commit:
        commit.add(LogsSeen(logs={}))
        commit.add(RunFinished(candidate=other["id"], run=other["runs"][0]["id"], status="completed"))
    merge(owner, job)
    owner.run("writer", "revoke", commit.origin, "--at", "0", "--reason", "stolen")
    owner.retract(run)
    strip_body(owner, commit.origin, "logs.seen")
    assert (owner.candidate("b"), owner.verdict("a")) == (other, "qualified")
    owner.run("promote", "b")


def test_a_jobs_pin_hides_no_drift(owner, tmp_path):
    (model := tmp_path / "model").mkdir()
    (model / "weights.bin").write_text("as it was")
    owner.run("pin", model)
    [(_, secret)] = submit(owner, "a")
    (model / "weights.bin").write_text("as it is now")
    (job := Job(owner, "job", secret)).run("pin", model)
    merge(owner, job)
    owner.run("pin", "--check", model, code=1)
