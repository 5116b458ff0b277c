"""Jobs that share one secret, each with a log of its own."""

import shutil
from random import Random

import pytest

from ledger.disk import job_logs
from ledger.disk.folder import LedgerFolder, rival_name
from ledger.disk.home import Home
from ledger.events.bodies.base import Head
from ledger.events.bodies.runs import FactsObserved, RunRetracted
from ledger.events.bodies.trust import LogClosed, LogsSeen, RecoveryAdded, WriterAdded, WriterDelegating
from ledger.verify.full_scan import full_scan
from ledger.write.creation import NewLog, new_origin
from store import durable
from tests.support import baselines
from tests.support.team import (
    Job,
    answers,
    clone,
    delegate,
    follow,
    git,
    join,
    key_elsewhere,
    merge,
    projected,
    save,
    strip_body,
    unscrupulous,
)
from tests.support.workspace import GOOD_SCORE, STARTED, failed_log, files_under, good_log, plan_text

PASSING = {"log": good_log(), "score": {"value": 12}}
NOTE = '{"kind": "x.note", "body": {}}'


@pytest.fixture
def owner(workspace):
    workspace.plan()
    workspace.collect(**PASSING)
    workspace.secret = delegate(workspace)
    return workspace


def job_of(owner, name="job"):
    return Job(owner, name, owner.secret)


def failing_job(owner, name="job"):
    job = job_of(owner, name)
    job.failure = job.collect(log=failed_log())
    return job


def test_eight_jobs_on_eight_branches_merge_in_any_order_with_every_failure(owner):
    jobs = [job_of(owner, f"job-{at}") for at in range(8)]
    failures = {job.collect(log=failed_log(at)) for at, job in enumerate(jobs)}
    documents = []
    for seed in range(2):
        merged = clone(owner, f"merged-{seed}")
        merge(merged, *Random(seed).sample(jobs, 8))
        documents.append(projected(merged))
    held = merged.candidate()
    assert documents[0] == documents[1]
    assert (held["verdict"], held["doubts"], len({run["log"] for run in held["runs"]})) == ("rejected", [], 9)
    assert failures < {run["id"] for run in held["runs"]}
    assert merged.run("verify", "--trust", owner.owner, "--deep", "--json").json["notes"] == []
    merge(owner, merged)
    for run in failures:
        assert owner.verdict() == "rejected"
        owner.retract(run)
    assert owner.verdict() == "qualified"


def test_a_job_keeps_to_one_log_and_opens_none_for_a_command_that_writes_nothing(owner):
    job = job_of(owner)
    before = files_under(job.ledger)
    job.plan()
    job.run("attest", "a")
    assert files_under(job.ledger) == before
    assert job.run("append", stdin=NOTE).err == job.run("append", stdin=NOTE).err == ""
    [own] = [each for each in job.run("writer", "list", "--json").json["writers"] if each["under"]]
    assert (own["log"], own["role"], own["events"]) == (job.origin, "operator", 3)
    assert "delegating, jobs' logs: 1" in job.run("writer", "list").out
    assert "a job of ci" in job.run("writer", "list", "--jobs").out


def test_a_runner_that_keeps_its_folder_and_home_never_forks_across_branches(owner):
    runner = job_of(owner)
    runner.run("append", stdin=NOTE)
    save(runner)
    for at, branch in enumerate(("one", "two")):
        git(runner, "checkout", "-b", branch, "main")
        runner.collect(log=failed_log(at))
        save(runner)
    git(runner, "checkout", "main")
    assert "count once their branch is merged" in runner.run("gates").err
    git(runner, "merge", "--no-edit", "two", "one")
    assert (len(runner.candidate()["runs"]), runner.run("gates", code=1).err) == (3, "")
    runner.run("verify", "--trust", owner.owner)


def test_a_home_that_is_restored_on_two_runners_forks_nothing(owner):
    first = job_of(owner)
    first.run("append", stdin=NOTE)
    merge(owner, first)
    later = [job_of(owner, name) for name in ("one", "two")]
    for at, job in enumerate(later):
        shutil.copytree(first.home, job.home)
        job.collect(log=failed_log(at))
    merge(owner, *later)
    assert len(owner.candidate()["runs"]) == 3


def test_a_listed_key_becomes_delegating_and_until_then_its_jobs_are_warned(workspace, caplog):
    key, secret = key_elsewhere(workspace, "ci")
    workspace.run("writer", "add", key)
    Job(workspace, "early", secret).run("append", stdin=NOTE)
    assert [workspace.run("writer", "add", key, "--delegating", "--json").json["changed"] for _ in "12"] == [
        True,
        False,
    ]
    job = Job(workspace, "late", secret)
    job.run("append", stdin=NOTE)
    assert caplog.text.count("not a delegating key") == caplog.text.count(f"writer add {key} --delegating") == 1
    assert not key.startswith(job.origin)


