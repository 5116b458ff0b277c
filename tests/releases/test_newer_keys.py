"""Delegation, submitted jobs and a recovery key, read by the earlier releases: none may qualify, or call it damage."""

import pytest

from tests.support.releases import COMMITS, EarlierRelease
from tests.support.team import Job, answers, delegate, key_elsewhere, merge, submit
from tests.support.workspace import failed_log, good_log


def a_failure_under_a_delegating_key(owner):
    job = Job(owner, "job", delegate(owner))
    run = job.collect(log=failed_log())
    merge(owner, job)
    owner.retract(run)
    owner.run("promote", "a")
    owner.run("writer", "revoke", job.origin, "--reason", "done")
    owner.run("writer", "revoke", "ci", "--reason", "done")


def a_submitted_job(owner):
    submit(owner, "a")


def a_recovery_key(owner):
    key, secret = key_elsewhere(owner, "safe")
    owner.run("owner", "add-recovery", key)
    owner.run("promote", "a")
    owner.run("bundle", "a", "--out", "before.zip")
    heir = Job(owner, "heir", secret)
    heir.run("owner", "recover")
    heir.collect(log=failed_log())
    merge(owner, heir)


@pytest.mark.service
@pytest.mark.parametrize("commit", COMMITS, ids=lambda commit: commit[:7])
@pytest.mark.parametrize("story", [a_failure_under_a_delegating_key, a_submitted_job, a_recovery_key])
def test_an_earlier_release_cannot_judge_and_finds_no_damage(workspace, tmp_path, commit, story):
    earlier = EarlierRelease(tmp_path, commit)
    workspace.plan()
    workspace.collect(log=good_log(), score={"value": 12})
    earlier.run("gates")
    story(workspace)
    if story is not a_recovery_key:
        workspace.run("bundle", "a", "--out", "before.zip")
    for path in ("evidence", "before.zip"):
        earlier.run("gates", "--ledger", path, code=3)
        assert "no" not in answers(earlier.run("verify", path, "--json")).values()
