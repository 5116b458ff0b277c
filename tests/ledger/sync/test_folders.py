import shutil
import zipfile
from unittest import mock

import pytest

from store.remote import FolderRemote
from tests.ledger.sync.machines import MARKER, copy_of, enlist, holding_the_marker, note, put, redact, sync, verifies
from tests.support.team import projected, unscrupulous
from tests.support.workspace import Desk, files_under, good_log


def spy(method):
    return mock.patch.object(FolderRemote, method, autospec=True, side_effect=getattr(FolderRemote, method))


def names(spied):
    return sorted(call.args[1].rpartition("/")[2] for call in spied.call_args_list)


def test_a_remote_and_a_copy_are_the_ledger_byte_for_byte(desk, remote):
    desk.plan()
    desk.collect(log=good_log(), score={"value": 12})
    pushed = desk.run("push", remote.as_uri(), "--json").json
    assert (pushed["events"], pushed["objects"]) == ({desk.log_folder.name: len(desk.events())}, 3)
    other = copy_of(desk, remote, "other")
    assert files_under(remote) == files_under(desk.ledger) == files_under(other.ledger)
    assert projected(other) == projected(desk)
    assert not list(other.home.rglob("*.key"))
    assert {path.name for path in (other.ledger / "tmp").iterdir()} <= {"lock", "sync.lock"}
    assert "nothing new" in desk.run("push", remote).out
    assert "nothing new" in other.run("pull", remote).out


def test_only_what_is_new_moves(desk, remote):
    put(desk, "old")
    note(desk, *"abcdefg")
    desk.run("push", remote)
    other, new = copy_of(desk, remote, "other"), put(desk, "new")[9:]
    with spy("put") as written:
        desk.run("push", remote)
    assert names(written) == sorted(["000000000008.events", "checkpoint", new])
    with spy("get") as read:
        other.run("pull", remote)
    assert set(names(read)) == {"000000000008.events", "checkpoint", "ledger.json", new}


def test_writers_join_and_all_copies_come_to_agree(desk, remote):
    first, second = enlist(desk, remote, "first"), enlist(desk, remote, "second")
    for each in (desk, first, second):
        note(each, *(f"{each.folder} {number}" for number in range(5)))
    desk.run("owner", "rotate")
    sync(remote, second, desk, first)
    assert files_under(remote) == files_under(desk.ledger) == files_under(first.ledger) == files_under(second.ledger)
    verifies(desk, remote)
    desk.run("push", remote.with_name("fresh"))
    assert files_under(copy_of(desk, remote.with_name("fresh"), "auditor").ledger) == files_under(remote)


def test_bytes_past_a_checkpoint_travel_neither_way(desk, remote):
    clean = files_under(desk.ledger)
    with desk.segment.open("ab") as stream:
        stream.write(b"never committed\n")
    desk.run("push", remote)
    assert files_under(remote) == clean
    shutil.copy(desk.segment, remote / desk.segment.relative_to(desk.ledger))
    other = copy_of(desk, remote, "other")
    assert files_under(other.ledger) == clean
    note(desk, "later")
    desk.run("push", remote)
    assert files_under(remote) == files_under(desk.ledger)


def test_a_restored_backup_pulls_and_goes_on(desk, remote, tmp_path):
    shutil.copytree(desk.ledger, tmp_path / "backup")
    note(desk, *"abcde")
    desk.run("push", remote)
    shutil.rmtree(desk.ledger)
    shutil.copytree(tmp_path / "backup", desk.ledger)
    assert "old copy" in desk.refused("put", desk.write("x"))
    assert "`evidence pull` fetches them" in desk.run("push", remote).err
    desk.run("pull", remote)
    note(desk, "going on")
    assert desk.run("push", remote, "--json").json["events"] == {desk.log_folder.name: 1}


def test_a_lost_object_is_restored_on_either_side(desk, remote):
    path = desk.object_path(put(desk, "some bytes"))
    desk.run("push", remote)
    (remote / path.relative_to(desk.ledger)).write_text("some")
    desk.run("push", remote)
    path.unlink()
    assert "the file is absent" in desk.run("push", remote, code=1).err
    desk.run("pull", remote)
    assert path.read_text() == "some bytes"


def rewrite(pattern, change):
    def damage(remote):
        path = sorted(remote.glob(pattern))[-1]
        path.unlink() if change is None else path.write_bytes(change(path.read_bytes()))

    return damage


