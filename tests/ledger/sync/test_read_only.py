"""Pushing a ledger that is not ours to write, while its writers go on."""

import errno
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from ledger import limits
from ledger.disk import log
from ledger.sync import pull as pulling
from ledger.sync import push as pushing
from ledger.sync.copies import Copy
from ledger.write import erasure
from store import durable
from tests.ledger.sync.machines import MARKER, enlist, holding_the_marker, note, put, redact, verifies
from tests.support.read_only import run_read_only
from tests.support.workspace import Workspace, files_under


@pytest.fixture
def not_ours(workspace, tmp_path, monkeypatch):
    """Only a transfer is refused there, so that this process can play the ledger's writer too."""
    create, scratch = durable.create, tmp_path / "scratch"

    def refusing(path, *rest):
        if path == workspace.ledger / "tmp" / "sync.lock":
            raise PermissionError(errno.EACCES, "Permission denied", str(path))
        return create(path, *rest)

    scratch.mkdir()
    monkeypatch.setattr(durable, "create", refusing)
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    yield
    assert not list(scratch.iterdir())


def test_a_ledger_on_read_only_media_is_pushed_and_a_fork_is_told(workspace, remote, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "EVENTS_PER_SEGMENT", 4096)  # as in the other process
    put(workspace, "an object")
    twin = Workspace(tmp_path / "twin")
    shutil.copytree(workspace.ledger, twin.ledger)
    shutil.copytree(workspace.home, twin.home)
    note(workspace, "ours")
    note(twin, "theirs")
    shutil.rmtree(workspace.ledger / "tmp")  # as git leaves it
    run_read_only(workspace, "push", remote)
    assert files_under(remote) == files_under(workspace.ledger)
    assert [path.name for path in (remote / "tmp").iterdir()] == ["lock"]
    said = run_read_only(twin, "push", remote, code=1)
    assert "fork: logs/" in said and "only the remote records the fork" in said
    assert list(remote.glob("forks/*/*"))


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
def test_another_users_ledger_is_pushed():
    with tempfile.TemporaryDirectory() as name:
        top = Path(name)
        top.chmod(0o777)
        owner = Workspace(top / "owner")
        owner.run("init")
        put(owner, "an object")
        owner.run("push", top / "first")  # which leaves the owner's lock, and loads all that the child needs
        if not (child := os.fork()):
            try:
                os.setuid(65534)
                os._exit(
                    os.access(owner.ledger / "tmp", os.W_OK) or owner.run("push", top / "second", home=top / "new").code
                )
            finally:
                os._exit(70)
        assert os.waitpid(child, 0)[1] == 0
        assert files_under(top / "second") == files_under(owner.ledger)


@pytest.mark.parametrize("before", ["_check", "meet", "order"])
@pytest.mark.parametrize("make", [put, note])
def test_a_redaction_during_a_push_arrives_with_its_tombstone(workspace, remote, not_ours, monkeypatch, before, make):
    leaks, step = [make(workspace, MARKER)], getattr(pushing, before)

    def after_a_redaction(*arguments):
        while leaks:
            redact(workspace, leaks.pop())
        return step(*arguments)

    monkeypatch.setattr(pushing, before, after_a_redaction)
    workspace.run("push", remote)
    verifies(workspace, remote)
    assert files_under(remote) == files_under(workspace.ledger)
    assert holding_the_marker(remote) == []


@pytest.mark.parametrize("is_recorded", [False, True], ids=["redacted meanwhile", "only erased meanwhile"])
@pytest.mark.parametrize("transfer", [pushing, pulling], ids=["push", "pull"])
def test_a_transfer_begins_again_when_a_redaction_clears_its_files(
    workspace, remote, monkeypatch, transfer, is_recorded
):
    leaks, meet = [put(workspace, MARKER)], transfer.meet
    workspace.run("push", remote)
    if is_recorded:
        redact(workspace, leaks[0])

    def after_a_redaction(*arguments):
        while leaks:
            redact(workspace, leaks.pop())
        return meet(*arguments)

    monkeypatch.setattr(transfer, "meet", after_a_redaction)
    workspace.run("push" if transfer is pushing else "pull", remote)
    assert holding_the_marker(remote if transfer is pushing else workspace.ledger) == []


def test_a_body_that_is_cut_out_while_its_file_is_read_is_no_damage(workspace, remote, monkeypatch):
    leak = note(workspace, MARKER)
    with monkeypatch.context() as patch:
        patch.setattr(erasure, "without_bodies", lambda lines, ids: lines)
        redact(workspace, leak)
    skim = log.skim

    def before_the_cut(stretch):
        skimmed, lines = skim(stretch), stretch.path.read_bytes().splitlines(keepends=True)
        stretch.path.write_bytes(b"".join(erasure.without_bodies(lines, {leak})))
        return skimmed

    assert holding_the_marker(workspace.ledger)
    monkeypatch.setattr(log, "skim", before_the_cut)
    workspace.run("push", remote)
    assert files_under(remote) == files_under(workspace.ledger)


def test_a_redaction_clears_a_folder_that_a_push_is_filling(workspace, monkeypatch):
    leak, scratch, rmdir = put(workspace, MARKER), workspace.ledger / "tmp" / "sync", os.rmdir
    scratch.mkdir()

    def after_a_write(*arguments, **options):
        monkeypatch.setattr(os, "rmdir", rmdir)
        (scratch / "late").write_text(MARKER)
        rmdir(*arguments, **options)

    monkeypatch.setattr(os, "rmdir", after_a_write)
    redact(workspace, leak)
    assert holding_the_marker(workspace.ledger) == []


def test_a_commit_during_a_push_is_left_whole_for_the_next(workspace, remote, not_ours, monkeypatch):
    meet, before = pushing.meet, files_under(workspace.ledger)
    monkeypatch.setattr(pushing, "meet", lambda *arguments: note(workspace, *"abcdef") and meet(*arguments))
    workspace.run("push", remote)
    assert files_under(remote) == before


def test_a_writer_who_is_listed_while_the_logs_are_read_is_no_damage(workspace, remote, tmp_path, monkeypatch):
    enlist(workspace, tmp_path / "side", "first")
    of, readings = Copy.of, []

    def without_the_new_log(folder, logs):
        readings.append(logs)
        if len(readings) > 1:
            return of(folder, logs)
        note(workspace, "meanwhile")
        return of(folder, {workspace.log_folder.name: logs[workspace.log_folder.name]})

    monkeypatch.setattr(Copy, "of", without_the_new_log)
    workspace.run("push", remote)
    assert files_under(remote) == files_under(workspace.ledger)
