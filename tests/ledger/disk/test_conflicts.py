"""Real git conflicts in a ledger, each left by the commands that our message gives."""

import os
import re
import shutil

import pytest

from evidence_ledger import Ledger, LedgerError
from ledger.disk.conflicts import part_of
from tests.support.team import clone, conflict, follow, git, join, merge, save
from tests.support.workspace import Workspace, failed_log, files_under, good_log

FIRST_RELEASES_ATTRIBUTES = "* -text\n"


def passing(start):
    return {"log": good_log(start), "score": {"value": 12}}


@pytest.fixture
def owner(workspace):
    workspace.plan()
    workspace.collect(**passing(0))
    save(workspace)
    return workspace


def twin_of(owner):
    """Another machine with the same key."""
    twin = clone(owner, "twin")
    shutil.copytree(owner.home, twin.home)
    return twin


def fetch(workspace, other):
    save(other)
    git(workspace, "fetch", other.folder, "main:theirs")


def fork(owner):
    """The branch `theirs` has a failure, and the owner has an uncommitted pass in the same log."""
    twin = twin_of(owner)
    twin.collect(log=failed_log())
    fetch(owner, twin)
    owner.collect(**passing(1))
    return twin


def advice_in(workspace):
    told = workspace.run("gates", code=1).err
    assert "has a git conflict" in told
    return told


def settle(owner, pulled):
    """Do as the pull says. Nobody qualifies on the way, and the failure counts at the end."""
    git(owner, "commit", "--allow-empty", "-m", "Merge")
    assert (pulled.code, owner.verdict(), clone(owner, "meanwhile").verdict()) == (1, "incomplete", "incomplete")
    [(candidate, role, digest)] = re.findall(r"(\S+) (\w+)=(blake3:\w+)", pulled.err)
    owner.collect(candidate=candidate, **{role: owner.run("cat", digest).raw})
    assert owner.run("owner", "rotate").err == ""
    for machine in (owner, clone(owner, "afterwards")):
        assert (machine.verdict(), len(machine.candidate()["runs"])) == ("rejected", 3)
        assert "no event refers" not in machine.run("verify", "--deep", "--trust", owner.owner).out


def test_two_branches_on_one_machine_cannot_both_append(owner):
    git(owner, "switch", "-c", "side")
    owner.collect(log=failed_log())
    save(owner)
    git(owner, "switch", "main")
    assert "has them. Go on there" in owner.refused("collect", "a", f"log={owner.write(good_log(1))}")
    git(owner, "merge", "side")
    owner.collect(**passing(1))
    assert owner.verdict() == "rejected"


def test_every_command_names_a_conflict_and_changes_nothing(owner):
    kept, twin = Ledger(owner.ledger), fork(owner)
    kept.gates()
    save(owner)
    conflict(owner, "merge", "theirs")
    before = files_under(owner.folder)
    for arguments in (
        "init",
        "gates",
        "log",
        "verify",
        "plan plan.toml",
        "explain a started",
        "promote a",
        "attest a",
        "project --out results",
        "report --out report.html",
        "bundle a --out a.zip",
        "push remote",
        f"pull {twin.ledger}",
    ):
        told = owner.run(*arguments.split(), code=1)
        assert "has a git conflict in logs/" in told.out + told.err, arguments
    assert "has a git conflict" in twin.run("pull", owner.ledger, code=1).err
    for ledger in (kept, Ledger(owner.ledger)):
        with pytest.raises(LedgerError, match="git conflict"):
            ledger.gates()
        assert ledger.verify()["result"] == "no"
    assert files_under(owner.folder) == before


