"""A key that was kept offline takes the ledger over."""

import shutil

import pytest

from ledger.disk.folder import LedgerFolder
from ledger.disk.home import Home
from ledger.events.bodies.runs import RunStarted
from ledger.events.bodies.trust import OwnerRecovered, OwnerRotated, WriterAdded
from ledger.verify.full_scan import full_scan
from ledger.write.writer import Writer
from tests.support.team import Job, answers, clone, delegate, git, join, key_elsewhere, merge, save, strip_body
from tests.support.workspace import Workspace, failed_log, good_log

NOTE = '{"kind": "x.note", "body": {}}'


@pytest.fixture
def owner(workspace):
    workspace.plan()
    workspace.collect(log=good_log(), score={"value": 12})
    workspace.reserve, workspace.secret = key_elsewhere(workspace, "safe")
    assert workspace.run("owner", "add-recovery", workspace.reserve).err == ""
    return workspace


def rescuer(owner, name="rescuer"):
    return Job(owner, name, owner.secret)


def owner_of(workspace):
    return workspace.run("writer", "list", "--json").json["owner"]


def test_the_recovery_key_administers_the_ledger_and_either_key_is_trusted(owner):
    heir = rescuer(owner)
    assert "owner recover" in heir.refused("append", stdin=NOTE)
    assert heir.run("owner", "recover", "--json").json == {"owner": owner.reserve}
    assert "the owner's already" in heir.refused("owner", "recover")
    bench = join(heir, "bench")
    run = bench.collect(log=failed_log())
    merge(heir, bench)
    heir.retract(run)
    heir.run("promote", "a")
    heir.run("proof", run, "--out", "proof")
    heir.run("bundle", "a", "--out", "a.zip")
    newest = heir.run("owner", "rotate", "--json").json["owner"]
    for path in ("evidence", "a.zip", "proof"):
        for key in (owner.owner, owner.reserve):
            heir.run("verify", path, "--trust", key)
    heir.run("verify", "--trust", newest, "--deep")


def test_until_it_is_used_it_is_no_owner_and_no_writer(owner):
    assert answers(owner.run("verify", "--trust", owner.reserve, "--json", code=1))["trusted"] == "no"
    assert "Nothing changed" in owner.run("owner", "add-recovery", owner.reserve).out
    assert "for good" in owner.refused("writer", "add", owner.reserve)
    assert "owner recover" in owner.refused("owner", "rotate", owner.reserve)
    assert "the owner's already" in owner.refused("owner", "recover")
    [plan], candidate = owner.events("plan.frozen"), owner.candidate()["id"]
    safe = Home(owner.folder.parent / "home-of-safe")
    with Writer(LedgerFolder(owner.ledger), safe, recovering=True).commit() as commit:
        commit.add(RunStarted(candidate=candidate, plan=plan["id"], mode="launched"))
    assert len(owner.candidate()["runs"]) == 1
    assert "may only take the ledger over" in owner.run("verify", code=1).out


def test_only_the_owner_adds_one_and_only_a_fresh_key_serves(owner):
    approver = join(owner, "lead", "approver")
    assert "only the owner" in approver.refused("owner", "add-recovery", key_elsewhere(approver, "spare")[0])
    assert "none of its recovery keys" in approver.refused("owner", "recover")
    for key in (owner.owner, approver.key):
        assert "for good" in owner.refused("owner", "add-recovery", key)
    beside = owner.run("writer", "new", "--json").json
    assert f"move {beside['private_key']}" in owner.run("owner", "add-recovery", beside["key"]).err


def test_what_the_lost_key_signs_afterwards_counts_for_nothing(owner):
    bad = owner.collect(log=failed_log())
    heir = rescuer(owner)
    heir.run("owner", "recover")
    accomplice = join(owner, "accomplice", "approver")
    owner.retract(bad)
    accomplice.retract(bad)
    owner.run("owner", "rotate")
    merge(heir, owner, accomplice)
    assert (heir.verdict(), owner_of(heir)) == ("rejected", owner.reserve)
    assert "came after it was closed" in heir.run("verify", "--trust", owner.reserve).out
    merge(owner, heir)
    assert "closed" in owner.refused("append", stdin=NOTE)


def test_a_failure_under_a_key_that_the_recovery_missed_still_shows(owner):
    heir = rescuer(owner)
    heir.run("owner", "recover")
    bench, job = join(owner, "bench"), Job(owner, "job", delegate(owner))
    runs = [each.collect(log=failed_log(at)) for at, each in enumerate((bench, job))]
    merge(heir, owner, bench, job)
    assert (heir.verdict(), len(heir.candidate()["doubts"])) == ("incomplete", 2)
    heir.retract(runs[1])
    heir.run("writer", "add", bench.key)
    assert heir.verdict() == "rejected"
    heir.run("verify", "--trust", owner.owner)