def test_a_secret_that_jobs_hold_serves_nothing_else(owner):
    job = failing_job(owner)
    merge(owner, job)
    [key] = [each["key"] for each in owner.run("writer", "list", "--json").json["writers"] if each["under"]]
    assert "same secret as ci" in owner.refused("writer", "add", key, "--role", "approver")
    assert "same secret as ci" in owner.refused("owner", "add-recovery", key)
    assert "for good" in owner.refused("writer", "add", owner.owner, "--delegating")
    for heir in ("ci", job.origin):
        assert "cannot own the ledger" in owner.refused("owner", "rotate", heir)


@pytest.mark.parametrize("role", ["operator", "approver"])
def test_a_job_has_its_keys_role(workspace, role):
    workspace.plan()
    job = Job(workspace, "job", delegate(workspace, role=role))
    job.collect(**PASSING)
    bad = job.collect(log=failed_log())
    code = 0 if role == "approver" else 2
    job.run("retract", bad, "--reason", "a mistake", code=code)
    job.run("promote", "a", code=code)
    job.run("plan", job.write(plan_text(STARTED + GOOD_SCORE.replace(">= 10", ">= 1"))), code=code)
    assert "only the owner" in job.refused("writer", "revoke", "ci", "--reason", "none")
    merge(workspace, job)
    assert workspace.verdict() == ("qualified" if role == "approver" else "rejected")
    workspace.run("verify", "--deep")


def test_what_a_job_signs_beyond_its_role_counts_for_nothing(owner):
    job = failing_job(owner)
    friend, _ = key_elsewhere(job, "friend")
    with unscrupulous(), job.writer().commit() as commit:
        commit.add(RunRetracted(candidate=job.candidate()["id"], run=job.failure, reason="inconvenient"))
        commit.add(WriterAdded(key=friend, role="approver"))
        commit.add(RecoveryAdded(key=friend))
        commit.add(WriterDelegating(log=owner.owner.partition("+")[0]))
        commit.add(LogClosed(log=job.origin, size=1, reason="inconvenient"))
    merge(owner, job)
    listed = owner.run("writer", "list", "--json").json
    assert (owner.verdict(), listed["unlisted"]) == ("rejected", [friend.partition("+")[0]])
    assert [(each["delegating"], each["closed_at"]) for each in listed["writers"]] == [
        (False, None),
        (True, None),
        (False, None),
    ]
    assert len(owner.run("verify", "--json", code=1).json["authentic"]["details"]) == 5


def test_the_same_secret_opens_no_log_under_a_key_that_does_not_delegate(owner):
    other = join(owner, "bench")
    folder, home = LedgerFolder(other.ledger), Home(other.home)
    second = NewLog.opening(folder, new_origin(), home.keys()[0])
    second.install(folder, home)
    assert other.run("writer", "list", "--json").json["unlisted"] == [second.key.name]


def test_revoking_the_key_closes_all_its_logs_as_they_stand(owner):
    seen, unseen = job_of(owner, "seen"), job_of(owner, "unseen")
    kept = seen.collect(log=good_log(1), score={"value": 13})
    merge(owner, seen)
    assert "and 1 log of its jobs" in owner.run("writer", "revoke", "ci", "--reason", "leaked").out
    seen.collect(log=good_log(2), score={"value": 14})
    with unseen.writer().commit() as commit:  # only an owner's word says how much counts
        commit.add(LogsSeen(logs={seen.origin: Head(size=9, root="0" * 64)}))
    late = unseen.collect(log=failed_log())
    merge(owner, seen, unseen)
    held = owner.candidate()
    assert ([run["id"] for run in held["runs"]][1:], held["verdict"]) == ([kept], "incomplete")
    owner.retract(late)
    assert owner.verdict() == "qualified"
    owner.run("verify")
    assert "closed" in job_of(owner, "after").refused("append", stdin=NOTE)


