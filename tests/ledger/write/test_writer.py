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
from tests.support.workspace import Desk, files_under, good_log

NOTE = '{"kind": "x.note", "body": {"n": %d}}\n'


def notes(count, first=0):
    return "".join(NOTE % n for n in range(first, first + count))


def numbers(desk):
    return [event["body"]["n"] for event in desk.events("x.*")]


def test_the_key_is_private_and_outside_the_ledger(desk):
    key = desk.home / "signing-key.pem"
    assert (stat.S_IMODE(key.stat().st_mode), stat.S_IMODE(desk.home.stat().st_mode)) == (0o600, 0o700)
    assert not any(b"PRIVATE" in data for data in files_under(desk.ledger).values())
    assert "inside the ledger" in desk.refused("init", "--ledger", "other", home=desk.folder / "other" / "keys")


def test_another_key_cannot_write(desk, tmp_path):
    stranger = Desk(tmp_path / "stranger")
    stranger.run("init")
    for home in (stranger.home, tmp_path / "empty"):
        assert "is listed in it" in desk.refused("append", stdin=notes(1), home=home)


def test_init_again_changes_nothing_and_spares_a_folder_in_use(desk):
    before = files_under(desk.ledger)
    assert desk.run("init", "--json").json["owner"] == desk.owner
    assert files_under(desk.ledger) == before
    (desk.folder / "old").mkdir()
    desk.write("kept", "old/.gitignore")
    assert "holds files" in desk.refused("init", "--ledger", "old")
    assert files_under(desk.folder / "old") == {".gitignore": b"kept"}


def test_events_run_on_into_new_segments(desk):
    for count, first in (
        (limits.EVENTS_PER_SEGMENT - 1, 0),
        (1, 4095),
        (limits.EVENTS_PER_SEGMENT + 1, 4096),
        (1, 8193),
    ):
        desk.run("append", stdin=notes(count, first))
        desk.run("verify")
    lines = {path.name: path.read_bytes().count(b"\n") for path in desk.log_folder.glob("*.events")}
    assert lines == {"000000000000.events": 4096, "000000004096.events": 4096, "000000008192.events": 3}
    assert numbers(desk) == list(range(8194))


def test_a_commit_syncs_objects_then_events_then_the_checkpoint(desk, monkeypatch):
    desk.plan()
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
    desk.collect(log=good_log())

    [(_, staged_object, stored), (_, staged_checkpoint, checkpoint)] = [s for s in steps if s[0] == "move"]
    assert (stored.parent.parent.name, checkpoint.name) == ("objects", "checkpoint")
    expected = [
        ("sync", staged_object),
        ("move", staged_object, stored),
        ("sync", stored.parent),
        ("sync", desk.segment),
        ("sync", staged_checkpoint),
        ("move", staged_checkpoint, checkpoint),
        ("sync", desk.log_folder),
        ("sync", desk.home / "signed" / desk.log_folder.name),
    ]
    assert [step for step in steps if step in expected] == expected


@pytest.mark.parametrize("call", ["write", "fsync", "replace", "mkdir"])
@pytest.mark.parametrize("number", [errno.ENOSPC, errno.EIO])
def test_a_fault_at_any_write_leaves_the_ledger_as_it_was_or_says_otherwise(desk, monkeypatch, call, number):
    desk.plan()
    real, undone = getattr(os, call), 0
    for failing in itertools.count():
        files = [f"log={desk.write(good_log(failing))}", f"score={desk.write({'value': failing})}"]
        before, calls = files_under(desk.ledger), itertools.count()

        def faulty(*arguments, calls=calls, failing=failing, **options):
            if next(calls) == failing:
                raise OSError(number, os.strerror(number), *([arguments[0]] if call in ("replace", "mkdir") else []))
            return real(*arguments, **options)

        with monkeypatch.context() as patch:
            patch.setattr(os, call, faulty)
            result = desk.run("collect", "a", *files, code=None)
        if next(calls) <= failing:
            break
        if result.code and "whether it was kept" not in result.err:
            assert (result.code, result.err.count("\n"), os.strerror(number) in result.err) == (2, 1, True)
            assert files_under(desk.ledger) == before
            undone += 1
        assert not list(desk.ledger.glob("tmp/.staged*"))
        assert desk.run("verify", "--json").json["notes"] == []
    assert undone