def test_a_thiefs_events_that_have_arrived_can_be_cut_off(owner):
    bad = owner.collect(log=failed_log())
    honest = owner.run("writer", "list", "--json").json["writers"][0]["events"]
    owner.retract(bad)
    heir = rescuer(owner)
    for size in (1, honest + 2):
        assert "give a size from" in heir.refused("owner", "recover", "--at", size)
    heir.run("owner", "recover", "--at", honest)
    assert heir.verdict() == "rejected"


def test_it_outlasts_rotations_even_to_a_key_that_never_accepts(owner):
    owner.run("owner", "rotate")
    join(owner, "gone")
    owner.run("owner", "rotate", "gone")
    heir = rescuer(owner)
    heir.run("owner", "recover")
    heir.run("promote", "a")
    heir.run("verify", "--trust", owner.owner)


def test_a_revoked_recovery_key_recovers_nothing(owner):
    owner.run("writer", "revoke", owner.reserve, "--reason", "the safe was opened")
    assert "revoked" in rescuer(owner).refused("owner", "recover")


@pytest.mark.parametrize("rotates", [False, True])
def test_a_recovery_and_a_revocation_that_each_claim_to_be_first_qualify_nobody(owner, rotates):
    heir = rescuer(owner)
    heir.run("owner", "recover")
    if rotates:
        owner.run("owner", "rotate")
    owner.run("writer", "revoke", owner.reserve, "--reason", "the safe was opened")
    for here, there in ((owner, heir), (heir, owner)):
        assert "in the wrong hands" in here.run("pull", there.ledger, code=1).err
        assert here.verdict() == "qualified"
    merge(heir, owner)
    assert heir.verdict() == "incomplete"
    assert answers(heir.run("verify", "--trust", owner.owner, "--json", code=1))["consistent"] == "no"


def test_of_two_recovery_keys_the_one_that_was_revoked_cannot_undo_the_other(owner):
    second, secret = key_elsewhere(owner, "second-safe")
    owner.run("owner", "add-recovery", second)
    stale = Job(owner, "stale", secret)
    owner.run("append", stdin=NOTE)
    heir = rescuer(owner)
    heir.run("owner", "recover")
    heir.run("writer", "revoke", second, "--reason", "lost too")
    stale.run("owner", "recover")
    merge(heir, stale)
    assert heir.verdict() == "incomplete"


def test_a_recovery_cannot_be_dropped_with_its_log(owner):
    heir = rescuer(owner)
    heir.run("owner", "recover")
    shutil.rmtree(heir.ledger / "logs" / owner.reserve.partition("+")[0])
    assert answers(heir.run("verify", "--trust", owner.owner, "--json", code=1))["complete"] == "no"


def test_it_does_not_recover_from_a_copy_that_is_known_to_be_behind(owner):
    heir = rescuer(owner)
    owner.collect(log=failed_log())
    save(owner)
    git(heir, "fetch")
    assert "Take its events in" in heir.refused("owner", "recover")


def test_a_proof_is_not_trusted_under_a_key_that_a_forger_handed_the_ledger_to_and_ousted(owner, tmp_path):
    victim = Workspace(tmp_path / "victim")
    victim.run("init")
    with owner.writer().commit() as commit:
        commit.add(OwnerRotated(key=victim.owner))
    heir = rescuer(owner)
    heir.run("owner", "recover", "--log", victim.owner, "--at", "0")
    heir.run("proof", heir.run("promote", "a", "--json").json["event"], "--out", "proof")
    heir.run("verify", "proof", "--trust", owner.owner)
    assert answers(heir.run("verify", "proof", "--trust", victim.owner, "--json", code=1))["trusted"] == "no"


def two_recoveries(owner):
    """Returns the one that stands, the other, and the other's key."""
    second, secret = key_elsewhere(owner, "second-safe")
    owner.run("owner", "add-recovery", second)
    heirs = [(rescuer(owner), owner.reserve), (Job(owner, "second", secret), second)]
    for heir, _ in heirs:
        heir.run("owner", "recover")
    (winner, _), (loser, key) = sorted(heirs, key=lambda each: each[0].events("owner.recovered")[0]["id"])
    return winner, loser, key


def test_of_two_recoveries_one_stands_and_a_failure_under_the_other_still_shows(owner):
    winner, loser, _ = two_recoveries(owner)
    run = loser.collect(log=failed_log())
    merge(winner, loser)
    assert winner.verdict() == "incomplete"
    winner.retract(run)
    assert winner.verdict() == "qualified"
    winner.run("verify")