def test_a_stolen_approvers_logs_can_be_cut_one_by_one_or_all_at_once(workspace):
    workspace.plan()
    workspace.collect(**PASSING)
    bad = workspace.collect(log=failed_log())
    thief = Job(workspace, "thief", delegate(workspace, role="approver"))
    thief.retract(bad)
    merge(workspace, thief)
    shutil.copytree(workspace.ledger, workspace.folder / "copy")
    shutil.copytree(workspace.home, other_home := workspace.folder / "other-home")
    workspace.run("writer", "revoke", "ci", "--reason", "leaked")
    assert workspace.verdict() == "qualified"
    workspace.run("writer", "revoke", thief.origin, "--at", "0", "--reason", "a thief's")
    assert workspace.verdict() == "rejected"
    workspace.run("writer", "revoke", "ci", "--at", "0", "--reason", "leaked", "--ledger", "copy", home=other_home)
    workspace.run("gates", "--ledger", "copy", home=other_home, code=1)


@pytest.mark.parametrize("harm", [b"\r\n", b"x\n"])
@pytest.mark.parametrize("name", ["checkpoint", "000000000000.events"])
def test_a_damaged_log_of_a_job_is_never_passed_over(owner, name, harm):
    job = failing_job(owner)
    merge(owner, job)
    assert owner.verdict() == "rejected"
    path = owner.ledger / "logs" / job.origin / name
    path.write_bytes(path.read_bytes().replace(b"\n", harm))
    assert job.origin in owner.run("gates", code=1).err
    assert answers(owner.run("verify", "--json", code=1))["authentic"] == "no"


def test_a_log_that_came_without_its_checkpoint_is_named_and_a_pull_mends_it(owner):
    job = failing_job(owner)
    shutil.copytree(job.ledger / "logs" / job.origin, owner.ledger / "logs" / job.origin)
    (owner.ledger / "logs" / job.origin / "checkpoint").unlink()
    assert f"{job.origin}: it has no checkpoint" in owner.run("gates").err
    owner.run("pull", job.ledger)
    assert owner.verdict() == "rejected"


def test_a_reverted_job_holds_everyone_back_until_it_is_restored_or_given_up(owner):
    job = failing_job(owner)
    merge(owner, job)
    git(owner, "revert", "--no-edit", "-m", "1", "HEAD")
    warning = owner.run("gates", code=3).err
    other = clone(owner, "other")
    follow(other, other.run("gates", code=3).err)
    assert other.verdict() == "rejected"
    assert f"writer revoke {job.origin}" in warning
    owner.run("writer", "revoke", job.origin, "--reason", "its files are lost")
    assert "closed with no copy at hand" in owner.run("gates").out
    assert "Nothing changed" in owner.run("writer", "revoke", job.origin, "--reason", "again").out


def test_a_stashed_job_keeps_a_verdict_from_being_signed(owner):
    job = failing_job(owner)
    save(owner)
    shutil.copytree(job.ledger, owner.ledger, dirs_exist_ok=True)
    git(owner, "stash", "--include-untracked")
    assert "git stash pop" in owner.refused("promote", "a")


def test_a_promotion_and_a_bundle_vouch_for_each_job_once(owner):
    job = job_of(owner)
    job.collect(log=good_log(1), score={"value": 13})
    owner.run("pull", job.ledger)
    owner.run("promote", "a")
    owner.run("bundle", "a", "--out", "a.zip")
    owner.run("verify", "a.zip", "--deep")
    assert [[*each["body"]["logs"]] for each in owner.events("logs.seen")] == [[job.origin]]
    shutil.rmtree(owner.ledger / "logs" / job.origin)
    assert answers(owner.run("verify", "--json", code=1))["complete"] == "no"
    assert owner.verdict() == "incomplete"
    owner.run("writer", "revoke", job.origin, "--reason", "lost")
    owner.run("verify")


def test_jobs_share_a_remote_and_a_job_makes_bundles_and_proofs(owner):
    remote = owner.folder.parent / "remote"
    jobs = [job_of(owner, name) for name in ("one", "two")]
    for at, job in enumerate(jobs):
        run = job.collect(log=failed_log(at))
        job.run("push", remote)
    job.run("pull", remote)
    job.run("bundle", "a", "--out", "a.zip")
    job.run("proof", run, "--out", "run.proof")
    job.run("push", remote)
    for path in (remote, "a.zip", "run.proof"):
        told = job.run("verify", path, "--trust", owner.owner).out
    assert "a job of ci" in told
    assert len(job.run("gates", "--ledger", "a.zip", "--json", code=1).json["candidates"]["a"]["runs"]) == 3


def test_whoever_wrote_on_an_unmerged_branch_is_shown_a_way_that_does_not_fork(workspace):
    workspace.plan()
    save(workspace)
    git(workspace, "checkout", "-b", "try/fp8")
    bad = workspace.collect(log=failed_log())
    save(workspace)
    git(workspace, "checkout", "main")
    advice = workspace.refused("collect", "a", f"log={workspace.write(good_log())}")
    assert "The branch try/fp8 has them" in advice
    assert str(workspace.home) not in advice
    follow(workspace, advice)
    workspace.collect(**PASSING)
    assert (workspace.verdict(), workspace.candidate()["runs"][0]["id"]) == ("rejected", bad)
    workspace.run("verify")