def test_a_file_size_limit_from_the_real_system_leaves_the_ledger_as_it_was(desk):
    desk.plan()
    desk.run("append", stdin=notes(200))
    before, room = files_under(desk.ledger), desk.segment.stat().st_size + 700
    process = desk.start(
        *("collect", "a", f"log={desk.write(good_log())}"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )
    out, err = process.communicate()
    assert (process.returncode, out, err) == (2, "", f"error: {desk.segment}: File too large\n")
    assert files_under(desk.ledger) == before


def test_a_failed_sync_is_not_tried_again(desk, monkeypatch):
    real, synced = os.fsync, []

    def failing_once(descriptor):
        if desk.segment.samefile(f"/dev/fd/{descriptor}") and not synced:
            synced.append(descriptor)
            raise OSError(errno.EIO, "Input/output error")
        real(descriptor)

    monkeypatch.setattr(os, "fsync", failing_once)
    assert "Input/output error" in desk.refused("append", stdin=notes(1))


def test_a_fault_after_the_checkpoint_has_moved_is_not_called_a_refusal(desk, monkeypatch):
    def failing(*arguments):
        raise OSError(errno.EIO, "Input/output error")

    with monkeypatch.context() as patch, pytest.raises(StorageError, match="whether it was kept"):
        patch.setattr(os, "lseek", failing)
        with desk.writer().commit() as commit:
            commit.add_encoded("x.note", (), encode_body("x.note", 1, {"data": {"n": 0}}))
    desk.run("append", stdin=notes(1, 1))
    assert numbers(desk) == [0, 1]


@pytest.mark.parametrize("tail", ["half a line", "whole events", "a later segment"])
def test_bytes_past_the_checkpoint_are_ignored_mentioned_and_never_signed(desk, tail):
    desk.run("append", stdin=notes(1))
    committed = desk.segment.read_bytes()
    if tail == "half a line":
        desk.segment.write_bytes(committed + b'{"body":"ab')
    else:
        kept = {path: path.read_bytes() for path in (desk.log_folder / "checkpoint", *desk.home.glob("signed/*"))}
        desk.run("append", stdin=notes(2 if tail == "whole events" else 5000, 100))
        for path, data in kept.items():
            path.write_bytes(data)
    left = b"".join(path.read_bytes() for path in sorted(desk.log_folder.glob("*.events")))[len(committed) :]

    assert numbers(desk) == [0]
    assert "past the checkpoint" in desk.run("verify").out
    desk.run("append", stdin=notes(1, 1))
    assert numbers(desk) == [0, 1]
    assert "past the checkpoint" not in desk.run("verify").out
    aside = sorted(desk.ledger.glob("tmp/uncommitted-*"), key=lambda path: path.name[-19:])
    assert b"".join(path.read_bytes() for path in aside) == left


def test_a_restored_backup_cannot_be_signed_until_the_newer_copy_is_back(desk):
    shutil.copytree(desk.ledger, desk.folder / "backup")
    desk.run("append", stdin=notes(1))
    desk.ledger.rename(desk.folder / "newer")
    (desk.folder / "backup").rename(desk.ledger)
    message = desk.refused("append", stdin=notes(1))
    assert "old copy: it has 1 events, and this key has signed 2" in message
    assert "git pull" in message
    desk.run("append", "--ledger", "newer", stdin=notes(1))


@pytest.mark.parametrize("rival_events", [1, 3])
def test_a_log_that_differs_from_the_last_signed_cannot_be_signed(desk, tmp_path, rival_events):
    shutil.copytree(desk.ledger, desk.folder / "rival")
    shutil.copytree(desk.home, tmp_path / "second-home")
    desk.run("append", "--ledger", "rival", stdin=notes(rival_events), home=tmp_path / "second-home")
    desk.run("append", stdin=notes(1))
    assert "differs from what this key last signed" in desk.refused("append", "--ledger", "rival", stdin=notes(1))


def test_the_way_on_that_the_refusal_names_works(desk):
    shutil.copytree(desk.ledger, desk.folder / "backup")
    desk.run("append", stdin=notes(1))
    [record] = desk.home.glob("signed/*")
    assert f"remove {record}" in desk.refused("append", "--ledger", "backup", stdin=notes(1))
    record.unlink()
    desk.run("append", "--ledger", "backup", stdin=notes(1))


def test_a_writer_that_stays_open_notices_what_happened_meanwhile(desk):
    writer = desk.writer()
    for n in (0, 2):
        with writer.commit() as commit:
            commit.add_encoded("x.note", (), encode_body("x.note", 1, {"data": {"n": n}}))
        desk.run("append", stdin=notes(1, n + 1))
        desk.segment.write_bytes(desk.segment.read_bytes() + b"torn")
    assert numbers(desk) == [0, 1, 2, 3]


def test_a_damaged_log_is_not_written_to(desk):
    desk.run("append", stdin=notes(2))
    desk.segment.write_bytes(desk.segment.read_bytes().replace(b'"n":0', b'"n":7'))
    before = files_under(desk.ledger)
    assert "line 2" in desk.run("append", stdin=notes(1), code=1).err
    assert files_under(desk.ledger) == before


def test_a_record_with_one_slot_torn_still_guards_and_with_both_is_named(desk):
    shutil.copytree(desk.ledger, desk.folder / "backup")
    for first in (0, 1):
        desk.run("append", stdin=notes(1, first))
    [record] = desk.home.glob("signed/*")
    whole = record.read_bytes()
    for torn in (b"torn" + whole[4:], whole[:4100]):
        record.write_bytes(torn)
        assert "old copy" in desk.refused("append", "--ledger", "backup", stdin=notes(1))
    record.write_bytes(b"")
    assert "is damaged" in desk.refused("append", stdin=notes(1))