@pytest.mark.parametrize("autocrlf", ["false", "true"])
def test_the_way_out_of_a_merge_loses_no_failure(owner, autocrlf):
    git(owner, "config", "core.autocrlf", autocrlf)
    twin = fork(owner)
    save(owner)
    ours = owner.segment.read_bytes()
    conflict(owner, "merge", "theirs")
    assert owner.segment.read_bytes() == ours
    settle(owner, follow(owner, advice_in(owner)))

    owner.retract(owner.candidate()["runs"][-1]["id"])
    merge(twin, owner)
    assert (owner.verdict(), twin.verdict()) == ("qualified", "qualified")


def test_closing_a_fork_names_the_files_that_were_not_collected_again(owner):
    twin = fork(owner)
    digest = twin.candidate()["runs"][1]["sources"]["log"]["object"][:19]
    assert f"a log={digest}" in owner.run("pull", twin.ledger, code=1).err
    assert digest in owner.run("owner", "rotate").err
    assert "runs in the other do not count" in owner.run("gates").err


@pytest.mark.parametrize("command", ["rebase", "cherry-pick"])
def test_the_way_out_of_a_rebase_is_a_merge(owner, command):
    fork(owner)
    save(owner)
    conflict(owner, command, "theirs")
    assert "Abort a rebase or a cherry-pick, and merge instead" in advice_in(owner)
    git(owner, command, "--abort")
    conflict(owner, "merge", "theirs")
    settle(owner, follow(owner, advice_in(owner)))


@pytest.mark.parametrize("options", [[], ["-u"]])
def test_the_way_out_of_a_stash_pop_loses_no_failure(owner, options):
    fork(owner)
    git(owner, "stash", *options)
    git(owner, "merge", "theirs")
    conflict(owner, "stash", "pop")
    settle(owner, follow(owner, advice_in(owner), HEAD="stash", MERGE_HEAD="HEAD"))


@pytest.mark.parametrize("by_lines", [False, True])
def test_the_way_out_of_a_committed_conflict_loses_no_failure(owner, by_lines):
    fork(owner)
    save(owner)
    if by_lines:
        owner.write("* merge=text\n", ".git/info/attributes")
    conflict(owner, "merge", "theirs")
    assert (b"<<<<<<<" in owner.segment.read_bytes()) == by_lines
    save(owner)
    git(owner, "tag", "merged")
    advice_in(clone(owner, "auditor"))
    settle(owner, follow(owner, advice_in(owner), HEAD="merged^1", MERGE_HEAD="merged^2"))


@pytest.mark.parametrize("how", ["-X ours", "-s ours", "checkout"])
def test_a_merge_that_took_one_side_qualifies_nobody_in_any_clone(owner, how):
    fork(owner)
    save(owner)
    if how == "checkout":
        conflict(owner, "merge", "theirs")
        git(owner, "checkout", "--ours", "evidence/logs")
        git(owner, "add", "evidence")
        owner.run("gates", code=3)
        save(owner)
    else:
        git(owner, "merge", *how.split(), "--no-edit", "theirs")
    assert "lacks events that git commit" in clone(owner, "auditor").run("gates", code=3).err
    for command in ("promote", "attest"):
        assert "lacks events" in owner.refused(command, "a")
    settle(owner, follow(owner, owner.run("gates", code=3).err))


def test_another_writers_failure_that_was_reverted_is_taken_in_again(owner):
    operator = join(owner, "operator")
    operator.collect(log=failed_log())
    fetch(owner, operator)
    git(owner, "merge", "theirs")
    git(owner, "revert", "--no-edit", "theirs")
    assert follow(owner, owner.run("gates", code=3).err).code == 0
    assert owner.verdict() == "rejected"


def test_a_log_that_came_by_pull_and_by_git_merges_to_the_longer(owner):
    operator = join(owner, "operator")
    operator.collect(**passing(1))
    owner.run("pull", operator.ledger)
    save(owner)
    operator.collect(log=failed_log())
    fetch(owner, operator)
    conflict(owner, "merge", "theirs")
    assert follow(owner, advice_in(owner)).code == 0
    git(owner, "commit", "-m", "Merge")
    assert (owner.verdict(), len(owner.candidate()["runs"])) == ("rejected", 3)
    owner.run("verify", "--deep")


