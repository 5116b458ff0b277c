"""A copy that is known to lack events qualifies nobody, and every honest copy still does."""

import shutil

import pytest

from evidence_ledger import Ledger, LedgerError
from tests.support.live import live_plan
from tests.support.team import clone, git, join, merge, save
from tests.support.workspace import Workspace, failed_log, files_under, good_log

PASSING = {"log": good_log(), "score": {"value": 12}}


@pytest.fixture
def owner(workspace):
    workspace.plan()
    workspace.collect(**PASSING)
    workspace.run("promote", "a")
    workspace.run("project", "--out", "results")
    save(workspace)
    return workspace


@pytest.mark.parametrize(
    ("committed", "away", "back"),
    [
        (False, "stash", "stash pop"),
        (False, "stash -u", "stash pop"),
        (True, "checkout HEAD~", "checkout main"),
        (True, "switch -c other HEAD~", "merge main"),
        (True, "reset --hard HEAD~", "reset --hard HEAD@{1}"),
        (True, "revert --no-edit HEAD", "revert --no-edit HEAD"),
    ],
)
def test_a_failure_that_git_put_away_keeps_its_candidate_from_qualifying(owner, committed, away, back):
    owner.collect(log=failed_log())
    if committed:
        save(owner)
    git(owner, *away.split())
    assert ("`git merge main`" if "main" in back else "`git stash pop`") in owner.run("gates", code=3).err
    git(owner, *back.split())
    assert owner.run("gates", code=1).err == ""


@pytest.fixture
def stashed(owner):
    owner.collect(log=failed_log())
    git(owner, "stash")
    return owner


def test_whatever_shows_a_verdict_is_inconclusive(stashed):
    candidate = stashed.candidate()
    assert (candidate["verdict"], candidate["promoted"]) == ("incomplete", False)
    assert "old copy" in candidate["doubts"][0]["reason"]
    for shape in ("table", "json", "markdown", "junit"):
        shown = stashed.run("gates", "--format", shape, code=3).out
        assert "old copy" in shown and str(stashed.home) not in shown
    for arguments in (
        ("explain", "a", "started"),
        ("explain", "a", "score.value"),
        ("explain", "results/trial/gates.json", "/candidates/a/verdict"),
        ("project", "--out", "results", "--check"),
    ):
        told = stashed.run(*arguments, code=3)
        assert "old copy" in told.out + told.err


def test_whatever_writes_or_signs_a_verdict_is_refused(stashed):
    plan = live_plan(stashed)
    before = files_under(stashed.folder)
    for arguments in (
        ("promote", "a"),
        ("attest", "a"),
        ("bundle", "a", "--out", "a.zip"),
        ("report", "--out", "report.html"),
        ("project", "--out", "new"),
        ("run", plan),
    ):
        assert "old copy" in stashed.refused(*arguments)
    assert files_under(stashed.folder) == before


def test_a_ledger_that_python_keeps_open_sees_the_stash_come_and_go(owner, caplog):
    kept = Ledger(owner.ledger)
    assert kept.gates()["candidates"]["a"]["verdict"] == "qualified"
    kept.collect("a", log=owner.folder / owner.write(failed_log()))
    git(owner, "stash")
    assert kept.gates()["candidates"]["a"]["verdict"] == "incomplete"
    assert "old copy" in caplog.text
    with pytest.raises(LedgerError, match="old copy"):
        kept.append("x.note", {})
    git(owner, "stash", "pop")
    assert kept.gates()["candidates"]["a"]["verdict"] == "rejected"


def test_a_failure_in_an_old_copy_still_rejects(owner):
    owner.collect(log=failed_log())
    save(owner)
    owner.collect(log=good_log(1))
    git(owner, "stash")
    assert owner.verdict() == "rejected"


def test_a_copy_as_long_as_ours_with_other_events_qualifies_nobody(owner):
    twin = clone(owner, "twin")
    shutil.copytree(owner.home, twin.home)
    owner.collect(log=failed_log())
    twin.collect(**PASSING | {"log": good_log(1)})
    assert "has other events" in twin.run("gates", home=owner.home, code=3).err


def test_a_writer_knows_of_a_copy_from_before_their_log(owner):
    git(owner, "tag", "before")
    operator = join(owner, "operator")
    operator.collect(log=failed_log())
    save(operator)
    git(operator, "fetch", "--tags")
    git(operator, "checkout", "before")
    assert "does not even list that log" in operator.run("gates", code=3).err


