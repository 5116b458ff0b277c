import errno
import itertools
import os
import resource
import shutil
import stat
from pathlib import Path

import pytest

from ledger import limits
from ledger.errors import StorageError
from ledger.events.encoding import encode_body
from tests.support.workspace import Workspace, files_under, good_log

NOTE = '{"kind": "x.note", "body": {"n": %d}}\n'


def notes(count, first=0):
    return "".join(NOTE % n for n in range(first, first + count))


def numbers(workspace):
    return [event["body"]["n"] for event in workspace.events("x.*")]


def test_the_key_is_private_and_outside_the_ledger(workspace):
    key = workspace.home / "signing-key.pem"
    assert (stat.S_IMODE(key.stat().st_mode), stat.S_IMODE(workspace.home.stat().st_mode)) == (0o600, 0o700)
    assert not any(b"PRIVATE" in data for data in files_under(workspace.ledger).values())
    assert "inside the ledger" in workspace.refused(
        "init", "--ledger", "other", home=workspace.folder / "other" / "keys"
    )


def test_another_key_cannot_write(workspace, tmp_path):
    stranger = Workspace(tmp_path / "stranger")
    stranger.run("init")
    for home in (stranger.home, tmp_path / "empty"):
        assert "is listed in it" in workspace.refused("append", stdin=notes(1), home=home)


def test_init_again_changes_nothing_and_spares_a_folder_in_use(workspace):
    before = files_under(workspace.ledger)
    assert workspace.run("init", "--json").json["owner"] == workspace.owner
    assert files_under(workspace.ledger) == before
    (workspace.folder / "old").mkdir()
    workspace.write("kept", "old/.gitignore")
    assert "holds files" in workspace.refused("init", "--ledger", "old")
    assert files_under(workspace.folder / "old") == {".gitignore": b"kept"}


def test_events_run_on_into_new_segments(workspace):
    for count, first in (
        (limits.EVENTS_PER_SEGMENT - 1, 0),
        (1, 4095),
        (limits.EVENTS_PER_SEGMENT + 1, 4096),
        (1, 8193),
    ):
        workspace.run("append", stdin=notes(count, first))
        workspace.run("verify")
    lines = {path.name: path.read_bytes().count(b"\n") for path in workspace.log_folder.glob("*.events")}
    assert lines == {"000000000000.events": 4096, "000000004096.events": 4096, "000000008192.events": 3}
    assert numbers(workspace) == list(range(8194))


def test_a_commit_syncs_objects_then_events_then_the_checkpoint(workspace, monkeypatch):
    workspace.plan()
    steps, names = [], {}
    real_open, real_sync, real_replace = os.open, os.fsync, os.replace

    def opened(path, *arguments, **options):
        descriptor = real_open(path, *arguments, **options)
        names[descriptor] = Path(path)
        return descriptor

    monkeypatch.setattr(os, "open", opened)
    monkeypatch.setattr(
        os, "fsync", lambda descriptor: (steps.append(("sync", names[descriptor])), real_sync(descriptor))
    )
    monkeypatch.setattr(os, "fdatasync", os.fsync, raising=False)
    monkeypatch.setattr(os, "replace", lambda old, new: (real_replace(old, new), steps.append(("move", old, new))))
    workspace.collect(log=good_log())

    [(_, staged_object, stored), (_, staged_checkpoint, checkpoint)] = [s for s in steps if s[0] == "move"]
    assert (stored.parent.parent.name, checkpoint.name) == ("objects", "checkpoint")
    expected = [
        ("sync", staged_object),
        ("move", staged_object, stored),
        ("sync", stored.parent),
        ("sync", workspace.segment),
        ("sync", staged_checkpoint),
        ("move", staged_checkpoint, checkpoint),
        ("sync", workspace.log_folder),
        ("sync", workspace.home / "signed" / workspace.log_folder.name),
    ]
    assert [step for step in steps if step in expected] == expected


@pytest.mark.parametrize("call", ["write", "fsync", "replace", "mkdir"])
@pytest.mark.parametrize("number", [errno.ENOSPC, errno.EIO])
def test_a_fault_at_any_write_leaves_the_ledger_as_it_was_or_says_otherwise(workspace, monkeypatch, call, number):
    workspace.plan()
    real, undone = getattr(os, call), 0
    for failing in itertools.count():
        files = [f"log={workspace.write(good_log(failing))}", f"score={workspace.write({'value': failing})}"]
        before, calls = files_under(workspace.ledger), itertools.count()

        def faulty(*arguments, calls=calls, failing=failing, **options):
            if next(calls) == failing:
                raise OSError(number, os.strerror(number), *([arguments[0]] if call in ("replace", "mkdir") else []))
            return real(*arguments, **options)

        with monkeypatch.context() as patch:
            patch.setattr(os, call, faulty)
            result = workspace.run("collect", "a", *files, code=None)
        if next(calls) <= failing:
            break
        if result.code and "whether it was kept" not in result.err:
            assert (result.code, result.err.count("\n"), os.strerror(number) in result.err) == (2, 1, True)
            assert files_under(workspace.ledger) == before
            undone += 1
        assert not list(workspace.ledger.glob("tmp/.staged*"))
        assert workspace.run("verify", "--json").json["notes"] == []
    assert undone