def test_a_conflict_that_leaves_no_marker_is_named_and_keeps_the_redaction_and_the_failure(owner):
    operator = join(owner, "operator")
    operator.run("append", stdin='{"kind": "x.note", "body": {"text": "private words"}}\n')
    merge(owner, operator)
    owner.run("redact", owner.events("x.note")[0]["id"], "--reason", "a leak", "--yes")
    owner.run("pull", operator.ledger)
    save(owner)
    operator.collect(log=failed_log())
    fetch(owner, operator)
    conflict(owner, "merge", "theirs")
    assert not any(b"<<<<<<<" in content for content in files_under(owner.ledger).values())
    assert follow(owner, advice_in(owner)).code == 0
    assert not any(b"private words" in content for content in files_under(owner.ledger).values())
    assert owner.verdict() == "rejected"
    owner.run("verify", "--deep")


def test_two_cleaned_copies_of_one_file_are_both_kept(owner):
    approver = join(owner, "approver", "approver")
    log = owner.candidate()["runs"][0]["sources"]["log"]["object"]
    for machine, more in ((owner, "one\n"), (approver, "another\n")):
        machine.run("redact", log, "--replace", machine.write(good_log() + more), "--reason", "a leak", "--yes")
    save(owner)
    fetch(owner, approver)
    conflict(owner, "merge", "theirs")  # git takes each for a renaming of the erased file
    assert follow(owner, advice_in(owner)).code == 0
    git(owner, "commit", "-m", "Merge")
    assert owner.run("verify", "--json").json["notes"] == []
    assert len(owner.candidate()["redactions"]) == 2


def test_two_ledgers_in_one_place_are_told_to_part(owner):
    other = Workspace(owner.folder.parent / "other")
    other.run("init")
    fetch(owner, other)
    conflict(owner, "merge", "--allow-unrelated-histories", "theirs")
    assert "two ledgers cannot be merged" in advice_in(owner)


def test_a_conflict_beside_the_ledger_is_none_of_ours(owner):
    other = clone(owner, "other")
    for machine in (owner, other):
        git(machine, "add", machine.write(str(machine.folder), "notes.txt"))
    save(owner)
    fetch(owner, other)
    conflict(owner, "merge", "theirs")
    owner.run("gates")


def test_markers_in_a_stored_file_are_no_conflict(owner):
    owner.run("put", owner.write("<<<<<<< HEAD\na\n=======\nb\n>>>>>>> theirs\n"))
    owner.run("gates")
    owner.run("push", "remote")
    owner.run("pull", "remote", "--ledger", "copy")


def test_an_earlier_releases_ledger_gets_the_attributes_on_each_machine_and_still_merges(owner):
    operator, present = join(owner, "operator"), (owner.ledger / ".gitattributes").read_bytes()
    owner.write(FIRST_RELEASES_ATTRIBUTES, "evidence/.gitattributes")
    merge(operator, owner)
    for start, machine in enumerate((owner, operator), 1):
        machine.collect(**passing(start))
        assert (machine.ledger / ".gitattributes").read_bytes() == present
    merge(owner, operator)
    owner.run("gates")


@pytest.mark.parametrize("size", [0, 3, 4, 5, 9])
def test_a_part_of_a_file_is_its_start_or_its_end(tmp_path, size):
    (path := tmp_path / "file").write_bytes(data := bytes(range(size)))
    assert part_of(path, 4) == (0, data[:4])
    assert part_of(path, 4, from_the_end=True) == (max(0, size - 4), data[-4:])


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda path: None])
def test_what_is_no_plain_file_has_no_part(tmp_path, make):
    make(tmp_path / "name")
    assert part_of(tmp_path / "name", 4) == part_of(tmp_path / "name" / "below", 4) == (0, b"")