def test_events_that_are_lost_for_good_leave_their_files_to_collect_again(owner):
    owner.collect(log=failed_log())
    digest = owner.candidate()["runs"][1]["sources"]["log"]["object"][:19]
    assert "no event refers" not in owner.run("verify").out
    git(owner, "restore", "evidence")
    assert f"no event refers to 1 object: {digest}" in owner.run("verify").out
    record = owner.home / "signed" / owner.log_folder.name
    assert f"remove {record}" in owner.run("gates", code=3).err
    record.unlink()
    owner.collect(log=owner.run("cat", digest).raw)
    assert owner.verdict() == "rejected"
    assert "no event refers" not in owner.run("verify").out


def test_the_files_of_an_erased_body_or_of_an_unlisted_log_are_no_strays(owner):
    owner.run("redact", owner.events("facts.observed")[0]["id"], "--reason", "a leak", "--yes")
    assert "no event refers" not in owner.run("verify").out
    git(owner, "commit", "-am", "Redact")
    operator = join(owner, "operator")
    operator.collect(log=good_log(1))
    git(operator, "restore", "--source", "HEAD~", owner.log_folder.relative_to(owner.folder))
    told = operator.run("verify", "--trust", owner.owner).out
    assert "has not listed" in told and "no event refers" not in told


def qualifies(workspace, *options, **keys):
    assert workspace.run("gates", *options, **keys).err == ""
    workspace.run("report", "--out", "report.html", *options, **keys)


def test_someone_without_the_key_judges_an_earlier_commit_as_it_was(owner):
    owner.collect(log=failed_log())
    auditor = clone(owner, "auditor")
    assert auditor.verdict() == "rejected"
    git(auditor, "checkout", "HEAD~")
    qualifies(auditor)
    auditor.run("project", "--out", owner.folder / "results", "--check")


@pytest.mark.parametrize("options", [[], ["--depth=1"], ["--config=core.autocrlf=true"], ["--config=core.eol=crlf"]])
def test_a_fresh_clone_qualifies_for_the_owner_for_ci_and_for_an_auditor(owner, monkeypatch, options):
    fresh = Workspace(owner.folder.parent / "fresh")
    git(fresh, "clone", *options, owner.folder.as_uri(), ".")
    assert files_under(fresh.ledger) == files_under(owner.ledger)
    qualifies(fresh)
    qualifies(fresh, home=owner.home)
    monkeypatch.setenv("EVIDENCE_KEY", (owner.home / "signing-key.pem").read_text())
    qualifies(fresh)
    fresh.run("attest", "a")
    assert fresh.run("verify", "--deep", "--json").json["notes"] == []


def test_a_bundle_speaks_of_the_time_when_it_was_made(owner):
    owner.run("bundle", "a", "--out", "a.zip")
    owner.collect(log=good_log(1))
    qualifies(owner, "--ledger", "a.zip")


def test_two_ledgers_with_one_key_know_nothing_of_each_other(owner):
    join(owner, "operator")
    owner.run("owner", "rotate")
    owner.run("init", "--ledger", "second")
    owner.run("plan", "plan.toml", "--ledger", "second")
    files = (f"{role}={owner.write(content)}" for role, content in PASSING.items())
    owner.run("collect", "a", *files, "--ledger", "second")
    qualifies(owner)
    qualifies(owner, "--ledger", "second")


def test_a_ledger_made_anew_in_the_place_of_one_in_git_qualifies(owner):
    shutil.rmtree(owner.ledger)
    owner.run("init")
    owner.plan()
    owner.collect(**PASSING)
    save(owner)
    qualifies(owner)


def test_a_pulled_copy_qualifies_whenever_it_is_up_to_date(owner):
    owner.run("pull", "evidence", "--ledger", "copy")
    qualifies(owner, "--ledger", "copy")
    owner.collect(**PASSING | {"log": good_log(1)})
    owner.run("gates", "--ledger", "copy", code=3)
    owner.run("pull", "evidence", "--ledger", "copy")
    qualifies(owner, "--ledger", "copy")


def test_writers_who_merge_and_a_key_that_has_not_written_yet_qualify(owner):
    operator = join(owner, "operator")
    for start, machine in enumerate((owner, operator), 1):
        machine.collect(**PASSING | {"log": good_log(start)})
    merge(owner, operator)
    merge(operator, owner)
    qualifies(owner)
    qualifies(operator)
    newcomer = clone(owner, "newcomer")
    newcomer.run("writer", "new")
    git(newcomer, "stash", "-u")
    qualifies(newcomer)


def test_without_git_the_keys_own_record_is_enough(owner, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("PATH", "")
        owner.run("gates")
    owner.collect(log=failed_log())
    git(owner, "stash")
    monkeypatch.setenv("PATH", "")
    owner.run("gates", code=3)