@pytest.mark.parametrize("is_new_copy", [False, True])
@pytest.mark.parametrize(
    ("damage", "told"),
    [
        (rewrite("logs/*/*4.events", lambda data: data.replace(b'"last"', b'"lost"')), "line 2: the body does not"),
        (rewrite("logs/*/*4.events", lambda data: data.rpartition(b"\t")[0] + b"\n"), "line 2: the body is absent"),
        (rewrite("logs/*/*4.events", lambda data: data.replace(b'"time":"2', b'"time":"1')), "a header was changed"),
        (rewrite("logs/*/*4.events", lambda data: data[:-9]), "line 2: the line is cut off"),
        (rewrite("logs/*/*4.events", None), "4.events: the file is absent"),
        (rewrite("logs/*/checkpoint", lambda data: data.replace(b"\n6\n", b"\n7\n")), "checkpoint: its signature"),
        (rewrite("logs/*/checkpoint", lambda data: data * 1000), "checkpoint: it is longer than 65,536"),
        (rewrite("objects/*/*", lambda data: data.upper()), "its bytes are not the ones recorded"),
        (rewrite("objects/*/*", lambda data: data * 2), "it is longer than 10 bytes"),
        (rewrite("objects/*/*", None), "the file is absent"),
        (rewrite("ledger.json", lambda data: b"[]"), "ledger.json: it does not state"),
    ],
)
def test_nothing_is_taken_from_a_remote_that_does_not_verify(desk, remote, damage, told, is_new_copy):
    desk.run("push", remote)
    other = Desk(desk.folder.parent / "other") if is_new_copy else copy_of(desk, remote, "other")
    put(desk, "some bytes")
    note(desk, "a", "b", "c", "last")
    desk.run("push", remote)
    damage(remote)
    before = files_under(other.ledger)
    refusal = other.run("pull", remote, code=1).err
    assert told in refusal and f"at {remote}, " in refusal and refusal.count("\n") == 1
    assert files_under(other.ledger) == before
    assert other.ledger.exists() != is_new_copy
    assert not [path for path in other.ledger.glob("tmp/*") if path.is_dir()]


def test_a_remote_that_withholds_a_listed_log_is_refused(desk, remote):
    shutil.rmtree(remote / "logs" / enlist(desk, remote, "first").origin)
    assert "and it is absent" in Desk(desk.folder.parent / "other").run("pull", remote, code=1).err
    desk.run("push", remote)
    verifies(desk, remote)


def test_an_event_beyond_its_role_travels_only_once_its_log_is_closed(desk, remote):
    first = enlist(desk, remote, "first")
    with unscrupulous():
        redact(first, put(first, "a failure"))
    assert "it takes the role approver" in first.run("push", remote, code=1).err
    shutil.copytree(first.ledger / "logs" / first.origin, remote / "logs" / first.origin, dirs_exist_ok=True)
    assert "it takes the role approver" in desk.run("pull", remote, code=1).err
    desk.run("writer", "revoke", "first", "--reason", "it overstepped")
    sync(remote, desk)
    verifies(desk, remote)


def test_names_outside_the_layout_are_passed_over_and_links_are_not_written_through(desk, remote, tmp_path):
    desk.run("push", remote)
    for name in ("logs/stray/checkpoint", "objects/zz/x", "run.sh", f"forks/{desk.log_folder.name}/1-{'0' * 64}"):
        (remote / name).parent.mkdir(parents=True, exist_ok=True)
        (remote / name).write_text("stray")
    assert files_under(copy_of(desk, remote, "other").ledger) == files_under(desk.ledger)
    (tmp_path / "elsewhere").mkdir()
    (remote / "objects" / put(desk, "x")[7:9]).symlink_to(tmp_path / "elsewhere")
    assert "symbolic link" in desk.refused("push", remote)
    assert not files_under(tmp_path / "elsewhere")