def test_a_revoked_key_cannot_put_another_history_in_the_place_of_a_jobs(owner):
    job = job_of(owner)
    job.run("append", stdin=NOTE)
    twin = Job(job, "twin", owner.secret)
    shutil.copytree(job.home, twin.home)
    shutil.copytree(job.ledger / "tmp", twin.ledger / "tmp")
    job.collect(log=failed_log())
    twin.run("append", stdin=NOTE)
    merge(owner, job)
    owner.run("writer", "revoke", "ci", "--reason", "leaked")
    true = full_scan(LedgerFolder(owner.ledger)).state.scans[job.origin].checkpoint
    shutil.copytree(twin.ledger / "logs" / job.origin, owner.ledger / "logs" / job.origin, dirs_exist_ok=True)
    durable.write(owner.ledger / rival_name(true), true.note)
    assert owner.verdict() == "incomplete"
    assert answers(owner.run("verify", "--json", code=1))["complete"] == "no"
    owner.run("writer", "revoke", job.origin, "--reason", "this history is to stand")
    owner.run("verify")


def test_a_redacted_body_leaves_a_jobs_log_at_once(owner):
    job = job_of(owner)
    job.run("append", stdin='{"kind": "x.note", "body": {"text": "private words"}}')
    merge(owner, job)
    owner.run("redact", owner.events("x.*")[0]["id"], "--reason", "private", "--yes")
    assert not [name for name, data in files_under(owner.ledger).items() if b"private words" in data]


def test_a_writer_keeps_its_log_however_many_others_are_opened_beside_it(owner):
    job = job_of(owner)
    writer, origins = job.writer(), set()
    for _ in range(2):
        with writer.commit() as commit:
            commit.add(LogsSeen(logs={}))
        origins.add(commit.origin)
        (job.ledger / "tmp" / job_logs.NOTE).unlink(missing_ok=True)
    assert len(origins) == 1


def test_a_new_owner_signs_for_the_jobs_logs(owner):
    job = failing_job(owner)
    merge(owner, job)
    owner.run("owner", "rotate")
    shutil.rmtree(owner.ledger / "logs" / job.origin)
    assert answers(owner.run("verify", "--json", code=1))["complete"] == "no"


def test_a_promotion_does_not_rest_on_a_jobs_word_for_another_job(owner):
    approver, covered = join(owner, "lead", "approver"), job_of(owner, "covered")
    covered.run("append", stdin=NOTE)
    (bundler := Job(covered, "bundler", owner.secret)).run("bundle", "a", "--out", "a.zip")
    merge(approver, bundler)
    approver.run("promote", "a")
    [own] = [each for each in approver.events("logs.seen") if each["log"] == approver.origin]
    assert own["body"]["logs"].keys() == {covered.origin, bundler.origin}


def test_a_jobs_log_is_not_passed_over_for_want_of_its_first_body(owner):
    job = failing_job(owner)
    merge(owner, job)
    strip_body(owner, job.origin, "log.opened")
    assert "does not open a log" in owner.run("gates", code=1).err


def test_a_revoked_key_cannot_cancel_a_failure_between_two_files(workspace):
    workspace.plan(gates=STARTED + '[gates.good]\nrequire = ["score.value >= engine.kv_cache_tokens"]\n')
    workspace.collect(log=good_log(), score={"value": 10**9})
    job = Job(workspace, "job", delegate(workspace))
    job.collect(log=good_log(2), score={"value": 1})
    with job.writer().commit() as commit:
        for event in job.events("facts.observed")[2:]:
            commit.add(FactsObserved.model_validate(event["body"] | {"facts": []}))
    workspace.run("writer", "revoke", "ci", "--reason", "stolen")
    merge(workspace, job)
    assert workspace.verdict() == "incomplete"


def test_a_good_late_run_holds_no_comparison_back_whichever_file_came_first(workspace):
    baselines.freeze(workspace, runs=1)
    baselines.measure(workspace, "old", 100, log=good_log(0))
    baselines.measure(workspace, "new", 100, log=good_log(1))
    job = Job(workspace, "job", delegate(workspace))
    job.collect(candidate="new", perf={"latency_ms": 99}, log=good_log(2))
    workspace.run("writer", "revoke", "ci", "--reason", "replaced")
    merge(workspace, job)
    assert workspace.verdict("new") == "qualified"