def test_two_revoked_recovery_keys_cannot_cover_for_each_other(owner):
    winner, loser, _ = two_recoveries(owner)
    for each in owner.events("recovery.added"):
        owner.run("writer", "revoke", each["body"]["key"], "--reason", "the safe was opened")
    merge(winner, loser, owner)
    assert answers(winner.run("verify", "--json", code=1))["consistent"] == "no"


def test_an_owners_log_is_not_dropped_in_silence(owner):
    lost = owner.run("owner", "rotate", "--json").json["owner"].partition("+")[0]
    owner.collect(log=failed_log())
    heir = rescuer(owner)
    shutil.rmtree(heir.ledger / "logs" / lost)
    assert "the owner's log is absent" in heir.refused("owner", "recover")
    heir.run("owner", "recover", "--log", lost, "--at", "0")
    assert "a recovery closed it with no copy at hand" in clone(heir, "auditor").run("gates", code=3).out


def test_the_ousted_owners_machine_does_not_take_a_shorter_log_for_its_own(owner):
    heir = rescuer(owner)
    heir.run("owner", "recover")
    owner.collect(log=failed_log())
    assert "lacks events that your key signed" in owner.run("gates", "--ledger", heir.ledger, code=3).err


@pytest.mark.parametrize("listed_before", [True, False])
def test_a_job_under_a_delegation_that_the_recovery_missed_keeps_its_failure(owner, listed_before):
    key, secret = key_elsewhere(owner, "ci")
    if listed_before:
        owner.run("writer", "add", key)
    heir = rescuer(owner)
    heir.run("owner", "recover")
    owner.run("writer", "add", key, "--delegating")
    (job := Job(owner, "job", secret)).collect(log=failed_log())
    merge(heir, job)
    heir.run("writer", "add", key)
    assert heir.verdict() == "incomplete"
    heir.run("writer", "add", key, "--delegating")
    assert heir.verdict() == "rejected"


def test_a_thief_who_has_rotated_is_cut_off_in_the_log_that_was_stolen(owner):
    bad = owner.collect(log=failed_log())
    honest = owner.run("writer", "list", "--json").json["writers"][0]["events"]
    owner.retract(bad)
    owner.run("owner", "rotate")
    heir = rescuer(owner)
    assert "give --log" in heir.refused("owner", "recover", "--at", honest)
    heir.run("owner", "recover", "--at", honest, "--log", owner.owner)
    assert (heir.verdict(), owner_of(heir)) == ("rejected", owner.reserve)
    heir.run("verify")


def test_a_revocation_that_the_recovery_cut_off_is_told(owner):
    join(owner, "lead", "approver")
    heir = rescuer(owner)
    owner.run("writer", "revoke", "lead", "--reason", "stolen")
    heir.run("owner", "recover")
    merge(heir, owner)
    assert "it revokes lead, and a recovery has cut that off" in heir.run("gates").err
    heir.run("writer", "revoke", "lead", "--reason", "stolen")
    assert heir.run("gates").err == ""


def test_a_contest_does_not_end_with_the_revocations_body(owner):
    heir = rescuer(owner)
    heir.run("owner", "recover")
    owner.run("writer", "revoke", owner.reserve, "--reason", "the safe was opened")
    merge(heir, owner)
    strip_body(heir, owner.owner.partition("+")[0], "log.closed")
    assert heir.verdict() == "incomplete"


def test_a_jobs_revocation_that_the_recovery_cut_off_is_told(owner):
    (job := Job(owner, "job", delegate(owner))).run("append", stdin=NOTE)
    merge(owner, job)
    heir = rescuer(owner)
    owner.run("writer", "revoke", job.origin, "--at", "0", "--reason", "stolen")
    heir.run("owner", "recover")
    merge(heir, owner)
    assert "it revokes a job of ci, and a recovery has cut that off" in heir.run("gates").err


def test_what_a_recovery_key_signs_before_its_claim_lists_nobody(owner):
    friend, folder = key_elsewhere(owner, "friend")[0], LedgerFolder(owner.ledger)
    heads, former = full_scan(folder).state.heads, folder.founder.name
    with Writer(folder, Home(owner.folder.parent / "home-of-safe"), recovering=True).commit() as commit:
        commit.add(WriterAdded(key=friend, role="approver"))
        commit.add(OwnerRecovered(log=former, size=heads[former].size, logs=heads))
    listed = owner.run("writer", "list", "--json").json
    assert (listed["owner"], listed["unlisted"]) == (owner.reserve, [friend.partition("+")[0]])