def test_another_ledger_or_owner_is_refused(desk, remote):
    stranger, twin = Desk(desk.folder.parent / "stranger"), Desk(desk.folder.parent / "twin")
    stranger.run("init")
    ledger_id = desk.writer().folder.id
    with mock.patch("ledger.write.creation.secrets") as secrets:
        secrets.token_hex.side_effect = [ledger_id, "0" * 32]
        twin.run("init")
    desk.run("push", remote)
    before = files_under(remote)
    for other in (stranger, twin):
        assert "another ledger" in other.refused("push", remote)
        assert "another ledger" in other.refused("pull", remote)
    assert files_under(remote) == before
    auditor = Desk(desk.folder.parent / "auditor")
    assert "not the one given" in auditor.run("pull", remote, "--trust", stranger.owner, code=1).err
    assert not auditor.ledger.exists()
    assert desk.owner in auditor.run("pull", remote).err


def test_bundles_and_other_peoples_folders_are_left_alone(desk, remote, tmp_path):
    desk.plan()
    desk.run("push", remote)
    desk.run("bundle", "a", "--out", "a.zip")
    with zipfile.ZipFile(desk.folder / "a.zip") as archive:
        archive.extractall(desk.folder / "unpacked")
    for command in ("push", "pull"):
        for bundle in ("a.zip", "unpacked"):
            assert "bundle" in desk.refused(command, bundle)
            assert "bundle" in desk.refused(command, remote, "--ledger", bundle)
        assert "is this ledger" in desk.refused(command, "evidence")
        assert "there is no folder" in desk.refused(command, tmp_path / "unmounted" / "remote")
    (tmp_path / "theirs" / "tmp").mkdir(parents=True)
    (tmp_path / "theirs" / "tmp" / "notes").write_text("mine")
    assert "holds files" in desk.refused("push", tmp_path / "theirs")
    assert "holds files" in desk.refused("pull", remote, "--ledger", tmp_path / "theirs")
    assert [path.name for path in (tmp_path / "theirs").rglob("*")] == ["tmp", "notes"]
    assert "there is no ledger at" in desk.refused("pull", tmp_path / "vacant")


@pytest.mark.parametrize("commands", [("push", "pull"), ("pull", "push", "pull")])
@pytest.mark.parametrize("is_redactor_first", [True, False])
def test_a_redacted_marker_is_in_no_file_after_sync(desk, remote, tmp_path, commands, is_redactor_first):
    first, second = enlist(desk, remote, "first"), enlist(desk, remote, "second")
    leaks = [note(first, f"{MARKER} 1"), put(first, MARKER), note(first, "x", f"{MARKER} 2"), note(desk, f"{MARKER} 3")]
    sync(remote, first, desk, second)
    assert {remote, desk.ledger, first.ledger, second.ledger} <= {
        parent for path in holding_the_marker(tmp_path) for parent in path.parents
    }
    for leak in leaks:
        redact(desk, leak)
    note(first, "unaware")
    for command in commands:
        for each in (desk, first, second)[:: 1 if is_redactor_first else -1]:
            each.run(command, remote)
            verifies(desk, remote)
            verifies(desk, each.ledger)
        assert command == "pull" or holding_the_marker(remote) == []
    assert holding_the_marker(tmp_path) == []
    note(first, "it can still write")


def test_a_stale_remote_brings_nothing_back_and_a_stale_copy_sends_nothing(desk, remote, tmp_path):
    first = enlist(desk, remote, "first")
    leaks = [put(first, MARKER), note(first, MARKER)]
    first.run("push", stale := tmp_path / "stale")
    desk.run("pull", stale)
    for leak in leaks:
        redact(desk, leak)
    desk.run("pull", stale)
    assert holding_the_marker(desk.ledger) == []
    desk.run("push", remote)
    with spy("put") as written:
        first.run("push", remote)
    assert (names(written), holding_the_marker(remote)) == ([], [])
    verifies(desk, remote)
    assert desk.run("push", stale, "--json").json["erased"] == 2


def test_a_commit_during_a_pull_is_kept(desk, remote):
    first = enlist(desk, remote, "first")
    leak = put(first, MARKER)
    sync(remote, first, desk)
    note(first, "theirs")
    first.run("push", remote)
    get, pending = FolderRemote.get, [leak]

    def interrupted(self, name):
        if name.endswith(".events") and pending:
            redact(desk, pending.pop())
        return get(self, name)

    with mock.patch.object(FolderRemote, "get", interrupted):
        assert desk.run("pull", remote, "--json").json["events"] == {first.origin: 1}
    assert (pending, holding_the_marker(desk.ledger)) == ([], [])
    verifies(desk, desk.ledger)