def test_a_file_size_limit_from_the_real_system_leaves_the_ledger_as_it_was(workspace):
    workspace.plan()
    workspace.run("append", stdin=notes(200))
    before, room = files_under(workspace.ledger), workspace.segment.stat().st_size + 700
    process = workspace.start(
        *("collect", "a", f"log={workspace.write(good_log())}"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )
    out, err = process.communicate()
    assert (process.returncode, out, err) == (2, "", f"error: {workspace.segment}: File too large\n")
    assert files_under(workspace.ledger) == before


def test_a_failed_sync_is_not_tried_again(workspace, monkeypatch):
    real, synced = os.fsync, []

    def failing_once(descriptor):
        if workspace.segment.samefile(f"/dev/fd/{descriptor}") and not synced:
            synced.append(descriptor)
            raise OSError(errno.EIO, "Input/output error")
        real(descriptor)

    monkeypatch.setattr(os, "fsync", failing_once)
    assert "Input/output error" in workspace.refused("append", stdin=notes(1))


def test_a_fault_after_the_checkpoint_has_moved_is_not_called_a_refusal(workspace, monkeypatch):
    def failing(*arguments):
        raise OSError(errno.EIO, "Input/output error")

    with monkeypatch.context() as patch, pytest.raises(StorageError, match="whether it was kept"):
        patch.setattr(os, "lseek", failing)
        with workspace.writer().commit() as commit:
            commit.add_encoded("x.note", (), encode_body("x.note", 1, {"data": {"n": 0}}))
    workspace.run("append", stdin=notes(1, 1))
    assert numbers(workspace) == [0, 1]


@pytest.mark.parametrize("tail", ["half a line", "whole events", "a later segment"])
def test_bytes_past_the_checkpoint_are_ignored_mentioned_and_never_signed(workspace, tail):
    workspace.run("append", stdin=notes(1))
    committed = workspace.segment.read_bytes()
    if tail == "half a line":
        workspace.segment.write_bytes(committed + b'{"body":"ab')
    else:
        kept = {
            path: path.read_bytes() for path in (workspace.log_folder / "checkpoint", *workspace.home.glob("signed/*"))
        }
        workspace.run("append", stdin=notes(2 if tail == "whole events" else 5000, 100))
        for path, data in kept.items():
            path.write_bytes(data)
    left = b"".join(path.read_bytes() for path in sorted(workspace.log_folder.glob("*.events")))[len(committed) :]

    assert numbers(workspace) == [0]
    assert "past the checkpoint" in workspace.run("verify").out
    workspace.run("append", stdin=notes(1, 1))
    assert numbers(workspace) == [0, 1]
    assert "past the checkpoint" not in workspace.run("verify").out
    aside = sorted(workspace.ledger.glob("tmp/uncommitted-*"), key=lambda path: path.name[-19:])
    assert b"".join(path.read_bytes() for path in aside) == left


def test_a_restored_backup_cannot_be_signed_until_the_newer_copy_is_back(workspace):
    shutil.copytree(workspace.ledger, workspace.folder / "backup")
    workspace.run("append", stdin=notes(1))
    workspace.ledger.rename(workspace.folder / "newer")
    (workspace.folder / "backup").rename(workspace.ledger)
    message = workspace.refused("append", stdin=notes(1))
    assert "old copy: it has 1 events, and this key has signed 2" in message
    assert "git pull" in message
    workspace.run("append", "--ledger", "newer", stdin=notes(1))


@pytest.mark.parametrize("rival_events", [1, 3])
def test_a_log_that_differs_from_the_last_signed_cannot_be_signed(workspace, tmp_path, rival_events):
    shutil.copytree(workspace.ledger, workspace.folder / "rival")
    shutil.copytree(workspace.home, tmp_path / "second-home")
    workspace.run("append", "--ledger", "rival", stdin=notes(rival_events), home=tmp_path / "second-home")
    workspace.run("append", stdin=notes(1))
    assert "differs from what this key last signed" in workspace.refused("append", "--ledger", "rival", stdin=notes(1))


def test_the_way_on_that_the_refusal_names_works(workspace):
    shutil.copytree(workspace.ledger, workspace.folder / "backup")
    workspace.run("append", stdin=notes(1))
    [record] = workspace.home.glob("signed/*")
    assert f"remove {record}" in workspace.refused("append", "--ledger", "backup", stdin=notes(1))
    record.unlink()
    workspace.run("append", "--ledger", "backup", stdin=notes(1))


def test_a_writer_that_stays_open_notices_what_happened_meanwhile(workspace):
    writer = workspace.writer()
    for n in (0, 2):
        with writer.commit() as commit:
            commit.add_encoded("x.note", (), encode_body("x.note", 1, {"data": {"n": n}}))
        workspace.run("append", stdin=notes(1, n + 1))
        workspace.segment.write_bytes(workspace.segment.read_bytes() + b"torn")
    assert numbers(workspace) == [0, 1, 2, 3]


def test_a_damaged_log_is_not_written_to(workspace):
    workspace.run("append", stdin=notes(2))
    workspace.segment.write_bytes(workspace.segment.read_bytes().replace(b'"n":0', b'"n":7'))
    before = files_under(workspace.ledger)
    assert "line 2" in workspace.run("append", stdin=notes(1), code=1).err
    assert files_under(workspace.ledger) == before


def test_a_record_with_one_slot_torn_still_guards_and_with_both_is_named(workspace):
    shutil.copytree(workspace.ledger, workspace.folder / "backup")
    for first in (0, 1):
        workspace.run("append", stdin=notes(1, first))
    [record] = workspace.home.glob("signed/*")
    whole = record.read_bytes()
    for torn in (b"torn" + whole[4:], whole[:4100]):
        record.write_bytes(torn)
        assert "old copy" in workspace.refused("append", "--ledger", "backup", stdin=notes(1))
    record.write_bytes(b"")
    assert "is damaged" in workspace.refused("append", stdin=notes(1))
